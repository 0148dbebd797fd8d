"""Ascend 950 GEMMs, C = A @ B.T, in the ways that people write them."""

import tilelang
import tilelang.ascend.language as T


@tilelang.jit(target="ascend")
def linear_relu(X, W, block_M: int = 256, block_N: int = 224, block_K: int = 128, num_stages: int = 2, cores: int = 32):
    """An eager, persistent kernel whose result passes through the vector cores."""
    M, N, K = T.const("M, N, K")
    X: T.Tensor((M, K), T.bfloat16)
    W: T.Tensor((N, K), T.bfloat16)
    Y = T.empty((M, N), T.float32)
    across = N // block_N

    with T.Kernel(cores) as core:
        X_l1 = T.alloc_l1((block_M, block_K), T.bfloat16)
        W_l1 = T.alloc_l1((block_N, block_K), T.bfloat16)
        sums = T.alloc_l0c((block_M, block_N), T.float32)
        half = T.alloc_shared((block_M // 2, block_N), T.float32)
        for tile in T.Persistent([M // block_M * across], cores, core):
            top = tile // across * block_M
            left = tile % across * block_N
            for step in T.Pipelined(K // block_K, num_stages=num_stages):
                T.copy(X[top, step * block_K], X_l1)
                T.copy(W[left, step * block_K], W_l1, l2_cache_ctrl="NOTALLOC_KEEP")
                T.gemm(X_l1, W_l1, sums, transpose_B=True, clear_accum=(step == 0))
            T.dual_copy(sums, half)
            with T.SimtVF(threads=128):
                for row, column in T.Parallel(block_M // 2, block_N):
                    half[row, column] = T.max(half[row, column], 0)
            T.dual_copy(half, Y[top : top + block_M, left : left + block_N])
    return Y


@tilelang.jit(target="ascend")
def matmul(
    M,
    N,
    K,
    block_M=128,
    block_N=128,
    block_K=64,
    num_stages=2,
    dtype="bfloat16",
    out_dtype="float32",
    hf32=None,
    walk="grid",
    epilogue="gm",
    through_l0=False,
    transpose_B=True,
    versions=None,
):
    """`walk` is how blocks find their tiles: "grid", "persistent", or "snake", which keeps an index in a variable."""
    down, across, steps = T.ceildiv(M, block_M), T.ceildiv(N, block_N), T.ceildiv(K, block_K)
    cores = down * across if walk == "grid" else 4
    b_shape, b_tile = ((N, K), (block_N, block_K)) if transpose_B else ((K, N), (block_K, block_N))

    @T.macro
    def one_tile(A, B, C, top, left):
        A_l1 = T.alloc_l1((block_M, block_K), dtype)
        B_l1 = T.alloc_l1(b_tile, dtype)
        C_l0c = T.alloc_l0c((block_M, block_N), "float32")
        if through_l0:
            A_l0 = T.alloc_l0a((block_M, block_K), dtype)
            B_l0 = T.alloc_l0b(b_tile, dtype)
        if versions is not None and walk == "grid":
            T.annotate_buffer_versions({A_l1: versions, B_l1: versions})
        for k in T.Pipelined(steps, num_stages=num_stages):
            T.copy(A[top : top + block_M, k * block_K : (k + 1) * block_K], A_l1)
            if transpose_B:
                T.copy(B[left, k * block_K], B_l1)
            else:
                T.copy(B[k * block_K, left], B_l1)
            if through_l0:
                T.copy(A_l1, A_l0)
                T.copy(B_l1, B_l0)
                T.gemm(A_l0, B_l0, C_l0c, transpose_B=transpose_B, clear_accum=k == 0)
            else:
                T.gemm(A_l1, B_l1, C_l0c, transpose_B=transpose_B, clear_accum=k == 0)
        if epilogue == "gm":
            T.copy(C_l0c, C[top, left])
        elif epilogue == "one_core":
            C_ub = T.alloc_shared((block_M, block_N), out_dtype)
            T.copy(C_l0c, C_ub)
            T.copy(C_ub, C[top, left])
        elif epilogue == "scale":
            C_ub = T.alloc_shared((block_M // 2, block_N), "float32")
            D_ub = T.alloc_shared((block_M // 2, block_N), out_dtype)
            T.dual_copy(C_l0c, C_ub)
            with T.SimtVF(threads=256):
                for i, j in T.Parallel(block_M // 2, block_N):
                    D_ub[i, j] = C_ub[i, j] * 0.125
            T.dual_copy(D_ub, C[top : top + block_M, left : left + block_N])
        else:
            C_ub = T.alloc_shared((block_M // 2, block_N) if epilogue == "rows" else (block_M, block_N // 2), out_dtype)
            T.dual_copy(C_l0c, C_ub)
            T.dual_copy(C_ub, C[top : top + block_M, left : left + block_N])

    @T.prim_func
    def main(A: T.Tensor((M, K), dtype), B: T.Tensor(b_shape, dtype), C: T.Tensor((M, N), out_dtype)):
        with T.Kernel(cores) as bx:
            if dtype == "float32":
                T.set_hf32_mode(hf32)
            if walk == "grid":
                one_tile(A, B, C, bx // across * block_M, bx % across * block_N)
            elif walk == "persistent":
                for row, column in T.Persistent([down, across], cores, bx):
                    one_tile(A, B, C, row * block_M, column * block_N)
            else:
                for tile in T.Persistent([down * across], cores, bx):
                    column = T.alloc_var("int32")
                    column = tile % across
                    if tile // across % 2 == 1:
                        column = across - 1 - column
                    one_tile(A, B, C, tile // across * block_M, column * block_N)

    return main
