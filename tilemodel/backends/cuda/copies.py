"""Each copy of a kernel, put to the copy model."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from tilemodel.backends.cuda.lowered import Lowering
from tilemodel.backends.cuda.tiles import FREE, Arrangement
from tilemodel.backends.report import CopyDecision
from tilemodel.hardware.dtypes import DTYPES, DType
from tilemodel.ir import buffers
from tilemodel.ir.analysis import bounds, greatest, known_divisor, subexpressions
from tilemodel.ir.buffers import Buffer, Region
from tilemodel.ir.expressions import Index, Pointer, Var
from tilemodel.ir.statements import Copy, Statement
from tilemodel.models.copy import facts, tma
from tilemodel.models.copy.advice import findings_for, reason_for
from tilemodel.models.copy.conditions import ENCODABLE_LAYOUT
from tilemodel.models.copy.decide import NORMAL, REFUSED, Decision, decide_copy, specializes_loop
from tilemodel.models.copy.facts import Axis, CopyFacts, Hints, Layout, Pipeline, RunTime, Scope, Size

PLAIN_KINDS = ("copy", "tma_copy", "async_copy")
DESCRIPTOR_ALIGNMENT_BYTES = 1024  # of whatever TMA or a tensor core reads, unless a swizzle is known to need less
_SCOPES: dict[str, Scope] = {
    buffers.GLOBAL: "global",
    buffers.SHARED: "shared",
    buffers.STATIC_SHARED: "shared",
    buffers.FRAGMENT: "fragment",
    buffers.TMEM: "tmem",
}
_DTYPES = {dtype.name: dtype for dtype in DTYPES}
_EARLY_LOAD = "The warp-specialized loop below reads this tile, so it goes to TMA too, with a barrier of its own."
_NO_CHOICE = frozenset((buffers.GLOBAL, buffers.FRAGMENT, buffers.LOCAL))  # between these, only Normal exists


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
    for start in region.starts:
        for part in () if type(start) is int else subexpressions(start):
            if type(part) is Var and part.kind == "loop":
                return True
    return False


def _side(region: Region, state: Lowering) -> facts.Region:
    """The part of the facts that no pass changes."""
    if (side := state.sides.get(region)) is None:
        buffer = region.buffer
        side = state.sides[region] = facts.Region(
            _SCOPES.get(buffer.scope, "local"),
            _DTYPES.get(buffer.dtype) or DType(buffer.dtype, buffer.bits, "uint"),  # such as float16x4
            tuple(map(_axis, region.starts, region.extents, buffer.shape, buffer.element_strides)),
        )
        if buffer.scope == buffers.GLOBAL:
            side.follows_loop, side.is_device_bound = _follows_loop(region), "is_device_bound" in (buffer.options or ())
    return side


def _laid_out(region: Region, state: Lowering) -> facts.Region:
    side, storage = _side(region, state), region.buffer.storage
    scope, dtype, axes = side.scope, side.dtype, side.axes
    if scope == "fragment" and storage in state.matrix_fragments:
        return facts.Region(scope, dtype, axes, Layout.MMA, warp_partition=state.matrix_fragments[storage])
    if scope != "shared":
        return side
    if (versions := state.versions.get(storage, 1)) > 1:
        axes = (Axis(1, versions, _size(buffers.product(region.buffer.shape)), RunTime()), *axes)
    return facts.Region(scope, dtype, axes, state.tiles.get(storage, FREE).layout)


def _hints(copy: Copy, state: Lowering) -> Hints:
    options, config = copy.options, state.kernel.pass_configs
    if not options and not config and copy.kind == "copy":
        return facts.NO_HINTS
    return Hints(
        "async_copy" if options.get("force_cp_async") else copy.kind,  # type: ignore[arg-type]
        options.get("prefer_instruction"),
        bool(options.get("disable_tma")),
        options.get("cluster_mask") or 0,
        options.get("coalesced_width"),
        bool(config.get("tl.disable_tma_lower")),
        bool(config.get("tl.disable_warp_specialized")),
        bool(config.get("tl.enable_async_copy", True)),
    )


def is_tma_load(copy: Copy, state: Lowering) -> bool:
    """Whether warp specialisation takes this copy for a TMA load, which it judges without the tile's layout."""
    if copy.kind not in PLAIN_KINDS or copy.source.buffer.scope != buffers.GLOBAL:
        return False
    if copy not in state.tma_loads:
        source, destination = _side(copy.source, state), _side(copy.destination, state)
        known = CopyFacts(source, destination, state.target, hints=_hints(copy, state), has_layout_map=False)
        state.tma_loads[copy] = specializes_loop(known)
    return state.tma_loads[copy]


def _has_custom_layout(copy: Copy, state: Lowering) -> bool:
    return state.tiles.get(copy.destination.buffer.storage, FREE).layout is Layout.CUSTOM


