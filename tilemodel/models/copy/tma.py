"""The geometry that TMA, the copy engine of sm_90 and later, asks of a tile."""

from math import gcd
from typing import NamedTuple

from tilemodel.core.sizes import ceil_div
from tilemodel.hardware.dtypes import DType
from tilemodel.models.copy.facts import CopyFacts, LayoutKind, Region, divisor_of

ALIGNMENT_BYTES = 16
ALIGNMENT_BITS = 8 * ALIGNMENT_BYTES
MAX_STRIDE_BYTES = 2**40
MAX_AXES = 5
MAX_BOX_SIDE = 256
BOX_ALIGNMENT_BYTES = 128
SWIZZLE_ROWS = 8
SWIZZLE_SPANS_BYTES = (128, 64, 32)
UNPACKED_FP4 = "float4_e2m1_unpacked"
NO_DESCRIPTOR = frozenset({"int4", "uint4", "bool", "float6_e2m3fn", "float6_e3m2fn"})


def keeps_dtype(copy: CopyFacts) -> bool:
    """TMA converts nothing, except that a load can spread packed fp4 over one byte each."""
    if copy.destination.dtype.name == UNPACKED_FP4:
        return copy.is_load and copy.source.dtype.name == "float4_e2m1fn"
    return copy.source.dtype.name == copy.destination.dtype.name


def bad_stride_bytes(tensor: Region) -> int | None:
    """The first outer stride that TMA provably cannot step by. One known only at run time passes."""
    for axis in tensor.axes[:-1]:
        if isinstance(axis.stride, int):
            stride_bytes = tensor.dtype.bytes_for(axis.stride)
            if stride_bytes % ALIGNMENT_BYTES or stride_bytes >= MAX_STRIDE_BYTES:
                return stride_bytes
    return None


def has_unchecked_stride(tensor: Region) -> bool:
    """Whether a stride passed only because nothing could be proved about it."""
    divisor = gcd(*(divisor_of(axis.stride) for axis in tensor.axes[:-1]))
    return divisor * tensor.dtype.bits % ALIGNMENT_BITS != 0


def row_is_aligned(copy: CopyFacts) -> bool:
    extent = copy.tensor.axes[-1].extent
    return not isinstance(extent, int) or extent * copy.tensor.dtype.bits % ALIGNMENT_BITS == 0


def is_one_block(copy: CopyFacts) -> bool:
    elements = copy.tile.elements
    is_aligned = elements is None or elements * copy.tile.dtype.bits % ALIGNMENT_BITS == 0
    return is_aligned and elements == copy.tensor.elements and _is_contiguous(copy.tensor)


def _is_contiguous(tensor: Region) -> bool:
    """Whether the region is one unbroken stretch of memory (src/cuda/op/copy_analysis.cc:289)."""
    packed_stride: int | None = 1
    for axis in reversed(tensor.axes):
        if axis.extent != 1 and axis.stride != packed_stride:
            return False
        packed_stride = (
            packed_stride * axis.size if packed_stride and axis.is_whole and type(axis.size) is int else None
        )
    return True


def swizzle_bytes(rows: int, columns: int, dtype: DType) -> int:
    """The span of the widest swizzle that a tile admits, or 0 (src/layout/gemm_layouts.cc:849)."""
    if rows % SWIZZLE_ROWS:
        return 0
    spans = SWIZZLE_SPANS_BYTES[-1:] if dtype.bits == 64 else SWIZZLE_SPANS_BYTES
    return next((span for span in spans if columns * dtype.bits % (8 * span) == 0), 0)


def can_encode_layout(copy: CopyFacts) -> bool:
    """A store gives a free tile of 64-bit elements the layout of a float64 GEMM, if that fits (copy.cc:757)."""
    tile = copy.tile
    if tile.layout == LayoutKind.FREE and copy.is_store and tile.dtype.bits == 64 and len(tile.axes) > 1:
        return divisor_of(tile.axes[-1].size) % 16 != 0
    return tile.layout != LayoutKind.CUSTOM


