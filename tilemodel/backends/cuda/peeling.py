"""A scheduled loop becomes a prologue, a shorter loop and an epilogue (src/transform/inject_pipeline.cc:2860)."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from tilemodel.backends.cuda.lowered import Lowering
from tilemodel.backends.cuda.pipeline_planning import NO_PIPELINE, Slot
from tilemodel.core.reasons import Finding
from tilemodel.ir.analysis import accesses
from tilemodel.ir.buffers import GLOBAL
from tilemodel.ir.expressions import Index
from tilemodel.ir.statements import If, Let, Loop
from tilemodel.ir.tree import (
    Guard,
    Node,
    Phase,
    at_iteration,
    buffers_of,
    case_bounds,
    trip_count,
)
from tilemodel.models.copy.conditions import MIN_CP_ASYNC_BITS

_MOST_PEELED_STEPS = 32  # more would only repeat the same lifetimes


def _is_narrow(slot: Slot) -> bool:
    """Whether this load moves, unconverted, elements of which one alone is too small for cp.async."""
    tile, sources = slot.node.writes[0].buffer, buffers_of(slot.node.reads)
    return tile.bits < MIN_CP_ASYNC_BITS and any(b.scope == GLOBAL and b.dtype == tile.dtype for b in sources)


def check_trip_count(loop: Loop, slots: list[Slot], asynchronous: list[Slot], state: Lowering) -> None:
    """With a run-time trip count the epilogue stays a loop, and cp.async is told to wait for a count that varies."""
    lag = max(slot.stage for slot in slots)
    if lag < 2 or not state.version.crashes_on_runtime_trip_count:
        return
    loaded = buffers_of(region for slot in asynchronous for region in slot.node.writes)
    waits = any(slot.stage == lag and not loaded.isdisjoint(buffers_of(slot.node.reads)) for slot in slots)
    if accesses(loop.start) and any(_is_narrow(slot) for slot in asynchronous):
        message = "The loop's start is read from memory in its first line, which crashes the vectorising of cp.async."
        state.refuse("runtime-trip-count", message, "Give the start a name before the loop.", loop.line)
    elif waits and isinstance(loop.start, int) and not isinstance(trip_count(loop), int):
        message = (
            f"The trip count is known only at run time and cp.async loads run {lag} iterations ahead, "
            "which crashes code generation (Downcast from tirx.Sub to ir.IntImm failed)."
        )
        fix = f"Use num_stages={max(loop.stages - lag + 1, 1)}, a constant trip count, or TileLang 0.1.16."
        state.refuse("runtime-trip-count", message, fix, loop.line)


def peel(node: Node, loop: Loop, slots: list[Slot], asynchronous: list[Slot], state: Lowering) -> list[Node]:
    """The statements that take the loop's place. `slots` are in the order of the schedule."""
    lag, trips = max(slot.stage for slot in slots), trip_count(loop)
    peeled = min(lag, _MOST_PEELED_STEPS)
    always_peels = lag == 1 or not state.version.crashes_on_runtime_trip_count
    if always_peels or isinstance(loop.start, int):
        prologue = [part for step in range(peeled) for part in _one_step(loop, slots, asynchronous, step)]
    else:
        prologue = [node.around([slot.node for slot in slots if slot.stage < lag])]
    kernel = [node.around([slot.node for slot in slots])] if case_bounds(trips - lag)[1] > 0 else []
    if trips - lag == 1:
        kernel = list(_one_step(loop, slots, asynchronous, lag))
    if always_peels or (isinstance(trips, int) and isinstance(loop.start, int)):
        steps = range(lag - peeled, lag)
        epilogue = [part for step in steps for part in _one_step(loop, slots, asynchronous, trips + step)]
    else:
        epilogue = [node.around([slot.node for slot in slots if slot.stage])]
    lets = [slot.node for slot in slots if type(slot.node.statement) is Let and slot.stage]
    if lets and state.version.loses_peeled_lets:
        epilogue = [part for part in epilogue if part not in lets]
        message = (
            "The pipeline's epilogue uses this value without reading it, so the CUDA is wrong or does not compile."
        )
        fix = f"Read the element where it is used, keep it in T.alloc_var, {NO_PIPELINE}."
        state.findings += [Finding("error", "let-lost", message, fix, let.line) for let in lets]
        state.is_refused |= not kernel  # then it is defined nowhere, which the compiler itself notices
    return [Node(Phase("prologue", loop.line), prologue), *kernel, Node(Phase("epilogue", loop.line), epilogue)]


def _one_step(loop: Loop, slots: list[Slot], asynchronous: list[Slot], step: Index) -> Iterator[Node]:
    """The statements of one step outside the loop. Loads that are waited for together share one bounds check."""
    for _, group in groupby(slots, lambda slot: (slot.stage, slot.last_use) if slot in asynchronous else slot):
        members = list(group)
        iteration = step - members[0].stage
        (least, most), (least_left, most_left) = case_bounds(iteration), case_bounds(loop.extent - iteration)
        if most < 0 or most_left <= 0:
            continue
        nodes = [slot.node for slot in members]
        if any(type(node.statement) is If for node in nodes):
            nodes = at_iteration(nodes, {loop.variable: loop.start + iteration})
        yield from nodes if least >= 0 and least_left > 0 else [Node(Guard(loop.line), nodes)]
