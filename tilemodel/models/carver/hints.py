"""From a ranked tile to a hint: its threads and their layout, vector widths and the order of blocks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from math import isqrt, prod

from tilemodel.core.sizes import ceil_div, divisors, prime_factors
from tilemodel.hardware.targets import MAX_THREADS_PER_BLOCK, WARP_THREADS
from tilemodel.models.carver import rules
from tilemodel.models.carver.problem import Sides
from tilemodel.models.carver.rstep import first_rstep, grown_rstep, rstep_ladders
from tilemodel.models.carver.rules import INT32_LIMIT, MMA_SIDE, SM_PARTITIONS, Costing, Score, moved_elements

_VECTOR_BITS = 128
_VECTOR_WIDTHS = (16, 8, 4, 2)
_STEP_BY_OUTPUT_BITS = {16: 2, 8: 4}  # outputs that a thread writes together
_RASTERIZED_SMS = range(80, 91)
# These weigh a thread's reads against the block's writes (tilelang/carver/arch/cuda.py:167, default.py:697).
_READ_BANDWIDTH, _WRITE_BANDWIDTH, _WRITE_TRANSACTION_ELEMENTS = 12080, 750, 8


@dataclass(frozen=True)
class Hint:
    """One suggestion, under carver's own field names. `score` is the tile as ranked, before `rstep` grew."""

    block: Sides
    rstep: Sides
    smem_bytes: int
    score: Score
    threads: int | None = None
    warp: Sides = ()
    thread: Sides = ()
    reduce_thread: Sides = ()
    step: Sides = ()
    use_tc: bool = False
    pipeline_stage: int = 1
    use_async: bool = False
    raster_panel: int | None = None
    vectorize: Mapping[str, int] = field(default_factory=dict, hash=False)


def suggest(costing: Costing, topk: int) -> tuple[rules.Walk, list[Hint]]:
    """Search, then finish the best tiles until `topk` have become hints (default.py:72-94)."""
    ladders = rstep_ladders(costing)
    walk = rules.search(costing, first_rstep(costing, ladders))
    usable = (score for score in walk.ranking() if score.shape_valid)
    attempts = (_make_hint(costing, score, grown_rstep(costing, score, ladders)) for score in usable)
    return walk, list(islice(filter(None, attempts), topk))


def _make_hint(costing: Costing, score: Score, rstep: Sides) -> Hint | None:
    """The hint for the first thread count that can share out the tile, or None if none can."""
    block = score.block
    for threads in _thread_counts(block, rstep):
        warp = _warp_tile(block, threads) if costing.use_tc else ()
        if warp is None:
            continue
        thread, reduce_thread = ((), ()) if warp else _thread_layout(costing, block, rstep, threads)
        return Hint(
            block=block,
            rstep=rstep,
            smem_bytes=rules.stage_bytes(costing, block, rstep) * costing.stages,
            score=score,
            threads=threads,
            warp=warp,
            thread=thread,
            reduce_thread=reduce_thread,
            step=(1, 1) if warp else _output_step(block, thread, costing.problem.out_dtype.bits),
            use_tc=costing.use_tc,
            pipeline_stage=costing.stages,
            use_async=costing.stages > 1,
            raster_panel=_raster_panel(costing),
            vectorize=dict(_vector_widths(costing, block, rstep, threads)),
        )
    return None


def _thread_counts(block: Sides, rstep: Sides) -> list[int]:
    """Counts that divide the work, nearest to four full warps first. A small tile lends threads to the reduction."""
    outputs = prod(block)
    is_small = outputs < WARP_THREADS * SM_PARTITIONS
    counts = [outputs * share for share in divisors(prod(rstep))] if is_small else divisors(outputs)
    return sorted((count for count in counts if count <= MAX_THREADS_PER_BLOCK), key=_distance_from_four_warps)


def _distance_from_four_warps(threads: int) -> tuple[float, float]:
    warps = ceil_div(threads, WARP_THREADS)
    return max(warps / SM_PARTITIONS, SM_PARTITIONS / warps), (warps * WARP_THREADS - threads) / threads


