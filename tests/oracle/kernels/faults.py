"""A small kernel for each of the compiler's faults. The chapter "How far to trust this book" prints them."""

import tilelang
import tilelang.language as T


@tilelang.jit
def dropped_mma(A, B):
    A: T.Tensor((128, 64), "float16")
    B: T.Tensor((128, 64), "float16")
    with T.Kernel(1, threads=384):
        a = T.alloc_shared((128, 64), "float16")
        b = T.alloc_shared((128, 64), "float16")
        c = T.alloc_tmem((128, 128), "float32")
        done = T.alloc_barrier(1)
        T.copy(A, a)
        T.copy(B, b)
        T.gemm(a, b, c, transpose_B=True, mbar=done)


@tilelang.jit
def unchecked_tma(X, Y):
    width = T.dynamic("width")
    X: T.Tensor((1024, width), "float16")
    Y: T.Tensor((1024, 64), "float16")
    with T.Kernel(1, threads=128):
        tile = T.alloc_shared((64, 64), "float16")
        for k in T.Pipelined(16, num_stages=2):
            T.copy(X[k * 64, 0], tile)
            for i, j in T.Parallel(64, 64):
                Y[k * 64 + i, j] = tile[i, j] * 2


@tilelang.jit
def fp8_on_ampere(A, C):
    A: T.Tensor((64, 64), "float8_e4m3fn")
    C: T.Tensor((64, 64), "float32")
    with T.Kernel(1, threads=128):
        a = T.alloc_shared((64, 64), "float8_e4m3fn")
        c = T.alloc_fragment((64, 64), "float32")
        T.copy(A, a)
        T.gemm(a, a, c, transpose_B=True, clear_accum=True)
        T.copy(c, C)


@tilelang.jit
def causal_loop(A, C):
    A: T.Tensor((1024, 64), "float16")
    C: T.Tensor((1024, 64), "float32")
    with T.Kernel(16, threads=128) as bx:
        a = T.alloc_shared((64, 64), "float16")
        c = T.alloc_fragment((64, 64), "float32")
        T.clear(c)
        for k in T.Pipelined(bx + 1, num_stages=3):
            T.copy(A[k * 64, 0], a)
            T.gemm(a, a, c)
        T.copy(c, C[bx * 64, 0])


@tilelang.jit
def odd_row(X, Y):
    X: T.Tensor((1, 1009), "float16")
    Y: T.Tensor((128, 128), "float16")
    with T.Kernel(1, threads=128):
        tile = T.alloc_shared((16, 128), "float16")
        for k in T.Pipelined(8, num_stages=2):
            T.copy(X[0, k * 128], tile)
            T.copy(tile, Y[k * 16, 0])


@tilelang.jit
def column_sums(A, S):
    A: T.Tensor((128, 64), "float16")
    S: T.Tensor((128,), "float32")
    with T.Kernel(1, threads=128):
        a = T.alloc_shared((128, 64), "float16")
        c = T.alloc_fragment((128, 128), "float32")
        sums = T.alloc_fragment((128,), "float32")
        T.copy(A, a)
        T.gemm(a, a, c, transpose_B=True, clear_accum=True)
        T.reduce_sum(c, sums, dim=0)
        T.copy(sums, S)
