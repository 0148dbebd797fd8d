"""How carver ranks tiles: whether it plans for tensor cores, what one tile costs, and the search for the cheapest.

A tile's priority is (traffic + 1) x waves, and the lowest wins. `default.py` and `tensorcore.py` are in
tilelang/carver/roller/policy/. Beside this file, rstep.py chooses block_K and hints.py gives a ranked tile its threads.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from heapq import heappop, heappush
from math import prod
from typing import NamedTuple

from tilemodel.core.rules import Origin, Rule, first_unmet
from tilemodel.core.sizes import KIB, ceil_div, divisors, round_up
from tilemodel.models.carver.problem import CarverGpu, Loops, Operator, Sides, find_loops

# Carver takes these to be the same on every NVIDIA GPU (tilelang/carver/arch/cuda.py:153-162).
SMEM_CAP_BYTES = 48 * KIB  # it reads the static limit per block, not the opt-in one
READ_TRANSACTION_BYTES = 128
WRITE_TRANSACTION_BYTES = 32
REGISTERS_PER_SM = 65536
SM_PARTITIONS = 4
SMEM_CAPS_PER_SM = 2
SMEM_ALIGNMENT_BYTES = 32
MMA_SIDE = 16  # the one tensor-core tile that carver knows is 16x16x16
INT32_LIMIT = 2**31


# Which policy: TensorCorePolicy if every rule holds, and otherwise DefaultPolicy.

_VOLTA = {("float16", "float16"), ("float16", "float32")}
_AMPERE = _VOLTA | {("bfloat16", "float32"), ("int8", "int32")}
_ADA = _AMPERE | {("float8_e4m3", "float32"), ("float8_e5m2", "float32")}
# The (input, accumulator) pairs that get tensor cores, by compute capability (tilelang/carver/arch/cuda.py:87-124).
_TENSOR_CORE_DTYPES = {range(70, 80): _VOLTA, range(80, 89): _AMPERE | {("int4", "int32")}, range(89, 91): _ADA}
_PIPELINED_SMS = (80, 90)  # two stages on exactly these (tilelang/carver/matmul_analysis.py:566-578)


class Question(NamedTuple):
    problem: Operator
    gpu: CarverGpu
    policy: str

    @property
    def dtypes(self) -> tuple[str, str]:
        return self.problem.dtype.name, self.problem.accum_dtype.name

    @property
    def tensor_core_dtypes(self) -> set[tuple[str, str]]:
        """Empty where carver does not know the architecture."""
        return next((pairs for sms, pairs in _TENSOR_CORE_DTYPES.items() if self.gpu.target.sm in sms), set())

    @property
    def least_k(self) -> int:
        return MMA_SIDE if self.problem.dtype.bits == 16 else 2 * MMA_SIDE


_ENTRY = Origin("get_roller_hints_from_func", "tilelang/carver/utils.py", 56)
_TAGS = Origin("get_tensorized_func_and_tags", "tilelang/carver/matmul_analysis.py")
_TABLE = Origin("is_tensorcore_supported_precision", "tilelang/carver/arch/cuda.py")
TENSOR_CORE_RULES: tuple[Rule[Question], ...] = (
    Rule("the policy is auto", lambda q: q.policy == "auto", _ENTRY),
    Rule("the operator is a matrix product", lambda q: q.problem.is_product, _TAGS.at(530)),
    Rule("the GPU (sm_{0.gpu.target.sm}) is one of sm_70 to sm_90", lambda q: q.tensor_core_dtypes, _TABLE.at(124)),
    Rule(
        "the dtypes ({0.dtypes[0]} into {0.dtypes[1]}) are in its table",
        lambda q: q.dtypes in q.tensor_core_dtypes,
        _TABLE.at(114),
    ),
    Rule("every size fits a 32-bit index", lambda q: max(q.problem.shape) < INT32_LIMIT, _TAGS.at(652)),
    Rule(f"M and N are at least {MMA_SIDE}", lambda q: min(q.problem.shape[:2]) >= MMA_SIDE, _TAGS.at(659)),
    Rule("K is at least {0.least_k}", lambda q: q.problem.shape[2] >= q.least_k, _TAGS.at(660)),
)


class Costing(NamedTuple):
    """All that a tile's cost depends on, besides the tile."""

    problem: Operator
    loops: Loops
    gpu: CarverGpu
    use_tc: bool
    stages: int


