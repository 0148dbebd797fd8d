"""What a kernel asks of a GPU: counts that follow from its sizes and instructions, with nothing fitted."""

from collections.abc import Iterable, Sequence
from math import gcd
from typing import NamedTuple

from tilemodel.core.sizes import ceil_div
from tilemodel.hardware import Target
from tilemodel.models.accesses.rules import LINE_BYTES
from tilemodel.models.gemm.plan import GemmPlan
from tilemodel.models.occupancy import blocks_by_limit

# The catalogue's peak is that of a GPU's newest instruction. These are the shares of it that the older mma gets.
MMA_SHARE_BESIDE_WGMMA, MMA_SHARE_BESIDE_TCGEN05 = 0.62, 0.25
# The catalogue has no clocks. An SM has 128 lanes for ordinary arithmetic and 16 for special functions.
CLOCK_GHZ, LANES, SPECIAL_LANES = 1.6, 128, 16
TCGEN05_ROWS = 128  # an instruction with fewer takes as long
FMA_REUSE = 4  # without tensor cores, the products that one element serves once it is in a register


class Peaks(NamedTuple):
    """The catalogue's figures, as the model uses them."""

    target: Target
    sms: int
    fp16_flops_per_ns: float  # of one SM
    dram_bytes_per_ns: float
    l2_bytes: float


class Demand(NamedTuple):
    """What one block asks for. Demands add up."""

    tensor_ns: float = 0
    arithmetic_ns: float = 0
    special_ns: float = 0  # exponentials, reciprocals and the like
    shared_bytes: float = 0
    loaded_bytes: float = 0  # from L2
    loaded_rows: float = 0
    stored_bytes: float = 0
    narrow_loads: float = 0  # of under 16 bytes, by each thread
    drains: float = 0  # the times that a warp waits for its own results: of a GEMM, or of a reduction
    barriers: float = 0
    waits: float = 0  # for a load that nothing has asked for ahead of time

    @property
    def compute_ns(self) -> float:
        return self.tensor_ns + self.arithmetic_ns + self.special_ns

    def times(self, factor: float) -> "Demand":
        return Demand(*[count * factor for count in self])


def arithmetic(operations: float, special_operations: float = 0, **others: float) -> Demand:
    """The demand of so many operations, counted over all of a block's threads."""
    return Demand(0, operations / LANES / CLOCK_GHZ, special_operations / SPECIAL_LANES / CLOCK_GHZ, **others)


def total(demands: Iterable[Demand]) -> Demand:
    return Demand(*map(sum, zip(*demands, strict=True)))


class Step(NamedTuple):
    """A loop's body, or all that runs once. The blocks take it `trips` times on average."""

    demand: Demand
    trips: float = 1
    most_trips: float = 1
    versions: float = 0  # of the tiles that are loaded ahead, if any are
    held: float = 1  # the share of a step for which such a tile is in use, and so cannot be loaded again
    spilled_registers: float = 0


class Work(NamedTuple):
    """The busiest SM runs `waves` of `resident` blocks."""

    steps: Sequence[Step]
    waves: int
    resident: float
    warps: float  # that compute
    teams: float  # groups of those warps that no barrier keeps in step with each other
    accumulators: float  # in each thread
    dram_ns: float


def schedule(blocks: int, threads: int, shared_bytes: int, registers: int, peaks: Peaks) -> tuple[int, float]:
    """The waves of the busiest SM, and the mean number of blocks in one."""
    at_once = max(min(blocks_by_limit(peaks.target, threads, shared_bytes, registers).values()), 1)
    on_busiest = ceil_div(blocks, peaks.sms)
    waves = ceil_div(on_busiest, at_once)
    return waves, on_busiest / waves


def gemm_demand(plan: GemmPlan, peaks: Peaks) -> Demand:
    """The products of one T.gemm, and how often its instruction reads each operand from shared memory."""
    gemm, target = plan.request, peaks.target
    share = 1.0
    if plan.selected == "fma":
        a_reads, b_reads = gemm.n / FMA_REUSE, gemm.m / FMA_REUSE
    elif plan.selected == "mma":  # each warp loads its own rows of A and columns of B into registers
        b_reads, a_reads = plan.warp_partition or (1, 1)
        share = MMA_SHARE_BESIDE_TCGEN05 if target.has_tmem else MMA_SHARE_BESIDE_WGMMA if target.has_wgmma else 1
    else:  # each instruction reads its own
        rows, columns, _ = plan.shape or (gemm.m, gemm.n, gemm.k)
        if plan.atom:
            rows = plan.atom.rows_per_block
            share = min(rows / TCGEN05_ROWS, 1)
        a_reads, b_reads = gemm.n / columns, gemm.m / rows
    a_bits = gemm.m * gemm.a_dtype.bits * a_reads * (gemm.a_scope == "shared")
    b_bits = gemm.b_columns * gemm.b_dtype.bits * b_reads * (gemm.b_scope == "shared")
    products, shared_bytes = gemm.m * gemm.n * gemm.k, (a_bits + b_bits) * gemm.k / 8
    if plan.selected == "fma":
        return arithmetic(products, shared_bytes=shared_bytes)
    # Tensor cores take twice as many 8-bit values in a given time, and half as many 32-bit ones.
    tensor_ns = 2 * products * gemm.a_dtype.bits / 16 / (share * peaks.fp16_flops_per_ns)
    return Demand(tensor_ns, shared_bytes=shared_bytes, drains=1)


def requests_per_row(row_bytes: int, *, by_tma: bool) -> float:
    """TMA cuts a row into pieces as wide as its swizzle. Threads ask for each line that the row lies across."""
    piece_bytes = gcd(row_bytes, LINE_BYTES)
    return row_bytes / piece_bytes if by_tma else 1 + (row_bytes - piece_bytes) / LINE_BYTES


class Stream(NamedTuple):
    """The bytes of a tensor that one block touches, and the axes of the grid along which they change."""

    bytes: float
    axes: frozenset[int]


def block_order(grid: Sequence[int], panel: int = 0, panel_axis: int = 1) -> list[tuple[int, float]]:
    """The grid as nested loops, innermost first. T.use_swizzle walks across a panel before it moves along it."""
    order: list[tuple[int, float]] = list(enumerate(grid))
    if panel < 1 or len(grid) < 2:
        return order
    across = min(panel, grid[panel_axis])
    return [(panel_axis, across), order[1 - panel_axis], (panel_axis, grid[panel_axis] / across), *order[2:]]


def dram_bytes(streams: Sequence[Stream], order: Iterable[tuple[int, float]], peaks: Peaks) -> float:
    """Blocks that run together share what they load. A later block finds it in L2, unless too much came between."""
    distinct, moved, blocks = [each.bytes for each in streams], [each.bytes for each in streams], 1.0
    for axis, extent in order:
        fullness = (sum(distinct) / peaks.l2_bytes) ** 2
        repeats = max(extent * min(blocks / peaks.sms, 1) - 1, 0) * fullness / (1 + fullness)
        for index, stream in enumerate(streams):
            distinct[index] *= extent if axis in stream.axes else 1
            moved[index] *= extent if axis in stream.axes else 1 + repeats
        blocks *= extent
    return sum(moved)
