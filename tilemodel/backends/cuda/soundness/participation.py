"""Work that the compiler deals to threads which a branch then keeps out.

It deals a statement among the threads that `threads.py` finds, and a test of any other form narrows nothing.
"""

from collections.abc import Iterator, Sequence

from tilemodel.backends.cuda.accesses.partition import as_loop
from tilemodel.backends.cuda.accesses.widths import plan_loop
from tilemodel.backends.cuda.decisions import Diagnostic, not_modelled
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.backends.cuda.soundness.divergence import mentions, runs_taking, thread_values, threads_as_written
from tilemodel.core.reasons import Finding
from tilemodel.ir.analysis import has_bit_operation
from tilemodel.ir.statements import Copy, Fill, Gemm, If, Parallel, Reduce, Statement, walk


def check_participation(lowered: LoweredKernel) -> Iterator[Diagnostic]:
    branches = lowered.every(If)
    varying = thread_values(lowered, through_registers=False) if branches else set()
    for branch in (branch for branch in branches if mentions(branch.condition, varying)):
        for holds, body in ((True, branch.body), (False, branch.orelse)):
            if (dealt := list(_dealt(body, lowered))) and (runs := runs_taking(branch, holds, lowered)):
                yield from _check_side(branch, runs, dealt, lowered)


def _dealt(body: Sequence[Statement], lowered: LoweredKernel) -> Iterator[Statement]:
    """The outermost statements that many threads share. One thread issues all of a TMA copy or a tcgen05 GEMM."""
    inner: set[Statement] = set()
    for statement in walk(body):
        if type(statement) is Gemm:
            is_dealt = statement in lowered.gemms and lowered.gemms[statement].selected != "tcgen05"
        else:
            is_dealt = type(statement) in (Parallel, Copy, Fill, Reduce)
        if is_dealt and statement not in inner and lowered.instruction(statement) in ("Normal", "CPAsync"):
            inner.update(walk(getattr(statement, "body", ())))
            yield statement


def _check_side(
    branch: If, runs: list[range], dealt: Sequence[Statement], lowered: LoweredKernel
) -> Iterator[Diagnostic]:
    # The simplifier can turn other tests for one run of threads into bounds, such as `tx * 2 < 256`.
    is_no_bound = len(runs) > 1 or (getattr(branch.condition, "name", "") == "eq" and len(runs[0]) > 1)
    is_no_bound |= has_bit_operation(branch.condition)
    for statement in dealt:
        workers, is_certain = _workers(statement, lowered)
        if not (missing := sum(not any(thread in run for run in runs) for thread in workers)):
            continue
        if not (is_certain and is_no_bound):
            yield not_modelled(f"Which threads share this line, under the test at line {branch.line},", statement.line)
            return
        message = (
            f"The compiler deals this line's work to {len(workers)} threads, and {missing} of them do not pass the "
            f"test at line {branch.line}. Their part is never done."
        )
        fix = "Test the thread's index itself against bounds, as in `128 <= tx and tx < 256`, or use T.ws."
        yield Diagnostic(Finding("error", "threads-left-out", message, fix, statement.line))
        return


def _workers(statement: Statement, lowered: LoweredKernel) -> tuple[range, bool]:
    """The threads that get a part, as the kernel numbers them, and whether each part is needed."""
    threads = threads_as_written(statement, lowered)
    if not isinstance(statement, Parallel | Copy | Fill):
        return threads, True
    plan = plan_loop(statement, as_loop(statement), lowered, {})
    count = plan.workers if plan.is_shared_out else 0
    return threads[:count], plan.is_exact and plan.partition.layout.replicas == 1
