"""The step along the summed axes (block_K, in a matmul): chosen once before the search, and grown after it."""

from functools import partial

from tilemodel.core.sizes import divisors
from tilemodel.models.carver import rules
from tilemodel.models.carver.problem import Sides
from tilemodel.models.carver.rules import MMA_SIDE, Costing, Ladders, Score, contiguous_run, one_rung_up

_TENSOR_CORE_STEP_BITS = 512  # two write transactions
_LARGEST_WHOLE_PRIME = 64
_SMALL_SIDE = 32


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
    boxes = rules.read_boxes(costing, costing.loops.one_step(block, rstep))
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
    ideal = rules.READ_TRANSACTION_BYTES // costing.problem.input_bytes
    runs = _runs(costing, (1,) * len(costing.loops.space), rstep)
    return sum(2 * run * ideal / (run * run + ideal * ideal) for run in runs)


def grown_rstep(costing: Costing, score: Score, ladders: Ladders) -> Sides:
    """The step of a ranked tile, grown into spare shared memory (default.py:331-396, tensorcore.py:111-189).

    Carver weighs one stage against the limit even where it plans two, so the result can exceed its own cap.
    """
    block, rstep, cap_bytes = score.block, score.rstep, costing.gpu.smem_cap_bytes
    if costing.use_tc and min(block) > _SMALL_SIDE:
        return rstep
    limit_bytes = min(rules.SMEM_CAPS_PER_SM * cap_bytes // (score.blocks_per_sm or 1), cap_bytes)
    multiples = [[rung for rung in ladder if rung % step == 0] for ladder, step in zip(ladders, rstep, strict=True)]
    while options := list(one_rung_up(rstep, multiples)):
        best = max(options, key=lambda option: sum(_runs(costing, block, option))) if options[1:] else options[0]
        if rules.stage_bytes(costing, block, best) > limit_bytes:
            break
        rstep = best
    return rstep
