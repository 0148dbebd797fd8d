import tilelang
import tilelang.language as T
import torch


@tilelang.jit(out_idx=[2])
def matmul(M, N, K, block_M=128, block_N=128, block_K=64, num_stages=2):
    @T.prim_func
    def main(A: T.Tensor((M, K), T.float16), B: T.Tensor((K, N), T.float16), C: T.Tensor((M, N), T.float16)):
        with T.Kernel(T.ceildiv(N, block_N), T.ceildiv(M, block_M), threads=256) as (bx, by):
            a = T.alloc_shared((block_M, block_K), T.float16)
            b = T.alloc_shared((block_K, block_N), T.float16)
            acc = T.alloc_fragment((block_M, block_N), T.float32)
            T.clear(acc)
            for k in T.Pipelined(T.ceildiv(K, block_K), num_stages=num_stages):
                T.copy(A[by * block_M, k * block_K], a)
                T.copy(B[k * block_K, bx * block_N], b)
                T.gemm(a, b, acc)
            T.copy(acc, C[by * block_M, bx * block_N])

    return main


def linear(x, weight):
    (M, K), N = x.shape, weight.shape[1]
    return matmul(M, N, K, num_stages=4)(x, weight)


if __name__ == "__main__":
    linear(torch.randn(512, 4096).half().cuda(), torch.randn(4096, 1024).half().cuda())
