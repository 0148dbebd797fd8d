"""Index maps as digits. A `Digit` takes `x // place % extent` and multiplies it by `stride`; a map is a sum of digits.

The parts of a layout (element to thread, element to address) and accesses (iteration to element) are all such maps,
between row-major flat indices, so that layout inference is little more than `compose` and `invert`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from tilemodel.core.sizes import ceil_div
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
    result: list[Digit] = []
    for place, extent, stride in sorted(digits):
        if result and result[-1][0] * result[-1][1] == place and result[-1][2] * result[-1][1] == stride:
            result[-1] = (result[-1][0], result[-1][1] * extent, result[-1][2])
        elif extent > 1:
            result.append((place, extent, stride))
    return tuple(result)


def identity(extent: int) -> IndexMap:
    return ((1, extent, 1),) if extent > 1 else ()


def evaluate(digits: IndexMap, index: int) -> int:
    return sum(index // place % extent * stride for place, extent, stride in digits)


def overlaps(digits: IndexMap) -> bool:
    """Whether adding the digits up can carry from one into another, as in `i + j`."""
    most = 0
    for stride, extent in sorted((stride, extent) for _, extent, stride in digits):
        if stride <= most:
            return True
        most += stride * (extent - 1)
    return False


@lru_cache(maxsize=1024)
def has(digits: IndexMap, part: Digit) -> bool:
    """Whether `part` is one of the digits, or a piece of one."""
    low, length, step = part
    return any(
        low % place == 0 and place * extent % (low * length) == 0 and stride * low == step * place
        for place, extent, stride in digits
    )


@lru_cache(maxsize=1024)
def compose(first: IndexMap, second: IndexMap) -> IndexMap:
    """Return the map that applies `first`, whose digits must not overlap, and then `second`."""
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


@lru_cache(maxsize=1024)
def invert(digits: IndexMap) -> IndexMap:
    return joined([(stride, extent, place) for place, extent, stride in digits])


@lru_cache(maxsize=1024)
def complement(digits: IndexMap, extent: int) -> IndexMap:
    """Return the map that numbers, in order, the indices below `extent` that `digits` cannot tell apart."""
    starts, ends = [1, *(place * length for place, length, _ in digits)], [*(place for place, _, _ in digits), extent]
    return packed((start, ceil_div(end, start)) for start, end in zip(starts, ends, strict=True))


def packed(parts: Iterable[tuple[int, int]]) -> IndexMap:
    """Return the map that strings these (place, extent) of an index together, the first of them fastest."""
    digits, stride = [], 1
    for place, extent in parts:
        digits.append((place, extent, stride))
        stride *= extent
    return joined(digits)


def count(digits: IndexMap) -> int:
    """Return how many different values the map takes."""
    total = 1
    for _, extent, _ in digits:
        total *= extent
    return total


def element_count(extents: tuple[Index, ...]) -> int:
    """Return the product of `extents`, or 0 if it is not a constant."""
    count = 1
    for extent in extents:
        count *= extent if isinstance(extent, int) else 0
    return count


def flat_places(variables: tuple[Var, ...], extents: tuple[Index, ...]) -> dict[Var, Digit]:
    """Return where each variable lies in their row-major flat index."""
    places, place = {}, 1
    for variable, extent in zip(reversed(variables), reversed(extents), strict=True):
        size = extent if isinstance(extent, int) else 1
        places[variable] = (place, size, 1)
        place *= size
    return places


def index_map_of(value: Index, variables: Mapping[Var, Digit]) -> IndexMap:
    """Return `value` as a map of the flat index that `variables` make up. Terms without them are left out."""
    found: list[Digit] = []
    for term, factor in affine_parts(value)[0].items():
        inner: IndexMap = ()
        if type(term) is Var:
            inner = (variables[term],) if term in variables else ()
        elif type(term) is Op and term.name in ("floordiv", "floormod") and isinstance(term.args[1], int):
            inner = _divided(term, term.args[1], variables)
        elif not variables.keys().isdisjoint(analysis.variables(term)):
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
    if affine_parts(dividend)[1] or divisor < 1 or overlaps(inner):
        raise Irregular
    above = max(extent * stride for _, extent, stride in inner)
    return compose(inner, ((divisor, above, 1) if term.name == "floordiv" else (1, divisor, 1),))
