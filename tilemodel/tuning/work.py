"""What one configuration of a tiled GEMM asks of a GPU: counts that follow from the sizes, with nothing fitted."""

from functools import lru_cache
from math import ceil, sqrt
from typing import NamedTuple

from tilemodel.api.arguments import read_switches
from tilemodel.core.sizes import ceil_div, parse_size
from tilemodel.hardware import DType, Target
from tilemodel.hardware.dtypes import get_operand_dtype
from tilemodel.hardware.targets import MAX_REGISTERS_PER_THREAD, WARP_THREADS
from tilemodel.models.gemm.request import GemmRequest, usual_accumulator
from tilemodel.models.gemm.rules import K_BITS, WARP_ROWS, WARPS_PER_GROUP, select_instruction
from tilemodel.models.occupancy import blocks_by_limit

VECTOR_BYTES = 16  # the widest load of one thread, and the alignment that TMA needs
ASYNC_BYTES = 4  # the narrowest cp.async
WGMMA_ROWS = WARPS_PER_GROUP * WARP_ROWS

# A guess at registers beside the accumulators, since the timings record none: a base, and a pointer for each load.
_BASE_REGISTERS, _REGISTERS_PER_LOAD = 24, 2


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


class Peaks(NamedTuple):
    """The catalogue's figures, as the model uses them."""

    target: Target
    sms: int
    fp16_flops_per_ns: float  # of one SM
    dram_bytes_per_ns: float


class Work(NamedTuple):
    """The busiest SM runs `waves` of `resident` blocks, and each block takes `steps` along K."""

    waves: int
    resident: float
    steps: int
    # Of one block in one step
    tensor_ns: float
    loaded_bytes: float
    loaded_rows: float
    shared_bytes: float
    narrow_loads: float  # by each thread
    steps_in_flight: int
    # Of one block
    warps: int
    accumulators: float  # in each thread
    spilled_registers: float
    stored_bytes: float
    # Of the whole GEMM: each matrix crosses once
    dram_ns: float


def count_work(problem: Matmul, config: Config, peaks: Peaks, *, triton: bool = False) -> Work:
    """`triton` counts the stages as Triton does, which before wgmma keeps one copy fewer than TileLang."""
    m, n, k, dtype, trans_a, trans_b = problem
    block_m, block_n, block_k, stages, threads = config
    element_bytes, warps = dtype.bits / 8, ceil_div(threads, WARP_THREADS)
    grid_m, grid_n, steps = ceil_div(m, block_m), ceil_div(n, block_n), ceil_div(k, block_k)
    a_bytes, b_bytes = block_m * block_k * element_bytes, block_n * block_k * element_bytes
    a_width, b_width = problem.load_bytes
    a_loads, b_loads = a_bytes / a_width / threads, b_bytes / b_width / threads
    is_pipelined = min(a_width, b_width) >= ASYNC_BYTES
    is_wgmma = _is_wgmma(problem, block_m, block_n, block_k, threads, peaks.target)

    accumulators = block_m * block_n / threads
    operands = 0 if is_wgmma else 4 * sqrt(accumulators) + 8  # mma reads its operands from registers
    registers = _BASE_REGISTERS + accumulators + operands + _REGISTERS_PER_LOAD * (a_loads + b_loads)
    copies = stages if not triton else stages - (not is_wgmma) if is_pipelined else 1
    held_bytes = int((a_bytes + b_bytes) * max(copies, 1))
    limits = blocks_by_limit(peaks.target, threads, held_bytes, min(ceil(registers), MAX_REGISTERS_PER_THREAD))
    blocks = ceil_div(grid_m * grid_n, peaks.sms)
    waves = ceil_div(blocks, max(min(limits.values()), 1))

    # Tensor cores multiply the padding of a ragged edge, but nothing loads or stores it.
    rows, columns, depth = m / grid_m, n / grid_n, k / steps
    return Work(
        waves,
        blocks / waves,
        steps,
        _tensor_ns(block_m * block_n * block_k, dtype, peaks),
        (rows + columns) * depth * element_bytes,
        (depth if trans_a else rows) + (columns if trans_b else depth),
        _shared_elements(block_m, block_n, warps, is_wgmma) * block_k * element_bytes,
        a_loads * (a_width < VECTOR_BYTES) + b_loads * (b_width < VECTOR_BYTES),
        max(min(stages - 1, steps), 1) if is_pipelined else 1,
        warps,
        accumulators,
        max(registers - MAX_REGISTERS_PER_THREAD, 0),
        rows * columns * max(element_bytes, 2),
        _dram_ns(problem, peaks),
    )


def least_work(problem: Matmul, block_m: int, block_n: int, threads: int, peaks: Peaks) -> Work:
    """No block_K and no number of stages gives less: all blocks at once, in one step that waits for nothing."""
    m, n, k, dtype, _, _ = problem
    element_bytes, warps = dtype.bits / 8, ceil_div(threads, WARP_THREADS)
    grid_m, grid_n = ceil_div(m, block_m), ceil_div(n, block_n)
    rows, columns = m / grid_m, n / grid_n
    is_wgmma = _is_wgmma(problem, block_m, block_n, K_BITS // dtype.bits, threads, peaks.target)
    return Work(
        1,
        ceil_div(grid_m * grid_n, peaks.sms),
        1,
        _tensor_ns(block_m * block_n * k, dtype, peaks),
        (rows + columns) * k * element_bytes,
        0,
        _shared_elements(block_m, block_n, warps, is_wgmma) * k * element_bytes,
        0,
        k,
        warps,
        block_m * block_n / threads,
        0,
        rows * columns * max(element_bytes, 2),
        _dram_ns(problem, peaks),
    )


@lru_cache(maxsize=4096)  # the search asks again for each number of stages
def _is_wgmma(problem: Matmul, block_m: int, block_n: int, block_k: int, threads: int, target: Target) -> bool:
    return select_instruction(problem.tile_gemm(block_m, block_n, block_k, threads, target)) == "wgmma"


def _tensor_ns(products: int, dtype: DType, peaks: Peaks) -> float:
    """Tensor cores take twice as many 8-bit values in a given time, and half as many 32-bit ones."""
    return 2 * products * dtype.bits / 16 / peaks.fp16_flops_per_ns


def _shared_elements(block_m: int, block_n: int, warps: int, is_wgmma: bool) -> float:
    """For each unit of K: both tiles are written once, and read by every warp (or warp group) that needs them."""
    if is_wgmma:
        read = max(block_m, warps / WARPS_PER_GROUP * WGMMA_ROWS) + block_n * block_m / WGMMA_ROWS
    else:
        read = 2 * sqrt(block_m * block_n * warps)
    return block_m + block_n + read


def _dram_ns(problem: Matmul, peaks: Peaks) -> float:
    m, n, k, dtype, _, _ = problem
    return ((m + n) * k * dtype.bits + m * n * max(dtype.bits, 16)) / 8 / peaks.dram_bytes_per_ns
