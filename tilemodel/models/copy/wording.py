"""Failures and fixes that need a sum: why a width falls short, and the nearest size that would do."""

from math import gcd

from tilemodel.core.sizes import round_up
from tilemodel.models.copy import tma, vectors
from tilemodel.models.copy.facts import CopyFacts, Region, Size, divisor_of


def amount(bits: int) -> str:
    return f"{bits} bits" if bits % 8 else "1 byte" if bits == 8 else f"{bits // 8:,} bytes"


def aligned_elements(region: Region) -> int:
    """The fewest elements that make a multiple of 16 bytes."""
    return tma.ALIGNMENT_BITS // gcd(tma.ALIGNMENT_BITS, region.dtype.bits)


def converts(copy: CopyFacts) -> str:
    return f"it converts {copy.source.dtype} to {copy.destination.dtype}"


def convert_elsewhere(copy: CopyFacts) -> str:
    kept = copy.side("global" if copy.is_load or copy.is_store else "shared").dtype
    return f"Keep the tile in {kept}, and convert in a step of its own."


def pad_rows(copy: CopyFacts) -> str:
    tensor = copy.tensor
    step = aligned_elements(tensor)
    strides = [axis.stride for axis in reversed(tensor.axes[:-1]) if divisor_of(axis.stride) % step]
    if not strides:
        return "Split the tensor, so that no stride reaches 2^40 bytes."
    if isinstance(strides[0], int):
        return f"Pad the tensor's rows from {strides[0]:,} to {round_up(strides[0], step):,} elements."
    return f"Make the tensor's row length a constant, or declare it as {step} times a run-time size."


def odd_row(copy: CopyFacts) -> str:
    tensor = copy.tensor
    row_bits = divisor_of(tensor.axes[-1].extent) * tensor.dtype.bits
    return f"a row of the tile is {amount(row_bits)}, not a multiple of 16 bytes"


def widen_tile(copy: CopyFacts) -> str:
    tensor = copy.tensor
    return f"Make the tile {round_up(divisor_of(tensor.axes[-1].extent), aligned_elements(tensor)):,} elements wide."


def no_descriptor(copy: CopyFacts) -> str:
    tensor = copy.tensor
    what = f"{len(tensor.axes)} axes" if len(tensor.axes) > tma.MAX_AXES else tensor.dtype
    return f"the compiler has no TMA descriptor for {what}"


def _is_not(size: Size) -> str:
    return "is not" if isinstance(size, int) and size else "is not known to be"


def _narrowing(copy: CopyFacts) -> tuple[str, str]:
    """What keeps a thread below the 4 bytes of the smallest cp.async, and the cure."""
    tensor = copy.source
    needed, step = 32 // gcd(32, tensor.dtype.bits), aligned_elements(tensor)
    if (widest := vectors.widest_vector(copy)) >= needed:
        if copy.hints.coalesced_width:
            return f"coalesced_width is {copy.hints.coalesced_width}", f"Pass coalesced_width={widest}."
        cause = f"{copy.destination.elements:,} elements share out most evenly that way among {copy.threads} threads"
        return cause, f"Pass coalesced_width={widest}, or copy a multiple of {needed * copy.threads:,} elements."
    *outer, last = tensor.moving_axes or tensor.axes
    if last.stride != 1:
        return "the tile's rows are not contiguous in the tensor", "Make the tensor contiguous along the tile's rows."
    if divisor_of(last.extent) % needed:
        return f"the tile's width is not a multiple of {needed}", widen_tile(copy)
    for stride in (axis.stride for axis in outer if divisor_of(axis.stride) % needed):
        return f"the tensor's row stride {_is_not(stride)} a multiple of {needed}", pad_rows(copy)
    if not last.inside and divisor_of(last.size) % needed:
        cause = "the tensor's edge may fall inside a vector"
        return cause, f"Make the tensor's last size a constant multiple of {step}, or {step} times a run-time size."
    cause = f"the tile's start {_is_not(last.start)} a multiple of {needed} elements"
    return cause, f"Start the tile at a multiple of {step} elements, in both buffers."


def too_narrow(copy: CopyFacts) -> str:
    return f"each thread moves only {amount(vectors.vector_bits(copy))} at a time, since {_narrowing(copy)[0]}"


def widen_vector(copy: CopyFacts) -> str:
    return _narrowing(copy)[1]