def _times(sides: Sides, axis: int, factor: int) -> Sides:
    return (*sides[:axis], sides[axis] * factor, *sides[axis + 1 :])


def _axes_with_room(whole: Sides, part: Sides, factor: int) -> list[int]:
    return [axis for axis, side in enumerate(whole) if side % (part[axis] * factor) == 0]


def _warp_tile(block: Sides, threads: int) -> Sides | None:
    """Grow a 16x16 tile, shorter side first, to each warp's share (tensorcore.py:262-307).

    The share is counted in whole 16x16 tiles, rounded down, so a side that stays at 16 need not divide the block's.
    """
    mma_tiles = prod(side // MMA_SIDE for side in block)
    if threads % WARP_THREADS or mma_tiles % (threads // WARP_THREADS):
        return None
    warp: Sides = (MMA_SIDE, MMA_SIDE)
    for factor in reversed(prime_factors(mma_tiles * WARP_THREADS // threads)):
        if not (axes := _axes_with_room(block, warp, factor)):
            return None
        warp = _times(warp, min(axes, key=warp.__getitem__), factor)
    return warp


def _thread_layout(costing: Costing, block: Sides, rstep: Sides, threads: int) -> tuple[Sides, Sides]:
    """Give each prime factor of `threads` to the tile's cheapest axis, or else to the reduction (default.py:707)."""
    thread, reduce_thread = (1,) * len(block), (1,) * len(rstep)
    for factor in reversed(prime_factors(threads)):
        if axes := _axes_with_room(block, thread, factor):
            options = [_times(thread, axis, factor) for axis in axes]
            thread = min(options, key=lambda option: _layout_cost(costing, block, option))
        else:
            reduce_thread = _times(reduce_thread, _axes_with_room(rstep, reduce_thread, factor)[-1], factor)
    return thread, reduce_thread


def _layout_cost(costing: Costing, block: Sides, thread: Sides) -> float:
    loops = costing.loops
    boxes = rules.read_boxes(costing, (*map(ceil_div, block, thread), *loops.reduce))
    written = moved_elements(thread, loops.output_shape, _WRITE_TRANSACTION_ELEMENTS)
    return sum(prod(box) / _READ_BANDWIDTH for box in boxes) + written / _WRITE_BANDWIDTH


def _output_step(block: Sides, thread: Sides, output_bits: int) -> Sides:
    ones, width = (1,) * len(block), _STEP_BY_OUTPUT_BITS.get(output_bits, 1)
    axes = _axes_with_room(block, thread, width)
    return _times(ones, axes[-1], width) if axes else ones


def _vector_widths(costing: Costing, block: Sides, rstep: Sides, threads: int) -> Iterator[tuple[str, int]]:
    """For each staged input, the widest load that keeps all threads busy and stays in one row (default.py:757-800)."""
    widths = [width for width in _VECTOR_WIDTHS if rstep and width * costing.problem.dtype.bits <= _VECTOR_BITS]
    for operand in costing.loops.inputs:
        box = operand.box(costing.loops.one_step(block, rstep))
        row = next((side for side in reversed(box) if side > 1), 1)
        if fitting := [width for width in widths if prod(box) % (threads * width) == 0 and row % width == 0]:
            yield f"{operand.name}_reindex" if costing.use_tc else operand.name, fitting[0]


def _raster_panel(costing: Costing) -> int | None:
    """Blocks are launched in panels when the inputs are too big for L2 (tensorcore.py:342-362)."""
    gpu, bits = costing.gpu, costing.problem.dtype.bits
    if not costing.use_tc or gpu.target.sm not in _RASTERIZED_SMS or gpu.l2_bytes is None:
        return None
    input_bytes = sum(_wrap_to_int32(prod(operand.shape)) * bits // 8 for operand in costing.loops.inputs)
    return isqrt(gpu.sms) if input_bytes >= gpu.l2_bytes else None


def _wrap_to_int32(count: int) -> int:
    """Carver multiplies a tensor's sides as 32-bit integers, so the very largest seem small."""
    return (count + INT32_LIMIT) % (2 * INT32_LIMIT) - INT32_LIMIT
