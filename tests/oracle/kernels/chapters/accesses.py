"""The kernels of the chapter on memory accesses."""

import tilelang
import tilelang.language as T


@tilelang.jit(out_idx=[-1])
def transpose(N=4096, side=32, threads=128, dtype="float32", staged=True, pad=0, swizzle=False):
    @T.prim_func
    def main(X: T.Tensor((N, N), dtype), Y: T.Tensor((N, N), dtype)):
        with T.Kernel(N // side, N // side, threads=threads) as (bx, by):
            top, left = by * side, bx * side
            if staged:
                tile = T.alloc_shared((side, side + pad), dtype)
                if swizzle:
                    T.annotate_layout({tile: T.Layout((side, side), lambda i, j: (i, j ^ (i % side)))})
                for i, j in T.Parallel(side, side):
                    tile[i, j] = X[top + i, left + j]
                for i, j in T.Parallel(side, side):
                    Y[left + i, top + j] = tile[j, i]
            else:
                for i, j in T.Parallel(side, side):
                    Y[left + i, top + j] = X[top + j, left + i]

    return main


@tilelang.jit(out_idx=[-1])
def rms_norm(M=8192, N=2048, rows=4, threads=128, by_rows=False):
    @T.prim_func
    def main(X: T.Tensor((M, N), "float16"), Y: T.Tensor((M, N), "float16")):
        with T.Kernel(T.ceildiv(M, rows), threads=threads) as bx:
            squares = T.alloc_fragment((rows,), "float32")
            if by_rows:
                T.clear(squares)
                for i in T.Parallel(rows):
                    for j in T.serial(N):
                        squares[i] += T.cast(X[bx * rows + i, j], "float32") * T.cast(X[bx * rows + i, j], "float32")
                for i in T.Parallel(rows):
                    for j in T.serial(N):
                        Y[bx * rows + i, j] = X[bx * rows + i, j] * T.rsqrt(squares[i] / N)
            else:
                x = T.alloc_fragment((rows, 2048), "float16")
                x2 = T.alloc_fragment((rows, 2048), "float32")
                T.copy(X[bx * rows, 0], x)
                for i, j in T.Parallel(rows, 2048):
                    x2[i, j] = T.cast(x[i, j], "float32") * T.cast(x[i, j], "float32")
                T.reduce_sum(x2, squares, dim=1)
                for i, j in T.Parallel(rows, 2048):
                    x[i, j] *= T.rsqrt(squares[i] / N)
                T.copy(x, Y[bx * rows, 0])

    return main
