"""Barriers that some threads miss, and exchanges through shared memory with no barrier at all.

The compiler puts a barrier between two accesses that may come from different threads (thread_storage_sync.cc).
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tilemodel.backends.cuda.decisions import Diagnostic, not_modelled, refusal, warning
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.backends.cuda.soundness.divergence import differs_by_thread, mentions, runs_taking, thread_values
from tilemodel.backends.cuda.soundness.footprints import footprint
from tilemodel.core.reasons import Finding
from tilemodel.hardware.targets import WARP_THREADS
from tilemodel.ir.analysis import bounds, variables
from tilemodel.ir.buffers import Buffer, Region
from tilemodel.ir.expressions import Var, affine_parts
from tilemodel.ir.statements import Atomic, Call, Copy, Fill, If, Let, Loop, Parallel, Statement, While, walk
from tilemodel.ir.tree import buffers_in, is_atomic
from tilemodel.models.copy.facts import Pipeline
from tilemodel.models.gemm.rules import WARP_ROWS, full_mma_k

MOST_PENDING = 32  # accesses since the last barrier that are remembered, which keeps the cost linear
_BARRIERS = ("sync_threads", "sync_warp", "sync_grid", "cluster_sync", "cluster_wait", "tvm_storage_sync")
_WAITS = (*_BARRIERS, "mbarrier_wait_parity")


class _Use(NamedTuple):
    """An access to shared memory. `counters` are those of the T.Parallel loops around it."""

    statement: Statement
    region: Region
    writes: bool
    counters: tuple[Var, ...]


Race = tuple[_Use, _Use]


def check_barriers(lowered: LoweredKernel) -> Iterator[Finding]:
    if not lowered.config("tl.disable_thread_storage_sync"):
        yield from _check_operand_stores(lowered)
    elif lowered.kernel.threads > WARP_THREADS and (race := _first_race(lowered.kernel.body, lowered)):
        earlier, later = race
        names = earlier.region.buffer.name, later.region.buffer.name
        shared = f" The compiler has given {names[0]} and {names[1]} the same bytes." * (names[0] != names[1])
        message = f"Automatic barriers are off, and {_describe(race)} with none in between.{shared}"
        yield Finding("warning", "missing-barrier", message, "Call T.sync_threads() first.", later.statement.line)


def _describe(race: Race) -> str:
    earlier, later = (f"{'writes' if use.writes else 'reads'} {use.region.buffer.name}" for use in race)
    return f"line {race[1].statement.line} {later} after another thread {earlier} at line {race[0].statement.line}"


def check_branches(lowered: LoweredKernel) -> Iterator[Diagnostic]:
    """A barrier in a branch works only for whole warps. The compiler refuses some others, and moves the rest out."""
    branches, loops = lowered.every(If), [loop for loop in lowered.every(Loop) if type(loop.extent) is not int]
    varying = thread_values(lowered, through_registers=False) if branches or loops else set()
    is_automatic = not lowered.config("tl.disable_thread_storage_sync")
    for loop in (loop for loop in loops if differs_by_thread(loop.extent, loop, varying, lowered)):
        yield from _check_uneven_loop(loop, lowered, is_automatic=is_automatic)
    for branch in (branch for branch in branches if mentions(branch.condition, varying)):
        for holds, body in ((True, branch.body), (False, branch.orelse)):
            asked = _asked_barrier(body)
            pieces = [body] if branch.orelse else _pieces(body)
            race = next(filter(None, (_first_race(piece, lowered) for piece in pieces if is_automatic)), None)
            runs = runs_taking(branch, holds, lowered) if asked or race else []
            if runs is not None and not any(thread % WARP_THREADS for run in runs for thread in (run.start, run.stop)):
                continue
            need = _describe(race) if race else f"line {asked and asked.line} waits for all threads"
            fix = "Give each side of the barrier its own `if`, so that all threads pass between them."
            is_counted = asked and is_automatic and len(lowered.threads[asked]) < len(lowered.threads[branch])
            if runs and (min(map(len, runs)) >= WARP_THREADS if race else is_counted):
                message = f"This branch takes part of a warp, and needs a barrier: {need}."
                yield refusal("split-warp", message, fix, branch.line)
            else:
                outcome = "The compiler moves that barrier out, so the race remains." if race else "Some never arrive."
                message = f"Only some threads of a warp may take this branch, and {need}. {outcome}"
                yield warning("divergent-barrier", message, fix, branch.line)


def _asked_barrier(body: Sequence[Statement]) -> Call | None:
    return next((s for s in walk(body) if type(s) is Call and s.name == "sync_threads" and not s.args), None)


def _check_uneven_loop(loop: Loop, lowered: LoweredKernel, *, is_automatic: bool) -> Iterator[Diagnostic]:
    """The compiler counts out the threads that it can prove never enter, and refuses a count that splits a warp."""
    asked, race = _asked_barrier(loop.body), _first_race(loop.body, lowered) if is_automatic else None
    if not asked and not race:
        return
    is_linear = all(type(term) is Var and term.kind == "thread" for term in affine_parts(loop.extent)[0])
    if is_automatic and is_linear and bounds(loop.extent)[0] <= 0:
        yield not_modelled("A barrier in a loop that some threads never enter", loop.line)
        return
    need = _describe(race) if race else f"line {asked and asked.line} waits for all threads"
    message = f"Threads may go round this loop different numbers of times, and {need}. Some never arrive."
    fix = "Give every thread the same extent, and test the index inside, around all but the barrier."
    yield warning("divergent-barrier", message, fix, loop.line)


def _pieces(body: Sequence[Statement]) -> Iterator[Sequence[Statement]]:
    """An `if` with no `else` becomes one `if` for each statement, so barriers fit in between (if_stmt_binding.cc).

    A named value that reads what the branch writes cannot be repeated in each, and keeps the rest together.
    """
    written = set(buffers_in(body)[1])
    for position, statement in enumerate(body):
        if type(statement) is Let and any(region.buffer in written for region in statement.accesses()[0]):
            yield body[position:]
            return
        yield from _pieces(statement.body) if type(statement) is If and not statement.orelse else [(statement,)]


def _check_operand_stores(lowered: LoweredKernel) -> Iterator[Finding]:
    """Warps side by side hold the same A, so only the first column of them stores it.

    With several mma tiles both ways, its registers are not in the order of their addresses. The compiler then fails to
    prove that the stores differ, and puts a barrier for the whole block inside that branch. This was found by trial.
    """
    for gemm, plan in lowered.gemms.items():
        request, (m_warp, n_warp) = plan.request, plan.warp_partition or (1, 1)
        if plan.selected != "mma" or request.a_scope != "fragment" or n_warp == 1:
            continue
        if request.m // m_warp <= WARP_ROWS or request.k <= full_mma_k(request):
            continue
        for statement, layout in lowered.fragments.loops.items():
            if not layout or layout.origin is not gemm or layout.replicas == 1:
                continue
            stored = buffers_in([statement])[1]
            is_operand = lowered.fragments.roles.get(gemm.a.buffer) and layout == lowered.layout_of(gemm.a.buffer)
            if is_operand and stored and all(buffer.is_shared for buffer in stored):
                message = (
                    f"{n_warp} warps hold each element of {gemm.a.buffer.name}, so only one of them stores it. The "
                    "compiler puts __syncthreads() inside that branch, where the other warps never reach it."
                )
                fix = f"Pass policy=T.GemmWarpPolicy.FullRow at line {gemm.line}, or fill the tile from the source."
                yield Finding("warning", "divergent-barrier", message, fix, statement.line)


def _first_race(body: Sequence[Statement], lowered: LoweredKernel) -> Race | None:
    """The first two accesses in `body` that need a barrier between them, and have none."""
    return next(_races(body, [], (), lowered, repeats=True), None)


def _races(
    body: Sequence[Statement], pending: list[_Use], counters: tuple[Var, ...], lowered: LoweredKernel, *, repeats: bool
) -> Iterator[Race]:
    """A loop is followed twice, to meet its own last accesses; the second time, those inside it are followed once."""
    for statement in body:
        if type(statement) is Call and statement.name in _WAITS:
            pending.clear()
        uses = [] if lowered.pipelines.get(statement) is Pipeline.SPECIALIZED else _uses(statement, counters)
        yield from ((earlier, use) for use in uses for earlier in pending if _conflict(earlier, use, lowered))
        pending[:] = (pending + uses)[-MOST_PENDING:]
        inside = counters + statement.variables if type(statement) is Parallel else counters
        before, after = pending.copy(), []
        for inner in statement.bodies:
            pending[:] = before
            yield from _races(inner, pending, inside, lowered, repeats=repeats)
            if repeats and type(statement) in (Loop, While):
                yield from _races(inner, pending, inside, lowered, repeats=False)
            after += pending if inner else []
        if statement.bodies:
            pending[:] = dict.fromkeys(after)


def _uses(statement: Statement, counters: tuple[Var, ...]) -> list[_Use]:
    sides = enumerate(statement.accesses())
    return [_Use(statement, r, bool(writes), counters) for writes, side in sides for r in side if r.buffer.is_shared]


def _conflict(earlier: _Use, later: _Use, lowered: LoweredKernel) -> bool:
    threads = [lowered.threads[use.statement] for use in (earlier, later)]
    if not (earlier.writes or later.writes) or (threads[0] == threads[1] and len(threads[0]) == 1):
        return False
    first, second = earlier.region, later.region
    if earlier.counters and earlier.counters == later.counters:  # no barrier can go inside one T.Parallel
        return False
    if first.buffer.storage is not second.buffer.storage:
        is_dealt_alike = first.extents == second.extents and type(earlier.statement) is type(later.statement) is Fill
        return not is_dealt_alike and _share_bytes(first.buffer.storage, second.buffer.storage, lowered)
    are_atomic = all(type(use.statement) is Atomic or is_atomic(use.statement) for use in (earlier, later))
    if earlier.writes == later.writes or earlier.statement is later.statement or are_atomic:
        return False
    ours, theirs = (variables(*region.starts) for region in (first, second))
    inner = {v for v in ours | theirs if v.kind == "let" or (v.kind == "loop" and v not in ours & theirs)}
    if not footprint(first, inner).meets(footprint(second, inner)):
        return False
    if _is_element_wise(earlier) and _is_element_wise(later):  # two such loops are dealt to the threads alike
        layouts = [lowered.fragments.loops.get(use.statement) for use in (earlier, later)]
        return any(layout and layout.origin for layout in layouts)
    is_own = any(v.kind in ("thread", "parallel", "let") for v in variables(*first.starts))
    same = (first.starts, first.extents) == (second.starts, second.extents)
    return not (same and (is_own or threads[0] == threads[1]))


def _is_element_wise(use: _Use) -> bool:
    moving = tuple(start for start in use.region.starts if not variables(start).isdisjoint(use.counters))
    return type(use.statement) in (Copy, Fill) or (bool(moving) and moving == use.counters)


def _share_bytes(first: Buffer, second: Buffer, lowered: LoweredKernel) -> bool:
    a, b = (lowered.placement.buffers.get(buffer) for buffer in (first, second))
    if not a or not b or a.offset is None or b.offset is None:
        return False
    return a.offset < b.offset + b.total_bytes and b.offset < a.offset + a.total_bytes