def tile_swizzle_bytes(copy: CopyFacts) -> int:
    """The swizzle of the shared tile under a descriptor. A store gives one to a tile that has no layout yet."""
    tile = copy.tile
    if len(tile.axes) < 2 or not (
        tile.layout == LayoutKind.SWIZZLED or (tile.layout == LayoutKind.FREE and copy.is_store)
    ):
        return 0
    widest = swizzle_bytes(divisor_of(tile.axes[-2].size), divisor_of(tile.axes[-1].size), tile.dtype)
    return min(widest, tile.swizzle_bytes or widest)


class Run(NamedTuple):
    """One level of the shared tile's order in memory: `copied` of its `size` steps belong to the copy."""

    size: int
    copied: int
    starts_axis: bool = True


def memory_order(copy: CopyFacts) -> list[Run]:
    """The shared tile's levels under a descriptor, innermost first.

    A swizzle stores the tile as strips of columns, one after another. So does TMA's own layout, for sides that are
    multiples of 256 (src/cuda/op/tma_layout.cc:53).
    """
    tile = copy.tile
    strip = 8 * tile_swizzle_bytes(copy) // tile.dtype.bits
    inner, strips, fixed = [], [], []
    for depth, axis in enumerate(reversed(tile.axes)):
        size, copied = divisor_of(axis.size), divisor_of(axis.extent)
        is_boxed = not strip and tile.layout == LayoutKind.FREE and size % MAX_BOX_SIDE == 0
        side = strip if strip and depth == 0 else MAX_BOX_SIDE if is_boxed else size
        if (strip and depth >= 2) or (not strip and tile.layout == LayoutKind.FREE and copied == 1):
            fixed.append(Run(size, copied))
            continue
        inner.append(Run(side, min(side, copied)))
        if side < size:
            strips.append(Run(size // side, ceil_div(copied, side), starts_axis=False))
    return inner + strips + fixed


def stays_linear(copy: CopyFacts) -> bool:
    """Whether the shared tile is still in plain rows when the copy is lowered.

    Layout inference does not know the range of a serial loop. It takes a copy that follows one to be out of bounds,
    plans for a descriptor, and lays the tile out to suit (src/cuda/op/copy.cc:697).
    """
    tile, tensor = copy.tile, copy.tensor
    if tile.layout != LayoutKind.FREE or not tensor.follows_loop:
        return tile.layout in (LayoutKind.FREE, LayoutKind.LINEAR)
    sizes = [divisor_of(axis.size) for axis in tile.moving_axes]
    is_boxed = any(size > MAX_BOX_SIDE and size % MAX_BOX_SIDE == 0 for size in sizes[1:])
    return not (is_boxed or tile_swizzle_bytes(copy))


def has_no_gaps(copy: CopyFacts) -> bool:
    """Whether the copied part of the shared tile is one stretch of shared memory (src/cuda/op/copy.cc:1848)."""
    tile = copy.tile
    if any(axis.size == 1 != axis.extent for axis in tile.axes):
        return False  # a row that is repeated
    if (
        len(tile.axes) in (2, 3)
        and tile.axes[-1].is_whole
        and tile.axes[-2].is_whole
        and tile.layout != LayoutKind.FREE
    ):
        return True  # whole matrices, one after another
    is_cut = False
    for run in memory_order(copy):
        if is_cut and run.copied > 1:
            return False
        is_cut = is_cut or run.copied < run.size
    return True


def unsplittable_side(copy: CopyFacts) -> int | None:
    """A side above 256 that no boxes of a multiple of 128 bytes add up to (src/cuda/op/copy.cc:1946)."""
    if max([divisor_of(axis.extent) for axis in copy.tile.axes]) <= MAX_BOX_SIDE or tile_swizzle_bytes(copy):
        return None
    dtype = copy.tile.dtype
    for run in memory_order(copy):
        if run.starts_axis and run.copied > MAX_BOX_SIDE:
            sides = (side for side in range(2, MAX_BOX_SIDE + 1) if run.copied % side == 0)
            return None if any(dtype.bytes_for(side) % BOX_ALIGNMENT_BYTES == 0 for side in sides) else run.copied
    return None
