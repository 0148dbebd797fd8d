"""InjectSoftwarePipeline: a scheduled loop's versions, barriers and cp.async (src/transform/inject_pipeline.cc)."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from tilemodel.backends.cuda.decisions import Diagnostic, LoopSchedule, Slot
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.backends.cuda.peeling import check_peeling, peel
from tilemodel.core.reasons import Finding
from tilemodel.ir.buffers import Buffer
from tilemodel.ir.region_index import RegionIndex
from tilemodel.ir.statements import Call, Loop
from tilemodel.ir.tree import BARRIERS, Node, buffers_of, descend
from tilemodel.models.copy.facts import Pipeline

SAME_STAGES = "Give this line a buffer of its own, or put it in a loop with the same num_stages."
_ARRIVALS = ("mbarrier_arrive", "ptx_arrive_barrier")

Versions = Mapping[Buffer, int]


def inject_pipelines(lowered: LoweredKernel) -> LoweredKernel:
    schedules = {loop: schedule for loop, schedule in lowered.loops.items() if schedule.kind == "pipelined"}
    if not schedules:
        return lowered
    indexed = {loop: _versions_in(schedule.slots) for loop, schedule in schedules.items()}
    lowered = _allocate_versions(indexed, lowered)
    pipelines, peeled = dict(lowered.pipelines), {}
    found: list[Diagnostic] = []
    for node in descend(lowered.body):
        if type(loop := node.statement) is Loop and (schedule := schedules.pop(loop, None)):
            lowered = _add_barriers(loop, schedule, lowered)
            loads = _asynchronous_loads(loop, schedule.slots, lowered)
            pipelines |= {s.node.statement: Pipeline.SPECIALIZED for s in schedule.slots if _is_tma_load(s, lowered)}
            pipelines |= {inner.statement: Pipeline.SOFTWARE for inner in descend(slot.node for slot in loads)}
            awaited = loads if lowered.has_cp_async else []
            peeled[node] = peel(node, loop, schedule, awaited, lowered.version)
            found += check_peeling(loop, schedule, awaited, lowered.version)
    return lowered._replace(body=_replaced(lowered.body, peeled), pipelines=pipelines).with_diagnostics(found)


def _replaced(nodes: Sequence[Node], peeled: Mapping[Node, list[Node]]) -> list[Node]:
    result = []
    for node in nodes:
        if node in peeled or peeled.keys().isdisjoint(node.below):
            result += peeled.get(node, [node])
        else:
            result.append(node.around(_replaced(node.body, peeled), _replaced(node.orelse, peeled)))
    return result


def _allocate_versions(indexed: Mapping[Loop, Versions], lowered: LoweredKernel) -> LoweredKernel:
    """`indexed` has the versions that each loop uses. They multiply those that warp specialisation gave.

    Each loop gives a buffer a new shape, and other uses and views keep the one that they had. Every shape is then
    allocated under one name, the last loop's first and the others as they are met, and the last allocation stands
    (plan_update_buffer_allocation_location.cc, BufferAllocateOrderCollector).
    """
    shares_shape = lowered.version.sizes_for_deepest_pipeline
    declared: dict[Buffer, int] = {}
    for counts in indexed.values():
        for buffer, count in counts.items():
            declared[buffer] = max(count, declared.get(buffer, 1)) if shares_shape else count
    uses = [use for use in _uses(lowered.body, indexed, None) if use[0].storage in declared]
    met: set[tuple[Buffer, Loop | None]] = {*{tile: loop for loop in indexed for tile in indexed[loop]}.items()}
    allocated, mismatches, deciding_lines = dict(declared), dict(lowered.version_mismatches), {}
    for buffer, loop, line in uses:
        count = indexed[loop][buffer] if loop else 1
        if not shares_shape and count != declared[buffer.storage]:
            mismatches.setdefault(buffer.storage, line)
        if (buffer, loop) not in met and (buffer.base or not shares_shape):
            met.add((buffer, loop))
            allocated[buffer.storage], deciding_lines[buffer.storage] = count, line
    found = [
        overrun(buffer, needed, allocated[buffer], line)
        for buffer, line in deciding_lines.items()
        if (needed := max(counts.get(buffer, 1) for counts in indexed.values())) > allocated[buffer]
    ]
    versions = {**lowered.versions, **{tile: n * lowered.versions.get(tile, 1) for tile, n in allocated.items()}}
    return lowered._replace(versions=versions, version_mismatches=mismatches).with_diagnostics(found)


def overrun(buffer: Buffer, needed: int, allocated: int, line: int) -> Diagnostic:
    message = (
        f"{buffer.name} has {needed} versions in a pipelined loop, but this line uses it with {allocated}, and the "
        "compiler allocates only that much. The loop writes past its end."
    )
    return Diagnostic(Finding("error", "versions-overrun", message, SAME_STAGES, line))


def _uses(
    nodes: Sequence[Node], indexed: Mapping[Loop, Versions], here: Loop | None
) -> Iterator[tuple[Buffer, Loop | None, int]]:
    """Each use of a shared buffer: the buffer, the loop that gives it versions there, if any, and its line."""
    for node in nodes:
        if node.below:
            inside = node.statement if type(node.statement) is Loop and indexed.get(node.statement) else here
            yield from _uses((*node.body, *node.orelse), indexed, inside)
        elif node.tiles:
            for region in node.reads + node.writes:
                yield region.buffer, here if here and region.buffer in indexed[here] else None, node.line


def _versions_in(slots: Sequence[Slot]) -> Versions:
    written = dict.fromkeys(region.buffer for slot in slots for region in slot.node.writes)
    users = defaultdict(list)
    for slot in slots:
        for buffer in buffers_of((*slot.node.reads, *slot.node.writes)):
            users[buffer].append(slot)
    counts = {tile: versions_needed(tile, users[tile]) for tile in written if tile.is_shared and not tile.base}
    return {buffer: count for buffer, count in counts.items() if count > 1}


def versions_needed(buffer: Buffer, slots: Sequence[Slot]) -> int:
    """One for each stage that the value lives through, and one more if it is written before the oldest is read."""
    writers = [(slot, found) for slot in slots if (found := [r for r in slot.node.writes if r.buffer is buffer])]
    readers = [(slot, found) for slot in slots if (found := [r for r in slot.node.reads if r.buffer is buffer])]
    span = max((slot.stage for slot, _ in readers), default=0) - min(slot.stage for slot, _ in writers)
    reads = RegionIndex(read for _, read in readers)
    return span + any(
        writer.order < reader.order and writer.stage < reader.stage
        for writer, written in writers
        for positions in reads.overlapping(written)
        for reader, _ in map(readers.__getitem__, positions)
    )


def _add_barriers(loop: Loop, schedule: LoopSchedule, lowered: LoweredKernel) -> LoweredKernel:
    """TMA gets a barrier for each stage, and so does each of the author's barriers that the loop arrives on."""
    depth, nodes = loop.stages or schedule.lag + 1, [slot.node for slot in schedule.slots]
    added = depth if any(lowered.is_tma_im2col(node.statement) for node in nodes) else 0
    arrivals = [node for node in descend(nodes) if type(call := node.statement) is Call and call.name in _ARRIVALS]
    barriers = buffers_of(read for node in arrivals for read in node.reads if read.buffer.scope in BARRIERS)
    versions = {**lowered.versions, **{barrier: lowered.versions.get(barrier, 1) * depth for barrier in barriers}}
    return lowered._replace(versions=versions, added_barriers=lowered.added_barriers + added)


def _is_tma_load(slot: Slot, lowered: LoweredKernel) -> bool:
    return slot.is_load and lowered.is_tma_im2col(slot.node.statement)


def _asynchronous_loads(loop: Loop, slots: Sequence[Slot], lowered: LoweredKernel) -> list[Slot]:
    """The loads that are offered cp.async: those that always run, and that TMA does not do."""
    if not lowered.config("tirx.use_async_copy", default=True):
        return []
    loads = [slot for slot in slots if slot.is_load and not slot.is_conditional and not _is_tma_load(slot, lowered)]
    loads = [slot for slot in loads if slot.node.statement not in lowered.pipelines]
    if lowered.version.plans_through_indices:
        writes = RegionIndex(slot.node.writes for slot in loads)
        loads = [s for i, s in enumerate(loads) if all(found[0] >= i for found in writes.overlapping(s.reads))]
    if loop.order and loop.stage and not loads:
        return [slot for slot in slots if slot.stage == 0]
    return loads
