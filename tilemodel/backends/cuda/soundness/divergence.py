"""How a value differs among the threads that evaluate it."""

from itertools import groupby

from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.ir.analysis import accesses, known_divisor, variables
from tilemodel.ir.arithmetic import substitute
from tilemodel.ir.buffers import LOCAL, VARIABLE, Buffer
from tilemodel.ir.expressions import Expr, Index, Op, Var, add
from tilemodel.ir.statements import If, Let, Statement, Store


def thread_values(lowered: LoweredKernel, *, through_registers: bool) -> set[Var | Buffer]:
    """The thread's indices, and the lets (and with `through_registers`, the variables) that are computed from them."""
    indices = zip(lowered.kernel.thread_variables, lowered.kernel.thread_extents, strict=False)
    found: set[Var | Buffer] = {index for index, extent in indices if extent > 1}
    for statement in lowered.threads:
        if type(statement) is Let and mentions(statement.value, found):
            found.add(statement.variable)
        elif through_registers and type(statement) is Store and statement.buffer.scope in (LOCAL, VARIABLE):
            found |= {statement.buffer} if mentions(statement.value, found) else set()
    return found


def mentions(value: object, names: set[Var | Buffer]) -> bool:
    return not names.isdisjoint(variables(value)) or any(load.buffer in names for load in accesses(value))


def differs_by_thread(value: object, statement: Statement, names: set[Var | Buffer], lowered: LoweredKernel) -> bool:
    """Whether `value` is computed from the `thread_values`, and does not fold to one value for all who run it."""
    threads, indices = lowered.threads[statement], lowered.kernel.thread_variables
    if len(threads) == 1 or not mentions(value, names):
        return False
    if mentions(substitute(value, {indices[0]: 0}), names):
        return True
    return len({substitute(value, {indices[0]: t}) for t in (*threads[:2], threads[-1])}) > 1


def threads_as_written(statement: Statement, lowered: LoweredKernel) -> range:
    """The threads that reach a statement, numbered as the kernel sees them: without a producer's before them."""
    reached = lowered.threads[statement]
    first = lowered.producer.threads if reached.start >= lowered.producer.threads else 0
    return range(reached.start - first, reached.stop - first)


def runs_taking(branch: If, holds: bool, lowered: LoweredKernel) -> list[range] | None:
    """The runs of threads that take one side: none if all go one way, and None if run-time values decide."""
    index, *others = lowered.kernel.thread_variables
    condition, threads = _inlined(branch.condition), threads_as_written(branch, lowered)
    if not variables(condition).isdisjoint(others) or _turns_between_blocks(condition, index, len(threads)):
        return []
    taken = {thread: substitute(condition, {index: thread}) for thread in threads}
    if len(set(taken.values())) == 1:
        return []
    if any(isinstance(value, Expr) for value in taken.values()):
        return None
    runs = (list(run) for value, run in groupby(threads, lambda thread: bool(taken[thread])) if value == holds)
    return [range(run[0], run[-1] + 1) for run in runs]


def _inlined(value: Expr) -> Expr:
    lets = {let: let.value for let in variables(value) if let.kind == "let" and let.value is not None}
    return substitute(value, lets) if lets else value


def _turns_between_blocks(condition: object, index: Var, threads: int) -> bool:
    """`block * 128 + thread < 1024` is the same for all 128 threads."""
    if type(condition) is not Op or condition.name not in ("lt", "ge"):
        return False
    rest: Index = add(*condition.args, -1) - index  # type: ignore[arg-type, call-arg]
    return index not in variables(rest) and known_divisor(rest) % threads == 0
