"""Collects the statements of a kernel as its body is evaluated, as TileLang's builder does."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tilemodel.core.reasons import Finding
from tilemodel.core.spans import Span, span_of
from tilemodel.frontend.failures import TooMuch, Unknown
from tilemodel.frontend.python.values import MISSING, Folded, Opaque, Scope, TypedInt, plain
from tilemodel.frontend.regions import NameRegion
from tilemodel.frontend.run import Run, changing
from tilemodel.ir.analysis import subexpressions
from tilemodel.ir.arithmetic import TypedFloat
from tilemodel.ir.buffers import VARIABLE, Buffer, Load
from tilemodel.ir.errors import Rejected
from tilemodel.ir.expressions import Expr, Op, Var
from tilemodel.ir.statements import Kernel, Let, Statement, Store, Unresolved

MAX_STATEMENTS = 4000
MAX_LAUNCHES = 16
_MAX_UNRESOLVED = 20
_STEPS_PER_STATEMENT = 20
_INLINED_DTYPES = frozenset({"int8", "int16", "int32", "int64"})
# Intrinsics whose value may differ from one call to the next.
_IMPURE = ("call_extern", "call_intrin", "atomic_", "shfl_", "tvm_warp", "rng_", "warp_reduce", "syncthreads", "ballot")


class Tracer:
    """`launch` is the kernel whose `with T.Kernel` is open, and `body` is where the next statement goes."""

    def __init__(self, run: Run, name: str, constant: Callable[[list[str]], list[Any]] | None) -> None:
        self.run = run
        self.name = name
        self.constant = constant  # gives the values of T.const sizes, in the eager style
        self.kernels: list[Kernel] = []
        self.launch: Kernel | None = None
        self.body: list[Statement] = []
        self.outside = self.body
        self.tensors: list[Buffer] = []
        self.parameters: dict[str, Any] = {}  # the tensor or scalar that each declared name stands for
        self.matched: dict[Var, Buffer] = {}  # the tensor that a pointer parameter is declared to be
        self.empties: list[Buffer] = []
        self.pass_configs: dict[str, Any] = {}
        self.causes: set[str] = set()
        self.has_lets = False
        self.faults: list[Finding] = []
        self.region = NameRegion(self.faults)
        self.integer_casts: set[str] = set()
        self.has_thread_count = False  # whether the open launch was given threads=
        self.annotations: dict[Buffer, str] = {}  # the first parameter that each was given to
        self.is_in_condition = False  # in an arm of a run-time `and`, `or` or `x if c else y`
        self.holding: list[Expr] = []  # the conditions of the `if` bodies that are open
        self.option_uses: set[tuple[str, Span | None]] = set()  # see retuning.py
        self._count = 0

    def kernel(self) -> Kernel:
        if self.launch is None:
            raise Unknown("this belongs inside `with T.Kernel(...)`")
        return self.launch

    def count(self) -> None:
        self._count += 1
        self.run.steps -= _STEPS_PER_STATEMENT
        if self._count > MAX_STATEMENTS:
            raise TooMuch(f"the kernel expands to more than {MAX_STATEMENTS:,} statements and buffers")

    def emit(self, statement: Statement) -> None:
        self.count()
        statement.line = self.run.line  # type: ignore[misc]
        self.body.append(statement)

    def unresolved(self, cause: str) -> None:
        """Record that the current statement could not be read. What follows from one cause is recorded once."""
        root = cause.partition(" (at ")[0]
        if root not in self.causes and len(self.causes) < _MAX_UNRESOLVED:
            self.causes.add(root)
            (self.body if self.launch else self.outside).append(Unresolved(cause, self.run.line))

    def stand_in(self, value: Any) -> Any:
        """Return `value`, or a run-time size in place of an unknown one, so that the rest can still be read."""
        if not isinstance(value, Opaque) or value.is_limit:
            return value
        self.unresolved(value.cause)
        return Var("unknown", "runtime", 0)

    @contextmanager
    def names_region(self, loop: Sequence[ast.stmt] = ()) -> Iterator[NameRegion]:
        outer, self.region = self.region, NameRegion(self.faults, loop)
        try:
            yield self.region
            self.region.close()
        finally:
            self.region = outer

    def inside(self, body: Sequence[Statement], fill: Callable[[Any], Any], value: Any) -> None:
        """Send what `fill(value)` emits to `body`."""
        outer, self.body = self.body, body  # type: ignore[assignment]
        try:
            returned = fill(value)
        finally:
            self.body = outer
        if type(returned) is tuple and self.run.depth > 1:
            raise Rejected(
                "a macro cannot return from inside a run-time `if` or loop", "Return a T.alloc_var after it."
            )
        if type(returned) is tuple:
            raise Unknown("`return` under a run-time condition or loop is not modelled")
        if returned is not None:
            message = "`break` or `continue` cannot leave a loop over a Python list under a run-time condition"
            raise Rejected(message, "Loop with T.serial, or put the rest of the body under an `else`.")

    def bind(self, scope: Scope, name: str, value: Any, *, is_counter: bool = False) -> None:
        """Give `name` a new value, as a parameter or a loop's variable gets one. A counter can fold to a number."""
        if scope.cells:
            scope.cells.pop(name, None)
        if type(value) is Buffer:
            if name != "_":
                value.name = name
            if value.scope == VARIABLE:
                value = scope.cells[name] = Load(value, (0,))
        elif type(value) is Var:
            if not value.name:
                changing(value).name = name
        elif isinstance(value, Expr):
            value = self.let(name, value)
        elif type(value) is TypedInt:
            value = int(value)  # a name makes it Python's again
        scope[name] = value
        is_pythons = isinstance(value, (tuple, list, int, float, str, Opaque))
        if name != "_" and (is_counter or not is_pythons or isinstance(value, (TypedFloat, Folded))):
            self.region.values.append((scope, name, value, self.run.line))

    def assign(self, scope: Scope, name: str, value: Any) -> None:
        """`name = value`, which stores through a `T.alloc_var` or a `T.Ref`."""
        if name in scope.cells and isinstance(value, (Expr, int, float)):
            cell = scope.cells[name]
            self.emit(Store(cell.buffer, cell.indices, plain(value)))
        elif name in scope.cells and isinstance(value, Opaque):
            value.fail()
        else:
            if isinstance(value, (int, float)) and name != "_" and not isinstance(value, Folded):
                self.region.numbers.setdefault((id(scope), name), (scope, scope.get(name, MISSING), self.run.line))
            self.bind(scope, name, value)

    def let(self, name: str, value: Expr) -> Expr:
        """Return what stands for `value` from here on: itself, if the simplifier would inline it."""
        if not value.accesses and (value.dtype in _INLINED_DTYPES or not self.launch) and is_pure(value):
            return value
        variable = Var(name, "let", dtype=value.dtype, value=value)
        self.has_lets = True
        self.emit(Let(variable, value))
        return variable


def is_pure(value: Expr) -> bool:
    return not any(type(part) is Op and part.name.startswith(_IMPURE) for part in subexpressions(value))


TRACER: ContextVar[Tracer | None] = ContextVar("tracer", default=None)


@contextmanager
def tracing(tracer: Tracer | None) -> Iterator[None]:
    """Send the statements that are emitted meanwhile to `tracer`. None is for code outside any kernel."""
    token = TRACER.set(tracer)
    try:
        yield
    finally:
        TRACER.reset(token)


def typed(value: Any) -> Any:
    """Return what a TileLang function has computed. In a kernel, a whole constant is then TVM's."""
    return TypedInt(value) if type(value) is int and TRACER.get() else value


def current() -> Tracer:
    tracer = TRACER.get()
    if tracer is None:
        raise Unknown("a TileLang operation is used outside a kernel")
    return tracer


def use_option(keyword: str) -> None:
    """Record that the current statement sets, or depends on, `num_stages`, `threads` or a swizzle's `enable`."""
    if tracer := TRACER.get():
        span = span_of(tracer.run.line)
        tracer.option_uses.add((keyword, span and span.written))
