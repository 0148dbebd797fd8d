"""Which of many statements touch a region, without comparing it with each of them."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator

from tilemodel.ir.buffers import Buffer, Region
from tilemodel.ir.expressions import Index, affine_parts
from tilemodel.ir.tree import may_overlap

_Entry = tuple[Region, list[int]]


def _constant(start: Index) -> int:
    return affine_parts(start)[1]


class _Shifted:
    """Regions that differ only by constant shifts, in order along the axis on which they differ most."""

    def __init__(self, entries: list[_Entry]) -> None:
        axes = range(len(entries[0][0].starts) if len(entries) > 1 else 0)
        self.axis = max(axes, key=lambda axis: len({region.starts[axis] for region, _ in entries}), default=None)
        self.entries = entries if self.axis is None else sorted(entries, key=self._place)

    def _place(self, entry: _Entry) -> int:
        return _constant(entry[0].starts[self.axis or 0])

    def near(self, region: Region) -> list[_Entry]:
        if self.axis is None:
            return self.entries
        first, start, extent = self.entries[0][0], region.starts[self.axis], region.extents[self.axis]
        own = first.extents[self.axis]
        if not (isinstance(start - first.starts[self.axis], int) and isinstance(own, int) and isinstance(extent, int)):
            return self.entries
        low, high = (bisect_left(self.entries, _constant(start) + to, key=self._place) for to in (1 - own, extent))
        return self.entries[low:high]


class RegionIndex:
    """Made from the regions of each statement in turn. A statement is known by its position."""

    def __init__(self, regions_by_statement: Iterable[Iterable[Region]]) -> None:
        self._regions: dict[Buffer, list[tuple[Region, int]]] = defaultdict(list)
        self._groups: dict[Buffer, list[_Shifted]] = {}
        for position, regions in enumerate(regions_by_statement):
            for region in regions:
                self._regions[region.buffer].append((region, position))

    def _grouped(self, buffer: Buffer) -> list[_Shifted]:
        if buffer not in self._groups:
            alike: dict[object, dict[object, _Entry]] = defaultdict(dict)
            for region, position in self._regions[buffer]:
                shape = region.extents, *(start - _constant(start) for start in region.starts)
                alike[shape].setdefault(region.starts, (region, []))[1].append(position)
            self._groups[buffer] = [_Shifted(list(group.values())) for group in alike.values()]
        return self._groups[buffer]

    def overlapping(self, regions: Iterable[Region]) -> Iterator[list[int]]:
        """For each distinct region that may overlap one of `regions`, the positions of its statements, in order."""
        for region in regions:
            for group in self._grouped(region.buffer):
                yield from (positions for other, positions in group.near(region) if may_overlap(region, other))
