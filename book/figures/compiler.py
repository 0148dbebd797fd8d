"""Pictures for the chapter that follows one kernel through the compiler."""

from collections.abc import Iterator

from tilemodel.core.markup import Markup
from tilemodel.explorers.kit import palette, svg

_CELL = 26
_TILES = 4
_SIDE = _TILES * _CELL


def _matrix(left: float, name: str, axes: str, colour: str, row: int, column: int, *, walks: bool) -> Iterator[Markup]:
    """A matrix of tiles with one of them lit, and faintly the rest of its row if the block `walks` along it."""
    yield svg.label(left + _SIDE / 2, 8, f"{name} ({axes})", anchor="middle", font_weight=600)
    if walks:
        yield svg.box(left, 22 + row * _CELL, _SIDE, _CELL, colour, fill_opacity=0.3)
    yield svg.box(left + column * _CELL, 22 + row * _CELL, _CELL, _CELL, colour)
    for down in range(_TILES):
        yield from (svg.box(left + across * _CELL, 22 + down * _CELL, _CELL, _CELL, None) for across in range(_TILES))


def one_block(bx: int, by: int, k: int) -> Markup:
    """What the block at (`bx`, `by`) holds in step `k`, and where it keeps it."""
    tiles = (
        (8, "A", "M × K", palette.BLUE, by, k, "A_shared", f"by = {by}, k = {k}"),
        (148, "B", "N × K", palette.ORANGE, bx, k, "B_shared", f"bx = {bx}, k = {k}"),
        (288, "C", "M × N", palette.GREEN, by, bx, "C_local", f"by = {by}, bx = {bx}"),
    )
    parts: list[object] = []
    for left, name, axes, colour, row, column, buffer, place in tiles:
        middle, is_input = left + _SIDE / 2, name != "C"
        parts += [
            _matrix(left, name, axes, colour, row, column, walks=is_input),
            svg.label(middle, 138, place, anchor="middle"),
            svg.label(middle, 160, "↓ every step" if is_input else "↑ once, at the end", anchor="middle"),
            svg.box(left + 12, 176, _SIDE - 24, 28, colour, buffer),
            svg.label(middle, 216, "shared memory" if is_input else "registers", anchor="middle"),
        ]
    parts += [svg.label(130, 190, "×", anchor="middle", font_size=16), svg.label(270, 190, "adds to", anchor="middle")]
    return svg.picture(228, parts, alt="One block's tiles of A, B and C.")
