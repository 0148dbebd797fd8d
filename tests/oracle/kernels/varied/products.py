"""Matrix products that differ in how their tiles arrive, how their loops run and how their results leave."""

import tilelang
import tilelang.language as T
from settings import PASS_CONFIGS, POLICIES


@tilelang.jit
def routed_gemm(
    block_m, block_n, block_k, stages, threads, dtype, policy, config, sizes, trans_b, route, guard, trips, epilogue
):
    m = T.dynamic("m") if sizes in ("runtime_m", "runtime_mk") else 1000 if sizes == "ragged" else 1536
    k = T.dynamic("k") if sizes == "runtime_mk" else 1000 if sizes == "ragged" else 1024
    n = 1536
    b_shape, b_tile_shape = ((n, k), (block_n, block_k)) if trans_b else ((k, n), (block_k, block_n))
    out_dtype = "float32" if epilogue in ("atomic", "staged_atomic") else dtype

    @T.prim_func
    def kernel(
        A: T.Tensor((m, k), "float32" if route == "converted" else dtype),
        B: T.Tensor(b_shape, dtype),
        Rows: T.Tensor((m,), "int32"),
        Bias: T.Tensor((n,), dtype),
        Norms: T.Tensor((m,), "float32"),
        C: T.Tensor((m, n), out_dtype),
    ):
        T.annotate_pass_configs(PASS_CONFIGS[config])
        with T.Kernel(T.ceildiv(n, block_n), T.ceildiv(m, block_m), threads=threads) as (bx, by):
            raw_tile = T.alloc_shared((block_m, block_k), dtype)
            a_tile = T.alloc_shared((block_m, block_k), dtype)
            b_tile = T.alloc_shared(b_tile_shape, dtype)
            c_tile = T.alloc_shared((block_m, block_n), out_dtype)
            bias_tile = T.alloc_shared((block_n,), dtype)
            a_held = T.alloc_fragment((block_m, block_k), dtype)
            acc = T.alloc_fragment((block_m, block_n), "float32")
            norms = T.alloc_fragment((block_m,), "float32")

            if epilogue == "early_bias":
                T.copy(Bias[bx * block_n], bias_tile)
            T.clear(acc)
            count = by + 1 if trips == "block" else Rows[by] if trips == "loaded" else T.ceildiv(k, block_k)
            for step in T.Pipelined(2 if trips == "two" else count, num_stages=stages):
                if Rows[step] > 0 if guard == "loaded" else step <= bx if guard == "block" else True:
                    if route == "elements":
                        for i, j in T.Parallel(block_m, block_k):
                            a_tile[i, j] = A[by * block_m + i, step * block_k + j]
                    elif route == "gathered":
                        for i, j in T.Parallel(block_m, block_k):
                            a_tile[i, j] = A[Rows[by * block_m + i], step * block_k + j]
                    elif route == "computed":
                        T.copy(A[by * block_m, step * block_k], raw_tile)
                        for i, j in T.Parallel(block_m, block_k):
                            a_tile[i, j] = raw_tile[i, j] * raw_tile[i, j]
                    elif route == "direct":
                        T.copy(A[by * block_m, step * block_k], a_held)
                    else:
                        T.copy(A[by * block_m, step * block_k], a_tile)
                    if trans_b:
                        T.copy(B[bx * block_n, step * block_k], b_tile)
                    else:
                        T.copy(B[step * block_k, bx * block_n], b_tile)
                    if route == "updated":
                        for i, j in T.Parallel(block_m, block_k):
                            a_tile[i, j] = a_tile[i, j] + a_tile[i, j]
                    if route == "registers":
                        T.copy(a_tile, a_held)
                    if route == "registers" or route == "direct":
                        T.gemm(a_held, b_tile, acc, transpose_B=trans_b, policy=POLICIES[policy])
                    else:
                        T.gemm(a_tile, b_tile, acc, transpose_B=trans_b, policy=POLICIES[policy])

            if epilogue == "late_bias":
                T.copy(Bias[bx * block_n], bias_tile)
            if epilogue == "early_bias" or epilogue == "late_bias":
                for i, j in T.Parallel(block_m, block_n):
                    acc[i, j] += bias_tile[j]
            if epilogue == "norms":
                T.reduce_absmax(acc, norms, dim=1)
                T.copy(norms, Norms[by * block_m])
            if epilogue == "atomic":
                for i, j in T.Parallel(block_m, block_n):
                    T.atomic_add(C[by * block_m + i, bx * block_n + j], acc[i, j])
            elif epilogue == "staged_atomic":
                T.copy(acc, c_tile)
                T.atomic_add(C[by * block_m, bx * block_n], c_tile)
            elif epilogue == "direct":
                T.copy(acc, C[by * block_m, bx * block_n])
            else:
                T.copy(acc, c_tile)
                T.copy(c_tile, C[by * block_m, bx * block_n])

    return kernel


