"""The kernel that opens the chapter on Ascend."""

import tilelang
import tilelang.ascend.language as T


@tilelang.jit(target="ascend")
def matmul(M, N, K, block_M=128, block_N=128, block_K=32, num_stages=2):
    @T.prim_func
    def main(
        A: T.Tensor((M, K), "bfloat16"),
        B: T.Tensor((N, K), "bfloat16"),
        C: T.Tensor((M, N), "float32"),
    ):
        across = N // block_N
        with T.Kernel(M // block_M * across) as block:
            m = block // across * block_M
            n = block % across * block_N
            A_l1 = T.alloc_l1((block_M, block_K), "bfloat16")
            B_l1 = T.alloc_l1((block_N, block_K), "bfloat16")
            C_l0c = T.alloc_l0c((block_M, block_N), "float32")
            for k in T.Pipelined(K // block_K, num_stages=num_stages):
                T.copy(A[m, k * block_K], A_l1)
                T.copy(B[n, k * block_K], B_l1)
                T.gemm(A_l1, B_l1, C_l0c, transpose_B=True, clear_accum=k == 0)
            T.copy(C_l0c, C[m : m + block_M, n : n + block_N])

    return main


if __name__ == "__main__":
    from tilelang.ascend.transform import z3_scheduler

    solve = z3_scheduler.z3_schedule_loop_python

    def solve_aloud(stages, latencies, iis, *args, **options):
        starts, versions, ii = solve(stages, latencies, iis, *args, **options)
        print(f"{latencies=} {iis=} {versions=} {ii=}")
        return starts, versions, ii

    z3_scheduler.z3_schedule_loop_python = solve_aloud
    with tilelang.tvm.target.Target("ascend") as target:
        kernel = matmul.get_tir(1024, 1024, 6144, num_stages=3)
        print(tilelang.lower(kernel, target=target).kernel_source)
