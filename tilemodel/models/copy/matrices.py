"""The geometry that ldmatrix, stmatrix and the tensor-memory instructions ask of a fragment and its tile."""

from math import gcd

from tilemodel.models.copy.facts import CopyFacts, LayoutKind, divisor_of
from tilemodel.models.gemm.atoms import TMEM_LANES


def covers_fragment(copy: CopyFacts) -> bool:
    tile, fragment = copy.tile, copy.side("fragment")
    whole = fragment if copy.version.stmatrix_into_slices else copy.destination
    extents, sizes = [axis.extent for axis in tile.axes], [axis.size for axis in fragment.axes]
    return extents == sizes and all(axis.is_whole for axis in whole.axes)


def has_mma_layout(copy: CopyFacts) -> bool:
    fragment = copy.side("fragment")
    return fragment.layout == LayoutKind.MMA and len(fragment.moving_axes) >= 2


def stores_bytes(copy: CopyFacts) -> bool:
    """From sm_100 on, stmatrix has an 8-bit form, for a transposed fragment only (src/cuda/op/copy.cc:1207)."""
    return copy.source.is_transposed and copy.tile.dtype.bits == 8 and copy.target.has_byte_stmatrix


def rows_are_aligned(copy: CopyFacts) -> bool:
    """Whether the tile's rows cut into aligned runs of 8 elements, or of 4 for the 8-bit form."""
    *outer, last = copy.tile.moving_axes
    run = gcd(divisor_of(last.extent), copy.tile.offset_divisor, *(divisor_of(axis.stride) for axis in outer))
    return last.stride == 1 and run % (4 if stores_bytes(copy) else 8) == 0


def warps_match_lanes(copy: CopyFacts) -> bool:
    """Warp w reaches only lanes 32w to 32w + 31 (mod 128). A tile of fewer rows folds its columns over the rest."""
    fragment = copy.side("fragment")
    if fragment.layout != LayoutKind.MMA or fragment.warp_partition is None:
        return True
    m_warps, n_warps = fragment.warp_partition
    rows, columns = (divisor_of(axis.extent) for axis in copy.side("tmem").axes[-2:])
    is_reached = rows == 32 * m_warps and (rows == TMEM_LANES or m_warps * n_warps == 4)
    return is_reached and (columns // n_warps).bit_count() == 1  # an instruction moves a power of two of them
