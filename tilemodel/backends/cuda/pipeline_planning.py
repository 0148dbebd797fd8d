"""PipelinePlanning: which statements of a loop run ahead, and in what order (src/transform/pipeline_planning.cc)."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from tilemodel.backends.cuda.decisions import Diagnostic, LoopSchedule, Slot, refusal, warning
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.core.sizes import counted
from tilemodel.ir.analysis import accesses
from tilemodel.ir.buffers import GLOBAL, LOCAL, VARIABLE, Buffer, Load, Region
from tilemodel.ir.expressions import Op, Var
from tilemodel.ir.region_index import RegionIndex
from tilemodel.ir.statements import Copy, If, Let, Loop, Statement, Store
from tilemodel.ir.tree import (
    TILE_OPERATIONS,
    Node,
    any_overlap,
    buffers_of,
    descend,
    is_replayable,
    lets_used,
    storages_of,
)

NO_PIPELINE = "or set num_stages=0"


class _Unschedulable(Exception):
    """The compiler stops at this loop. The arguments are a finding's code, message, fix and line."""


def plan_pipelines(lowered: LoweredKernel) -> LoweredKernel:
    """Schedule every outermost pipelined loop that warp specialisation has left alone."""
    waiting = {
        loop for loop in lowered.every(Loop) if loop.stages or (loop.order and loop.stage)
    } - lowered.loops.keys()
    if not waiting:
        return lowered
    loops = dict(lowered.loops)
    found: list[Diagnostic] = []
    for node in descend(lowered.body):
        loop = node.statement
        if type(loop) is not Loop or loop not in waiting or loop in loops:
            continue
        for inner in node.below:
            if type(inner.statement) is Loop and inner.statement.stages:
                loops[inner.statement] = LoopSchedule("sequential", "Only the outer of two nested loops is pipelined.")
        try:
            slots = _plan(loop, node.body, lowered)
            _check_dependencies(slots, lowered)
            loops[loop] = _schedule(slots)
            found += map(_guarded_load, filter(_is_guarded_load, slots if lowered.has_cp_async else ()))
        except _Unschedulable as error:
            found.append(refusal(*error.args))
            loops[loop] = LoopSchedule("refused", error.args[1])
    return lowered._replace(loops=loops).with_diagnostics(found)


def _schedule(slots: list[Slot]) -> LoopSchedule:
    if len({slot.stage for slot in slots}) < 2:
        return LoopSchedule("sequential", "No statement is a plain load from global to shared memory.", slots)
    lag = max(slot.stage for slot in slots)
    *others, last = dict.fromkeys(str(slot.node.line) for slot in slots if slot.stage < lag)
    subject = f"Lines {', '.join(others)} and {last} run" if others else f"Line {last} runs"
    return LoopSchedule("pipelined", f"{subject} {counted(lag, 'iteration')} ahead of the rest.", slots)


def is_load(statement: Statement) -> bool:
    """Whether `statement` is a tile copy from global to shared memory."""
    return (
        type(statement) is Copy
        and statement.kind != "transpose"
        and statement.source.buffer.scope == GLOBAL
        and statement.destination.buffer.is_shared
    )


def loaded_element(value: object) -> Load | None:
    """The element of global memory that `value` is, if it is nothing else, or else zero."""
    while type(value) is Op and value.name == "if_then_else" and value.args[2] == 0:
        value = value.args[1]
    return value if type(value) is Load and value.buffer.scope == GLOBAL else None


def _is_raw_store(store: Store) -> bool:
    value: object = store.value
    while type(value) is Op and value.name == "cast":
        value = value.args[0]
    stays_on_chip = store.buffer.is_shared or store.buffer.scope in (LOCAL, VARIABLE)
    return stays_on_chip and type(value) is Load and value.buffer.scope == GLOBAL


def _only_loads(statements: list[Statement], is_conditional: bool) -> bool:
    tiles = [statement for statement in statements if type(statement) in TILE_OPERATIONS]
    if len(tiles) == 1 and not is_conditional and is_load(tiles[0]):
        return True
    stores = [statement for statement in statements if type(statement) is Store]
    is_pure = all(type(tile) is Copy for tile in tiles) and all(map(_is_raw_store, stores))
    return is_pure and (any(map(is_load, tiles)) or any(store.buffer.is_shared for store in stores))


