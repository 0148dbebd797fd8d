"""Which elements an access touches, over all the threads and inner iterations that run it."""

from collections.abc import Container
from math import inf
from typing import NamedTuple

from tilemodel.ir.analysis import bounds, variables
from tilemodel.ir.buffers import Buffer, Region
from tilemodel.ir.expressions import Expr, Index, Var, affine, affine_parts


class Interval(NamedTuple):
    """The indices from `base + low` to `base + high`. `base` is a value that is the same for all threads."""

    base: Index
    low: float
    high: float


_ANYWHERE = Interval(0, -inf, inf)


class Footprint(NamedTuple):
    """A box around the elements. Its tests say yes only where the run-time parts of the two boxes cancel."""

    buffer: Buffer
    axes: tuple[Interval, ...]

    @property
    def is_bounded(self) -> bool:
        return _ANYWHERE not in self.axes

    @property
    def is_whole(self) -> bool:
        sides = zip(self.axes, self.buffer.shape, strict=True)
        return all(axis.base == 0 and axis.low <= 0 and axis.high >= bounds(size)[1] - 1 for axis, size in sides)

    def meets(self, other: "Footprint") -> bool:
        if self.buffer is not other.buffer:  # two views of one allocation
            return self.is_whole or other.is_whole
        pairs = zip(self.axes, other.axes, strict=True)
        return all(_ANYWHERE in (a, b) or (a.base == b.base and a.low <= b.high and b.low <= a.high) for a, b in pairs)

    def contains(self, other: "Footprint") -> bool:
        if not self.is_bounded or self.is_whole or self.buffer is not other.buffer:
            return self.is_bounded and self.is_whole
        pairs = zip(self.axes, other.axes, strict=True)
        return all(a.base == b.base and a.low <= b.low and b.high <= a.high for a, b in pairs)


def footprint(region: Region, inner: Container[Var]) -> Footprint:
    """`inner` has the variables that take many values, besides those of threads and of `T.Parallel`."""
    sides = zip(region.starts, region.extents, strict=True)
    return Footprint(region.buffer, tuple(_interval(start, extent, inner) for start, extent in sides))


def _interval(start: Index, extent: Index, inner: Container[Var]) -> Interval:
    terms, constant = affine_parts(start)
    fixed: dict[Expr, int] = {}
    varying: dict[Expr, int] = {}
    for term, factor in terms.items():
        varies = term.accesses or any(v.kind in ("thread", "parallel") or v in inner for v in variables(term))
        (varying if varies else fixed)[term] = factor
    low, high = bounds(affine(varying, constant))
    high += bounds(extent)[1] - 1
    return Interval(affine(fixed, 0), low, high) if high - low < inf else _ANYWHERE
