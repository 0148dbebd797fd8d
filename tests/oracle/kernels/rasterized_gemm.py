"""A linear layer's matrix product, with the choices that an autotuner sweeps: among them, the order of the blocks."""

import tilelang
import tilelang.language as T


@tilelang.jit(out_idx=[-1])
def gemm(M=4096, N=4096, K=4096, block_m=128, block_n=128, block_k=64, stages=2, threads=128, rasterized=True):
    @T.prim_func
    def kernel(X: T.Tensor((M, K), "float16"), W: T.Tensor((N, K), "float16"), Y: T.Tensor((M, N), "float16")):
        with T.Kernel(T.ceildiv(N, block_n), T.ceildiv(M, block_m), threads=threads) as (bx, by):
            x_tile = T.alloc_shared((block_m, block_k), "float16")
            w_tile = T.alloc_shared((block_n, block_k), "float16")
            y_tile = T.alloc_shared((block_m, block_n), "float16")
            acc = T.alloc_fragment((block_m, block_n), "float32")

            T.use_swizzle(panel_size=10, enable=rasterized)
            T.clear(acc)
            for k in T.Pipelined(T.ceildiv(K, block_k), num_stages=stages):
                T.copy(X[by * block_m, k * block_k], x_tile)
                T.copy(W[bx * block_n, k * block_k], w_tile)
                T.gemm(x_tile, w_tile, acc, transpose_B=True)
            T.copy(acc, y_tile)
            T.copy(y_tile, Y[by * block_m, bx * block_n])

    return kernel
