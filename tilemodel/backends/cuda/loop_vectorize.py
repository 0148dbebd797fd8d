"""How many neighbouring iterations of a `T.Parallel` one thread does at once (src/transform/loop_vectorize.cc).

Every width here is a power of two, so the least of several limits is also their greatest common divisor.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from math import gcd

from tilemodel.hardware.targets import Target
from tilemodel.ir.analysis import known_divisor
from tilemodel.ir.arithmetic import ON_CONSTANTS, binary, cast, select
from tilemodel.ir.buffers import FRAGMENT, GLOBAL, LOCAL, VARIABLE, Buffer, Region, element_bits
from tilemodel.ir.expressions import Affine, Expr, Index, Load, Op, Pointer, Value, Var, add, affine_parts
from tilemodel.ir.operations import counter
from tilemodel.ir.statements import Call, Copy, If, Let, Loop, Parallel, Statement, Store

_ANY = 256  # wider than any vector
_IN_REGISTERS = (FRAGMENT, LOCAL, VARIABLE)
_CONDITIONALS = ("if_then_else", "Select")
_HAVE_VECTOR_FORMS = frozenset(ON_CONSTANTS) | {
    *("neg", "not", "cast", "bitwise_not", "popcount", "fma", "fmul", "clamp", "pow", "abs", "fabs", "likely"),
    *("floor", "ceil", "round", "trunc", "exp", "exp2", "exp10", "sigmoid", "sqrt"),
    *("log", "log2", "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh"),
}


def vector_width(
    loop: Parallel, target: Target, *, allow_256_bits: bool = True, runs: Mapping[Buffer, int] | None = None
) -> int:
    """Return the widest legal vector, in elements. `runs` caps the fragments whose layout is already chosen."""
    limits = _Limits(128, target, runs or {})
    limits.visit([loop])
    if allow_256_bits and target.has_256_bit_vectors and limits.is_global_only:
        limits = _Limits(256, target, runs or {})
        limits.visit([loop])
    return limits.width()


def least_padded_width(widest: int, iterations: int, threads: int) -> int:
    """Return the width that leaves the fewest lanes idle: the choice for a loop that touches no fragment."""
    return min(
        (widest >> halvings for halvings in range(widest.bit_length())), key=lambda w: -iterations % (w * threads)
    )


def copy_as_loop(copy: Copy, *, guarded: bool = True) -> Parallel:
    """Return the loop that a plain copy stands for, with its checks of bounds unless `guarded` is false."""
    source, destination = copy.source, copy.destination
    extents = tuple(extent for extent in looped_side(copy).extents if extent != 1)
    variables = tuple(counter("i", "parallel", extent) for extent in extents)
    read, written = _element(source, variables), _element(destination, variables)
    value = cast(read, destination.buffer.dtype)
    if guarded:
        value = select(_in_bounds(read, source), value, 0)
    body: Statement = Store(written.buffer, written.indices, value, copy.line)
    if guarded and isinstance(condition := _in_bounds(written, destination), Expr):
        body = If(condition, (body,), line=copy.line)
    return Parallel(variables, extents, (body,), copy.options, copy.line)


def looped_side(copy: Copy) -> Region:
    """Return the side whose extents a copy's loop takes: the one nearer to the threads, or else the source."""
    sides = copy.source, copy.destination
    return max(sides, key=lambda side: (side.buffer.scope in _IN_REGISTERS, side.buffer.is_shared))


def _element(region: Region, variables: tuple[Var, ...]) -> Load:
    pending = iter(variables)
    axes = zip(region.starts, region.extents, strict=True)
    return Load(region.buffer, tuple(start if extent == 1 else add(start, next(pending, 0)) for start, extent in axes))


def _in_bounds(element: Load, region: Region) -> Value:
    condition: Value = True
    for index, extent, size in zip(element.indices, region.extents, region.buffer.shape, strict=True):
        if extent != 1 and extent != size:
            condition = binary("and", condition, binary("and", binary("lt", index, size), binary("ge", index, 0)))
    return condition


def _steady(value: object, lane: Var) -> int:
    """The widest vector across which `value` stays the same."""
    if type(value) is Affine:
        return min(_steady(term, lane) for term in value.terms)
    if type(value) is Load or type(value) is Pointer:
        indices = value.indices if isinstance(value, Load) else value.region.starts
        return min((_steady(index, lane) for index in indices), default=_ANY)
    if type(value) is not Op:
        return 1 if value is lane else _ANY
    width = min((_steady(arg, lane) for arg in value.args), default=_ANY)
    if width == _ANY or len(value.args) != 2 or not all(isinstance(arg, int | Expr) for arg in value.args):
        return width
    left, right = value.args
    if value.name == "floordiv":
        return max(width, gcd(_consecutive(left, lane), known_divisor(right)))
    if value.name in ("lt", "ge", "gt", "le"):
        # `j < c` changes only between vectors, if their width divides c.
        low, high = (left, right) if value.name in ("lt", "ge") else (right, left)
        difference = add(low, high, -1)  # type: ignore[arg-type]
        return max(width, _consecutive(difference, lane), _consecutive(-1 - difference, lane))
    return width


