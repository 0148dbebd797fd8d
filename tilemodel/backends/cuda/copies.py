"""Each copy of a kernel, put to the copy model."""

from dataclasses import replace
from functools import lru_cache
from typing import cast

from tilemodel.backends.cuda.decisions import Transfer, not_modelled
from tilemodel.backends.cuda.loop_vectorize import capped_width, copy_as_loop, least_padded_width, vector_width
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.backends.cuda.tiles import kind_of
from tilemodel.hardware.dtypes import DTYPES, DType
from tilemodel.ir import buffers
from tilemodel.ir.analysis import bounds, greatest, known_divisor, variables
from tilemodel.ir.arithmetic import substitute
from tilemodel.ir.buffers import Buffer, Pointer, Region
from tilemodel.ir.expressions import Index
from tilemodel.ir.index_map import evaluate
from tilemodel.ir.layout import recast
from tilemodel.ir.shared_layouts import swizzled
from tilemodel.ir.statements import Copy, Statement
from tilemodel.models.copy import facts, tma
from tilemodel.models.copy.facts import Axis, CopyFacts, Hints, LayoutKind, Pipeline, RunTime, Scope, Size, Vectors
from tilemodel.models.copy.rules import ENCODABLE_LAYOUT, MIN_CP_ASYNC_BITS, Decision, decide_copy, specializes_loop

PLAIN_KINDS = ("copy", "tma_copy", "async_copy")
_ALIGNMENT_PERIOD = 32  # trips after which the alignment of a tile's start repeats, whatever its dtype
_DTYPES = {dtype.name: dtype for dtype in DTYPES}
_EARLY_LOAD = "The warp-specialized loop below reads this tile, so it goes to TMA too, with a barrier of its own."


def _size(value: Index) -> Size:
    return value if isinstance(value, int) else RunTime(known_divisor(value))


def _axis(start: Index, extent: Index, size: Index, stride: Index) -> Axis:
    if type(extent) is int and type(size) is int:
        if type(start) is int and type(stride) is int:
            return Axis(extent, size, stride, start, 0 <= start <= size - extent)
        first, last = bounds(start)
        is_inside = first >= 0 and (last + extent <= size or greatest(start) + extent <= size)
        return Axis(extent, size, _size(stride), _size(start), is_inside)
    is_inside = bounds(start)[0] >= 0 and greatest(start + (extent - size)) <= 0
    return Axis(_size(extent), _size(size), _size(stride), _size(start), is_inside)


def _follows_loop(region: Region) -> bool:
    return any(variable.kind == "loop" for variable in variables(*region.starts))


@lru_cache(maxsize=64)  # warp specialisation asks about a load twice, and LowerTileOp again
def _side(region: Region) -> facts.Region:
    """The part of the facts that no pass changes."""
    buffer, is_global = region.buffer, region.buffer.scope == buffers.GLOBAL
    return facts.Region(
        cast(Scope, buffers.SHORT_SCOPES.get(buffer.scope, "local")),
        _DTYPES.get(buffer.dtype) or DType(buffer.dtype, buffer.bits, "uint"),  # such as float16x4
        tuple(map(_axis, region.starts, region.extents, buffer.shape, buffer.element_strides)),
        follows_loop=is_global and _follows_loop(region),
        is_device_bound=is_global and "is_device_bound" in (buffer.options or ()),
    )


def _laid_out(region: Region, lowered: LoweredKernel) -> facts.Region:
    side, storage = _side(region), region.buffer.storage
    scope, dtype, axes = side.scope, side.dtype, side.axes
    if scope == "fragment":
        writers = [plan for gemm, plan in lowered.gemms.items() if gemm.c.buffer.storage is storage]
        partitions = [plan.warp_partition for plan in writers if plan.selected == "mma" and not plan.refusal]
        if partitions or lowered.fragments.roles.get(storage):
            return facts.Region(
                scope,
                dtype,
                axes,
                LayoutKind.MMA,
                warp_partition=partitions[-1] if partitions else None,
                is_transposed=lowered.target.has_byte_stmatrix and _is_transposed(storage, lowered),
            )
    if scope != "shared":
        return side
    if (versions := lowered.versions.get(storage, 1)) > 1:
        axes = (Axis(1, versions, _size(buffers.product(region.buffer.shape)), RunTime()), *axes)
    layout = lowered.tiles.get(storage)
    return facts.Region(scope, dtype, axes, kind_of(layout), swizzle_bytes=layout.swizzle_bytes if layout else 0)


