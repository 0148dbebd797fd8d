"""Ask the real compiler what it emits for one copy. Each kernel has one copy between the two scopes under test.

tile        [rows, columns] that are copied
tensor      [rows, columns] of the global tensor, or null; row_stride is its pitch, col_offset the first column copied
stages      null: no loop. n: inside T.Pipelined(4, num_stages=n), with the tile at row k * rows on trip k
gemm        the on-chip tile is operand A of a T.gemm with N = 64, or, in a copy out of a fragment or tensor memory,
            its accumulator with K = 32. A tile copied into tensor memory is always accumulated into afterwards

A source that is neither global nor an accumulator is made by T.fill. A case may leave out the keys of `OPTIONAL`.
"""

import re

import tilelang.language as T

from tests.oracle.recorders.compiler import kernel_body, launch, lower, pick

TRIPS = 4
OPTIONAL = {"cluster_mask": 0, "coalesced_width": None, "force_cp_async": False, "dynamic_width": False}

# Each table maps a value to the weight with which it is drawn.
ARCHS = {"sm_70": 2, "sm_75": 3, "sm_80": 7, "sm_89": 2, "sm_90a": 45, "sm_100a": 24, "sm_120": 17}
SCOPES = {
    ("global", "shared"): 46, ("shared", "global"): 21, ("shared", "fragment"): 10, ("fragment", "shared"): 11,
    ("tmem", "fragment"): 3, ("fragment", "tmem"): 3, ("global", "fragment"): 2, ("fragment", "global"): 2,
    ("shared", "shared"): 2,
}  # fmt: skip
DTYPES = {
    "float16": 40, "bfloat16": 12, "float32": 16, "int8": 11, "float8_e4m3fn": 9, "uint8": 3, "float8_e5m2": 1,
    "int4": 3, "float4_e2m1fn": 3,
}  # fmt: skip
THREADS = {32: 1, 64: 1, 128: 24, 256: 9, 384: 1, 512: 1}
ODD_ROWS = {1: 2, 8: 1, 16: 1, 32: 2, 64: 4, 128: 3, 512: 0.6}
ODD_COLUMNS = {4: 1, 7: 1, 8: 1, 24: 1, 30: 1, 32: 3, 64: 4, 72: 1, 128: 3, 320: 0.7}
HINTS = (
    (4, {"op": "tma_copy"}),
    (3, {"op": "async_copy"}),
    (4, {"disable_tma": True}),
    (5, {"prefer_instruction": "tma"}),
    (3, {"prefer_instruction": "cp_async"}),
    (2, {"prefer_instruction": "sync"}),
    (0.6, {"prefer_instruction": "tma", "disable_tma": True}),
    (1, {"force_cp_async": True}),
    (2, {"cluster_mask": 3}),
    (0.5, {"cluster_mask": 3, "op": "tma_copy"}),
    (0.5, {"cluster_mask": 3, "disable_tma": True}),
    (0.7, {"coalesced_width": 1, "disable_tma": True}),
    (0.7, {"coalesced_width": 4, "prefer_instruction": "cp_async"}),
)
PASS_CONFIGS = ({"tl.disable_tma_lower": True}, {"tl.disable_warp_specialized": True}, {"tl.enable_async_copy": False})

# The first that matches names the instruction. ldmatrix must write Dst, since a GEMM issues its own.
SIGNATURES = {
    "BulkLoad": r"tl::tma_load(_multicast)?\(G_desc",
    "BulkLoad1D": r"tl::tma_load\(",
    "BulkStore": r"tl::tma_store\(G_desc",
    "BulkStore1D": r"tl::tma_store\(",
    "CPAsync": r"tl::cp_async_gs\w*<(\d+)>",
    "LDSM": r"tl::ptx_ldmatrix\w*\(.*\bSrc\b.*\bDst\b",
    "STSM": r"tl::ptx_stmatrix",
    "TMemLoad": r"tl::tcgen05_ld",
    "TMemStore": r"tl::tcgen05_st",
}