def _consecutive(value: object, lane: Var) -> int:
    """The widest vector across which `value` counts up by one from a multiple of that width."""
    if not isinstance(value, Expr):
        return 1
    terms, constant = affine_parts(value)
    width, counts = gcd(_ANY, constant), False
    for term, factor in terms.items():
        if factor == 1 and not counts and (run := _run_of_term(term, lane)) > 1:
            width, counts = min(width, run), True
        else:
            width = gcd(width, _steady(term, lane), factor * known_divisor(term))
    return width if counts else 1


def _run_of_term(term: Expr, lane: Var) -> int:
    if type(term) is Op and term.name == "floormod":
        return gcd(_consecutive(term.args[0], lane), known_divisor(term.args[1]))
    return _ANY if term is lane else 1


def _offset(buffer: Buffer, indices: Iterable[Index]) -> Index:
    return sum(index * stride for index, stride in zip(indices, buffer.element_strides, strict=True))


class _Limits:
    """What each access, call and cast in a loop allows. They are kept apart because not every loop heeds them all."""

    def __init__(self, bits: int, target: Target, runs: Mapping[Buffer, int]) -> None:
        self.bits, self.target, self.runs = bits, target, runs
        self.lane = Var("", "parallel")
        self.extent = self.always = self.in_registers = bits
        self.touches_memory = self.has_sequence = False
        self.scopes: set[str] = set()

    @property
    def is_global_only(self) -> bool:
        return GLOBAL in self.scopes and not any(scope.startswith("shared") for scope in self.scopes)

    def width(self) -> int:
        """A lone statement that touches memory is as wide as memory allows: its casts and registers are split later."""
        follows_memory = self.touches_memory and not self.has_sequence
        return min(self.extent, self.always, _ANY if follows_memory else self.in_registers)

    def visit(self, body: Iterable[Statement]) -> None:
        steps = 0
        for statement in body:
            steps += type(statement) is not Let
            if isinstance(statement, Parallel) and statement.variables:
                self._enter(statement.variables[-1], statement.extents[-1])
            elif isinstance(statement, Loop):
                self._enter(statement.variable, statement.extent)
            elif isinstance(statement, If):
                self.always = min(self.always, _steady(statement.condition, self.lane))
                self._value(statement.condition)
            elif isinstance(statement, Let):
                self._value(statement.value)
            elif isinstance(statement, Store):
                self._access(statement.buffer, statement.indices, is_store=not statement.buffer.is_reducer)
                self._value(statement.value)
                self._conversion(statement.value, statement.buffer.dtype)
            elif isinstance(statement, Call):
                self._call(statement.name, statement.args)
            for inner in statement.bodies:
                self.visit(inner)
        self.has_sequence |= steps > 1

    def _enter(self, variable: Var, extent: Index) -> None:
        self.lane = variable
        self.extent = gcd(self.bits, extent) if isinstance(extent, int) else 1

    def _lanes(self, dtype: str) -> int:
        return gcd(_ANY, max(self.bits // element_bits(dtype), 1))

    def _value(self, value: object) -> None:
        if type(value) is Load:
            if value.buffer.shape != (1,):
                self._access(value.buffer, value.indices, is_store=False)
            self.scopes.add(value.buffer.scope)
        elif type(value) is Pointer:
            self._access(value.buffer, value.region.starts, is_store=False)
        elif type(value) is Affine:
            for term in value.terms:
                self._value(term)
        elif type(value) is Op:
            self._call(value.name, value.args)
            if value.name not in _CONDITIONALS and value.dtype != "bool":
                for arg in value.args:
                    self._conversion(arg, value.dtype)

    def _conversion(self, value: object, dtype: str) -> None:
        if isinstance(value, Expr) and value.dtype not in (dtype, "handle"):
            self.in_registers = min(self.in_registers, self._lanes(value.dtype), self._lanes(dtype))

    def _call(self, name: str, args: tuple[object, ...]) -> None:
        if name in _CONDITIONALS:
            self.always = min(self.always, _steady(args[0], self.lane))
        elif name == "atomic_add" and type(cell := args[0]) is Pointer:
            offset = _offset(cell.buffer, cell.region.starts)
            self.always = min(self.always, self._atomic_lanes(cell.buffer), _consecutive(offset, self.lane))
        elif name not in _HAVE_VECTOR_FORMS and name != "reducer_update":
            accesses = [access for arg in args if isinstance(arg, Expr) for access in arg.accesses]
            self.always = min([self.always, *(_steady(access, self.lane) for access in accesses)])
        for arg in args:
            self._value(arg)

    def _atomic_lanes(self, buffer: Buffer) -> int:
        if buffer.dtype == "float32":
            return 4 if self.target.has_vector_atomics and buffer.scope == GLOBAL else 1
        return 2 if buffer.dtype in ("float16", "bfloat16") else 1

    def _access(self, buffer: Buffer, indices: tuple[Index, ...], *, is_store: bool) -> None:
        self.scopes.add(buffer.scope)
        for index in indices:
            self._value(index)
        offset = _offset(buffer, indices)
        steady, lanes = _steady(offset, self.lane), self._lanes(buffer.dtype)
        if steady >= min(lanes, self.extent):  # every lane has the same element
            legal = width = 1 if is_store else steady
        else:
            legal = max(steady, _consecutive(offset, self.lane))
            width = min(legal, lanes, self.runs.get(buffer, _ANY))
        if buffer.scope in _IN_REGISTERS or (steady == _ANY and not is_store):
            self.in_registers, self.always = min(self.in_registers, width), min(self.always, legal)
        else:
            self.always, self.touches_memory = min(self.always, width), True
