"""Carver's walk over tiles: best first, from the tile of one element upward."""

from heapq import heappop, heappush
from typing import NamedTuple

from tilemodel.core.sizes import divisors
from tilemodel.models.carver.cost import Costing, TileScore
from tilemodel.models.carver.loops import Sides
from tilemodel.models.carver.rstep import one_rung_up

VISIT_LIMIT = 2000
_EXTRA_SIDES = (2, 4, 8, 16, 32)  # tried whether or not they divide


class Walk(NamedTuple):
    """The tiles that a search scored, in order, and whether it stopped at its limit with more to see."""

    visited: list[TileScore]
    cut_short: bool

    def ranking(self) -> list[TileScore]:
        """The valid tiles, best first. Equals stay in the order visited."""
        return sorted((score for score in self.visited if score.valid), key=lambda score: score.priority or 0)


def side_ladder(extent: int) -> list[int]:
    return sorted({*divisors(extent), *(side for side in _EXTRA_SIDES if side < extent)})


def search(costing: Costing, rstep: Sides) -> Walk:
    """Take the best tile not yet expanded and score its larger neighbours, last axis first (default.py:96-134)."""
    ladders = [side_ladder(extent) for extent in costing.loops.space]
    visited: dict[Sides, TileScore] = {}
    frontier: list[tuple[float, Sides]] = []

    def visit(block: Sides) -> None:
        score = visited[block] = costing.score(block, rstep)
        if score.priority is not None:
            heappush(frontier, (score.priority, block))

    visit((1,) * len(ladders))
    while frontier and len(visited) <= VISIT_LIMIT:
        _, block = heappop(frontier)
        for neighbour in reversed(list(one_rung_up(block, ladders))):
            if neighbour not in visited:
                visit(neighbour)
    return Walk(list(visited.values()), cut_short=bool(frontier))