def _reads_outside_indices(node: Node) -> Sequence[Region]:
    regions = (*node.reads, *node.writes) if node.body or type(node.statement) is Store else node.reads
    in_indices = Counter(load.buffer for region in regions for start in region.starts for load in accesses(start))
    if not in_indices:
        return node.reads
    everywhere = Counter(region.buffer for region in node.reads)
    return [region for region in node.reads if everywhere[region.buffer] > in_indices[region.buffer]]


def _slot(node: Node, lowered: LoweredKernel) -> Slot:
    statements = [inner.statement for inner in descend((node,))]
    is_conditional = If in map(type, statements)
    loads = node.fills_shared_from_global() and _only_loads(statements, is_conditional)
    reads = node.reads if lowered.version.plans_through_indices else _reads_outside_indices(node)
    return Slot(node, reads, loads, is_conditional)


def _plan(loop: Loop, body: Sequence[Node], lowered: LoweredKernel) -> list[Slot]:
    """The schedule of a loop's body, in program order. A let that can be repeated anywhere has no slot."""
    written = buffers_of(region for node in body for region in node.writes)
    slots = [_slot(node, lowered) for node in body if not is_replayable(node, written)]
    if loop.order and loop.stage:
        _follow_author(loop, body, slots)
        if lowered.has_cp_async:
            _find_last_uses(slots)
        return slots
    if lowered.version.plans_through_indices:
        _find_last_uses(slots)
        _anchor_feeders(slots)
    else:
        _mark_feeders(slots)
        _find_last_uses(slots)
        _bring_lets_along(slots)
    _assign(loop, slots)
    return slots


def _follow_author(loop: Loop, body: Sequence[Node], slots: list[Slot]) -> None:
    numbered = [slot.node for slot in slots] if len(loop.order) == len(slots) else body
    if body and not len(loop.order) == len(loop.stage) == len(numbered):
        message = f"The loop has {len(slots)} statements, but {len(loop.order)} orders and {len(loop.stage)} stages."
        fix = "Give one order and one stage to each statement, or remove both lists."
        raise _Unschedulable("pipeline-order", message, fix, loop.line)
    positions = {node: position for position, node in enumerate(numbered)}
    for slot in slots:
        position = positions[slot.node]
        slot.order, slot.stage = loop.order[position], loop.stage[position]
        slot.is_load |= slot.stage == 0 and not slot.is_conditional and slot.node.fills_shared_from_global()


def _find_last_uses(slots: list[Slot]) -> None:
    reads, writes = RegionIndex(slot.reads for slot in slots), RegionIndex(slot.node.writes for slot in slots)
    for position, slot in enumerate(slots):
        if not slot.is_early:
            continue
        last_reader = max((readers[-1] for readers in reads.overlapping(slot.node.writes)), default=-1)
        slot.last_use = last_reader if last_reader > position else slot.last_use
        rivals = writes.overlapping(slot.node.writes if slot.is_load else ())
        if later := [writers[bisect_right(writers, position)] for writers in rivals if writers[-1] > position]:
            name = slot.node.writes[0].buffer.name
            message = f"{name} is loaded at line {slot.node.line}, and written again in the same pipelined loop."
            fix = f"Write the second value to a buffer of its own, {NO_PIPELINE}."
            raise _Unschedulable("pipeline-rewrite", message, fix, slots[min(later)].node.line)


def _mark_feeders(slots: list[Slot]) -> None:
    """Mark whatever, before the last load, writes a buffer that some load depends on."""
    needed: set[Buffer] = buffers_of(read for slot in slots if slot.is_load for read in slot.reads)
    last_load = max((position for position, slot in enumerate(slots) if slot.is_load), default=0)
    candidates = [slot for slot in slots[:last_load] if not slot.is_load]
    while found := [s for s in candidates if not s.feeds_load and not needed.isdisjoint(buffers_of(s.node.writes))]:
        for slot in found:
            slot.feeds_load = True
            needed |= buffers_of(slot.reads)


def _lets_in(slots: Sequence[Slot]) -> dict[Var, Slot]:
    return {slot.node.statement.variable: slot for slot in slots if type(slot.node.statement) is Let}


def _lets_needed(slot: Slot, lets: Mapping[Var, Slot]) -> list[Slot]:
    """The scheduled lets whose values `slot` uses."""
    return [lets[variable] for variable in lets_used(slot.node) if variable in lets] if lets else []


def _bring_lets_along(slots: list[Slot]) -> None:
    lets = _lets_in(slots)
    for slot in reversed(slots):
        for let in _lets_needed(slot, lets) if slot.runs_ahead else ():
            let.last_use = min(let.last_use, slot.last_use) if let.runs_ahead else slot.last_use
            let.feeds_load = True


