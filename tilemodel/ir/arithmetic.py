"""Operators on kernel values, folded as far as the compiler's simplifier folds them."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from tilemodel.ir.analysis import bounds, known_divisor
from tilemodel.ir.buffers import Load, element_bits
from tilemodel.ir.errors import Rejected
from tilemodel.ir.expressions import Affine, Expr, Index, Op, Value, Var, add, affine, affine_parts, multiply

INDEX_DTYPES = frozenset({"int32", "int64", "uint32", "uint64"})
ON_CONSTANTS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "floordiv", "lt", "le", "gt", "ge", "eq", "ne")},
    "div": operator.truediv,
    "floormod": operator.mod,
    "min": min,
    "max": max,
    "bitwise_and": operator.and_,
    "bitwise_or": operator.or_,
    "bitwise_xor": operator.xor,
    "shift_left": operator.lshift,
    "shift_right": operator.rshift,
    "and": lambda a, b: bool(a and b),
    "or": lambda a, b: bool(a or b),
}
# For an analysis that gives the variables numbers: all that it can then work out.
ON_NUMBERS: dict[str, Callable[..., Any]] = {
    **ON_CONSTANTS,
    "cast": lambda value: value,
    "not": operator.not_,
    "if_then_else": lambda test, then, otherwise: then if test else otherwise,
    "Select": lambda test, then, otherwise: then if test else otherwise,
}
COMPARISONS = frozenset({"lt", "le", "gt", "ge", "eq", "ne"})


class TypedFloat(float):
    """A constant that was cast, as in `T.float16(1)`. A plain float is a float32."""

    __slots__ = ("dtype",)
    dtype: str


def dtype_of(value: Value) -> str:
    if isinstance(value, Expr | TypedFloat):
        return value.dtype
    return "float32" if isinstance(value, float) else "bool" if type(value) is bool else "int32"


def is_index(value: object) -> bool:
    """Tell whether `value` is an integer that index arithmetic applies to."""
    return value.dtype in INDEX_DTYPES if isinstance(value, Expr) else isinstance(value, int)


def floordiv(left: Index, right: Index) -> Index:
    """Return `left // right`, with whole multiples of a constant divisor taken out."""
    if isinstance(right, Expr) or right <= 0:
        return _unsimplified("floordiv", left, right)
    whole, rest = _split(left, right)
    low, high = bounds(rest)
    if high - low < right and low // right == high // right:
        return add(whole, int(low // right))
    return add(whole, Op("floordiv", (rest, right)))


def floormod(left: Index, right: Index) -> Index:
    """Return `left % right`, with whole multiples of a constant divisor dropped."""
    if isinstance(right, Expr) or right <= 0:
        return _unsimplified("floormod", left, right)
    rest = _split(left, right)[1]
    low, high = bounds(rest)
    if low >= 0 and high < right:
        return rest
    return 0 if known_divisor(rest) % right == 0 else Op("floormod", (rest, right))


def ceildiv(left: Index, right: Index) -> Index:
    """Return `left / right`, rounded up."""
    return floordiv(left + right - 1, right)


def _unsimplified(name: str, left: Index, right: Index) -> Index:
    if right == 0:
        raise Rejected("an index is divided by zero", "Check the divisor on this line.")
    return (
        Op(name, (left, right))
        if isinstance(left, Expr) or isinstance(right, Expr)
        else ON_CONSTANTS[name](left, right)
    )


def _split(value: Index, divisor: int) -> tuple[Index, Index]:
    """Return (q, r) with `value == q * divisor + r`, where q takes every term that it can."""
    terms, constant = affine_parts(value)
    whole = {term: factor // divisor for term, factor in terms.items() if factor % divisor == 0}
    rest = {term: factor for term, factor in terms.items() if factor % divisor}
    return affine(whole, constant // divisor), affine(rest, constant % divisor)


def _extreme(name: str, left: Index, right: Index) -> Index:
    low, high = bounds(add(left, right, -1))
    if high <= 0 or low >= 0:
        return left if (high <= 0) == (name == "min") else right
    return Op(name, (left, right))


def _compare(name: str, left: Index, right: Index) -> Index:
    low, high = bounds(add(left, right, -1))
    test = ON_CONSTANTS[name]
    if test(low, 0) == test(high, 0) and not (name in ("eq", "ne") and low < 0 < high):
        return bool(test(low, 0))
    return Op(name, (left, right), "bool")


def _shift(name: str, left: Index, right: Index) -> Index:
    """The simplifier does not turn a shift into a product or a quotient, so most passes cannot see through one."""
    return left if right == 0 else Op(name, (left, right))


_ON_INDICES: dict[str, Callable[[Any, Any], Index]] = {
    "add": add,
    "sub": lambda a, b: add(a, b, -1),
    "mul": multiply,
    "div": floordiv,
    "floordiv": floordiv,
    "floormod": floormod,
    "min": lambda a, b: _extreme("min", a, b),
    "max": lambda a, b: _extreme("max", a, b),
    "shift_left": lambda a, b: _shift("shift_left", a, b),
    "shift_right": lambda a, b: _shift("shift_right", a, b),
}


def binary(name: str, left: Value, right: Value) -> Any:
    """Apply the operator that `Op` calls `name` to two values."""
    if not isinstance(left, Expr) and not isinstance(right, Expr):
        return ON_CONSTANTS[name](left, right)
    if name in ("and", "or"):
        for one, other in ((left, right), (right, left)):
            if not isinstance(one, Expr):
                return other if bool(one) == (name == "and") else bool(one)
        return Op(name, (left, right), "bool")
    if is_index(left) and is_index(right):
        if name in _ON_INDICES:
            return _ON_INDICES[name](left, right)
        if name in COMPARISONS:
            return _compare(name, left, right)  # type: ignore[arg-type]
    is_mask = name.startswith("bitwise") and all(isinstance(x, int) or dtype_of(x) == "bool" for x in (left, right))
    return Op(name, (left, right), "bool" if name in COMPARISONS or is_mask else common_dtype(left, right))


@cache
def _rank(dtype: str) -> tuple[bool, bool, int, bool]:
    return "float" in dtype, dtype != "bool", element_bits(dtype), dtype.startswith(("uint", "float"))


def common_dtype(left: Value, right: Value) -> str:
    """Return the type in which two operands meet: a float beats an integer, and a wide type a narrow one.

    Here a whole constant leaves a narrow integer as it is, though TVM widens that to int32.
    """
    for one, other in ((left, right), (right, left)):
        if isinstance(one, Expr) and isinstance(other, int) and one.dtype != "bool":
            return one.dtype
    return max(dtype_of(left), dtype_of(right), key=_rank)


def negate(condition: Value) -> Index:
    """Return `not condition`."""
    return Op("not", (condition,), "bool") if isinstance(condition, Expr) else not condition


def select(condition: Value, then: Value, otherwise: Value) -> Value:
    """Return `T.if_then_else(condition, then, otherwise)`."""
    if not isinstance(condition, Expr):
        return then if condition else otherwise
    return Op("if_then_else", (condition, then, otherwise), common_dtype(then, otherwise))


def cast(value: Value, dtype: str) -> Value:
    """Return `value` as `dtype`. A cast between index types changes no index, so it leaves no trace.

    The exception is one that narrows a value from memory, which changes what can be done with it.
    """
    if not isinstance(value, Expr):
        if dtype == "bool" or ("int" in dtype and abs(value) < 2**64):
            return bool(value) if dtype == "bool" else int(value)
        constant = TypedFloat(value)
        constant.dtype = dtype
        return constant
    if dtype in INDEX_DTYPES and value.dtype in INDEX_DTYPES:
        return Op("cast", (value,), dtype) if dtype.endswith("32") and is_wide_data(value) else value
    return value if value.dtype == dtype else Op("cast", (value,), dtype)


def is_wide_data(value: object) -> bool:
    """Tell whether `value` is a 64-bit integer that comes from memory. A sum has the type of its widest term."""
    if type(value) is Affine:
        return any(map(is_wide_data, value.terms))
    is_data = isinstance(value, Expr) and (value.accesses or (type(value) is Var and value.kind == "let"))
    return bool(is_data) and dtype_of(value).endswith("int64")  # type: ignore[arg-type]


def substitute(value: Any, values: Mapping[Var, Index]) -> Any:
    """Return `value` with variables replaced, folded again: a number, if nothing symbolic is left."""
    if type(value) is Var:
        return values.get(value, value)
    if type(value) is Affine:
        return sum((substitute(term, values) * factor for term, factor in value.terms.items()), value.constant)
    if type(value) is Load:
        return Load(value.buffer, tuple(substitute(index, values) for index in value.indices))
    if type(value) is not Op:
        return value
    args = tuple(substitute(arg, values) for arg in value.args)
    if value.name in ON_CONSTANTS:
        return binary(value.name, *args)
    if value.name == "cast":
        return cast(args[0], value.dtype)
    if value.name == "not":
        return negate(*args)
    return select(*args) if value.name == "if_then_else" else Op(value.name, args, value.dtype)
