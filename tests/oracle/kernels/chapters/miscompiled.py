"""Kernels that lower with no error, and compute something other than they say."""

import tilelang
import tilelang.language as T


@tilelang.jit
def one_tile():
    @T.prim_func
    def main(K: T.Tensor((512, 64), "float16"), V: T.Tensor((512, 64), "float16"), Y: T.Tensor((64, 64), "float32")):
        with T.Kernel(1, threads=128):
            tile = T.alloc_shared((64, 64), "float16")
            acc = T.alloc_fragment((64, 64), "float32")
            T.clear(acc)
            for k in T.Pipelined(8, num_stages=2):
                T.copy(K[k * 64, 0], tile)
                T.gemm(tile, tile, acc, transpose_B=True)
                T.copy(V[k * 64, 0], tile)
                T.gemm(tile, tile, acc)
            T.copy(acc, Y)

    return main


@tilelang.jit
def prefetch():
    @T.prim_func
    def main(X: T.Tensor((9, 128), "float32"), Y: T.Tensor((128,), "float32")):
        with T.Kernel(1, threads=128):
            tile = T.alloc_shared((128,), "float32")
            total = T.alloc_fragment((128,), "float32")
            T.clear(total)
            T.copy(X[0, :], tile)
            for k in T.Pipelined(8, num_stages=2):
                for i in T.Parallel(128):
                    total[i] += tile[i]
                T.copy(X[k + 1, :], tile)
            T.copy(total, Y)

    return main


@tilelang.jit
def paged():
    @T.prim_func
    def main(X: T.Tensor((1024, 64), "float16"), Pages: T.Tensor((8,), "int32"), Y: T.Tensor((64, 64), "float32")):
        with T.Kernel(1, threads=128):
            tile = T.alloc_shared((64, 64), "float16")
            acc = T.alloc_fragment((64, 64), "float32")
            T.clear(acc)
            row = T.alloc_var("int32")
            for k in T.Pipelined(8, num_stages=2):
                row = Pages[k] * 64
                T.copy(X[row, 0], tile)
                T.gemm(tile, tile, acc)
            T.copy(acc, Y)

    return main


@tilelang.jit
def two_loops():
    @T.prim_func
    def main(X: T.Tensor((2, 512, 64), "float16"), Y: T.Tensor((64, 64), "float32")):
        with T.Kernel(1, threads=128):
            tile = T.alloc_shared((64, 64), "float16")
            acc = T.alloc_fragment((64, 64), "float32")
            T.clear(acc)
            for head in T.serial(2):
                for k in T.Pipelined(8, num_stages=2):
                    T.copy(X[head, k * 64, 0], tile)
                    T.gemm(tile, tile, acc)
            T.copy(acc, Y)

    return main


@tilelang.jit
def half_doubled():
    @T.prim_func
    def main(X: T.Tensor((256,), "float32"), Y: T.Tensor((256,), "float32")):
        with T.Kernel(1, threads=128):
            x = T.alloc_fragment((256,), "float32")
            T.copy(X, x)
            for i in T.Parallel(128):
                x[i] *= 2
            T.copy(x, Y)

    return main


@tilelang.jit
def serial_store():
    @T.prim_func
    def main(X: T.Tensor((128,), "float32"), Y: T.Tensor((128,), "float32")):
        with T.Kernel(1, threads=128):
            x = T.alloc_fragment((128,), "float32")
            T.copy(X, x)
            for i in T.serial(128):
                Y[i] = x[i]

    return main


@tilelang.jit
def relu():
    @T.prim_func
    def main(X: T.Tensor((128,), "float32"), Y: T.Tensor((128,), "float32")):
        with T.Kernel(1, threads=128):
            for i in T.Parallel(128):
                x = X[i]
                if x < 0:
                    x = 0.0
                Y[i] = x

    return main


@tilelang.jit
def shared_annotation():
    Row = T.Tensor((128,), "float32")

    @T.prim_func
    def main(X: Row, Y: Row):
        with T.Kernel(1, threads=128):
            for i in T.Parallel(128):
                Y[i] = X[i] + 1

    return main


@tilelang.jit
def reused_tile():
    @T.prim_func
    def main(X: T.Tensor((8, 128), "float32"), W: T.Tensor((128,), "float32"), Y: T.Tensor((128,), "float32")):
        with T.Kernel(1, threads=128):
            tile = T.alloc_shared((128,), "float32")
            weights = T.alloc_shared((128,), "float32")
            total = T.alloc_fragment((128,), "float32")
            T.clear(total)
            T.copy(W, weights)
            for k in T.Pipelined(8, num_stages=2):
                T.copy(X[k, :], tile)
                for i in T.Parallel(128):
                    total[i] += tile[i] * weights[i]
            T.copy(total, tile)
            T.copy(tile, Y)

    return main


@tilelang.jit
def scaled_queries():
    @T.prim_func
    def main(Q: T.Tensor((64, 64), "float16"), K: T.Tensor((512, 64), "float16"), Y: T.Tensor((64, 64), "float32")):
        with T.Kernel(1, threads=128):
            q = T.alloc_shared((64, 64), "float16")
            keys = T.alloc_shared((64, 64), "float16")
            acc = T.alloc_fragment((64, 64), "float32")
            T.clear(acc)
            T.copy(Q, q)
            for i, j in T.Parallel(64, 64):
                q[i, j] *= 0.125
            for k in T.Pipelined(8, num_stages=2):
                T.copy(K[k * 64, 0], keys)
                T.gemm(q, keys, acc, transpose_B=True)
            T.copy(acc, Y)

    return main
