"""Index maps as digits. A `Digit` takes `x // place % extent` and multiplies it by `stride`; a map is a sum of digits.

Layouts (element to thread) and accesses (iteration to element) are both such maps, between row-major flat indices, so
that layout inference is little more than `compose` and `invert`.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tilemodel.ir import analysis
from tilemodel.ir.expressions import Index, Op, Var, affine_parts

Digit = tuple[int, int, int]  # place, extent, stride
IndexMap = tuple[Digit, ...]  # in order of place, with neighbours joined, so that equal maps are equal tuples


class Irregular(Exception):
    """The map has no exact form as digits."""


class Skewed(Irregular):
    """The digits of two maps do not line up, as when rows of 96 elements are dealt to 128 threads."""


def joined(digits: Sequence[Digit]) -> IndexMap:
    """Return the one standard form of a map."""
    if len(digits) == 1:
        return (digits[0],) if digits[0][1] > 1 else ()
    result: list[Digit] = []
    for place, extent, stride in sorted(digits):
        if result and result[-1][0] * result[-1][1] == place and result[-1][2] * result[-1][1] == stride:
            result[-1] = (result[-1][0], result[-1][1] * extent, result[-1][2])
        elif extent > 1:
            result.append((place, extent, stride))
    return tuple(result)


def compose(first: IndexMap, second: IndexMap) -> IndexMap:
    """Return the map that applies `first`, then `second`."""
    result = []
    for place, extent, stride in first:
        top = stride * extent
        for next_place, next_extent, next_stride in second:
            next_top = next_place * next_extent
            low = stride if stride > next_place else next_place
            high = top if top < next_top else next_top
            if low < high:
                if low % stride or low % next_place or high % low or top % high or next_top % high:
                    raise Skewed
                result.append((place * low // stride, high // low, next_stride * low // next_place))
            elif stride > next_top and stride % next_top:  # each step carries into the lower digit
                raise Skewed
    return joined(result)


def invert(digits: IndexMap) -> IndexMap:
    return joined([(stride, extent, place) for place, extent, stride in digits])


def count(digits: IndexMap) -> int:
    """Return how many different values the map takes."""
    total = 1
    for _, extent, _ in digits:
        total *= extent
    return total


def index_map_of(value: Index, variables: Mapping[Var, Digit]) -> IndexMap:
    """Return `value` as a map of the flat index that `variables` make up. Terms without them are left out."""
    found: list[Digit] = []
    for term, factor in affine_parts(value)[0].items():
        inner: IndexMap = ()
        if type(term) is Var:
            inner = (variables[term],) if term in variables else ()
        elif type(term) is Op and term.name in ("floordiv", "floormod") and isinstance(term.args[1], int):
            inner = _divided(term, term.args[1], variables)
        elif _mentions(term, variables):
            raise Irregular
        if inner and factor < 0:
            raise Irregular
        found += [(place, extent, stride * factor) for place, extent, stride in inner]
    return joined(found)


def _divided(term: Op, divisor: int, variables: Mapping[Var, Digit]) -> IndexMap:
    dividend: Index = term.args[0]  # type: ignore[assignment]
    inner = index_map_of(dividend, variables)
    if not inner:
        return ()
    if affine_parts(dividend)[1] or divisor < 1:
        raise Irregular
    above = max(extent * stride for _, extent, stride in inner)
    return compose(inner, ((divisor, above, 1) if term.name == "floordiv" else (1, divisor, 1),))


def _mentions(term: object, variables: Mapping[Var, Digit]) -> bool:
    return not variables.keys().isdisjoint(analysis.variables(term))
