"""An explicitly unrolled loop under a condition. Conditions are split first, so its copies stay under one `if`."""

import tilelang
import tilelang.language as T


@tilelang.jit
def guarded_unroll(multiplies_inside, stages):
    @T.prim_func
    def main(
        A: T.Tensor((128, 256), "float16"),
        B: T.Tensor((256, 64), "float16"),
        C: T.Tensor((64, 64), "float32"),
        steps: T.int32,
    ):
        with T.Kernel(1, threads=128):
            a = T.alloc_shared((2, 64, 32), "float16")
            b = T.alloc_shared((32, 64), "float16")
            c = T.alloc_fragment((64, 64), "float32")
            T.clear(c)
            for k in T.Pipelined(8, num_stages=stages):
                T.copy(B[k * 32, 0], b)
                if k < steps:
                    for half in T.unroll(2, explicit=True):
                        T.copy(A[half * 64 : half * 64 + 64, k * 32 : k * 32 + 32], a[half, :, :])
                        if multiplies_inside:
                            T.gemm(a[half, :, :], b, c)
                if not multiplies_inside:
                    T.gemm(a[0, :, :], b, c)
                    T.gemm(a[1, :, :], b, c)
            T.copy(c, C)

    return main
