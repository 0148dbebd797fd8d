"""Pictures for the chapter on what a load costs."""

from collections.abc import Callable, Iterator
from itertools import product

from tilemodel.core.markup import Markup
from tilemodel.explorers.kit import palette, svg

_SIDE = 8  # of the tile, and the number of banks
_CELL = 15
_TOP = 20
_ADDRESSES: dict[str, Callable[[int, int], int]] = {
    "plain": lambda i, j: i * _SIDE + j,
    "padded": lambda i, j: i * (_SIDE + 1) + j,
    "swizzled": lambda i, j: i * _SIDE + (j ^ i),
}


def _memory(left: float, name: str, column: int) -> Iterator[Markup]:
    stored = {_ADDRESSES[name](i, j): j for i, j in product(range(_SIDE), repeat=2)}
    yield svg.label(left + _SIDE * _CELL / 2, 8, name, anchor="middle", font_weight=600)
    for address in range(max(stored) + 1):
        row, bank = divmod(address, _SIDE)
        j = stored.get(address)
        fill = palette.GREY if j is None else palette.BLUE if j == column else None
        yield svg.box(left + bank * _CELL, _TOP + row * _CELL, _CELL, _CELL, fill, "" if j is None else str(j))


def column_in_banks(column: int) -> Markup:
    """A small tile as it lies in memory in three ways, with each element's column, and one column lit."""
    pitch, bottom = (svg.WIDTH - 2 - _SIDE * _CELL) / (len(_ADDRESSES) - 1), _TOP + (_SIDE + 1) * _CELL
    return svg.picture(
        bottom + 22,
        *(_memory(1 + index * pitch, name, column) for index, name in enumerate(_ADDRESSES)),
        svg.label(
            svg.WIDTH / 2, bottom + 13, f"{_SIDE} banks across; each cell shows its element's j", anchor="middle"
        ),
        alt="Where one column of a tile lies among the banks.",
    )