def draw_tile(rng, source, destination):
    """The tile's shape and dtypes, and whether a GEMM uses it."""
    scopes = {source, destination}
    if "tmem" in scopes:
        tile = [pick(rng, {64: 1, 128: 3}), pick(rng, {64: 1, 128: 1})]
        return tile, "float32", "float32", source == "tmem" or rng.random() < 0.4
    gemm = source != destination and rng.random() < (0.4 if "global" in scopes else 0.75)
    if gemm or "fragment" in scopes:  # a fragment of an odd shape fails in layout inference, not in the copy
        tile = [pick(rng, {32: 1, 64: 4, 128: 4}), pick(rng, {32: 3, 64: 5, 128: 2})]
    else:
        tile = [pick(rng, ODD_ROWS), pick(rng, ODD_COLUMNS)]
    if gemm and source == "fragment":
        return tile, "float32", pick(rng, {"float16": 5, "bfloat16": 2, "float32": 2, "float8_e4m3fn": 1}), gemm
    dtypes = rng.sample(["float16", "float32"], 2) if rng.random() < 0.08 else [pick(rng, DTYPES)] * 2
    return tile, *dtypes, gemm


def draw_tensor(rng, rows, columns):
    width = pick(rng, {columns: 32, 1024: 44, 1000: 6, 1004: 6, 1022: 6, 1023: 6})
    return {
        "tensor": [rows * TRIPS - (rows > 1 and rng.random() < 0.15), width],
        "row_stride": width + pick(rng, {0: 86, 1: 6, 16: 8}),
        "col_offset": 0 if width == columns else pick(rng, {0: 76, 1: 8, 4: 6, 64: 10}),
    }


def sample(rng):
    source, destination = pick(rng, SCOPES)
    scopes = {source, destination}
    tile, src_dtype, dst_dtype, gemm = draw_tile(rng, source, destination)
    case = {
        "arch": "sm_100a" if "tmem" in scopes else pick(rng, ARCHS), "src_scope": source, "dst_scope": destination,
        "tile": tile, "src_dtype": src_dtype, "dst_dtype": dst_dtype, "tensor": None, "row_stride": None,
        "col_offset": None, "stages": None, "gemm": gemm, "threads": pick(rng, THREADS), "op": "copy",
        "disable_tma": False, "prefer_instruction": None, "pass_configs": {},
    }  # fmt: skip
    if "global" in scopes:
        case |= draw_tensor(rng, *tile) | ({"dynamic_width": True} if rng.random() < 0.08 else {})
        if rng.random() < (0.65 if source == "global" else 0.25):
            case["stages"] = pick(rng, {0: 1, 1: 2, 2: 3, 3: 3, 4: 1})
    if "tmem" not in scopes and rng.random() < (0.55 if scopes == {"global", "shared"} else 0.12):
        weights, hints = zip(*HINTS, strict=True)
        case |= rng.choices(hints, weights)[0]
    if rng.random() < 0.22:
        case["pass_configs"] = rng.choice(PASS_CONFIGS)
    return case


def call_copy(case, source, destination, barrier):
    options = {key: case[key] for key in ("disable_tma", "prefer_instruction", "coalesced_width") if case[key]}
    options["annotations"] = {key: int(case[key]) for key in ("cluster_mask", "force_cp_async") if case[key]}
    if barrier is not None:
        options["barrier"] = barrier
    return getattr(T, case["op"])(source, destination, **options)


