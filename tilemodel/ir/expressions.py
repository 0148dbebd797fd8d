"""Values that are not known until a kernel runs: indices, conditions and element arithmetic.

A constant is a plain Python number. Integer sums are kept as one `Affine` form, so that `(k + 1) * 64 - k * 64` is 64
without any further simplification. Expressions compare by structure (variables by identity) and are never changed.
Build them with the operators or with `arithmetic`; ask questions of them with `analysis`.
"""

from __future__ import annotations

from typing import Any, TypeAlias


class Expr:
    """A symbolic value. `size` counts its nodes; `accesses` lists its loads and pointers, innermost first."""

    __slots__ = ("accesses", "dtype", "size")
    accesses: tuple[Any, ...]  # each a Load or a Pointer, which are defined with the buffers
    dtype: str
    size: int

    def __add__(self, other: Index) -> Index:
        return add(self, other)

    def __radd__(self, other: Index) -> Index:
        return add(other, self)

    def __sub__(self, other: Index) -> Index:
        return add(self, other, -1)

    def __rsub__(self, other: Index) -> Index:
        return add(other, self, -1)

    def __mul__(self, other: Index) -> Index:
        return multiply(self, other)

    def __rmul__(self, other: Index) -> Index:
        return multiply(other, self)


Index: TypeAlias = int | Expr
Value: TypeAlias = int | float | Expr


class Var(Expr):
    """A named value between `low` and `high` inclusive (None: no bound).

    `kind` is "loop", "parallel", "block", "thread", "runtime" (a size or scalar given at launch), "let" (`value` is
    what it was bound to) or "layout" (an argument of a layout's function). A counter whose range is known only at run
    time goes up to `last`.
    """

    __slots__ = ("high", "kind", "last", "low", "name", "value")

    def __init__(
        self,
        name: str,
        kind: str,
        low: int | None = None,
        high: int | None = None,
        *,
        dtype: str = "int32",
        value: Expr | None = None,
        last: Index | None = None,
    ) -> None:
        self.name = name
        self.kind = kind
        self.low = low
        self.high = high
        self.dtype = dtype
        self.value = value
        self.last = last
        self.size = 1
        self.accesses = ()

    def __repr__(self) -> str:
        return self.name


class Affine(Expr):
    """`constant` plus each term times its coefficient. No term is itself an `Affine`, and no coefficient is 0."""

    __slots__ = ("constant", "terms")

    def __init__(self, terms: dict[Expr, int], constant: int) -> None:
        self.terms = terms
        self.constant = constant
        self.dtype = "int32"
        self.size = 1
        self.accesses = ()
        for term in terms:
            self.size += term.size
            self.accesses += term.accesses

    def __eq__(self, other: object) -> bool:
        return type(other) is Affine and self.constant == other.constant and self.terms == other.terms

    def __hash__(self) -> int:
        return hash((frozenset(self.terms.items()), self.constant))

    def __repr__(self) -> str:
        parts = [f"{term} * {factor}" if factor != 1 else str(term) for term, factor in self.terms.items()]
        return "(" + " + ".join([*parts, str(self.constant)] if self.constant else parts) + ")"


class Op(Expr):
    """Any other operation.

    Operators are named add, sub, mul, div, floordiv, floormod, min, max, neg, lt, le, gt, ge, eq, ne, and, or, not,
    bitwise_and, bitwise_or, bitwise_xor, bitwise_not, shift_left, shift_right, cast (to `dtype`) and if_then_else.
    An intrinsic keeps its TileLang name (exp2, infinity, Select, call_extern, ...).
    """

    __slots__ = ("args", "name")

    def __init__(self, name: str, args: tuple[Value | str, ...], dtype: str = "int32") -> None:
        self.name = name
        self.args = args
        self.dtype = dtype
        self.size = 1
        self.accesses = ()
        for arg in args:
            if isinstance(arg, Expr):
                self.size += arg.size
                self.accesses += arg.accesses

    def __eq__(self, other: object) -> bool:
        return type(other) is Op and (self.name, self.dtype, self.args) == (other.name, other.dtype, other.args)

    def __hash__(self) -> int:
        return hash((self.name, self.args))

    def __repr__(self) -> str:
        return f"{self.name}({', '.join(map(str, self.args))})"


def affine_parts(value: Index) -> tuple[dict[Expr, int], int]:
    """Return the terms and the constant of any integer value. The terms must not be changed."""
    if type(value) is Affine:
        return value.terms, value.constant
    return ({value: 1}, 0) if isinstance(value, Expr) else ({}, value)


def affine(terms: dict[Expr, int], constant: int) -> Index:
    """Return the simplest value with these terms and this constant."""
    if not terms:
        return constant
    if not constant and len(terms) == 1:
        ((term, factor),) = terms.items()
        if factor == 1:
            return term
    return Affine(terms, constant)


def add(left: Index, right: Index, sign: int = 1) -> Index:
    """Return `left + sign * right`."""
    terms, constant = affine_parts(left)
    if not isinstance(right, Expr):
        return affine(terms, constant + sign * right)
    more, offset = affine_parts(right)
    terms = terms.copy()
    for term, factor in more.items():
        if total := terms.get(term, 0) + sign * factor:
            terms[term] = total
        else:
            del terms[term]
    return affine(terms, constant + sign * offset)


def multiply(left: Index, right: Index) -> Index:
    """Return the product of two integer values."""
    if isinstance(right, Expr):
        if isinstance(left, Expr):
            return Op("mul", (left, right))
        left, right = right, left
    scale: int = right  # type: ignore[assignment]
    if not scale:
        return 0
    terms, constant = affine_parts(left)
    return affine({term: factor * scale for term, factor in terms.items()}, constant * scale)
