"""How a value differs among the threads that evaluate it."""

from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.ir.analysis import accesses, variables
from tilemodel.ir.arithmetic import substitute
from tilemodel.ir.buffers import LOCAL, VARIABLE, Buffer
from tilemodel.ir.expressions import Var
from tilemodel.ir.statements import Let, Statement, Store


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