def build(case):
    rows, columns = case["tile"]
    src, dst, stages, first = case["src_scope"], case["dst_scope"], case["stages"], case["col_offset"]
    src_dtype, dst_dtype = case["src_dtype"], case["dst_dtype"]
    alloc = {"shared": T.alloc_shared, "fragment": T.alloc_fragment, "tmem": T.alloc_tmem}
    shape, stride = tuple(case["tensor"] or (1, 2)), case["row_stride"] or 2
    global_dtype = src_dtype if src == "global" else dst_dtype
    tensor = T.Tensor(shape, global_dtype) if stride == shape[1] else T.StridedTensor(shape, (stride, 1), global_dtype)
    if case["dynamic_width"]:
        tensor = T.Tensor((shape[0], T.dynamic("width")), global_dtype)

    is_accumulator = case["gemm"] and src in ("fragment", "tmem")
    is_operand = case["gemm"] and not is_accumulator
    has_own_operands = is_accumulator or dst == "tmem"
    operand_dtype = "float16" if has_own_operands else src_dtype if dst == "global" else dst_dtype
    accum_dtype = "int32" if is_operand and "int" in operand_dtype else "float32"
    result_shape = (rows, 64) if is_operand else (rows, columns)
    waits_on_barrier = case["op"] == "tma_copy" and src == "global"

    def launch_blocks():
        if case["cluster_mask"]:
            return T.ClusterKernel(2, threads=case["threads"], cluster_dims=2)
        return T.Kernel(1, threads=case["threads"])

    @T.macro
    def step(k, G, Out, Src, Dst, P, W, acc, bar):
        if is_accumulator:
            T.gemm(P, W, Src, transpose_B=True, clear_accum=True, mbar=bar if src == "tmem" else None)
        elif src != "global":
            T.fill(Src, 1)

        if src == "global":
            call_copy(case, G[k * rows : (k + 1) * rows, first : first + columns], Dst, bar)
        elif dst == "global":
            call_copy(case, Src, G[k * rows : (k + 1) * rows, first : first + columns], None)
        else:
            call_copy(case, Src, Dst, None)
        if waits_on_barrier:
            T.barrier_arrive(bar)
            T.mbarrier_wait_parity(bar, k % 2)
        if case["op"] == "async_copy":
            T.ptx_wait_group(0)

        if is_operand:
            T.gemm(Src if dst == "global" else Dst, W, acc, transpose_B=True)
        elif dst == "tmem":
            T.gemm(P, W, Dst, transpose_B=True, mbar=bar)
        elif dst != "global":
            for i, j in T.Parallel(rows, columns):
                Out[i, j] += T.cast(Dst[i, j], "float32")

    @T.prim_func
    def main(G: tensor, Out: T.Tensor(result_shape, accum_dtype)):
        with launch_blocks():
            Src = alloc[src]((rows, columns), src_dtype) if src != "global" else None
            Dst = alloc[dst]((rows, columns), dst_dtype) if dst != "global" else None
            P = T.alloc_shared((rows, 32), operand_dtype) if has_own_operands else None
            w_shape = (columns, 32) if has_own_operands else (64, columns)
            W = T.alloc_shared(w_shape, operand_dtype) if has_own_operands or is_operand else None
            arrivals = case["threads"] if waits_on_barrier else 1
            bar = T.alloc_barrier(arrivals) if waits_on_barrier or "tmem" in (src, dst) else None
            acc = T.alloc_fragment(result_shape, accum_dtype) if is_operand else None
            if is_operand:
                T.clear(acc)
            if stages is None:
                step(0, G, Out, Src, Dst, P, W, acc, bar)
            else:
                for k in T.Pipelined(TRIPS, num_stages=stages):
                    step(k, G, Out, Src, Dst, P, W, acc, bar)
            if is_operand:
                T.copy(acc, Out)

    return main


def observe(case):
    kernel = build(OPTIONAL | case)  # outside the try: a mistake here is not a refusal
    try:
        artifact = lower(kernel, case["arch"], case["pass_configs"])
    except Exception as error:
        return {"instruction": "refused", "error": f"{type(error).__name__}: {error}".partition("\n")[0][:160]}
    body = kernel_body(artifact)
    instruction = next((name for name, pattern in SIGNATURES.items() if re.search(pattern, body)), "Normal")
    observed = {"instruction": instruction, "launch_threads": launch(artifact)["launch_threads"]}
    if instruction == "CPAsync":
        observed["cp_async_bytes"] = min(map(int, re.findall(SIGNATURES["CPAsync"], body)))
    return observed
