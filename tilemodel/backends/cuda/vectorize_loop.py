"""VectorizeLoop: what cannot be done once a loop's iterations become lanes (src/transform/vectorize_loop.cc)."""

from collections.abc import Iterator, Sequence
from itertools import islice

from tilemodel.backends.cuda.accesses import Request, is_a_loop, is_whole_loop, requests_of
from tilemodel.backends.cuda.accesses.partition import as_loop
from tilemodel.backends.cuda.accesses.widths import plan_loop
from tilemodel.backends.cuda.decisions import Diagnostic, refusal
from tilemodel.backends.cuda.loop_vectorize import ANY_WIDTH, steady_width, vector_width
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.ir.analysis import subexpressions
from tilemodel.ir.arithmetic import COMPARISONS, dtype_of, substitute
from tilemodel.ir.buffers import IN_REGISTERS, Load, Region
from tilemodel.ir.expressions import Expr, Op, Var
from tilemodel.ir.statements import Copy, Fill, If, Let, Loop, Parallel, Statement, Store, While, walk
from tilemodel.ir.tree import Node
from tilemodel.models.copy.rules import MIN_CP_ASYNC_BITS

_BOOL_LANES = 4  # code generation has no type for more (src/cuda/codegen/codegen_cuda.cc:1106)
_DIVISIONS = ("floordiv", "floormod")
_MAKE_BOOLS = {**dict.fromkeys(_DIVISIONS, ("int8", "int16")), "cast": ("bool",)}

Vectorised = Parallel | Loop | Copy | Fill


def vectorize_loops(lowered: LoweredKernel) -> LoweredKernel:
    if lowered.config("tirx.disable_vectorize"):
        return lowered.with_diagnostics(_check_single_elements(lowered))
    return lowered.with_diagnostics(_check_loops(lowered.body, lowered))


def _check_single_elements(lowered: LoweredKernel) -> Iterator[Diagnostic]:
    """cp.async is chosen for the vectors that were planned, which are then never formed."""
    for statement, transfer in lowered.transfers.items():
        if transfer.instruction == "CPAsync" and isinstance(statement, Copy | Store):
            bits = statement.accesses()[1][0].buffer.bits
            if bits < MIN_CP_ASYNC_BITS:
                message = f"With tirx.disable_vectorize, cp.async would move {bits} bits at a time, and it takes 32."
                yield refusal("copy-refused", message, "Remove that pass config.", statement.line)


def _check_loops(nodes: Sequence[Node], lowered: LoweredKernel) -> Iterator[Diagnostic]:
    for node in nodes:
        statement = node.statement
        if node.below and not is_whole_loop(statement):
            yield from _check_loops((*node.body, *node.orelse), lowered)
        elif isinstance(statement, Parallel | Loop) and node.below:
            yield from _check_nest(statement, [statement, *(inner.statement for inner in node.below)], lowered)
        elif isinstance(statement, Copy | Fill) and _has_mask(node.reads) and is_a_loop(statement, lowered):
            yield from _check_nest(statement, walk([as_loop(statement)]), lowered)


def _has_mask(regions: Sequence[Region]) -> bool:
    return "bool" in [region.buffer.dtype for region in regions]


def _check_nest(outermost: Vectorised, statements: list[Statement], lowered: LoweredKernel) -> Iterator[Diagnostic]:
    """Only the last of the innermost loops is vectorised, whatever its own kind."""
    loop = next(statement for statement in reversed(statements) if isinstance(statement, Loop | Parallel))
    nest, inside = as_loop(loop), statements[statements.index(loop) + 1 :]
    is_shifted = isinstance(loop, Loop) and loop.start != 0 and not lowered.version.vectorizes_from_any_start
    if (is_shifted or While in map(type, inside)) and vector_width(nest, lowered.target) > 1:
        if is_shifted:
            message = "This loop is vectorised, and so must start at 0."
            yield refusal("loop-refused", message, "Count from 0, and add the start to the indices.", loop.line)
        elif loop is outermost and type(loop) is Loop:
            yield refusal("loop-refused", "A while loop cannot be vectorised.", "Use T.serial around it.", loop.line)
    if nest.variables and lowered.instruction(outermost) == "Normal":
        yield from _check_lanes(outermost, inside, nest.variables[-1], lowered)


def _check_lanes(
    outermost: Vectorised, inside: list[Statement], lane: Var, lowered: LoweredKernel
) -> Iterator[Diagnostic]:
    """No vector may hold more than four bools, in arithmetic or on the way to and from memory."""
    computing = [each for each in inside if isinstance(each, Store | Let) and lowered.instruction(each) == "Normal"]
    suspects = {each: bools for each in computing if (bools := _varying_bools(each, lane))}
    has_mask = _has_mask([region for each in inside for side in each.accesses() for region in side])
    if (suspects or has_mask) and not any(_branches_by_lane(each, lane) for each in inside):
        found = [fault for each in suspects.items() for fault in _check_bools(*each, lane, outermost, lowered)]
        yield from found or islice(_check_masks(outermost, lowered) if has_mask else (), 1)


def _branches_by_lane(statement: Statement, lane: Var) -> bool:
    """Such a statement stays scalar, and so do the names that it uses."""
    choices = (part for part in subexpressions(*statement.values()) if type(part) is Op and part.name == "if_then_else")
    tests = [statement.condition] if type(statement) is If else [choice.args[0] for choice in choices]
    return any(_varies(test, lane) for test in tests)


