"""The versions, barriers and cp.async that a software pipeline calls for (src/transform/inject_pipeline.cc)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tilemodel.backends.cuda.lowered import Lowering
from tilemodel.backends.cuda.peeling import check_trip_count, peel
from tilemodel.backends.cuda.pipeline_planning import (
    NO_PIPELINE,
    Slot,
    Unschedulable,
    lets_needed,
    loaded_element,
    plan,
)
from tilemodel.core.reasons import Finding
from tilemodel.ir.buffers import Buffer
from tilemodel.ir.expressions import Op
from tilemodel.ir.statements import Call, Loop, Statement, Store
from tilemodel.ir.tree import (
    BARRIERS,
    Node,
    any_overlap,
    buffers_of,
    descend,
)
from tilemodel.models.copy.facts import Pipeline

SAME_STAGES = "Give this line a buffer of its own, or put it in a loop with the same num_stages."
_ARRIVALS = ("mbarrier_arrive", "ptx_arrive_barrier")


def pipeline_loops(nodes: Sequence[Node], state: Lowering) -> list[Node]:
    """`nodes` with every outermost pipelined loop that is still undecided rewritten."""
    if not any(_awaits_pipeline(loop, state) for loop in state.every(Loop)):
        return list(nodes)
    injector = _Injector(state)
    rewritten = injector.rewrite(nodes)
    if injector.versions_in and not state.version.sizes_for_deepest_pipeline:
        injector.find_misshapen(nodes, {})
    return rewritten


def _awaits_pipeline(loop: Loop, state: Lowering) -> bool:
    return bool(loop.stages or (loop.order and loop.stage)) and loop not in state.loops


class _Injector:
    def __init__(self, state: Lowering) -> None:
        self.state = state
        self.inherited = dict(state.versions)  # from warp specialisation; this pass multiplies them again
        self.own: dict[Buffer, int] = {}  # the versions that this pass gives
        self.versions_in: dict[Statement, dict[Buffer, int]] = {}  # those that each loop indexes

    def find_misshapen(self, nodes: Sequence[Node], indexed: Mapping[Buffer, int]) -> None:
        """The last loop decides what is allocated. Other uses, and views, keep the shape that they had."""
        for node in nodes:
            if node.body or node.orelse:
                self.find_misshapen((*node.body, *node.orelse), self.versions_in.get(node.statement, indexed))
                continue
            for buffer in dict.fromkeys(region.buffer for region in node.reads + node.writes):
                expected, allocated = indexed.get(buffer, 1), self.own.get(buffer.storage, 1)
                if expected != allocated:
                    self.state.misshapen.setdefault(buffer.storage, node.line)
                if expected > allocated:
                    message = f"{buffer.name} gets {allocated} versions from a later loop, but {expected} are used."
                    self.state.findings.append(Finding("error", "versions-overrun", message, SAME_STAGES, node.line))

    def rewrite(self, nodes: Sequence[Node]) -> list[Node]:
        result = []
        for node in nodes:
            loop = node.statement
            if type(loop) is Loop and _awaits_pipeline(loop, self.state):
                result += self._pipeline(node, loop)
            elif node.is_nested:
                result.append(node.around(self.rewrite(node.body), self.rewrite(node.orelse)))
            else:
                result.append(node)
        return result

    def _pipeline(self, node: Node, loop: Loop) -> list[Node]:
        state = self.state
        for inner in descend(node.body):
            if type(inner.statement) is Loop and inner.statement.stages:
                state.decide_loop(inner.statement, "sequential", "Only the outer of two nested loops is pipelined.")
        try:
            slots = plan(loop, node.body, state)
            _check_dependencies(slots, state)
        except Unschedulable as error:
            state.refuse(*error.args)
            state.decide_loop(loop, "refused", error.args[1])
            return [node]
        if state.has_cp_async:
            state.findings += map(_guarded_load, filter(_is_guarded_load, slots))
        if len({slot.stage for slot in slots}) < 2:
            state.decide_loop(loop, "sequential", "No statement is a plain load from global to shared memory.")
            return [node]
        lag = max(slot.stage for slot in slots)
        ahead = [slot for slot in slots if slot.stage < lag]
        *others, last = dict.fromkeys(str(slot.node.line) for slot in ahead)
        subject = f"Lines {', '.join(others)} and {last} run" if others else f"Line {last} runs"
        state.decide_loop(loop, "pipelined", f"{subject} {lag} iteration{'s' * (lag > 1)} ahead of the rest.")
        self._count_versions(loop, slots)
        _count_barriers(loop, slots, state)
        asynchronous = _mark_loads(loop, slots, state)
        check_trip_count(loop, slots, asynchronous, state)
        return peel(node, loop, sorted(slots, key=lambda slot: slot.order), asynchronous, state)

    def _count_versions(self, loop: Loop, slots: list[Slot]) -> None:
        state = self.state
        for buffer in dict.fromkeys(r.buffer for slot in slots for r in slot.node.writes if r.buffer.is_shared):
            versions = _versions_needed(buffer, slots)
            if versions < 2 or buffer.base:
                continue
            self.versions_in.setdefault(loop, {})[buffer] = versions
            if state.version.sizes_for_deepest_pipeline:
                versions = max(versions, self.own.get(buffer, 1))
            self.own[buffer] = versions
            state.versions[buffer] = versions * self.inherited.get(buffer, 1)


def _versions_needed(buffer: Buffer, slots: list[Slot]) -> int:
    """One for each stage that the value lives through, and one more if it is written before the oldest is read."""
    writers = [(slot, found) for slot in slots if (found := [r for r in slot.node.writes if r.buffer is buffer])]
    readers = [(slot, found) for slot in slots if (found := [r for r in slot.node.reads if r.buffer is buffer])]
    span = max((slot.stage for slot, _ in readers), default=0) - min(slot.stage for slot, _ in writers)
    return span + any(
        writer.order < reader.order and writer.stage < reader.stage and any_overlap(written, read)
        for writer, written in writers
        for reader, read in readers
    )


def _check_dependencies(slots: list[Slot], state: Lowering) -> None:
    """Nothing may be scheduled before what it reads is written."""
    for position, slot in enumerate(slots):
        lets = lets_needed(slot, slots)
        for earlier in slots[:position]:
            is_later = (earlier.stage, earlier.order) >= (slot.stage, slot.order)
            if (
                earlier.order == slot.order
                or (earlier in lets and (is_later or earlier.stage != slot.stage))
                or (is_later and _reads_from(slot.node, earlier.node, state))
            ):
                message = f"The schedule separates this statement from line {earlier.node.line}, which it depends on."
                fix = f"Read the value straight from global memory where it is used, {NO_PIPELINE}."
                raise Unschedulable("pipeline-dependency", message, fix, slot.node.line)


def _reads_from(reader: Node, writer: Node, state: Lowering) -> bool:
    if state.version.plans_through_indices:
        return any_overlap(writer.writes, reader.reads)
    written = {region.buffer.storage for region in writer.writes}
    return any(region.buffer.storage in written for region in reader.reads)


def _count_barriers(loop: Loop, slots: list[Slot], state: Lowering) -> None:
    depth = loop.stages or max(slot.stage for slot in slots) + 1
    if any(state.is_tma_im2col(slot.node.statement) for slot in slots):
        state.barriers += depth
    calls = [node for slot in slots for node in descend((slot.node,)) if type(node.statement) is Call]
    arrivals = [node for node in calls if node.statement.name in _ARRIVALS]  # type: ignore[attr-defined]
    for barrier in buffers_of(read for node in arrivals for read in node.reads if read.buffer.scope in BARRIERS):
        state.versions[barrier] = state.versions.get(barrier, 1) * depth


def _mark_loads(loop: Loop, slots: list[Slot], state: Lowering) -> list[Slot]:
    """Offer cp.async to the loads that always run, and return those of them that the schedule waits for."""
    loads = [slot for slot in slots if slot.is_load and not slot.is_conditional]
    for slot in loads:
        if state.is_tma_im2col(slot.node.statement):
            state.pipelines[slot.node.statement] = Pipeline.SPECIALIZED
    loads = [slot for slot in loads if slot.node.statement not in state.pipelines]
    if state.version.plans_through_indices:
        loads = [s for i, s in enumerate(loads) if not any(any_overlap(o.node.writes, s.reads) for o in loads[:i])]
    if loop.order and loop.stage and not loads:
        loads = [slot for slot in slots if slot.stage == 0]
    if not state.config("tirx.use_async_copy", default=True):
        return []
    for node in descend(slot.node for slot in loads):
        state.pipelines[node.statement] = Pipeline.SOFTWARE
    return loads if state.has_cp_async else []


def _is_guarded_load(slot: Slot) -> bool:
    """Whether only a condition keeps this statement from being a plain load."""
    if slot.is_load or not slot.node.fills_shared_from_global():
        return slot.is_load and slot.is_conditional
    stores = [node.statement for node in descend((slot.node,)) if type(node.statement) is Store]
    return any(loaded_element(store.value) and (slot.is_conditional or type(store.value) is Op) for store in stores)


def _guarded_load(slot: Slot) -> Finding:
    effect = "its threads wait for it" if slot.is_load else "it does not run ahead either"
    message = f"This load is under a condition, so it loses cp.async, and {effect}."
    fix = "Load without a condition (T.copy checks a tensor's edges itself), and mask the values afterwards."
    return Finding("warning", "cp-async-lost", message, fix, slot.node.line)
