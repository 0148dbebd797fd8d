"""Reductions, reducers and scans."""

import tilelang
import tilelang.language as T


@tilelang.jit
def row_reduce(rows=4, cols=48, threads=192, dtype="float32", keep=False, batch=1):
    out = (rows, 1) if keep else (rows,)

    @T.prim_func
    def main(X: T.Tensor((rows, cols), dtype), Y: T.Tensor(out, dtype)):
        with T.Kernel(1, threads=threads):
            x = T.alloc_fragment((rows, cols), dtype)
            y = T.alloc_fragment(out, dtype)
            T.copy(X, x)
            T.reduce_sum(x, y, dim=1, batch=batch)
            T.copy(y, Y)

    return main


@tilelang.jit
def shared_max(n=2048, dtype="bfloat16", threads=64):
    @T.prim_func
    def main(X: T.Tensor((n,), dtype), Y: T.Tensor((1,), dtype)):
        with T.Kernel(1, threads=threads):
            x = T.alloc_shared((n,), dtype)
            y = T.alloc_shared((1,), dtype)
            T.copy(X, x)
            T.reduce_max(x, y, dim=0)
            T.copy(y, Y)

    return main


@tilelang.jit
def reducer_sum(rows=16, cols=48, how="loop", batch=1):
    @T.prim_func
    def main(X: T.Tensor((rows, cols), "float32"), Y: T.Tensor((rows,), "float32")):
        with T.Kernel(1, threads=128):
            x = T.alloc_fragment((rows, cols), "float32")
            y = T.alloc_reducer((rows,), "float32", op="sum", replication="all")
            T.copy(X, x)
            T.fill(y, 0.0)
            if how == "reduce":
                T.reduce_sum(x, y, dim=1)
            elif how != "none":
                for r, c in T.Parallel(rows, cols):
                    y[r] += x[r, c]
            if how != "unfinished":
                T.finalize_reducer(y, batch=batch)
            T.copy(y, Y)

    return main


@tilelang.jit
def prefix_sum(rows=16, cols=64, dim=1, threads=128, into="shared", take=None):
    @T.prim_func
    def main(X: T.Tensor((rows, cols), "float32"), Y: T.Tensor((rows, cols), "float32")):
        with T.Kernel(1, threads=threads):
            x = T.alloc_shared((rows, cols), "float32")
            y = (
                T.alloc_shared((rows, cols), "float32")
                if into == "shared"
                else T.alloc_fragment((rows, cols), "float32")
            )
            T.copy(X, x)
            if take is None:
                T.cumsum(x, y, dim=dim)
            else:
                T.cumsum(x[:, 0:take], y[:, 0:take], dim=dim)
            T.copy(y, Y)

    return main