def _varying_bools(statement: Store | Let, lane: Var) -> list[tuple[Expr, str]]:
    """The values that become vectors of bools, each with the operation that uses it."""
    value = statement.value
    if not isinstance(value, Expr) or (type(statement) is Let and not value.accesses):  # such a name is inlined
        return []
    found = list(_bools_in(value, ""))
    if type(statement) is Store and statement.buffer.dtype == "bool":
        found.append((value, ""))
    return [(value, parent) for value, parent in found if _varies(value, lane, ANY_WIDTH) or _loaded(value, parent)]


def _loaded(value: Expr, parent: str) -> list[Load]:
    """What `value` reads from memory, unless it only decides a choice."""
    loads = () if parent in ("if_then_else", "Select") else value.accesses
    return [load for load in loads if load.buffer.scope not in IN_REGISTERS]


def _bools_in(value: object, parent: str) -> Iterator[tuple[Expr, str]]:
    """Loads of bools, casts to them, comparisons, and the signed divisions that are lowered to some."""
    if type(value) is Load and value.dtype == "bool":
        yield value, parent
    elif type(value) is Op:
        if value.name in COMPARISONS or value.dtype in _MAKE_BOOLS.get(value.name, ()):
            yield value, parent
        for arg in value.args:
            yield from _bools_in(arg, parent if value.dtype == "bool" else value.name)


def _varies(value: object, lane: Var, lanes: int = 2 * _BOOL_LANES) -> bool:
    if steady_width(value, lane) < lanes:
        return True
    return any(_varies(part.value, lane, lanes) for part in subexpressions(value) if type(part) is Var)


def _check_bools(
    statement: Statement, bools: list[tuple[Expr, str]], lane: Var, outermost: Vectorised, lowered: LoweredKernel
) -> Iterator[Diagnostic]:
    """The planner keeps a T.Select scalar if its test varies, but sees into a name only if a cast inlines it."""
    plan = plan_loop(outermost, as_loop(outermost), lowered, {})
    moving = (request for request in requests_of(outermost, lowered) if request.limit.reason != "broadcast")
    in_memory = [request.vector_bytes * 8 // request.buffer.bits for request in moving]  # narrowed by bounds, too
    lanes = min(plan.width.elements, plan.limits.in_registers, max(in_memory, default=ANY_WIDTH))
    # Beside a cast, a lone statement's loads become vectors if they move from step to step, even with equal lanes.
    partition, is_decoupled = plan.partition, plan.limits.has_cast and len(walk(plan.partition.loop.body)) == 1
    staged = [load for each in bools for load in _loaded(*each)] if is_decoupled else []
    staged = [load for load in staged if _varies(substitute(load, partition.values), partition.step, ANY_WIDTH)]
    kept = [value for value, parent in bools if parent != "Select" or not plan.limits.has_cast]
    kept = [value for value in kept if _varies(value, lane, lanes) or any(load in staged for load in value.accesses)]
    if lanes <= _BOOL_LANES or not kept or any(map(_is_widened, kept)):
        return
    name = kept[0].name if type(kept[0]) is Op else ""
    if name in _DIVISIONS:
        message = f"This division tests the signs of {lanes} elements at once, and no type holds more than 4 bools."
        yield refusal("bool-vector", message, "Cast the operands to int32.", statement.line)
    elif name in COMPARISONS:
        message = f"This comparison is made on {lanes} elements at once, and no type holds more than 4 bools."
        yield refusal("bool-vector", message, "Use T.if_then_else, on the element itself.", statement.line)
    else:
        yield _wide_mask(lanes, statement.line)


def _is_widened(value: Expr) -> bool:
    """Beside a plain number, a narrow integer is cast to int32, of which a vector has four. The IR omits that cast."""
    dtypes = {dtype_of(arg) for arg in value.args if not isinstance(arg, str)} if type(value) is Op else set()
    return len(dtypes) > 1 and all("int" in dtype for dtype in dtypes)


def _check_masks(statement: Statement, lowered: LoweredKernel) -> Iterator[Diagnostic]:
    """Beside a cast, a load or store of memory gets a loop of its own, which can be wider than the arithmetic."""
    for request in requests_of(statement, lowered):
        if request.buffer.dtype == "bool" and request.instruction == "Normal" and _is_wide_vector(request):
            yield _wide_mask(request.vector_bytes, request.line)


def _is_wide_vector(request: Request) -> bool:
    """Memory holds bools as int8, and one bool for all the lanes is converted first. To a fill, 0 is not yet a bool."""
    statement, lane = request.statement, request.lane
    if request.vector_bytes <= _BOOL_LANES:
        return False
    if request.kind == "load" or type(statement) is Copy:
        return True
    if type(statement) is Fill:
        return dtype_of(statement.value) != "bool"
    values = [store.value for store in walk([statement]) if type(store) is Store and store.buffer is request.buffer]
    computed = [value for value in values if isinstance(value, Expr)]
    return any(value.dtype != "bool" or (lane and _varies(value, lane)) for value in computed)


def _wide_mask(lanes: int, line: int) -> Diagnostic:
    message = f"Each thread moves {lanes} bools at once, and code generation has no type for more than 4."
    return refusal("bool-vector", message, "Keep the mask as int8.", line)