def choose_policy(question: Question) -> Costing:
    problem, gpu, _ = question
    use_tc = first_unmet(TENSOR_CORE_RULES, question) is None
    return Costing(problem, find_loops(problem), gpu, use_tc, 2 if use_tc and gpu.target.sm in _PIPELINED_SMS else 1)


# Traffic: the bytes that one tile moves to and from global memory.


def contiguous_run(box: Sequence[int], shape: Sides) -> int:
    """How many elements of `box` lie next to each other in a row-major tensor: whole rows join up."""
    run = 1
    for side, extent in zip(reversed(box), reversed(shape), strict=False):
        run *= side
        if side != extent:
            break
    return run


def moved_elements(box: Sequence[int], shape: Sides, transaction_elements: int) -> float:
    """Elements that memory moves to deliver `box`: a run shorter than a transaction still pays for all of it."""
    return transaction_elements * prod(box) / min(transaction_elements, contiguous_run(box, shape))


def moved_bytes(box: Sequence[int], shape: Sides, element_bytes: int, transaction_bytes: int) -> float:
    return moved_elements(box, shape, transaction_bytes // element_bytes) * element_bytes


def clip(box: Sequence[int], shape: Sides) -> list[int]:
    """`box` cut to `shape`, side by side from the first, though a dropped loop puts them out of step (node.py:353)."""
    return list(map(min, box, shape))


def read_boxes(costing: Costing, sides: Sides) -> list[list[int]]:
    """Each input's box as traffic counts it. Under tensor cores it is read from a copy, and is not clipped."""
    return [each.box(sides) if costing.use_tc else clip(each.box(sides), each.shape) for each in costing.loops.inputs]


def traffic_bytes(costing: Costing, block: Sides) -> float:
    """What one tile reads over the whole reduction, and then writes (default.py:398-432)."""
    problem, loops, total = costing.problem, costing.loops, 0.0
    for operand, box in zip(loops.inputs, read_boxes(costing, block + loops.reduce), strict=True):
        total += moved_bytes(box, operand.shape, problem.input_bytes, READ_TRANSACTION_BYTES)
    written = clip(block, loops.inputs[0].shape)  # by mistake, to the shape of A (node.py:388)
    return total + moved_bytes(written, loops.output_shape, problem.output_bytes, WRITE_TRANSACTION_BYTES)


# Footprint: what one tile holds on the chip.


def stage_bytes(costing: Costing, block: Sides, rstep: Sides) -> int:
    """Shared memory for one step of every input (node.py:447-495). An elementwise operator stages nothing."""
    if costing.problem.op == "elementwise":
        return 0
    sides, input_bytes = costing.loops.one_step(block, rstep), costing.problem.input_bytes
    return sum(round_up(prod(each.box(sides)) * input_bytes, SMEM_ALIGNMENT_BYTES) for each in costing.loops.inputs)


def registers_for(elements: int, bits: int) -> int:
    """Twice the 32-bit registers that the elements fill."""
    return 2 * elements * bits // 32


# Waves and priority.


@dataclass(frozen=True)
class Score:
    """One tile's cost. `limit` names what rejected it, or else what caps its blocks per SM.

    Figures that come after the rejecting test are None. Traffic is one tile's, but the whole grid's under `textbook`.
    """

    block: Sides
    rstep: Sides
    traffic_bytes: float
    smem_bytes: int
    limit: str
    registers: int | None = None
    grid_blocks: int | None = None
    blocks_per_sm: int | None = None
    waves: int | None = None
    priority: float | None = None
    shape_valid: bool = False


def rate(
    gpu: CarverGpu, block: Sides, rstep: Sides, *, traffic: float, smem: int, registers: int, blocks: int, usable: bool
) -> Score:
    """Apply the two caps, then count waves (default.py:556-573). The lowest priority is best (default.py:111)."""
    if smem > gpu.smem_cap_bytes:
        return Score(block, rstep, traffic, smem, "smem")
    if registers > REGISTERS_PER_SM:
        return Score(block, rstep, traffic, smem, "regs", registers, blocks)
    by_smem = SMEM_CAPS_PER_SM * gpu.smem_cap_bytes // (smem or 1)
    by_registers = REGISTERS_PER_SM // (registers or 1)
    resident = min(by_smem, by_registers, SM_PARTITIONS)
    limit = "smem" if resident == by_smem else "regs" if resident == by_registers else "partition"
    waves = ceil_div(blocks, resident * gpu.sms)
    return Score(block, rstep, traffic, smem, limit, registers, blocks, resident, waves, (traffic + 1) * waves, usable)


def suits_tensor_cores(block: Sides, space: Sides) -> bool:
    """They need sides of at least 16 that divide the problem's (tensorcore.py:213-227)."""
    (block_m, block_n), (m, n) = block, space
    return block_m >= MMA_SIDE and block_n >= MMA_SIDE and m % block_m == 0 and n % block_n == 0


def score(costing: Costing, block: Sides, rstep: Sides) -> Score:
    return rate(
        costing.gpu,
        block,
        rstep,
        traffic=traffic_bytes(costing, block),
        smem=stage_bytes(costing, block, rstep) * costing.stages,
        registers=registers_for(prod(block), costing.problem.out_dtype.bits),  # of the output, not the accumulator
        blocks=prod(map(ceil_div, costing.loops.space, block)),
        usable=not costing.use_tc or suits_tensor_cores(block, costing.loops.space),
    )


# The search: best first, from the tile of one element upward.

Ladders = list[list[int]]  # for each axis, the values that it may take, smallest first
VISIT_LIMIT = 2000
_EXTRA_SIDES = (2, 4, 8, 16, 32)  # tried whether or not they divide


class Walk(NamedTuple):
    """The tiles that a search scored, in order, and whether it stopped at its limit with more to see."""

    visited: tuple[Score, ...]
    cut_short: bool

    def ranking(self) -> list[Score]:
        """The tiles within the caps, best first. Equals stay in the order visited."""
        return sorted((tile for tile in self.visited if tile.priority), key=lambda tile: tile.priority or 0)


def side_ladder(extent: int) -> list[int]:
    return sorted({*divisors(extent), *(side for side in _EXTRA_SIDES if side < extent)})


def one_rung_up(point: Sides, ladders: Ladders) -> Iterator[Sides]:
    """The points that differ from `point` by one rung on one axis, first axis first."""
    for axis, ladder in enumerate(ladders):
        rung = bisect_right(ladder, point[axis])
        if rung < len(ladder):
            yield (*point[:axis], ladder[rung], *point[axis + 1 :])


def search(costing: Costing, rstep: Sides) -> Walk:
    """Take the best tile not yet expanded and score its larger neighbours, last axis first (default.py:96-134)."""
    ladders = [side_ladder(extent) for extent in costing.loops.space]
    visited: dict[Sides, Score] = {}
    frontier: list[tuple[float, Sides]] = []

    def visit(block: Sides) -> None:
        tile = visited[block] = score(costing, block, rstep)
        if tile.priority is not None:
            heappush(frontier, (tile.priority, block))

    visit((1,) * len(ladders))
    while frontier and len(visited) <= VISIT_LIMIT:
        _, block = heappop(frontier)
        for neighbour in reversed(list(one_rung_up(block, ladders))):
            if neighbour not in visited:
                visit(neighbour)
    return Walk(tuple(visited.values()), cut_short=bool(frontier))
