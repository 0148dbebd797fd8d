"""VectorizeLoop: what cannot be done once a loop's iterations become lanes (src/transform/vectorize_loop.cc)."""

from collections.abc import Iterator

from tilemodel.backends.cuda.accesses import is_whole_loop, requests_of
from tilemodel.backends.cuda.accesses.partition import as_loop
from tilemodel.backends.cuda.decisions import Diagnostic, refusal
from tilemodel.backends.cuda.loop_vectorize import Limits, steady_width, vector_width
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.hardware.targets import VECTOR_BITS
from tilemodel.ir.analysis import subexpressions
from tilemodel.ir.arithmetic import COMPARISONS
from tilemodel.ir.buffers import element_bits
from tilemodel.ir.expressions import Expr, Op, Var
from tilemodel.ir.statements import Copy, Let, Loop, Parallel, Statement, Store, While
from tilemodel.ir.tree import Node
from tilemodel.models.copy.rules import MIN_CP_ASYNC_BITS

BOOL_LANES = 4  # code generation has no type for more (src/cuda/codegen/codegen_cuda.cc:1106)


def vectorize_loops(lowered: LoweredKernel) -> LoweredKernel:
    if lowered.config("tirx.disable_vectorize"):
        return lowered.with_diagnostics(_check_single_elements(lowered))
    return lowered.with_diagnostics(found for node in lowered.body for found in _visit(node, lowered))


def _check_single_elements(lowered: LoweredKernel) -> Iterator[Diagnostic]:
    """cp.async is chosen for the vectors that were planned, which are then never formed."""
    for statement, transfer in lowered.transfers.items():
        if transfer.instruction == "CPAsync" and isinstance(statement, Copy | Store):
            bits = statement.accesses()[1][0].buffer.bits
            if bits < MIN_CP_ASYNC_BITS:
                message = f"With tirx.disable_vectorize, cp.async would move {bits} bits at a time, and it takes 32."
                yield refusal("copy-refused", message, "Remove that pass config.", statement.line)


def _visit(node: Node, lowered: LoweredKernel) -> Iterator[Diagnostic]:
    if is_whole_loop(node.statement):
        yield from _check_nest(node, lowered)
    else:
        for inner in (*node.body, *node.orelse):
            yield from _visit(inner, lowered) if inner.below else ()


def _check_nest(node: Node, lowered: LoweredKernel) -> Iterator[Diagnostic]:
    """Only the last of the innermost loops is vectorised, whatever its own kind."""
    statements = [node.statement, *(inner.statement for inner in node.below)]
    loop = next(statement for statement in reversed(statements) if isinstance(statement, Loop | Parallel))
    nest, inside = as_loop(loop), statements[statements.index(loop) + 1 :]
    is_shifted = isinstance(loop, Loop) and loop.start != 0 and not lowered.version.vectorizes_from_any_start
    if (is_shifted or While in map(type, inside)) and vector_width(nest, lowered.target) > 1:
        if is_shifted:
            message = "This loop is vectorised, and so must start at 0."
            yield refusal("loop-refused", message, "Count from 0, and add the start to the indices.", loop.line)
        elif loop is node.statement and type(loop) is Loop:
            yield refusal("loop-refused", "A while loop cannot be vectorised.", "Use T.serial around it.", loop.line)
    for statement in inside:
        if isinstance(statement, Store | Let) and (tests := list(_tests(statement.value))):
            yield from _check_tests(statement, tests, nest, node.statement, lowered)


def _tests(value: object, parent: str = "") -> Iterator[tuple[Op, str]]:
    """The comparisons that are used as values, each with the operation that uses it. A branch stays scalar."""
    if type(value) is not Op or value.name == "if_then_else":
        return
    if value.name in COMPARISONS:
        yield value, parent
    for arg in value.args:
        yield from _tests(arg, parent if value.dtype == "bool" else value.name)


def _check_tests(
    statement: Statement, tests: list[tuple[Op, str]], nest: Parallel, outermost: Statement, lowered: LoweredKernel
) -> Iterator[Diagnostic]:
    """The planner keeps a T.Select scalar if its test varies, but sees into a name only if a cast inlines it."""
    lane = nest.variables[-1]
    for test, parent in tests:
        bits = max(element_bits(side.dtype) for side in test.args if isinstance(side, Expr))
        if VECTOR_BITS // bits <= BOOL_LANES or not _varies(test, lane):
            continue
        if parent == "Select" and Limits(nest, VECTOR_BITS, lowered.target, {}).has_cast:
            continue
        lanes = [request.vector_bytes * 8 // request.element.buffer.bits for request in requests_of(outermost, lowered)]
        if max(lanes, default=1) > BOOL_LANES:
            message = f"This comparison is made on {max(lanes)} elements at once, and no type holds more than 4 bools."
            yield refusal("bool-vector", message, "Use T.if_then_else, on the element itself.", statement.line)
            return


def _varies(value: Expr, lane: Var) -> bool:
    named = [part.value for part in subexpressions(value) if type(part) is Var and part.value is not None]
    return steady_width(value, lane) <= BOOL_LANES or any(_varies(bound, lane) for bound in named)
