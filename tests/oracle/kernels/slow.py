"""Kernels with one costly access each, to which the tests apply the fix that the model gives."""

import tilelang
import tilelang.language as T

N = 4096


@tilelang.jit
def transpose(columns=32):
    @T.prim_func
    def main(X: T.Tensor((N, N), "float32"), Y: T.Tensor((N, N), "float32")):
        with T.Kernel(N // 32, N // 32, threads=128) as (bx, by):
            tile = T.alloc_shared((32, columns), "float32")
            T.copy(X[by * 32 : (by + 1) * 32, bx * 32 : (bx + 1) * 32], tile[:, :32])
            for i, j in T.Parallel(32, 32):
                Y[bx * 32 + i, by * 32 + j] = tile[j, i]

    return main


@tilelang.jit
def double(length=N, by_rows=True, coalesced_width=None):
    @T.prim_func
    def main(X: T.Tensor((N, length), "float16"), Y: T.Tensor((N, length), "float16")):
        with T.Kernel(N // 64, N // 64, threads=128) as (bx, by):
            x = T.alloc_shared((64, 64), "float16")
            if coalesced_width:
                T.copy(X[by * 64, bx * 64], x, coalesced_width=coalesced_width)
                T.copy(x, Y[by * 64, bx * 64], coalesced_width=coalesced_width)
            else:
                for a, b in T.Parallel(64, 64):
                    i, j = (a, b) if by_rows else (b, a)
                    Y[by * 64 + i, bx * 64 + j] = X[by * 64 + i, bx * 64 + j] * 2

    return main


@tilelang.jit
def direct_transpose():
    @T.prim_func
    def main(X: T.Tensor((N, N), "float32"), Y: T.Tensor((N, N), "float32")):
        with T.Kernel(N // 32, N // 32, threads=128) as (bx, by):
            for i, j in T.Parallel(32, 32):
                Y[bx * 32 + j, by * 32 + i] = X[by * 32 + i, bx * 32 + j]

    return main


@tilelang.jit
def run_sums(skewed=False):
    @T.prim_func
    def main(X: T.Tensor((N * N,), "float32"), Y: T.Tensor((N * N // 32,), "float32")):
        with T.Kernel(N, threads=128) as bx:
            tile = T.alloc_shared((N,), "float32")
            total = T.alloc_var("float32")
            if skewed:
                T.annotate_layout({tile: T.Layout((4096,), lambda i: i // 32 * 33 + i % 32)})
            T.copy(X[bx * N], tile)
            total = 0
            for k in T.serial(32):
                total += tile[T.get_thread_binding() * 32 + k]
            Y[bx * 128 + T.get_thread_binding()] = total

    return main


@tilelang.jit
def row_peaks(swizzled=False):
    @T.prim_func
    def main(X: T.Tensor((N * 64, 64), "float16"), Y: T.Tensor((N * 64,), "float16")):
        with T.Kernel(N // 2, threads=128) as bx:
            tile = T.alloc_shared((128, 64), "float16")
            row = T.alloc_local((64,), "float16")
            if swizzled:
                T.annotate_layout({tile: tilelang.layout.make_swizzled_layout(tile)})
            T.copy(X[bx * 128, 0], tile)
            for _ in T.serial(4):
                for k in T.vectorized(64):
                    row[k] = tile[T.get_thread_binding(), k]
                Y[bx * 128 + T.get_thread_binding()] = T.max(row[0], row[63])

    return main


@tilelang.jit
def staged_gemm():
    @T.prim_func
    def main(A: T.Tensor((N, N), "float16"), B: T.Tensor((N, N), "float16"), C: T.Tensor((N, N), "float16")):
        with T.Kernel(N // 128, N // 128, threads=128) as (bx, by):
            a = T.alloc_shared((128, 32), "float16")
            b = T.alloc_shared((128, 32), "float16")
            c = T.alloc_fragment((128, 128), "float32")
            tile = T.alloc_shared((128, 128), "float16")
            T.clear(c)
            for k in T.Pipelined(N // 32, num_stages=2):
                T.copy(A[by * 128, k * 32], a)
                T.copy(B[bx * 128, k * 32], b)
                T.gemm(a, b, c, transpose_B=True)
            T.copy(c, tile)
            T.copy(tile, C[by * 128, bx * 128])

    return main
