"""The recorder's kernel families, written with the builder."""

from tilemodel import KernelBuilder, lower_kernel


def build_gemm(case):
    m, n, k, bm, bn, bk = (case[key] for key in ("m", "n", "k", "block_m", "block_n", "block_k"))
    dtype, out_dtype, trans_b = case["dtype"], case["out_dtype"], case["trans_b"]
    grid = -(-n // bn), -(-m // bm)
    b = KernelBuilder("gemm", grid=grid, threads=case["threads"], pass_configs=case["pass_configs"])
    bx, by = b.block
    A = b.buffer("A", (m, k), dtype, scope="global")
    B = b.buffer("B", (n, k) if trans_b else (k, n), dtype, scope="global")
    C = b.buffer("C", (m, n), out_dtype, scope="global")
    A_s, B_s = b.buffer("A_s", (bm, bk), dtype), b.buffer("B_s", (bn, bk) if trans_b else (bk, bn), dtype)
    acc = b.buffer("acc", (bm, bn), "int32" if dtype == "int8" else "float32", scope="fragment")
    total, done = acc, None
    if case["family"] == "gemm_tmem":
        total, done = b.buffer("tmem", (bm, bn), acc.dtype, scope="tmem"), b.barrier("done")
    else:
        b.fill(acc)
    with b.pipelined(-(-k // bk), num_stages=case["stages"]) as i:
        b.copy(A[by * bm, i * bk], A_s)
        b.copy(B[bx * bn, i * bk] if trans_b else B[i * bk, bx * bn], B_s)
        b.gemm(A_s, B_s, total, transpose_B=trans_b, mbar=done)
    if total is not acc:
        b.copy(total, acc)
    store(b, acc, C[by * bm, bx * bn], "C_s" if case["family"] != "gemm" else None)
    return b.build()


def store(b, result, destination, staging_name):
    if staging_name:
        staging = b.buffer(staging_name, result.shape, destination.buffer.dtype)
        b.copy(result, staging)
        result = staging
    b.copy(result, destination)


def build_attention(case):
    seq, dim, bm, bn, dtype = (case[key] for key in ("seq_len", "head_dim", "block_m", "block_n", "dtype"))
    b = KernelBuilder("attention", grid=(-(-seq // bm), 8), threads=case["threads"], pass_configs=case["pass_configs"])
    bx, head = b.block
    Q, K, V, Out = (b.buffer(name, (1, seq, 8, dim), dtype, scope="global") for name in "QKVO")
    Q_s, K_s, V_s = (b.buffer(name, (rows, dim), dtype) for name, rows in (("Q_s", bm), ("K_s", bn), ("V_s", bn)))
    s, p = (b.buffer(name, (bm, bn), kind, scope="fragment") for name, kind in (("s", "float32"), ("p", dtype)))
    o = b.buffer("o", (bm, dim), "float32", scope="fragment")
    top, scale, part, total = (
        b.buffer(name, (bm,), "float32", scope="fragment") for name in ("top", "scale", "part", "total")
    )
    b.copy(Q[0, bx * bm : (bx + 1) * bm, head, :], Q_s)
    for fragment in (o, total, top):
        b.fill(fragment)
    with b.pipelined(-(-seq // bn), num_stages=case["stages"]) as k:
        b.copy(K[0, k * bn : (k + 1) * bn, head, :], K_s)
        b.fill(s)
        b.gemm(Q_s, K_s, s, transpose_B=True, policy="FullRow")
        b.copy(top, scale)
        b.reduce(s, top, "max", clear=False)
        with b.parallel(bm) as (i,):
            b.compute(scale[i], scale[i], top[i])
        with b.parallel(bm, bn) as (i, j):
            b.compute(s[i, j], s[i, j], top[i])
        b.reduce(s, part, "sum")
        with b.parallel(bm) as (i,):
            b.compute(total[i], total[i], scale[i], part[i])
        b.copy(s, p)
        with b.parallel(bm, dim) as (i, j):
            b.compute(o[i, j], o[i, j], scale[i])
        b.copy(V[0, k * bn : (k + 1) * bn, head, :], V_s)
        b.gemm(p, V_s, o, policy="FullRow")
    with b.parallel(bm, dim) as (i, j):
        b.compute(o[i, j], o[i, j], total[i])
    store(b, o, Out[0, bx * bm : (bx + 1) * bm, head, :], "O_s" if case["stage_output"] else None)
    return b.build()


def lower(case):
    kernel = (build_attention if case["family"] == "attention" else build_gemm)(case)
    return lower_kernel(kernel, target=case["arch"], tilelang_version=case.get("tilelang", "0.1.15"), advice=False)


def predict(case):
    report = lower(case)
    if report.status != "ok":
        return {"status": report.status}
    copies = {}
    for copy in report.copies:
        if tensors := {copy.source, copy.destination} & set("ABCQKVO"):
            copies[tensors.pop()] = copy.instruction
        elif copy.destination in ("C_s", "O_s"):
            copies["staging"] = copy.instruction
    return {
        "status": "ok",
        "launch_threads": report.launch_threads,
        "dynamic_shared_bytes": report.dynamic_shared_bytes,
        "offsets": {buffer.name: buffer.offset for buffer in report.buffers},
        "static_barriers": report.static_barriers,
        "copies": copies,
        "gemm": sorted({gemm.instruction for gemm in report.gemms} - {"nothing_emitted"}) or ["fma"],
    }
