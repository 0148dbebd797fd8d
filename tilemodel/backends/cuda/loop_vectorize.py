"""How many neighbouring iterations of a `T.Parallel` one thread does at once (src/transform/loop_vectorize.cc).

Every width here is a power of two, so the least of several limits is also their greatest common divisor.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from math import gcd, prod

from tilemodel.hardware.targets import VECTOR_BITS, Target
from tilemodel.ir.analysis import known_divisor
from tilemodel.ir.arithmetic import ON_CONSTANTS, binary, cast, select, substitute
from tilemodel.ir.buffers import FRAGMENT, GLOBAL, IN_REGISTERS, Buffer, Load, Pointer, Region, element_bits
from tilemodel.ir.expressions import Affine, Expr, Index, Op, Value, Var, add, affine_parts
from tilemodel.ir.operations import counter
from tilemodel.ir.statements import Call, Copy, If, Let, Loop, Parallel, Statement, Store

ANY_WIDTH = 256  # wider than any vector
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
    limits = Limits(loop, VECTOR_BITS, target, runs or {})
    if allow_256_bits and target.has_256_bit_vectors and limits.is_global_only:
        limits = Limits(loop, 256, target, runs or {})
    if limits.width() == limits.extent and limits.can_fuse:  # only the length of a row holds it back
        limits = Limits(loop, limits.bits, target, {}, fused=True)
    return limits.width()


def least_padded_width(widest: int, iterations: int, threads: int) -> int:
    """Return the width that leaves the fewest lanes idle: the choice for a loop that touches no fragment."""
    return min(
        (widest >> halvings for halvings in range(widest.bit_length())), key=lambda w: -iterations % (w * threads)
    )


def capped_width(widest: int, coalesced_width: int) -> int:
    """Return the widest divisor of `widest` that the hint allows (src/op/parallel.cc:1045)."""
    return min(widest, 1 << (coalesced_width.bit_length() - 1))


def copy_as_loop(copy: Copy, *, guarded: bool = True) -> Parallel:
    """Return the loop that a plain copy stands for, with its checks of bounds unless `guarded` is false."""
    source, destination = copy.source, copy.destination
    extents = tuple(extent for extent in looped_side(copy).extents if extent != 1)
    variables = tuple(counter("i", "parallel", extent) for extent in extents)
    read, written = element_of(source, variables), element_of(destination, variables)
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
    return max(sides, key=lambda side: (side.buffer.scope in IN_REGISTERS, side.buffer.is_shared))


def element_of(region: Region, variables: tuple[Var, ...]) -> Load:
    """Return the element of a tile that these variables pick, one for each axis that is longer than 1."""
    pending = iter(variables)
    axes = zip(region.starts, region.extents, strict=True)
    return Load(region.buffer, tuple(start if extent == 1 else add(start, next(pending, 0)) for start, extent in axes))


def _in_bounds(element: Load, region: Region) -> Value:
    condition: Value = True
    for index, extent, size in zip(element.indices, region.extents, region.buffer.shape, strict=True):
        if extent != 1 and extent != size:
            condition = binary("and", condition, binary("and", binary("lt", index, size), binary("ge", index, 0)))
    return condition


def steady_width(value: object, lane: Var) -> int:
    """The widest vector across which `value` stays the same."""
    if type(value) is Affine:
        return min(steady_width(term, lane) for term in value.terms)
    if type(value) is Load or type(value) is Pointer:
        indices = value.indices if isinstance(value, Load) else value.region.starts
        return min((steady_width(index, lane) for index in indices), default=ANY_WIDTH)
    if type(value) is not Op:
        return 1 if value is lane else ANY_WIDTH
    width = min((steady_width(arg, lane) for arg in value.args), default=ANY_WIDTH)
    if width == ANY_WIDTH or len(value.args) != 2 or not all(isinstance(arg, int | Expr) for arg in value.args):
        return width
    left, right = value.args
    if value.name == "floordiv":
        return max(width, gcd(consecutive_width(left, lane), known_divisor(right)))
    if value.name in ("lt", "ge", "gt", "le"):
        # `j < c` changes only between vectors, if their width divides c.
        low, high = (left, right) if value.name in ("lt", "ge") else (right, left)
        difference = add(low, high, -1)  # type: ignore[arg-type]
        return max(width, consecutive_width(difference, lane), consecutive_width(-1 - difference, lane))
    return width


def consecutive_width(value: object, lane: Var) -> int:
    """The widest vector across which `value` counts up by one from a multiple of that width."""
    if not isinstance(value, Expr):
        return 1
    terms, constant = affine_parts(value)
    width, counts = gcd(ANY_WIDTH, constant), False
    for term, factor in terms.items():
        if factor == 1 and not counts and (run := _run_of_term(term, lane)) > 1:
            width, counts = min(width, run), True
        else:
            width = gcd(width, steady_width(term, lane), factor * known_divisor(term))
    return width if counts else 1


def _run_of_term(term: Expr, lane: Var) -> int:
    if type(term) is Op and term.name == "floormod":
        return gcd(consecutive_width(term.args[0], lane), known_divisor(term.args[1]))
    return ANY_WIDTH if term is lane else 1


def flat_offset(buffer: Buffer, indices: Iterable[Index]) -> Index:
    return sum(index * stride for index, stride in zip(indices, buffer.element_strides, strict=True))


class Limits:
    """What each access, call and cast in a loop allows. They are kept apart because not every loop heeds them all."""

    has_lowered_reducers = False  # after layout inference, an update of a reducer is a plain store

    def __init__(
        self, loop: Parallel, bits: int, target: Target, runs: Mapping[Buffer, int], *, fused: bool = False
    ) -> None:
        self.bits, self.target, self.runs, self.is_fused = bits, target, runs, fused
        self.nest: list[tuple[Var, int]] = []  # the parallel loops, innermost first; a run-time extent is 0
        self.axes = [(Var("", "parallel"), 1)]  # those that a vector runs along
        self.extent = self.always = self.in_registers = bits
        self.touches_memory = self.has_sequence = self.has_cast = False
        self.cause: object = None  # of `always`: an element, a condition, or the name of a call
        self.scopes: set[str] = set()
        self.visit([loop])

    @property
    def can_fuse(self) -> bool:
        """Parallel loops that touch no fragment become one, if each runs a power of two times (ParallelLoopFuser)."""
        return len(self.nest) > 1 and FRAGMENT not in self.scopes and all(n.bit_count() == 1 for _, n in self.nest)

    @property
    def is_global_only(self) -> bool:
        return GLOBAL in self.scopes and not any(scope.startswith("shared") for scope in self.scopes)

    def width(self) -> int:
        """A lone statement that touches memory is as wide as memory allows: its casts and registers are split later."""
        follows_memory = self.touches_memory and not self.has_sequence
        return min(self.extent, self.always, ANY_WIDTH if follows_memory else self.in_registers)

    def visit(self, body: Iterable[Statement]) -> None:
        steps = 0
        for statement in body:
            steps += type(statement) is not Let
            if isinstance(statement, Parallel) and statement.variables:
                self._enter(statement.variables, statement.extents, self.nest)
            elif isinstance(statement, Loop):
                self._enter((statement.variable,), (statement.extent,), [])
            elif isinstance(statement, If):
                self._cap(self._steady(self.rewritten(statement.condition)), statement.condition)
                self._value(statement.condition)
            elif isinstance(statement, Let):
                self._value(statement.value)
            elif isinstance(statement, Store):
                is_store = self.has_lowered_reducers or not statement.buffer.is_reducer
                self._access(statement.buffer, statement.indices, is_store=is_store)
                self._value(statement.value)
                self._conversion(statement.value, statement.buffer.dtype)
            elif isinstance(statement, Call):
                self._call(statement.name, statement.args)
            for inner in statement.bodies:
                self.visit(inner)
        self.has_sequence |= steps > 1

    def rewritten(self, value: object) -> object:
        """A subclass can look at the loop after a change of variables."""
        return value

    def address(self, buffer: Buffer, indices: tuple[Index, ...]) -> Index:
        return flat_offset(buffer, indices)

    def _cap(self, width: int, cause: object) -> None:
        if width < self.always:
            self.always, self.cause = width, cause

    def _enter(self, variables: Sequence[Var], extents: Sequence[Index], outer: list[tuple[Var, int]]) -> None:
        self.nest = [*zip(variables, (n if isinstance(n, int) else 0 for n in extents), strict=True)][::-1] + outer
        self.axes = (self.is_fused and [axis for axis in self.nest if axis[1] > 1]) or self.nest[:1]
        self.extent = gcd(self.bits, prod(extent for _, extent in self.axes) or 1)

    def _steady(self, value: object) -> int:
        """A value that is the same along a whole row of a fused loop may stay so for several rows."""
        row = 1
        for variable, extent in self.axes[:-1]:
            if (width := steady_width(value, variable)) < extent:
                return row * width
            row *= extent
        return min(row * steady_width(value, self.axes[-1][0]), ANY_WIDTH)

    def _consecutive(self, offset: Index) -> int:
        """Rows of a fused loop that follow each other in memory count as one long row."""
        (lane, row), *outer = self.axes
        if self.is_fused:
            offset = substitute(offset, {variable: 0 for variable, extent in self.nest if extent == 1})
        for variable, extent in outer:
            rest = offset - variable * row
            if steady_width(rest, variable) < ANY_WIDTH or steady_width(rest - lane, lane) < ANY_WIDTH:
                return min(row, consecutive_width(offset, lane))
            offset, row = rest, row * extent
        return consecutive_width(offset, lane)

    def _lanes(self, dtype: str) -> int:
        return gcd(ANY_WIDTH, max(self.bits // element_bits(dtype), 1))

    def _value(self, value: object) -> None:
        if type(value) is Load:
            if value.buffer.shape != (1,):
                self._access(value.buffer, value.indices, is_store=False)
            self.scopes.add(value.buffer.scope)
        elif type(value) is Pointer:
            is_store = self.has_lowered_reducers and value.buffer.is_reducer
            self._access(value.buffer, value.region.starts, is_store=is_store)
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
            self.has_cast = True
            self.in_registers = min(self.in_registers, self._lanes(value.dtype), self._lanes(dtype))

    def _call(self, name: str, args: tuple[object, ...]) -> None:
        if name in _CONDITIONALS:
            self._cap(self._steady(self.rewritten(args[0])), args[0])
        elif name == "atomic_add" and type(cell := args[0]) is Pointer:
            offset = self.address(cell.buffer, cell.region.starts)
            self._cap(min(self._atomic_lanes(cell.buffer), self._consecutive(offset)), name)
        elif name not in _HAVE_VECTOR_FORMS and name != "reducer_update":
            accesses = [access for arg in args if isinstance(arg, Expr) for access in arg.accesses]
            self._cap(min((self._steady(self.rewritten(access)) for access in accesses), default=ANY_WIDTH), name)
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
        offset = self.address(buffer, indices)
        steady, lanes = self._steady(offset), self._lanes(buffer.dtype)
        if steady >= min(lanes, self.extent):  # every lane has the same element
            legal = width = 1 if is_store else steady
        else:
            legal = max(steady, self._consecutive(offset))
            width = min(legal, lanes, self.runs.get(buffer, ANY_WIDTH))
        if buffer.scope in IN_REGISTERS or (steady == ANY_WIDTH and not is_store):
            self.in_registers, width = min(self.in_registers, width), legal
        else:
            self.touches_memory = True
        if width < self.always:
            self._cap(width, Load(buffer, indices))
