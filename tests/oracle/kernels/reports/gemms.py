"""One GEMM, with every choice an argument."""

import tilelang
import tilelang.language as T


@tilelang.jit
def matmul(
    dtype="float16", accum="float32", block_M=64, block_N=64, block_K=32, K=960, stages=2, threads=128, trans_b=True
):
    b_tile = (block_N, block_K) if trans_b else (block_K, block_N)

    @T.prim_func
    def main(
        A: T.Tensor((512, K), dtype),
        B: T.Tensor((512, K) if trans_b else (K, 512), dtype),
        C: T.Tensor((512, 512), accum),
    ):
        with T.Kernel(512 // block_M, 512 // block_N, threads=threads) as (m, n):
            a = T.alloc_shared((block_M, block_K), dtype)
            b = T.alloc_shared(b_tile, dtype)
            c = T.alloc_fragment((block_M, block_N), accum)
            T.clear(c)
            for k in T.Pipelined(T.ceildiv(K, block_K), num_stages=stages):
                T.copy(A[m * block_M, k * block_K], a)
                if trans_b:
                    T.copy(B[n * block_N, k * block_K], b)
                else:
                    T.copy(B[k * block_K, n * block_N], b)
                T.gemm(a, b, c, transpose_B=trans_b)
            T.copy(c, C[m * block_M, n * block_N])

    return main


@tilelang.jit
def gathered_rows(dtype="float32"):
    tokens = T.dynamic("tokens")

    @T.prim_func
    def main(
        A: T.Tensor((tokens, 512), dtype),
        Rows: T.Tensor((tokens,), "int32"),
        B: T.Tensor((128, 512), dtype),
        C: T.Tensor((tokens, 128), "float32"),
    ):
        with T.Kernel(T.ceildiv(tokens, 64), threads=128) as m:
            a = T.alloc_shared((64, 32), dtype)
            b = T.alloc_shared((128, 32), dtype)
            c = T.alloc_fragment((64, 128), "float32")
            T.clear(c)
            for k in T.Pipelined(16, num_stages=2):
                for r, j in T.Parallel(64, 32):
                    a[r, j] = A[Rows[m * 64 + r], k * 32 + j]
                T.copy(B[0, k * 32], b)
                T.gemm(a, b, c, transpose_B=True)
            T.copy(c, C[m * 64, 0])

    return main


@tilelang.jit
def tensor_memory(block_N=128):
    @T.prim_func
    def main(
        A: T.Tensor((128, 64), "bfloat16"),
        B: T.Tensor((block_N, 64), "bfloat16"),
        C: T.Tensor((128, block_N), "float32"),
    ):
        with T.Kernel(1, threads=128):
            a = T.alloc_shared((128, 64), "bfloat16")
            b = T.alloc_shared((block_N, 64), "bfloat16")
            held = T.alloc_tmem((128, block_N), "float32")
            c = T.alloc_fragment((128, block_N), "float32")
            done = T.alloc_barrier(1)
            T.copy(A, a)
            T.copy(B, b)
            T.gemm(a, b, held, transpose_B=True, mbar=done, clear_accum=True)
            T.copy(held, c)
            T.copy(c, C)

    return main


@tilelang.jit
def batched(sliced=False):
    @T.prim_func
    def main(A: T.Tensor((4, 64, 256), "float16"), C: T.Tensor((4, 64, 64), "float32")):
        with T.Kernel(4, threads=128) as z:
            a = T.alloc_shared((64, 32), "float16")
            c = T.alloc_fragment((64, 64), "float32")
            T.clear(c)
            for k in T.Pipelined(8, num_stages=2):
                T.copy(A[z, 0, k * 32], a)
                T.gemm(a, a, c, transpose_B=True)
            T.copy(c, C[z, 0, 0])

    return main


@tilelang.jit
def cleared_staging(threads=256):
    @T.prim_func
    def main(X: T.Tensor((128, 512), "float16"), Y: T.Tensor((128, 128), "float16")):
        with T.Kernel(1, threads=threads):
            x = T.alloc_shared((128, 64), "float16")
            staging = T.alloc_shared((128, 128), "float16")
            y = T.alloc_fragment((128, 128), "float32")
            T.clear(staging)
            T.clear(y)
            for k in T.Pipelined(8, num_stages=2):
                T.copy(X[0, k * 64], x)
                T.gemm(x, x, y, transpose_B=True)
            for r, c in T.Parallel(128, 128):
                staging[r, c] = y[r, c]
            T.copy(staging, Y)

    return main
