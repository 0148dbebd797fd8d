"""VerifyReducerEpoch: a reducer is opened, updated and finalised once, in that order (verify_reducer_epoch.cc).

The older form (T.fill, `+=`, T.finalize_reducer in place) is rewritten to the newer first, and has the same life,
except that its result is read from the reducer itself (canonicalize_legacy_reducer.cc).
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tilemodel.backends.cuda.arguments import is_integer
from tilemodel.backends.cuda.decisions import Diagnostic, refusal
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.ir.arithmetic import TypedFloat, dtype_of
from tilemodel.ir.buffers import REDUCER, Buffer, Load, Pointer
from tilemodel.ir.expressions import Affine, Expr, Op
from tilemodel.ir.statements import Call, Fill, If, Parallel, Statement, Store
from tilemodel.ir.tree import Node

_LIFE = {  # each step, the state that allows it, and the state that it leaves
    "opened": ("new", "open"),
    "updated": ("open", "open"),
    "finalised": ("open", "done"),
    "read": ("done", "done"),
}
_STATES = {"new": "before it is opened", "open": "while it is open", "done": "after T.finalize_reducer"}
_CALLS = {"reducer_init": "opened", "reducer_update": "updated", "finalize_reducer": "finalised"}
_OPERATIONS = {"sum": "add", "max": "max", "min": "min"}
_BITWISE = ("bitand", "bitor", "bitxor")
_RECIPE = (
    "Call T.reducer_init({0}) once, T.reducer_update({0}[i], value) inside T.Parallel loops, and "
    "T.finalize_reducer({0}, result) once; then read result."
)


class _Step(NamedTuple):
    action: str  # a key of _LIFE
    statement: Statement
    scopes: tuple[tuple[Statement, int], ...]  # the loops and branches around it


def verify_reducers(lowered: LoweredKernel) -> LoweredKernel:
    if not any(buffer.is_reducer for buffer in lowered.kernel.buffers) and not lowered.every(Call):
        return lowered
    steps: dict[Buffer, list[_Step]] = {buffer: [] for buffer in lowered.kernel.buffers if buffer.is_reducer}
    for buffer, step in _steps(lowered.body, ()):
        steps.setdefault(buffer, []).append(step)
    found = (next(_misuses(buffer, own, lowered), None) for buffer, own in steps.items())
    return lowered.with_diagnostics(filter(None, found))


def _steps(nodes: Sequence[Node], scopes: tuple[tuple[Statement, int], ...]) -> Iterator[tuple[Buffer, _Step]]:
    for node in nodes:
        statement, subject, action = node.statement, None, ""
        if type(statement) is Call and statement.name in _CALLS and _pointers(statement):
            subject, action = _pointers(statement)[0], _CALLS[statement.name]
        elif type(statement) is Fill and statement.destination.buffer.is_reducer:
            subject, action = statement.destination.buffer, "opened"
        elif type(statement) is Store and statement.buffer.is_reducer:
            subject, action = statement.buffer, "updated"
        for region in node.own_reads if statement.bodies else node.reads + node.writes:
            if region.buffer.is_reducer and region.buffer is not subject:
                yield region.buffer, _Step("read", statement, scopes)
        if subject:
            yield subject, _Step(action, statement, scopes)
        for branch, body in enumerate((node.body, node.orelse) if node.below else ()):
            yield from _steps(body, (*scopes, (statement, branch)))


def _pointers(call: Call) -> list[Buffer]:
    return [arg.buffer for arg in call.args if type(arg) is Pointer]


def _misuses(reducer: Buffer, steps: list[_Step], lowered: LoweredKernel) -> Iterator[Diagnostic]:
    def misuse(text: str, line: int) -> Diagnostic:
        return refusal("reducer-misuse", f"{reducer.name} {text}.", _RECIPE.format(reducer.name), line)

    if not reducer.is_reducer:
        yield misuse("is not from T.alloc_reducer", steps[0].statement.line)
    if fault := _declared_wrongly(reducer, lowered):
        yield refusal("allocation-refused", *fault, reducer.line)
    is_older = reducer.scope != REDUCER or not any(map(_is_newer, steps))
    state, opened = "new", None
    for step in steps:
        line, (before, after) = step.statement.line, _LIFE[step.action]
        if _is_newer(step) == is_older:
            yield misuse("is read or written directly, but also given to the T.reducer_ functions", line)
        if state != before:
            yield misuse(f"is {step.action} {_STATES[state]}", line)
        state, opened = after, opened or step
        if text := _wrong_step(reducer, step, opened):
            yield misuse(text, line)
    if state != "done":
        yield misuse("is never finalised", reducer.line)


def _is_newer(step: _Step) -> bool:
    call = step.statement
    if type(call) is not Call or step.action == "read":
        return False
    return step.action != "finalised" or len(_pointers(call)) > 1


def _declared_wrongly(reducer: Buffer, lowered: LoweredKernel) -> tuple[str, str] | None:
    operation, replication = ((reducer.options or {}).get(key) for key in ("op", "replication"))
    allowed = [*_OPERATIONS, *(_BITWISE if is_integer(reducer) and replication is None else ())]
    if operation not in allowed:
        return f'This reducer of {reducer.dtype} cannot have op="{operation}".', f"Use one of {', '.join(allowed)}."
    if replication not in (None, "all", "none"):
        return f'A reducer cannot have replication="{replication}".', "Leave it out."
    if lowered.version.checks_reduction_dtypes and reducer.bits < 8:
        return f"A reducer cannot accumulate in {reducer.dtype}.", "Give it 8 bits or more."
    return None


def _wrong_step(reducer: Buffer, step: _Step, opened: _Step) -> str | None:
    statement, operation = step.statement, (reducer.options or {})["op"]
    is_parallel = any(type(scope) is Parallel for scope, _ in step.scopes)
    if step.action == "opened" and is_parallel:
        return "is opened inside a T.Parallel"
    for seed in statement.args[1:] if type(statement) is Call and step.action == "opened" else ():
        dtypes = {dtype_of(seed), reducer.dtype}  # a cast between integers may have left no trace
        if isinstance(seed, Expr | TypedFloat) and len(dtypes) > 1 and any("float" in dtype for dtype in dtypes):
            return f"is {reducer.dtype}, and is started at a value of {dtype_of(seed)}, which needs a T.cast"
    if type(statement) is Fill and step.action == "opened" and operation == "sum" and statement.value != 0:
        return "is a sum, so T.fill can only start it at 0"
    if type(statement) is Store and step.action == "updated" and not _combines(statement, operation):
        return f"is a {operation}, and this line does not combine one value with it in that way"
    if type(statement) is Store and step.action == "updated" and dtype_of(statement.value) != reducer.dtype:
        return f"is {reducer.dtype}, and is given a wider value, which needs a T.cast"
    if step.action == "updated" and not is_parallel and reducer.scope == REDUCER:
        return "is updated outside any T.Parallel"
    if type(statement) is Call and step.action == "finalised":
        depth, result = len(opened.scopes), _pointers(statement)[-1]
        if step.scopes[:depth] != opened.scopes or any(type(scope) is not If for scope, _ in step.scopes[depth:]):
            return "is not finalised in the loop or branch in which it was opened"
        is_alike = result.dtype == reducer.dtype and len(result.shape) == len(reducer.shape)
        if result is not reducer and (result.is_reducer or not is_alike):
            return f"needs a fragment of its own dtype and shape for its result, which {result.name} is not"
    return None


def _combines(store: Store, operation: str) -> bool:
    own, value = Load(store.buffer, store.indices), store.value
    if type(value) is Affine:  # a sum of integers, whose order is lost
        return operation == "sum" and value.terms.get(own) == 1
    return type(value) is Op and value.name == _OPERATIONS.get(operation) and own in value.args
