"""The compiler's stock layouts of a shared tile (src/layout/gemm_layouts.cc). Each repeats over the leading axes."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache

from tilemodel.core.sizes import round_up
from tilemodel.ir.buffers import Buffer, Region
from tilemodel.ir.index_map import Digit, element_count, joined, packed
from tilemodel.ir.layout import Layout, row_major
from tilemodel.models.copy.tma import MAX_BOX_SIDE, SWIZZLE_ROWS, SWIZZLE_SPANS_BYTES

CHUNK_BITS = 128  # what a swizzle moves as one piece, and what padding adds to a row


def sides(tile: Buffer) -> tuple[int, int]:
    """Return the rows and columns. One that is not known until run time counts as 1."""
    rows, columns = (side if isinstance(side, int) and side > 0 else 1 for side in (1, 1, *tile.shape)[-2:])
    return rows, columns


def _stacked(tile: Buffer, size: int, offset: list[Digit], swizzle: list[Digit], swizzle_bytes: int = 0) -> Layout:
    """Return the layout of all the matrices of `tile`, given that of one."""
    (rows, columns), layers = sides(tile), element_count(tile.shape[:-2])
    digits = joined([*offset, (rows * columns, layers, size)])
    return Layout(layers * size, digits, swizzle=joined(swizzle), swizzle_bytes=swizzle_bytes)


def _in_strips(tile: Buffer, width: int, swizzle: Digit, swizzle_bytes: int = 0) -> Layout:
    """Store the first `width` columns of every row, then the next `width`, and so on."""
    rows, columns = sides(tile)
    offset = [(1, width, 1), (columns, rows, width), (width, columns // width, rows * width)]
    layout = _stacked(tile, rows * round_up(columns, width), offset, [swizzle], swizzle_bytes)
    return replace(layout, offset=None, swizzle_bytes=0) if columns % width else layout


def linear(tile: Buffer) -> Layout:
    return row_major(element_count(tile.shape))


@lru_cache(maxsize=64)  # configurations with one tile share their buffers
def swizzled(tile: Buffer, span_bytes: int) -> Layout:
    """Within each `span_bytes` of a row, the 16-byte chunks trade places, in a way that repeats every eight rows."""
    (rows, columns), chunk, chunks = sides(tile), max(CHUNK_BITS // tile.bits, 1), 8 * span_bytes // CHUNK_BITS
    rows_alike, width = SWIZZLE_ROWS // chunks, chunk * chunks
    suits_tma = rows != 4 or (columns == width and rows > rows_alike)  # or else strips cut the pattern, or it is void
    swizzle = (columns * rows_alike, min(chunks, rows // rows_alike), chunk)
    return _in_strips(tile, width, swizzle, span_bytes if suits_tma else 0)


def has_whole_pattern(tile: Buffer, layout: Layout) -> bool:
    """Tell whether a stock layout's swizzle divides the tile's columns and rows. Four rows pass too."""
    rows, is_swizzled = sides(tile)[0], (layout.swizzle or layout.swizzle_bytes) and tile.bits < 64
    return layout.offset is not None and not (is_swizzled and rows != 4 and rows % SWIZZLE_ROWS)


def widest_swizzle(tile: Buffer, run_elements: int) -> Layout:
    """Return the widest swizzle whose span divides `run_elements`, or else plain rows."""
    span = next((span for span in SWIZZLE_SPANS_BYTES if run_elements * tile.bits % (8 * span) == 0), 0)
    return swizzled(tile, span) if span else linear(tile)


def padded(tile: Buffer, bits: int) -> Layout:
    """A row that is a multiple of 32 bytes gets 16 more, so that a column falls on different banks."""
    rows, columns = sides(tile)
    pitch = columns if columns * bits % (2 * CHUNK_BITS) else columns + CHUNK_BITS // bits
    return _stacked(tile, (rows - 1) * pitch + columns, [(1, columns, 1), (columns, rows, pitch)], [])


def for_mma(tile: Buffer, k_major: bool = True, allow_pad: bool = True) -> Layout:
    """`make_swizzled_layout`. Without padding it is also the default for wgmma and tcgen05."""
    rows, columns = sides(tile)
    if tile.bits == 64 and columns % 16 == 0:
        return _in_strips(tile, 16, (columns, 4, 1 if k_major else 4))
    if allow_pad and (tile.bits == 64 or (tile.bits == 8 and not k_major)):
        return padded(tile, tile.bits)
    if not allow_pad and rows % SWIZZLE_ROWS:
        return linear(tile)
    return swizzled(tile, 32) if tile.bits == 64 else widest_swizzle(tile, columns)


def for_tma(region: Region) -> Layout:
    """TMA's own layout of a tile that has none: whole boxes, one after another (src/cuda/op/tma_layout.cc)."""
    inner, outer, fixed, place = [], [], [], 1
    for size, extent in zip(reversed(region.buffer.shape), reversed(region.extents), strict=True):
        side = element_count((size,))
        box = MAX_BOX_SIDE if side % MAX_BOX_SIDE == 0 else side
        if extent == 1:
            fixed.append((place, side))
        else:
            inner.append((place, box))
            outer.append((place * box, side // box))
        place *= side
    return Layout(place, packed(inner + outer + fixed))


def for_volta(tile: Buffer, is_a: bool = True, k_inner: bool = True) -> Layout:
    """`make_volta_swizzled_layout`: CUTLASS's crosswise and congruous layouts, or else padding."""
    rows, columns = sides(tile)
    if k_inner and rows % 32 == columns % 32 == 0:
        down = [(columns, 4, 16), (4 * columns, 4, 4), (16 * columns, rows // 16, 64)]
        across, swizzle = [(1, 4, 1), (4, columns // 4, 4 * rows)], [(8, 4, 4), (16 * columns, 2, 8)]
    elif rows % 4 == columns % 64 == 0:
        down = [(columns, 4, 8), (4 * columns, rows // 4, 4 * columns)]
        middle = [(8, 2, 32), (16, 4, columns)] if is_a else [(8, 4, columns), (32, 2, 32)]
        across, swizzle = [(1, 8, 1), *middle, (64, columns // 64, 64)], [(16 if is_a else 8, 4, 8)]
    else:
        return padded(tile, 16)
    return _stacked(tile, rows * columns, down + across, swizzle)
