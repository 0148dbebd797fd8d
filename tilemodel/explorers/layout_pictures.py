"""Pictures of layouts: which thread holds each element of a fragment, and which bank each element of a tile is in."""

from collections.abc import Callable, Iterator
from itertools import groupby
from math import gcd, prod
from typing import NamedTuple

from tilemodel.api.kernel.memory import BufferLayout
from tilemodel.core.markup import Markup, join, tag
from tilemodel.explorers import kit
from tilemodel.explorers.kit import palette, svg
from tilemodel.hardware.targets import WARP_THREADS
from tilemodel.ir.buffers import element_bits
from tilemodel.models.accesses.rules import BANK_BYTES, BANKS

_LEFT, _TOP = 30, 28
_ROW, _WIDEST_CELL = 13, 64
_SMALL_FONT = 10
_MOST_ROWS = 16
_MOST_BOXES = 16  # along a row, so that each has room for its number
_MOST_COLUMNS = 256
_CHUNK_BANKS = 4  # 16 bytes, which a swizzle moves as one
_CHUNK_COLOURS = (*palette.SERIES, palette.RED, palette.GREY)


class Cell(NamedTuple):
    """How to draw an element. Equal neighbours in a row become one box."""

    text: str
    colour: str
    tip: str


def element_grid(
    rows: int, columns: int, cell: Callable[[int, int], Cell], *, alt: str, block: tuple[int, int] = (1, 1)
) -> Markup:
    """The top left corner of a matrix: as much of it as can be read. A cell may stand for a `block` of elements."""
    shown_rows = min(rows, _MOST_ROWS)
    first_row = [len(list(run)) for _, run in groupby(cell(0, j) for j in range(min(columns, _MOST_COLUMNS)))]
    shown = sum(first_row[:_MOST_BOXES])
    pitch = min((svg.WIDTH - _LEFT - 1) / shown, _WIDEST_CELL)

    def boxes(i: int) -> Iterator[Markup]:
        x, y = float(_LEFT), _TOP + i * _ROW
        yield svg.label(_LEFT - 5, y + _ROW / 2, i * block[0], anchor="end")
        for (text, colour, tip), run in groupby(cell(i, j) for j in range(shown)):
            width = len(list(run)) * pitch
            yield svg.box(x, y, width - 1, _ROW - 1, colour, tip=tip)
            if svg.text_width(text, _SMALL_FONT) < width:
                ink = palette.text_colour_on(colour)
                yield svg.label(x + width / 2, y + _ROW / 2 - 0.5, text, anchor="middle", fill=ink)
            x += width

    ticks = [svg.label(_LEFT + j * pitch + 1, _TOP - 7, j * block[1]) for j in range(0, shown, max(shown // 8, 1))]
    titles = svg.label(0, _TOP - 7, "row"), svg.label(_LEFT + shown * pitch / 2, 7, "column", anchor="middle")
    grid = tag("g", titles, ticks, map(boxes, range(shown_rows)), font_size=_SMALL_FONT)
    sides = zip((shown_rows, shown), (rows, columns), block, ("rows", "columns"), strict=True)
    cuts = " and ".join(f"{part * n:,} of {whole * n:,} {name}" for part, whole, n, name in sides if part < whole)
    return join(svg.picture(_TOP + shown_rows * _ROW + 1, grid, alt=alt), cuts and kit.note(f"The first {cuts}."))


def layout_picture(layout: BufferLayout) -> Markup:
    """Whichever picture suits `layout`. Nothing, if it is not known."""
    if layout.scope == "fragment":
        return join(thread_map(layout), warp_map(layout)) if layout.thread else join()
    return bank_map(layout) if layout.offset else join()


def thread_map(layout: BufferLayout) -> Markup:
    """Each element of a fragment with the first thread that holds it, in the colour of that thread's warp."""
    others = f" and {layout.replicas - 1} more" if layout.replicas and layout.replicas > 1 else ""

    def cell(i: int, j: int) -> Cell:
        thread = layout.thread_of(*_index(layout, i, j)) or 0
        warp = thread // WARP_THREADS
        return Cell(str(thread), palette.series_colour(warp), f"thread {thread} (warp {warp}){others}")

    grid = element_grid(*_sides(layout), cell, alt=f"The thread of each element of {layout.buffer}: {layout.thread}.")
    return join(kit.note(f"Each box names its thread{others}: `{layout.thread}`. A colour is a warp."), grid)


def warp_map(layout: BufferLayout) -> Markup:
    """A whole fragment by warp, if each warp holds blocks of it that are too large for `thread_map` to show."""
    rows, columns = _sides(layout)

    def warp(i: int, j: int) -> int:
        return (layout.thread_of(*_index(layout, i, j)) or 0) // WARP_THREADS

    down, across = (
        gcd(*(len(list(run)) for _, run in groupby(warps)))
        for warps in ((warp(i, 0) for i in range(rows)), (warp(0, j) for j in range(columns)))
    )
    if down < _MOST_ROWS or (down, across) == (rows, columns):
        return join()

    def cell(i: int, j: int) -> Cell:
        number = warp(i * down, j * across)
        return Cell(f"warp {number}", palette.series_colour(number), f"warp {number}")

    alt = f"Each warp holds blocks of {down} by {across} elements of {layout.buffer}."
    return join(kit.note(alt), element_grid(rows // down, columns // across, cell, alt=alt, block=(down, across)))


def bank_map(layout: BufferLayout) -> Markup:
    """Each 16 bytes of a tile with the banks that they lie in. A column of one colour is a bank conflict."""
    bits = element_bits(layout.dtype)

    def cell(i: int, j: int) -> Cell:
        bank = (layout.offset_of(*_index(layout, i, j)) or 0) * bits // (8 * BANK_BYTES) % BANKS
        first = bank - bank % _CHUNK_BANKS
        last = first + _CHUNK_BANKS - 1
        return Cell(str(first), _CHUNK_COLOURS[first // _CHUNK_BANKS], f"banks {first} to {last}")

    grid = element_grid(*_sides(layout), cell, alt=f"The banks of each element of {layout.buffer}: {layout.summary}.")
    caption = f"Each box names the first of its four banks. The address, in elements, is `{layout.offset}`."
    return join(kit.note(caption), grid)


def _sides(layout: BufferLayout) -> tuple[int, int]:
    """The leading axes together make the rows."""
    return prod(layout.shape[:-1]), layout.shape[-1]


def _index(layout: BufferLayout, row: int, column: int) -> list[int]:
    outer = layout.shape[:-1]
    return [*(row // prod(outer[axis + 1 :]) % size for axis, size in enumerate(outer)), column]
