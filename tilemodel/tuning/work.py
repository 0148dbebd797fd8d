"""The work of a plain tiled GEMM, counted from its sizes. It is what lowering the kernel would give, only sooner."""

from functools import lru_cache
from math import ceil, sqrt
from typing import NamedTuple

from tilemodel.api.arguments import read_switches
from tilemodel.backends.cuda.loop_vectorize import least_padded_width
from tilemodel.backends.cuda.registers import REGISTERS_PER_LOAD, operand_registers, spilled_registers, wanted_registers
from tilemodel.backends.cuda.warp_group_reg_alloc import CONSUMER_REGISTERS
from tilemodel.core.sizes import KIB, ceil_div, parse_size
from tilemodel.hardware import DType, Target
from tilemodel.hardware.dtypes import get_operand_dtype
from tilemodel.hardware.targets import VECTOR_BYTES, WARP_GROUP_THREADS, WARP_THREADS
from tilemodel.models.accesses.rules import LINE_BYTES, WAVEFRONT_BYTES
from tilemodel.models.gemm.plan import plan_gemm
from tilemodel.models.gemm.request import GemmRequest, usual_accumulator
from tilemodel.models.gemm.rules import K_BITS
from tilemodel.models.occupancy import most_registers
from tilemodel.models.speed.work import (
    Demand,
    Peaks,
    Step,
    Stream,
    Work,
    arithmetic,
    block_order,
    dram_bytes,
    gemm_demand,
    requests_per_row,
    schedule,
)

ASYNC_BYTES = 4  # the narrowest cp.async
BARRIER_BYTES = KIB  # a specialised pipeline's barriers push its tiles this far into shared memory
PANEL = 10  # the kernel is taken to call T.use_swizzle(panel_size=10), as TileLang's examples do
_PLENTY = 1e6  # of versions, so that no load is waited for
_ALONG_N, _ALONG_M = frozenset({0}), frozenset({1})


class Matmul(NamedTuple):
    """C[m, n] = A[m, k] @ B[k, n]. With `trans_a`, A is stored (k, m); with `trans_b`, B is stored (n, k)."""

    m: int
    n: int
    k: int
    dtype: DType
    trans_a: bool
    trans_b: bool

    @property
    def load_bytes(self) -> tuple[float, float]:
        """The widest load that the rows of A, and of B, are aligned to."""
        m, n, k, dtype, trans_a, trans_b = self
        a_bits, b_bits = (m if trans_a else k) * dtype.bits, (k if trans_b else n) * dtype.bits
        return min((a_bits & -a_bits) / 8, VECTOR_BYTES), min((b_bits & -b_bits) / 8, VECTOR_BYTES)

    def tile_gemm(self, block_m: int, block_n: int, block_k: int, threads: int, target: Target) -> GemmRequest:
        """The T.gemm of one tile."""
        dtypes = self.dtype, self.dtype, usual_accumulator(self.dtype)
        return GemmRequest(
            block_m, block_n, block_k, *dtypes, target, threads, trans_a=self.trans_a, trans_b=self.trans_b
        )

    def __str__(self) -> str:
        stored = ", A transposed" * self.trans_a + ", B transposed" * self.trans_b
        return f"{self.m}x{self.n}x{self.k} {self.dtype}{stored}"


def read_problem(m: object, n: object, k: object, dtype: str | DType, trans_a: object, trans_b: object) -> Matmul:
    switches = read_switches(trans_a=trans_a, trans_b=trans_b)
    return Matmul(parse_size(m, "m"), parse_size(n, "n"), parse_size(k, "k"), get_operand_dtype(dtype), **switches)


class Config(NamedTuple):
    block_M: int
    block_N: int
    block_K: int
    num_stages: int
    threads: int


def count_work(problem: Matmul, config: Config, peaks: Peaks, *, triton: bool = False) -> Work:
    """`triton` counts that compiler's kernel: no producer warps, one barrier, and before wgmma one copy fewer."""
    m, n, k, dtype, trans_a, trans_b = problem
    block_m, block_n, block_k, stages, threads = config
    target, element_bytes = peaks.target, dtype.bits / 8
    gemm, operands = _tile(dtype, trans_a, trans_b, block_m, block_n, block_k, threads, peaks, triton)
    grid_m, grid_n, steps = ceil_div(m, block_m), ceil_div(n, block_n), ceil_div(k, block_k)
    widths = problem.load_bytes
    is_specialized = target.has_tma and stages > 0 and not triton and VECTOR_BYTES in widths
    is_ahead = stages > 0 and (is_specialized or (target.has_cp_async and min(widths) >= ASYNC_BYTES))

    # Tensor cores multiply the padding of a ragged edge, but nothing loads or stores it.
    rows, columns, depth = m / grid_m, n / grid_n, k / steps
    a_rows = (depth, block_m) if trans_a else (rows, block_k)
    b_rows = (columns, block_k) if trans_b else (depth, block_n)
    requests, loads, narrow_loads = 0.0, 0.0, 0.0
    for side, width, (row_count, row) in zip((block_m, block_n), widths, (a_rows, b_rows), strict=True):
        by_tma, thread_bytes = is_specialized and width == VECTOR_BYTES, side * block_k * element_bytes / threads
        requests += row_count * requests_per_row(ceil(row * element_bytes), by_tma=by_tma)
        if not by_tma:
            loads += thread_bytes / VECTOR_BYTES
            lanes = least_padded_width(max(int(width / element_bytes), 1), side * block_k, threads)
            narrow_loads += thread_bytes / (lanes * element_bytes) * (lanes * element_bytes < VECTOR_BYTES)

    tile_bytes = (block_m + block_n) * block_k * element_bytes
    versions = max(stages, 1) if not triton else max(stages - bool(operands), 1) if is_ahead else 1
    producers = (threads if loads else WARP_GROUP_THREADS) * is_specialized
    at_launch = most_registers(target, threads + producers)
    groups = producers // WARP_GROUP_THREADS, threads // WARP_GROUP_THREADS
    traded = CONSUMER_REGISTERS.get(groups, 0) * (is_specialized and not loads)
    accumulators = block_m * block_n * max(dtype.bits / 32, 1) / threads
    registers = min(traded or round(wanted_registers(accumulators, operands, max(loads, narrow_loads))), at_launch)
    shared_bytes = int(tile_bytes * versions) + BARRIER_BYTES * is_specialized
    loop = Demand(
        gemm.tensor_ns,
        gemm.arithmetic_ns,
        0,
        gemm.shared_bytes + tile_bytes,
        (rows + columns) * depth * element_bytes,
        requests,
        0,
        narrow_loads,
        gemm.drains,
        0 if is_specialized else 1 if triton else 2,
        int(not is_ahead),
    )
    pointers = REGISTERS_PER_LOAD * narrow_loads * triton  # it keeps one for each load, whatever that costs
    spilled = spilled_registers(accumulators + pointers, operands, traded or at_launch)
    ends, dram_ns = _whole_tile(problem, block_m, block_n, peaks, triton)
    return Work(
        (ends, Step(loop, steps, steps, versions * is_ahead, 1, spilled)),
        *schedule(grid_m * grid_n, threads + producers, shared_bytes, registers, peaks),
        ceil_div(threads, WARP_THREADS),
        max(threads / WARP_GROUP_THREADS, 1) if is_specialized else 1,
        accumulators,
        dram_ns,
    )


