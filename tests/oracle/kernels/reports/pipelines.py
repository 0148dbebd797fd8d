"""Pipelined loops with awkward dependences."""

import tilelang
import tilelang.language as T


@tilelang.jit
def use_then_load(stages=2):
    @T.prim_func
    def main(X: T.Tensor((9, 32, 64), "float32"), Y: T.Tensor((32, 64), "float32")):
        with T.Kernel(1, threads=128):
            x = T.alloc_shared((32, 64), "float32")
            total = T.alloc_fragment((32, 64), "float32")
            T.clear(total)
            T.copy(X[0, :, :], x)
            for k in T.Pipelined(8, num_stages=stages):
                for r, c in T.Parallel(32, 64):
                    total[r, c] += x[r, c]
                T.copy(X[k + 1, :, :], x)
            T.copy(total, Y)

    return main


@tilelang.jit
def one_tile_twice(stages=2):
    @T.prim_func
    def main(P: T.Tensor((512, 64), "float16"), Q: T.Tensor((512, 64), "float16"), Y: T.Tensor((64, 64), "float32")):
        with T.Kernel(1, threads=128):
            tile = T.alloc_shared((64, 64), "float16")
            gram = T.alloc_fragment((64, 64), "float32")
            T.clear(gram)
            for k in T.Pipelined(8, num_stages=stages):
                T.copy(P[k * 64, 0], tile)
                T.gemm(tile, tile, gram, transpose_B=True)
                T.copy(Q[k * 64, 0], tile)
                T.gemm(tile, tile, gram, transpose_B=True)
            T.copy(gram, Y)

    return main


@tilelang.jit
def running_offset(stages=2):
    @T.prim_func
    def main(X: T.Tensor((1024, 64), "float16"), Pages: T.Tensor((8,), "int32"), Y: T.Tensor((64, 64), "float32")):
        with T.Kernel(1, threads=128):
            tile = T.alloc_shared((64, 64), "float16")
            gram = T.alloc_fragment((64, 64), "float32")
            first = T.alloc_var("int32")
            T.clear(gram)
            for k in T.Pipelined(8, num_stages=stages):
                first = Pages[k] * 64
                T.copy(X[first, 0], tile)
                T.gemm(tile, tile, gram, transpose_B=True)
            T.copy(gram, Y)

    return main


@tilelang.jit
def flagged_blocks(stages=2):
    @T.prim_func
    def main(
        X: T.Tensor((512, 64), "float16"),
        W: T.Tensor((512, 64), "float16"),
        Keep: T.Tensor((8,), "int32"),
        Y: T.Tensor((64, 64), "float32"),
    ):
        with T.Kernel(1, threads=128):
            x = T.alloc_shared((64, 64), "float16")
            w = T.alloc_shared((64, 64), "float16")
            y = T.alloc_fragment((64, 64), "float32")
            keep = T.alloc_var("int32")
            T.clear(y)
            for k in T.Pipelined(8, num_stages=stages):
                keep = Keep[k]
                if keep > 0:
                    T.copy(X[k * 64, 0], x)
                    T.copy(W[k * 64, 0], w)
                    T.gemm(x, w, y, transpose_B=True)
            T.copy(y, Y)

    return main


@tilelang.jit
def wrapped_loop(wrap="if"):
    @T.macro
    def sweep(X, x, y):
        for k in T.Pipelined(8, num_stages=2):
            T.copy(X[k * 64, 0], x)
            T.gemm(x, x, y, transpose_B=True)

    @T.prim_func
    def main(X: T.Tensor((512, 64), "float16"), Count: T.Tensor((4,), "int32"), Y: T.Tensor((256, 64), "float32")):
        with T.Kernel(4, threads=128) as b:
            x = T.alloc_shared((64, 64), "float16")
            y = T.alloc_fragment((64, 64), "float32")
            T.clear(y)
            if wrap == "if":
                if Count[b] > 0:
                    sweep(X, x, y)
            else:
                left = T.alloc_var("int32", init=Count[b])
                while left > 0:
                    sweep(X, x, y)
                    left -= 1
            T.copy(y, Y[b * 64, 0])

    return main


@tilelang.jit
def ragged_side_load(length=250):
    @T.prim_func
    def main(
        X: T.Tensor((2, length, 64), "float16"),
        G: T.Tensor((2, length), "float32"),
        Y: T.Tensor((2, 64, 64), "float32"),
    ):
        with T.Kernel(2, threads=128) as b:
            x = T.alloc_shared((64, 64), "float16")
            g = T.alloc_shared((64,), "float32")
            y = T.alloc_fragment((64, 64), "float32")
            T.clear(y)
            for k in T.Pipelined(T.ceildiv(length, 64), num_stages=2):
                T.copy(X[b, k * 64 : k * 64 + 64, :], x)
                T.gemm(x, x, y, transpose_B=True)
                T.copy(G[b, k * 64 : k * 64 + 64], g)
                for r, c in T.Parallel(64, 64):
                    y[r, c] *= g[c]
            T.copy(y, Y[b, :, :])

    return main