def _anchor_feeders(slots: list[Slot]) -> None:
    """Run all that a load depends on ahead with it, as far as the first use that any of them has."""
    lets, writes = _lets_in(slots), RegionIndex(slot.node.writes for slot in slots)
    for position in reversed(range(len(slots))):
        slot = slots[position]
        if not slot.runs_ahead:
            continue
        if slots[slot.last_use].runs_ahead:
            slot.last_use = slots[slot.last_use].last_use
        writers = [slots[writer] for found in writes.overlapping(slot.reads) for writer in found if writer < position]
        for feeder in writers + _lets_needed(slot, lets):
            feeder.last_use = min(feeder.last_use, slot.last_use) if feeder.runs_ahead else slot.last_use
            feeder.feeds_load = not feeder.is_load


def _assign(loop: Loop, slots: list[Slot]) -> None:
    """Put each early statement in stage 0, right after the last use of what it wrote; the rest lag `stages` behind."""
    ordered: list[Slot] = []
    last_used_at = defaultdict(list)
    for slot in slots:
        last_used_at[slot.last_use if slot.is_early else -1].append(slot)
    for position, slot in enumerate(slots):
        if not slot.runs_ahead:
            ordered += [slot, *last_used_at[position]]
    placed = set(ordered)
    if stranded := [slot for slot in slots if slot not in placed]:
        name, user = stranded[0].node.writes[0].buffer.name, slots[stranded[0].last_use].node.line
        message = f"{name} must run ahead to feed a load, but its last use, at line {user}, runs ahead as well."
        fix = f"Compute the value inside the load itself, {NO_PIPELINE}."
        raise _Unschedulable("pipeline-dependency", message, fix, stranded[0].node.line)
    early = sum(slot.is_early for slot in slots)
    # If the loads all come last, they move to the front instead, and the lag is one less.
    rotates = loop.stages >= 2 and 0 < early < len(slots) and all(slot.is_early for slot in ordered[-early:])
    for order, slot in enumerate(ordered):
        slot.order = (order + early) % len(slots) if rotates else order
        slot.stage = 0 if slot.runs_ahead else loop.stages - (rotates and not slot.is_early)


def _check_dependencies(slots: list[Slot], lowered: LoweredKernel) -> None:
    """Nothing may be scheduled before what it reads is written."""
    lets, orders = _lets_in(slots), set()
    latest: dict[Buffer, tuple[int, int]] = {}  # the stage and order of each buffer's writers so far, at most
    for position, slot in enumerate(slots):
        needed, place = _lets_needed(slot, lets), (slot.stage, slot.order)
        is_suspect = slot.order in orders or any(
            latest.get(r.buffer.storage, (-1, -1)) >= place for r in slot.node.reads
        )
        orders.add(slot.order)
        latest |= {w.buffer.storage: max(place, latest.get(w.buffer.storage, place)) for w in slot.node.writes}
        for earlier in slots[:position] if is_suspect else sorted(needed, key=lambda let: let.node.line):
            is_later = (earlier.stage, earlier.order) >= place
            if (
                earlier.order == slot.order
                or (earlier in needed and (is_later or earlier.stage != slot.stage))
                or (is_later and _reads_from(slot.node, earlier.node, lowered))
            ):
                message = f"The schedule separates this statement from line {earlier.node.line}, which it depends on."
                fix = f"Read the value straight from global memory where it is used, {NO_PIPELINE}."
                raise _Unschedulable("pipeline-dependency", message, fix, slot.node.line)


def _reads_from(reader: Node, writer: Node, lowered: LoweredKernel) -> bool:
    if lowered.version.plans_through_indices:
        return any_overlap(writer.writes, reader.reads)
    return bool(storages_of(writer.writes) & storages_of(reader.reads))


def _is_guarded_load(slot: Slot) -> bool:
    """Whether only a condition keeps this statement from being a plain load."""
    if slot.is_load or not slot.node.fills_shared_from_global():
        return slot.is_load and slot.is_conditional
    stores = [node.statement for node in descend((slot.node,)) if type(node.statement) is Store]
    return any(loaded_element(store.value) and (slot.is_conditional or type(store.value) is Op) for store in stores)


def _guarded_load(slot: Slot) -> Diagnostic:
    effect = "its threads wait for it" if slot.is_load else "it does not run ahead either"
    message = f"This load is under a condition, so it loses cp.async, and {effect}."
    fix = "Load without a condition (T.copy checks a tensor's edges itself), and mask the values afterwards."
    return warning("cp-async-lost", message, fix, slot.node.line)
