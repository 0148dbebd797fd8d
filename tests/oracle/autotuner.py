"""`@tm.pruned()` and live functions under the real TileLang: `python -m tests.oracle.autotuner`.

With no GPU, the autotuner is stopped where it would compile. By then it has checked the keys, and traced a kernel.
"""

import contextlib
import tempfile
from unittest import mock

import tilelang
import tilelang.language as T
import torch
from tilelang.autotuner import AutoTuner

import tilemodel as tm

DTYPE = T.float16
POLICY = T.GemmWarpPolicy.FullRow
# 128 x 128 x 64 in float16 takes 32 KiB a stage, and an RTX 4090 has room for three.
CONFIGS = [{"BLOCK_SIZE_M": 128, "num_warps": 4, "num_stages": stages, "GROUP_SIZE_M": 8} for stages in (2, 3, 4)]


class Compiling(Exception):
    pass


def tuned_by(tuner, *args, **kwargs):
    """The configurations that the real autotuner goes on to compile."""

    def stop(self, config_args, **_):
        raise Compiling(self.configs)

    with mock.patch.object(AutoTuner, "_prepare_compile_execution", stop):
        try:
            tuner(*args, **kwargs)
        except Compiling as reached:
            return reached.args[0]
    raise AssertionError("the autotuner compiled nothing")


@T.macro
def multiply(A, B, a, b, acc, row, column, k):
    T.copy(A[row, k], a)
    T.copy(B[k, column], b)
    T.gemm(a, b, acc, policy=POLICY)


def lazy(configs, **options):
    @tm.pruned(**options)
    @tilelang.autotune(configs=configs)
    @tilelang.jit(out_idx=[-1], target={"kind": "cuda", "arch": "sm_89"})
    def matmul(M, dtype=DTYPE, block_M=None, num_stages=None, threads=None):
        @T.prim_func
        def main(A: T.Tensor((M, M), dtype), B: T.Tensor((M, M), dtype), C: T.Tensor((M, M), "float32")):
            with T.Kernel(M // 128, M // block_M, threads=threads) as (bx, by):
                a, b = T.alloc_shared((block_M, 64), dtype), T.alloc_shared((64, 128), dtype)
                acc = T.alloc_fragment((block_M, 128), "float32")
                T.clear(acc)
                for k in T.Pipelined(M // 64, num_stages=num_stages):
                    multiply(A, B, a, b, acc, by * block_M, bx * 128, k * 64)
                T.copy(acc, C[by * block_M, bx * 128])

        return main

    return matmul


@tm.pruned(device="RTX 4090")
@tilelang.autotune(configs=[{"block_M": 8}, {"block_M": 64}])
@tilelang.jit(target={"kind": "cuda", "arch": "sm_89"}, pass_configs={tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True})
def eager(X, block_M=8):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), T.float32)
    with T.Kernel(T.ceildiv(M, block_M)) as bx:
        rows = T.alloc_shared((block_M, N), T.float32)
        T.copy(X[bx * block_M, 0], rows)
        T.copy(rows, X[bx * block_M, 0])


def stages_of(configs):
    return [config["num_stages"] for config in configs]


def main():
    own = [{"block_M": 128, "threads": 128, "num_stages": stages} for stages in (2, 3, 4)]
    assert tuned_by(lazy(CONFIGS, device="RTX 4090"), 1024) == own[:2], "under the kernel's own names"
    assert stages_of(tuned_by(lazy(lambda M: CONFIGS, device="H100"), 1024)) == [2, 3, 4], "a function, a larger card"
    assert stages_of(tuned_by(lazy(CONFIGS, device="RTX 4090"), 1024, dtype=T.float32)) == [2, 3, 4], "none would fit"
    assert len(tuned_by(lazy(CONFIGS, device="H100", top=1), 1024)) == 1
    with mock.patch("tilemodel.tuning.autotuner.prune", side_effect=ZeroDivisionError("a fault of ours")):
        assert tuned_by(lazy(own, device="RTX 4090"), 1024) == own
    if not torch.cuda.is_available():
        assert tuned_by(lazy(own), 1024) == own, "no GPU to ask about"
    assert tuned_by(eager, torch.empty(64, 1024)) == [{"block_M": 8}], "64 rows of 4 KiB do not fit"
    assert tuned_by(eager, torch.empty(64, 128)) == [{"block_M": 8}, {"block_M": 64}]

    matmul = lazy(own, device="H100")
    assert tm.prune(matmul, settings={"M": 1024}, device="RTX 4090").survivors == own[:2]
    report = tm.explain(matmul, settings={"M": 1024, **own[0]}, target="sm_89").kernel
    assert (report.dynamic_shared_bytes, report.gemms[0].warp_partition) == (2 * 32 * 1024, (4, 1))
    print(f"the autotuner of {tilelang.__version__} takes the pruned lists")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):  # the autotuner writes a log
        main()
