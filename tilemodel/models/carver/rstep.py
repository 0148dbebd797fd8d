"""The step along the summed axes (block_K, in a matmul): chosen once before the search, and grown after it."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import partial

from tilemodel.core.sizes import divisors
from tilemodel.models.carver.cost import MMA_SIDE, READ_TRANSACTION_BYTES, SMEM_CAPS_PER_SM, Costing, TileScore
from tilemodel.models.carver.loops import Sides, contiguous_run

Ladders = list[list[int]]  # for each axis, the values that it may take, smallest first

_TENSOR_CORE_STEP_BITS = 512  # two write transactions
_LARGEST_WHOLE_PRIME = 64
_SMALL_SIDE = 32


def one_rung_up(point: Sides, ladders: Ladders) -> Iterator[Sides]:
    """The points that differ from `point` by one rung on one axis, first axis first."""
    for axis, ladder in enumerate(ladders):
        rung = bisect_right(ladder, point[axis])
        if rung < len(ladder):
            yield (*point[:axis], ladder[rung], *point[axis + 1 :])


def rstep_ladders(costing: Costing) -> Ladders:
    if costing.use_tc:
        return [[MMA_SIDE * tiles for tiles in divisors(extent // MMA_SIDE)] for extent in costing.loops.reduce]
    return [_default_ladder(extent) for extent in costing.loops.reduce]


def _default_ladder(extent: int) -> list[int]:
    steps = divisors(extent)
    if len(steps) == 2 and extent > _LARGEST_WHOLE_PRIME:
        return [2**power for power in range(extent.bit_length())]
    return steps


def _runs(costing: Costing, block: Sides, rstep: Sides) -> list[int]:
    boxes = costing.read_boxes(costing.staged_sides(block, rstep))
    return [contiguous_run(box, operand.shape) for operand, box in zip(costing.loops.inputs, boxes, strict=True)]


def first_rstep(costing: Costing, ladders: Ladders) -> Sides:
    """The step that every tile is ranked with (tensorcore.py:86-109, default.py:269-329)."""
    if costing.use_tc:
        (k,), preferred = costing.loops.reduce, _TENSOR_CORE_STEP_BITS // costing.problem.dtype.bits
        if k % MMA_SIDE:
            return (preferred if k >= preferred else MMA_SIDE,)
        if k % preferred == 0:
            return (preferred,)
    likeness = partial(_likeness_to_a_transaction, costing)
    rstep = tuple(ladder[0] for ladder in ladders)
    while (best := max([rstep, *one_rung_up(rstep, ladders)], key=likeness)) != rstep:
        rstep = best
    return rstep


def _likeness_to_a_transaction(costing: Costing, rstep: Sides) -> float:
    """Highest when each input of a one-element tile is read in runs of exactly one transaction."""
    ideal = READ_TRANSACTION_BYTES // costing.loops.input_bytes
    runs = _runs(costing, (1,) * len(costing.loops.space), rstep)
    return sum(2 * run * ideal / (run * run + ideal * ideal) for run in runs)


def grown_rstep(costing: Costing, score: TileScore, ladders: Ladders) -> Sides:
    """The step of a ranked tile, grown into spare shared memory (default.py:331-396, tensorcore.py:111-189).

    Carver weighs one stage against the limit even where it plans two, so the result can exceed its own cap.
    """
    block, rstep, cap_bytes = score.block, score.rstep, costing.machine.smem_cap_bytes
    if costing.use_tc and min(block) > _SMALL_SIDE:
        return rstep
    limit_bytes = min(SMEM_CAPS_PER_SM * cap_bytes // (score.blocks_per_sm or 1), cap_bytes)
    multiples = [[rung for rung in ladder if rung % step == 0] for ladder, step in zip(ladders, rstep, strict=True)]
    while options := list(one_rung_up(rstep, multiples)):
        best = max(options, key=lambda option: sum(_runs(costing, block, option))) if options[1:] else options[0]
        if costing.stage_bytes(block, best) > limit_bytes:
            break
        rstep = best
    return rstep