def runs_alone(problem: Matmul, target: Target) -> bool:
    """Whether TMA loads both tiles of a pipeline. The block then takes most of its SM's registers."""
    return target.has_tma and min(problem.load_bytes) == VECTOR_BYTES


def least_work(problem: Matmul, block_m: int, block_n: int, threads: int, peaks: Peaks) -> Work:
    """No block_K and no pipeline gives less: the most blocks at once, in one step that waits for nothing."""
    m, n, k, dtype, trans_a, trans_b = problem
    grid_m, grid_n, block_k = ceil_div(m, block_m), ceil_div(n, block_n), K_BITS // dtype.bits
    gemm, _ = _tile(dtype, trans_a, trans_b, block_m, block_n, block_k, threads, peaks, False)
    loaded_bytes = (m / grid_m + n / grid_n) * k * dtype.bits / 8
    loop = Demand(
        gemm.tensor_ns * k / block_k,
        shared_bytes=(gemm.shared_bytes / block_k + (block_m + block_n) * dtype.bits / 8) * k,
        loaded_bytes=loaded_bytes,
        loaded_rows=loaded_bytes / LINE_BYTES,
    )
    ends, dram_ns = _whole_tile(problem, block_m, block_n, peaks, False)
    blocks, warps = ceil_div(grid_m * grid_n, peaks.sms), ceil_div(threads, WARP_THREADS)
    waves = blocks if runs_alone(problem, peaks.target) else 1
    steps = ends, Step(loop, versions=_PLENTY)
    return Work(steps, waves, blocks / waves, warps, warps, block_m * block_n / threads, dram_ns)


@lru_cache(maxsize=4096)  # a search asks again for each number of stages
def _tile(
    dtype: DType, trans_a: bool, trans_b: bool, m: int, n: int, k: int, threads: int, peaks: Peaks, triton: bool
) -> tuple[Demand, float]:
    """The demand of one tile's T.gemm, and the registers for its operands."""
    plan = plan_gemm(Matmul(m, n, k, dtype, trans_a, trans_b).tile_gemm(m, n, k, threads, peaks.target))
    if triton or plan.warp_partition is None:  # each warp's share is then taken to be square
        down = sqrt(threads / WARP_THREADS * m / n)
        plan = plan._replace(warp_partition=(down, threads / WARP_THREADS / down))  # type: ignore[arg-type]
    return gemm_demand(plan, peaks), operand_registers(plan)


@lru_cache(maxsize=256)
def _whole_tile(problem: Matmul, block_m: int, block_n: int, peaks: Peaks, triton: bool) -> tuple[Step, float]:
    """What block_K and the stages do not change: clearing and storing C, and the time that DRAM needs."""
    m, n, k, dtype, _, _ = problem
    grid_m, grid_n = ceil_div(m, block_m), ceil_div(n, block_n)
    a, b = Stream(m / grid_m * k * dtype.bits / 8, _ALONG_M), Stream(n / grid_n * k * dtype.bits / 8, _ALONG_N)
    c = Stream(m / grid_m * n / grid_n * max(dtype.bits / 8, 2), _ALONG_M | _ALONG_N)
    dram_ns = dram_bytes((a, b, c), block_order((grid_n, grid_m), PANEL), peaks) / peaks.dram_bytes_per_ns
    elements = block_m * block_n
    if triton:  # it goes through shared memory
        return Step(arithmetic(2 * elements, shared_bytes=2 * c.bytes, stored_bytes=c.bytes)), dram_ns
    # A warp stores 8 rows of 8 elements at a time, and a sector has room for 32 bytes of a row.
    stores = arithmetic(2 * elements, shared_bytes=elements / 8 * WAVEFRONT_BYTES, stored_bytes=elements * 4)
    return Step(stores), dram_ns
