"""What can be proved about an expression: its range, its divisors, and what it depends on."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from math import gcd, inf

from tilemodel.ir.buffers import Load, Pointer
from tilemodel.ir.expressions import Affine, Expr, Index, Op, Value, Var, affine_parts

Bounds = tuple[float, float]
UNBOUNDED: Bounds = (-inf, inf)
_MOST_NESTED_RANGES = 3
_WIDEST_BITS = 64


def bounds(value: Value | str) -> Bounds:
    """Return the least and greatest value, inclusive. A finite bound of an integer is an int; no bound is infinite."""
    if type(value) is Var:
        return -inf if value.low is None else value.low, inf if value.high is None else value.high
    if type(value) is Affine:
        low: float = value.constant
        high = low
        for term, factor in value.terms.items():
            least, most = bounds(term)
            low += factor * (least if factor > 0 else most)
            high += factor * (most if factor > 0 else least)
        return low, high
    if isinstance(value, (int, float)):
        return value, value
    if type(value) is Op and value.name in _BOUND_RULES and "int" in value.dtype:
        return _BOUND_RULES[value.name](bounds(value.args[-2]), bounds(value.args[-1]))
    return UNBOUNDED


def greatest(value: Index) -> float:
    """Return an upper bound that also uses run-time ranges: `row - rows` is negative if `row` counts up to `rows`."""
    best = bounds(value)[1]
    for _ in range(_MOST_NESTED_RANGES):
        terms = affine_parts(value)[0].items()
        slack = [(term.last - term) * n for term, n in terms if type(term) is Var and term.last is not None and n > 0]
        if not slack:
            break
        value = sum(slack, value)
        best = min(best, bounds(value)[1])
    return best


def _product_bounds(left: Bounds, right: Bounds) -> Bounds:
    corners = [a * b if a and b else 0 for a in left for b in right]
    return min(corners), max(corners)


def _quotient_bounds(left: Bounds, right: Bounds) -> Bounds:
    if right[0] <= 0:
        return UNBOUNDED
    corners = [a if abs(a) == inf else -(a < 0) if b == inf else a // b for a in left for b in right]
    return min(corners), max(corners)


def _power_bounds(places: Bounds) -> Bounds:
    return (2 ** places[0], 2 ** places[1]) if places[0] >= 0 and places[1] < _WIDEST_BITS else UNBOUNDED


def _xor_bounds(left: Bounds, right: Bounds) -> Bounds:
    most = max(left[1], right[1])
    return (0, (1 << most.bit_length()) - 1) if min(left[0], right[0]) >= 0 and isinstance(most, int) else UNBOUNDED


_BOUND_RULES: dict[str, Callable[[Bounds, Bounds], Bounds]] = {
    "mul": _product_bounds,
    "floordiv": _quotient_bounds,
    "shift_left": lambda a, b: _product_bounds(a, _power_bounds(b)),
    "shift_right": lambda a, b: _quotient_bounds(a, _power_bounds(b)),
    "floormod": lambda a, b: (0, min(b[1] - 1, a[1] if a[0] >= 0 else inf)) if b[0] > 0 else UNBOUNDED,
    "min": lambda a, b: (min(a[0], b[0]), min(a[1], b[1])),
    "max": lambda a, b: (max(a[0], b[0]), max(a[1], b[1])),
    "if_then_else": lambda a, b: (min(a[0], b[0]), max(a[1], b[1])),
    "bitwise_and": lambda a, b: (0, min(x[1] for x in (a, b) if x[0] >= 0)) if max(a[0], b[0]) >= 0 else UNBOUNDED,
    "bitwise_xor": _xor_bounds,
}


def known_divisor(value: Value | str) -> int:
    """Return the greatest number known to divide `value`; 0 for the constant 0, which everything divides.

    Like the compiler's own analysis (modular_set.cc), it knows none for `x << n`.
    """
    if type(value) is Affine:
        divisor = abs(value.constant)
        for term, factor in value.terms.items():
            divisor = gcd(divisor, factor * known_divisor(term))
        return divisor
    if type(value) is Op:
        if value.name == "mul":
            return known_divisor(value.args[0]) * known_divisor(value.args[1])
        if value.name == "shift_right" and type(places := value.args[1]) is int and 0 <= places < _WIDEST_BITS:
            quotient, rest = divmod(known_divisor(value.args[0]), 1 << places)
            return 1 if rest else quotient
        if value.name in ("floormod", "min", "max", "if_then_else"):
            return gcd(known_divisor(value.args[-2]), known_divisor(value.args[-1]))
    return abs(value) if isinstance(value, int) else 1


def subexpressions(*values: object) -> list[Expr]:
    """Return `values` and every expression inside them. A let variable is a leaf: its `value` is not entered."""
    found, pending = [], [*values]
    while pending:
        node = pending.pop()
        if not isinstance(node, Expr):
            continue
        found.append(node)
        if type(node) is Affine:
            pending += node.terms
        elif type(node) is Op:
            pending += node.args
        elif type(node) is Load:
            pending += node.indices
        elif type(node) is Pointer:
            pending += node.region.starts
    return found


def variables(*values: object) -> set[Var]:
    """Return the variables that appear in `values`."""
    return {node for node in subexpressions(*values) if type(node) is Var}


def has_bit_operation(*values: object) -> bool:
    """Tell whether any of `values` holds a shift, `&`, `|`, `^` or `~`. To most passes those are opaque calls."""
    return any(type(part) is Op and part.name.startswith(("bitwise", "shift")) for part in subexpressions(*values))


def all_constant(values: Iterable[object]) -> bool:
    """Tell whether every one of `values` is a plain whole number."""
    return all(type(value) is int for value in values)


def accesses(value: object) -> tuple[Load | Pointer, ...]:
    """Return the loads and pointers in `value`; a constant has none."""
    return value.accesses if isinstance(value, Expr) else ()