def _is_transposed(fragment: Buffer, lowered: LoweredKernel) -> bool:
    """Whether a thread holds an element and the one below it, and the next column lies four threads on."""
    layout, columns = lowered.fragments.layouts.get(fragment), fragment.shape[-1]
    if layout is None or not isinstance(columns, int):
        return False
    return [evaluate(layout.thread, element) for element in (1, columns, 2 * columns)] == [4, 0, 1]


def _operation(copy: Copy) -> str:
    return "async_copy" if copy.options.get("force_cp_async") else copy.kind


def _hints(copy: Copy, lowered: LoweredKernel) -> Hints:
    options, config = copy.options, lowered.kernel.pass_configs
    return Hints(
        _operation(copy),  # type: ignore[arg-type]
        options.get("prefer_instruction"),
        bool(options.get("disable_tma")),
        options.get("cluster_mask") or 0,
        options.get("coalesced_width"),
        bool(config.get("tl.disable_tma_lower")),
        bool(config.get("tl.disable_warp_specialized")),
        bool(config.get("tl.enable_async_copy", True)),
    )


def is_tma_load(copy: Copy, lowered: LoweredKernel) -> bool:
    """Whether warp specialisation takes this copy for a TMA load, which it judges without the tile's layout."""
    if copy.kind not in PLAIN_KINDS or copy.source.buffer.scope != buffers.GLOBAL:
        return False
    source, destination, hints = _side(copy.source), _side(copy.destination), _hints(copy, lowered)
    return specializes_loop(CopyFacts(source, destination, lowered.target, hints=hints, has_layout_map=False))


def _has_custom_layout(copy: Copy, lowered: LoweredKernel) -> bool:
    return kind_of(lowered.tiles.get(copy.destination.buffer.storage)) is LayoutKind.CUSTOM


def triggers_warp_specialization(copy: Statement, lowered: LoweredKernel) -> bool:
    """Whether this statement, inside a pipelined loop, sets warp specialisation going."""
    return type(copy) is Copy and is_tma_load(copy, lowered) and not _has_custom_layout(copy, lowered)


def is_asynchronous(copy: Statement) -> bool:
    """Whether the author asked for cp.async."""
    if type(copy) is not Copy:
        return False
    return _operation(copy) == "async_copy" or copy.options.get("prefer_instruction") == "cp_async"


def lower_copy(copy: Copy, threads: int, lowered: LoweredKernel) -> tuple[Transfer, LoweredKernel]:
    """The copy's instruction, and `lowered` with the swizzle that TMA gives to a tile that has no layout yet."""
    pipeline = lowered.pipelines.get(copy, Pipeline.NONE)
    source, destination = _laid_out(copy.source, lowered), _laid_out(copy.destination, lowered)
    hints = _hints(_as_issued(copy, pipeline, lowered), lowered)
    known = CopyFacts(source, destination, lowered.target, threads, hints, pipeline, lowered.version)
    if known.is_load and (pipeline in (Pipeline.SOFTWARE, Pipeline.MARKED) or is_asynchronous(copy)):
        known.vectors = load_vectors(copy, threads, lowered)
    decision = decide_copy(known)
    instruction, region = decision.instruction, copy.destination if known.is_load else copy.source
    tile, is_tma = region.buffer.storage, instruction.startswith("Bulk")
    if instruction == "BulkLoad" and lowered.target.has_tmem and _signals_pair(copy):
        instruction = "BulkLoad2SM"
    remark = _EARLY_LOAD if is_tma and copy in lowered.producer.early_loads else ""
    transfer = Transfer(instruction, copy.source.buffer.name, copy.destination.buffer.name, remark, decision)
    if tile in lowered.tiles and (doubt := _doubt(decision, region, lowered)):
        return transfer._replace(is_certain=False), lowered.with_diagnostics([not_modelled(doubt, copy.line)])
    if not is_tma:
        return transfer, lowered
    if tile not in lowered.tiles and not instruction.endswith("1D") and (span := tma.tile_swizzle_bytes(known)):
        layout = recast(swizzled(region.buffer, span), region.buffer.bits, tile.bits)
        lowered = lowered._replace(tiles={**lowered.tiles, tile: layout})
    return transfer._replace(tma_tile=tile), lowered


