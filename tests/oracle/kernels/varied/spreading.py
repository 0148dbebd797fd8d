"""Fragments whose layouts come from a plain loop, or from a GEMM, and then spread."""

import tilelang
import tilelang.language as T

POLICIES = {"Square": 0, "FullRow": 1, "FullCol": 2}


@tilelang.jit
def normalise(rows=8, columns=128, threads=128, dtype="float32"):
    @T.prim_func
    def main(X: T.Tensor((rows, columns), dtype), Y: T.Tensor((rows, columns), dtype)):
        with T.Kernel(1, threads=threads):
            x = T.alloc_fragment((rows, columns), dtype)
            sums = T.alloc_fragment((rows,), dtype)
            for i, j in T.Parallel(rows, columns):
                x[i, j] = X[i, j]
            T.reduce_sum(x, sums, dim=1)
            for i, j in T.Parallel(rows, columns):
                Y[i, j] = x[i, j] / sums[i]

    return main


@tilelang.jit(pass_configs={"tl.disable_wgmma": True})
def two_products(rows=32, columns=32, threads=128, first="Square", second="Square"):
    @T.prim_func
    def main(
        A: T.Tensor((rows, 16), "float16"),
        B: T.Tensor((columns, 16), "float16"),
        Y: T.Tensor((rows, columns), "float32"),
    ):
        with T.Kernel(1, threads=threads):
            a, b = T.alloc_shared((rows, 16), "float16"), T.alloc_shared((columns, 16), "float16")
            gate, up = T.alloc_fragment((rows, columns), "float32"), T.alloc_fragment((rows, columns), "float32")
            T.copy(A, a)
            T.copy(B, b)
            T.gemm(a, b, gate, transpose_B=True, clear_accum=True, policy=T.GemmWarpPolicy(POLICIES[first]))
            T.gemm(a, b, up, transpose_B=True, clear_accum=True, policy=T.GemmWarpPolicy(POLICIES[second]))
            for i, j in T.Parallel(rows, columns):
                Y[i, j] = gate[i, j] * up[i, j]

    return main