def triggers_warp_specialization(copy: Statement, state: Lowering) -> bool:
    """Whether this statement, inside a pipelined loop, sets warp specialisation going."""
    return type(copy) is Copy and is_tma_load(copy, state) and not _has_custom_layout(copy, state)


def is_asynchronous(copy: Statement) -> bool:
    """Whether the author asked for cp.async."""
    if type(copy) is not Copy:
        return False
    options = copy.options
    return copy.kind == "async_copy" or "force_cp_async" in options or options.get("prefer_instruction") == "cp_async"


def _facts(copy: Copy, threads: int, pipeline: Pipeline, state: Lowering) -> CopyFacts:
    source, destination = _laid_out(copy.source, state), _laid_out(copy.destination, state)
    return CopyFacts(source, destination, state.target, threads, _hints(copy, state), pipeline, state.version)


def decide(copy: Copy, threads: int, pipeline: Pipeline, state: Lowering) -> Decision:
    """Also notes what a TMA copy asks of its tile: an alignment, and a layout if it has none yet."""
    known = _facts(copy, threads, pipeline, state)
    decision = decide_copy(known)
    region = copy.destination if known.is_load else copy.source
    if region.buffer.storage in state.tiles and (doubt := _doubt(decision, region, state)):
        state.give_up(doubt, copy.line)
        return decision
    state.is_refused |= decision.instruction == REFUSED
    state.findings += findings_for(decision, copy.line)
    if decision.instruction.startswith("Bulk"):
        tile = region.buffer.storage
        if decision.instruction.endswith("1D"):
            state.alignments.setdefault(tile, DESCRIPTOR_ALIGNMENT_BYTES)
            return decision
        if tile not in state.tiles and (span := tma.tile_swizzle_bytes(known)):
            state.tiles[tile] = Arrangement(Layout.SWIZZLED, span)
        align_for_tma(tile, state)
    return decision


def align_for_tma(tile: Buffer, state: Lowering) -> None:
    """A swizzle repeats every eight rows, and the tile must start where it does."""
    swizzle_bytes = state.tiles.get(tile, FREE).swizzle_bytes
    state.alignments[tile] = max(tma.SWIZZLE_ROWS * swizzle_bytes, tma.BOX_ALIGNMENT_BYTES)


def _as_issued(copy: Copy, pipeline: Pipeline, state: Lowering) -> Copy:
    """Once a loop is specialized, its producer commits to TMA without looking at the tile's layout."""
    is_committed = pipeline is Pipeline.SPECIALIZED and _has_custom_layout(copy, state) and is_tma_load(copy, state)
    return replace(copy, kind="tma_copy") if is_committed else copy


def _doubt(decision: Decision, tile: Region, state: Lowering) -> str | None:
    """What the copy model was not told, and would need."""
    buffer, arrangement = tile.buffer, state.tiles.get(tile.buffer.storage, FREE)
    if not arrangement.is_certain and ENCODABLE_LAYOUT in (decision.obstacle, *dict(decision.passed_over).values()):
        return f"Whether TMA can produce the layout that was written for {buffer.name}"
    if not arrangement.keeps_neighbours and decision.instruction == "CPAsync":
        return f"cp.async into the layout that was written for {buffer.name}"
    is_regrouped = buffer.base and buffer.shape[-1] * buffer.bits != buffer.base.shape[-1] * buffer.base.bits
    if is_regrouped and arrangement.swizzle_bytes and decision.instruction.startswith("Bulk"):
        return f"TMA through a view that changes the rows of the swizzled {buffer.storage.name}"
    return None


def describe_copy(copy: Copy, state: Lowering) -> CopyDecision:
    source, destination, threads = copy.source.buffer, copy.destination.buffer, len(state.threads[copy])
    names = source.name, destination.name
    if (
        copy.kind == "copy"
        and not any(copy.options.values())
        and _NO_CHOICE.issuperset((source.scope, destination.scope))
    ):
        return CopyDecision(
            copy.line, lambda: reason_for(decide_copy(_facts(copy, threads, Pipeline.NONE, state))), NORMAL, *names
        )
    pipeline = state.pipelines.get(copy, Pipeline.NONE)
    decision = decide(_as_issued(copy, pipeline, state), threads, pipeline, state)
    instruction = decision.instruction
    if instruction == "BulkLoad" and state.target.has_tmem and _signals_pair(copy):
        instruction = "BulkLoad2SM"
    state.instructions[copy] = instruction
    is_early = copy in state.early_loads and instruction.startswith("Bulk")
    explain = (lambda: _EARLY_LOAD) if is_early else partial(reason_for, decision)
    return CopyDecision(copy.line, explain, instruction, *names)


def _signals_pair(copy: Copy) -> bool:
    barrier = copy.options.get("barrier")
    return "use_2cta" in copy.options or (type(barrier) is Pointer and barrier.buffer.scope == buffers.CLUSTER_BARRIER)