def load_vectors(load: Copy, threads: int, lowered: LoweredKernel) -> Vectors:
    """What each thread of a load moves at a time."""
    prologue = _prologue_sources(load, lowered)
    tensor, first = load.source.buffer, prologue[0] if prologue else load.source

    def bits(source: Region) -> tuple[int, int]:
        loop = copy_as_loop(replace(load, source=source))
        width = widest = vector_width(loop, lowered.target)
        if asked := load.options.get("coalesced_width"):
            width = capped_width(widest, asked)
        elif isinstance(iterations := buffers.product(loop.extents), int):
            width = least_padded_width(widest, iterations, threads)
        return width * tensor.bits, widest * tensor.bits

    moved, widest = bits(load.source)
    if moved >= MIN_CP_ASYNC_BITS:
        return Vectors(moved, widest, moved)
    planned = moved
    if any(size == 1 != extent for size, extent in zip(tensor.shape[:-1], first.extents, strict=False)):
        # Only row 0 of an axis of size 1 passes its guard, so the planner ignores that stride. A later pass does not.
        axes = zip(tensor.shape, tensor.element_strides, strict=True)
        planned, _ = bits(replace(first, buffer=replace(tensor, strides=tuple(0 if n == 1 else s for n, s in axes))))
    ahead = [width for width, _ in map(bits, prologue) if width >= MIN_CP_ASYNC_BITS]
    return Vectors(moved, widest, planned, min(ahead, default=0))


def _prologue_sources(load: Copy, lowered: LoweredKernel) -> list[Region]:
    """What a software pipeline loads ahead of its loop, where the loop's variable is a constant."""
    source = load.source
    used = variables(*source.starts)
    for loop, schedule in lowered.loops.items():
        if loop.variable in used and isinstance(loop.start, int):
            trips = ({loop.variable: loop.start + trip} for trip in range(min(schedule.lag, _ALIGNMENT_PERIOD)))
            return [replace(source, starts=tuple(substitute(start, at) for start in source.starts)) for at in trips]
    return []


def _as_issued(copy: Copy, pipeline: Pipeline, lowered: LoweredKernel) -> Copy:
    """Once a loop is specialized, its producer commits to TMA without looking at the tile's layout."""
    is_committed = pipeline is Pipeline.SPECIALIZED and _has_custom_layout(copy, lowered) and is_tma_load(copy, lowered)
    return replace(copy, kind="tma_copy") if is_committed else copy


def _doubt(decision: Decision, tile: Region, lowered: LoweredKernel) -> str | None:
    """What the copy model was not told, and would need."""
    buffer, layout = tile.buffer, lowered.tiles[tile.buffer.storage]
    if layout.is_written and ENCODABLE_LAYOUT in (decision.obstacle, *dict(decision.passed_over).values()):
        return f"Whether TMA can produce the layout that was written for {buffer.name}"
    if not layout.keeps_neighbours and decision.instruction == "CPAsync":
        return f"cp.async into the layout that was written for {buffer.name}"
    return None


def _signals_pair(copy: Copy) -> bool:
    barrier = copy.options.get("barrier")
    return "use_2cta" in copy.options or (type(barrier) is Pointer and barrier.buffer.scope == buffers.CLUSTER_BARRIER)
