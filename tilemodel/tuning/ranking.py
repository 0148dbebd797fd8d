"""Rank the configurations of a plain GEMM, which is all that the speed model can time."""

from tilemodel.hardware import Gpu, get_dtype
from tilemodel.ir.buffers import GLOBAL
from tilemodel.ir.statements import Atomic, Copy, Gemm, Kernel, Loop, Reduce, walk
from tilemodel.models.speed.calibration import machine_for
from tilemodel.tuning.estimate import estimate
from tilemodel.tuning.verdicts import PrunedConfig, RankedConfig
from tilemodel.tuning.work import Config, Matmul

_RUN_TIME_SIZE = 4096  # what a size that is known only at run time is taken to be


def plain_gemm(kernel: Kernel) -> tuple[Matmul, Config] | None:
    """One T.gemm in one loop over K, on tiles copied from two matrices, with one output tile for each block."""
    statements = list(walk(kernel.body))
    gemms = [statement for statement in statements if isinstance(statement, Gemm)]
    loops = [loop for loop in kernel.body if isinstance(loop, Loop) and any(gemm in loop.body for gemm in gemms)]
    if len(gemms) != 1 or not loops or any(isinstance(statement, Reduce | Atomic) for statement in statements):
        return None
    (gemm,), (loop,) = gemms, loops
    sources = {copy.destination.buffer: copy.source.buffer for copy in loop.body if isinstance(copy, Copy)}
    a, b = sources.get(gemm.a.buffer), sources.get(gemm.b.buffer)
    if not (a and b) or any(matrix.scope != GLOBAL or len(matrix.shape) != 2 for matrix in (a, b)):
        return None
    m, k = a.shape[:: -1 if gemm.transpose_a else 1]
    n = b.shape[0 if gemm.transpose_b else 1]
    m, n, k = (size if isinstance(size, int) else _RUN_TIME_SIZE for size in (m, n, k))
    problem = Matmul(m, n, k, get_dtype(gemm.a.buffer.dtype), gemm.transpose_a, gemm.transpose_b)
    return problem, Config(*gemm.shape, loop.stages, kernel.threads)


def rank(
    gemms: list[tuple[int, Matmul, Config]], judged: list[PrunedConfig], gpu: Gpu, top: int
) -> tuple[tuple[RankedConfig, ...], list[str]]:
    if not gemms:
        return (), ["Nothing is ranked: the speed model times only a plain GEMM whose verdict is keep."]
    if len({problem for _, problem, _ in gemms}) > 1:
        return (), ["Nothing is ranked: the configurations are for GEMMs of different sizes or dtypes."]
    machine, problem = machine_for(gpu), gemms[0][1]
    times = {config: estimate(problem, config, machine) for config in {config for _, _, config in gemms}}
    best = sorted(gemms, key=lambda gemm: times[gemm[2]].time_us)[:top]
    ranked = tuple(
        RankedConfig(index, judged[index].config, time.time_us, time.bound, time.extrapolated)
        for index, time in ((index, times[config]) for index, _, config in best)
    )
    return ranked, [
        f"Timed as {problem}; a size that is left until run time counts as {_RUN_TIME_SIZE}.",
        *machine.notes,
    ]
