"""A scheduled loop becomes a prologue, a shorter loop and an epilogue (src/transform/inject_pipeline.cc:2860)."""

from collections.abc import Iterator
from itertools import groupby

from tilemodel.backends.cuda.decisions import Diagnostic, LoopSchedule, Slot, refusal
from tilemodel.backends.cuda.pipeline_planning import NO_PIPELINE
from tilemodel.core.reasons import Finding
from tilemodel.hardware.versions import Version
from tilemodel.ir.analysis import accesses
from tilemodel.ir.buffers import GLOBAL
from tilemodel.ir.expressions import Index, Op
from tilemodel.ir.statements import If, Let, Loop
from tilemodel.ir.tree import Guard, Node, Phase, at_iteration, buffers_of, case_bounds, trip_count
from tilemodel.models.copy.rules import MIN_CP_ASYNC_BITS

_MOST_PEELED_STEPS = 32  # more would only repeat the same lifetimes


def _is_narrow(slot: Slot) -> bool:
    """Whether this load moves, unconverted, elements of which one alone is too small for cp.async."""
    tile, sources = slot.node.writes[0].buffer, buffers_of(slot.node.reads)
    return tile.bits < MIN_CP_ASYNC_BITS and any(b.scope == GLOBAL and b.dtype == tile.dtype for b in sources)


def check_peeling(
    loop: Loop, schedule: LoopSchedule, asynchronous: list[Slot], version: Version
) -> Iterator[Diagnostic]:
    may_keep_loops = schedule.lag >= 2 and version.crashes_on_runtime_trip_count
    if may_keep_loops:
        yield from _check_trip_count(loop, schedule, asynchronous)
    has_several_stages = len({load.stage for load in asynchronous}) > 1
    for slot in schedule.slots:
        if has_several_stages and slot not in asynchronous and len(_awaited_stages(slot, asynchronous)) > 1:
            message = "This statement reads tiles that cp.async loads in different stages, and can wait for only one."
            yield refusal("pipeline-dependency", message, "Give those loads the same stage.", slot.node.line)
        if _is_lost_let(slot, version):
            message = (
                "The pipeline's epilogue uses this value without reading it, so the CUDA is wrong or does not compile."
            )
            fix = f"Read the element where it is used, keep it in T.alloc_var, {NO_PIPELINE}."
            # The compiler itself notices if no loop is left to define it, or if the epilogue stays a loop.
            is_noticed = case_bounds(trip_count(loop) - schedule.lag)[1] <= 0
            is_noticed |= may_keep_loops and not isinstance(loop.start, int)
            yield Diagnostic(
                Finding("error", "let-lost", message, fix, slot.node.line), "refused" if is_noticed else None
            )


def _awaited_stages(slot: Slot, asynchronous: list[Slot]) -> set[int]:
    read = buffers_of(slot.node.reads)
    return {load.stage for load in asynchronous if load.stage <= slot.stage and read & buffers_of(load.node.writes)}


def _is_lost_let(slot: Slot, version: Version) -> bool:
    return version.loses_peeled_lets and type(slot.node.statement) is Let and slot.stage != 0


def _check_trip_count(loop: Loop, schedule: LoopSchedule, asynchronous: list[Slot]) -> Iterator[Diagnostic]:
    """With a run-time trip count the epilogue stays a loop, and cp.async is told to wait for a count that varies."""
    lag, slots = schedule.lag, schedule.slots
    loaded = buffers_of(region for slot in asynchronous for region in slot.node.writes)
    waits = any(slot.stage == lag and not loaded.isdisjoint(buffers_of(slot.node.reads)) for slot in slots)
    if accesses(loop.start) and any(_is_narrow(slot) for slot in asynchronous):
        message = "The loop's start is read from memory in its first line, which crashes the vectorising of cp.async."
        yield refusal("runtime-trip-count", message, "Give the start a name before the loop.", loop.line)
    elif waits and isinstance(loop.start, int) and not isinstance(trip_count(loop), int):
        message = (
            f"The trip count is known only at run time and cp.async loads run {lag} iterations ahead, "
            "which crashes code generation (Downcast from tirx.Sub to ir.IntImm failed)."
        )
        fix = f"Use num_stages={max(loop.stages - lag + 1, 1)}, a constant trip count, or TileLang 0.1.16."
        yield refusal("runtime-trip-count", message, fix, loop.line)


def peel(node: Node, loop: Loop, schedule: LoopSchedule, asynchronous: list[Slot], version: Version) -> list[Node]:
    """The statements that take the loop's place."""
    slots = sorted(schedule.slots, key=lambda slot: slot.order)
    lag, trips = schedule.lag, trip_count(loop)
    peeled = min(lag, _MOST_PEELED_STEPS)

    def as_loop(running: list[Slot], first: Index, count: Index) -> list[Node]:
        body = [slot.node.at({loop.variable: loop.variable + (first - slot.stage)}) for slot in running]
        return [node.around(body, trips=count)]

    def unrolled(running: list[Slot], first: Index, count: int) -> list[Node]:
        return [part for step in range(count) for part in _one_step(loop, running, asynchronous, first + step)]

    early = [slot for slot in slots if slot.stage < lag]
    late = [slot for slot in slots if not _is_lost_let(slot, version)]
    always_peels = lag == 1 or not version.crashes_on_runtime_trip_count
    prologue = unrolled(slots, 0, peeled) if always_peels or isinstance(loop.start, int) else as_loop(early, 0, lag)
    if trips - lag == 1:
        steady = unrolled(slots, lag, 1)
    else:
        steady = as_loop(slots, lag, trips - lag) if case_bounds(trips - lag)[1] > 0 else []
    if always_peels or (isinstance(trips, int) and isinstance(loop.start, int)):
        epilogue = unrolled(late, trips + (lag - peeled), peeled)
    else:
        epilogue = as_loop([slot for slot in slots if slot.stage], trips, lag)
    return [Node(Phase("prologue", loop.line), prologue), *steady, Node(Phase("epilogue", loop.line), epilogue)]


def _one_step(loop: Loop, slots: list[Slot], asynchronous: list[Slot], step: Index) -> Iterator[Node]:
    """The statements of one step outside the loop. Loads that are waited for together share one bounds check."""
    for _, group in groupby(slots, lambda slot: (slot.stage, slot.last_use) if slot in asynchronous else slot):
        members = list(group)
        iteration = step - members[0].stage
        (least, most), (least_left, most_left) = case_bounds(iteration), case_bounds(loop.extent - iteration)
        if most < 0 or most_left <= 0:
            continue
        nodes, values = [slot.node for slot in members], {loop.variable: loop.start + iteration}
        has_condition = any(type(node.statement) is If for node in nodes)
        nodes = at_iteration(nodes, values) if has_condition else [node.at(values) for node in nodes]
        if least >= 0 and least_left > 0:
            yield from nodes
        else:
            exists = Op("lt", (iteration, loop.extent)) if least >= 0 else Op("ge", (iteration, 0))
            yield Node(Guard(loop.line, exists), nodes)