@tilelang.jit
def gated_gemm(block_m, block_n, block_k, stages, threads, dtype, config, loops, staged):
    """Two products of one operand, in one loop, in two loops, or in two loops that take turns with one tile."""

    @T.prim_func
    def kernel(
        X: T.Tensor((2048, 1024), dtype),
        Gate: T.Tensor((3072, 1024), dtype),
        Up: T.Tensor((3072, 1024), dtype),
        Y: T.Tensor((2048, 3072), dtype),
    ):
        T.annotate_pass_configs(PASS_CONFIGS[config])
        with T.Kernel(3072 // block_n, 2048 // block_m, threads=threads) as (bx, by):
            x_tile = T.alloc_shared((block_m, block_k), dtype)
            x_again = T.alloc_shared((block_m, block_k), dtype)
            gate_tile = T.alloc_shared((block_n, block_k), dtype)
            up_tile = T.alloc_shared((block_n, block_k), dtype)
            y_tile = T.alloc_shared((block_m, block_n), dtype)
            gate = T.alloc_fragment((block_m, block_n), "float32")
            up = T.alloc_fragment((block_m, block_n), "float32")

            T.clear(gate)
            T.clear(up)
            for k in T.Pipelined(1024 // block_k, num_stages=stages):
                T.copy(X[by * block_m, k * block_k], x_tile)
                T.copy(Gate[bx * block_n, k * block_k], gate_tile)
                T.gemm(x_tile, gate_tile, gate, transpose_B=True)
                if loops == "one":
                    T.copy(Up[bx * block_n, k * block_k], up_tile)
                    T.gemm(x_tile, up_tile, up, transpose_B=True)
                if loops == "one_reloading":
                    T.copy(Up[bx * block_n, k * block_k], gate_tile)
                    T.gemm(x_tile, gate_tile, up, transpose_B=True)
            if loops == "two" or loops == "two_sharing":
                second = x_again if loops == "two" else x_tile
                for k in T.Pipelined(1024 // block_k, num_stages=stages):
                    T.copy(X[by * block_m, k * block_k], second)
                    T.copy(Up[bx * block_n, k * block_k], up_tile)
                    T.gemm(second, up_tile, up, transpose_B=True)
            for i, j in T.Parallel(block_m, block_n):
                up[i, j] *= gate[i, j] * T.sigmoid(gate[i, j])
            if staged:
                T.copy(up, y_tile)
                T.copy(y_tile, Y[by * block_m, bx * block_n])
            else:
                T.copy(up, Y[by * block_m, bx * block_n])

    return kernel


@tilelang.jit
def nested_gemm(block_m, block_n, block_k, stages, threads, dtype, config, outer, staged):
    """Each block computes several tiles, so that the pipelined loop lies inside another."""
    rows, columns = 4096 // block_m, 3072 // block_n

    @T.macro
    def one_tile(A, B, C, a_tile, b_tile, c_tile, acc, row, column):
        T.clear(acc)
        for k in T.Pipelined(512 // block_k, num_stages=stages):
            T.copy(A[row * block_m, k * block_k], a_tile)
            T.copy(B[k * block_k, column * block_n], b_tile)
            T.gemm(a_tile, b_tile, acc)
        if staged:
            T.copy(acc, c_tile)
            T.copy(c_tile, C[row * block_m, column * block_n])
        else:
            T.copy(acc, C[row * block_m, column * block_n])

    @T.prim_func
    def kernel(A: T.Tensor((4096, 512), dtype), B: T.Tensor((512, 3072), dtype), C: T.Tensor((4096, 3072), dtype)):
        T.annotate_pass_configs(PASS_CONFIGS[config])
        with T.Kernel(rows, threads=threads) as block:
            a_tile = T.alloc_shared((block_m, block_k), dtype)
            b_tile = T.alloc_shared((block_k, block_n), dtype)
            c_tile = T.alloc_shared((block_m, block_n), dtype)
            acc = T.alloc_fragment((block_m, block_n), "float32")
            if outer == "persistent":
                for row, column in T.Persistent([rows, columns], rows, block):
                    one_tile(A, B, C, a_tile, b_tile, c_tile, acc, row, column)
            elif outer == "guarded":
                if block < rows - 1:
                    one_tile(A, B, C, a_tile, b_tile, c_tile, acc, block, 0)
            else:
                for column in T.serial(columns):
                    one_tile(A, B, C, a_tile, b_tile, c_tile, acc, block, column)

    return kernel


@tilelang.jit
def dequantised_gemm(X, Packed, Scales, block_m, block_n, block_k, stages, threads, config, through):
    """Weights of four bits, unpacked into shared memory or into the registers of the A operand."""
    T.annotate_pass_configs(PASS_CONFIGS[config])
    X: T.Tensor((1536, 2048), T.float16)
    Packed: T.Tensor((2048, 1024), T.uint8)
    Scales: T.Tensor((2048, 2048 // block_k), T.float16)
    Y = T.empty((2048, 1536), T.float16)

    with T.Kernel(2048 // block_m, 1536 // block_n, threads=threads) as (bx, by):
        x_tile = T.alloc_shared((block_n, block_k), T.float16)
        packed_tile = T.alloc_shared((block_m, block_k // 2), T.uint8)
        weight_tile = T.alloc_shared((block_m, block_k), T.float16)
        packed = T.alloc_fragment((block_m, block_k // 2), T.uint8)
        weights = T.alloc_fragment((block_m, block_k), T.float16)
        acc = T.alloc_fragment((block_m, block_n), T.float32)

        T.clear(acc)
        for k in T.Pipelined(2048 // block_k, num_stages=stages):
            T.copy(X[by * block_n, k * block_k], x_tile)
            T.copy(Packed[bx * block_m, k * block_k // 2], packed_tile)
            if through == "shared":
                for i, j in T.Parallel(block_m, block_k):
                    weight_tile[i, j] = ((packed_tile[i, j // 2] >> (j % 2 * 4)) & 15) * Scales[bx * block_m + i, k]
            else:
                T.copy(packed_tile, packed)
                for i, j in T.Parallel(block_m, block_k):
                    weights[i, j] = ((packed[i, j // 2] >> (j % 2 * 4)) & 15) * Scales[bx * block_m + i, k]
            if through == "both":
                T.copy(weights, weight_tile)
            if through == "registers":
                T.gemm(weights, x_tile, acc, transpose_B=True)
            else:
                T.gemm(weight_tile, x_tile, acc, transpose_B=True)
        T.copy(acc, Y[bx * block_m, by * block_n])
    return Y


@tilelang.jit
def scaled_gemm(A, B, Scales, C, block_m, block_n, stages, threads, narrow_dtype, config, scales_by):
    """A product of 8-bit tiles, each rescaled before it joins the total."""
    T.annotate_pass_configs(PASS_CONFIGS[config])
    M, N, K = T.const("M, N, K")
    A: T.Tensor((M, K), narrow_dtype)
    B: T.Tensor((N, K), narrow_dtype)
    Scales: T.Tensor((K // 128, M), T.float32)
    C: T.Tensor((M, N), T.bfloat16)

    with T.Kernel(T.ceildiv(N, block_n), T.ceildiv(M, block_m), threads=threads) as (bx, by):
        a_tile = T.alloc_shared((block_m, 128), narrow_dtype)
        b_tile = T.alloc_shared((block_n, 128), narrow_dtype)
        c_tile = T.alloc_shared((block_m, block_n), T.bfloat16)
        scales = (
            T.alloc_fragment((block_m,), T.float32)
            if scales_by == "fragment"
            else T.alloc_shared((block_m,), T.float32)
        )
        part = T.alloc_fragment((block_m, block_n), T.int32 if narrow_dtype == "int8" else T.float32)
        total = T.alloc_fragment((block_m, block_n), T.float32)

        T.clear(total)
        for k in T.Pipelined(K // 128, num_stages=stages):
            T.copy(A[by * block_m, k * 128], a_tile)
            T.copy(B[bx * block_n, k * 128], b_tile)
            if scales_by == "loop":
                for i in T.Parallel(block_m):
                    scales[i] = Scales[k, by * block_m + i] * 0.5
            else:
                T.copy(Scales[k, by * block_m : (by + 1) * block_m], scales)
            T.gemm(a_tile, b_tile, part, transpose_B=True, clear_accum=True)
            for i, j in T.Parallel(block_m, block_n):
                total[i, j] += part[i, j] * scales[i]
        T.copy(total, c_tile)
        T.copy(c_tile, C[by * block_m, bx * block_n])
