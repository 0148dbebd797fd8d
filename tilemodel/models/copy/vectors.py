"""How many elements one thread moves at a time, when threads share a copy among them."""

from dataclasses import replace
from math import gcd

from tilemodel.models.copy.facts import CopyFacts, Pipeline, Region, divisor_of

MAX_VECTOR_BITS = 128


def offset_divisor(region: Region) -> int:
    """What surely divides the position of the region's first element in its buffer."""
    fixed = varying = 0
    for axis in region.axes:
        if isinstance(axis.start, int) and isinstance(axis.stride, int):
            fixed += axis.start * axis.stride
        else:
            varying = gcd(varying, divisor_of(axis.start) * divisor_of(axis.stride))
    return gcd(fixed, varying)


def aligned_run(region: Region, *, across_rows: bool = False) -> int:
    """A length that cuts the region into runs that are contiguous, aligned, and wholly in or out of bounds.

    With `across_rows`, rows that follow each other in memory count as one long row.
    """
    outer = region.moving_axes
    if not outer or outer[-1].stride != 1:
        return 1
    last = outer.pop()
    length = divisor_of(last.extent)
    if not last.inside:
        length = gcd(length, divisor_of(last.size), divisor_of(last.start))
    while across_rows and last.inside and outer and outer[-1].stride == length and outer[-1].inside:
        length *= divisor_of(outer.pop().extent)
    return gcd(length, offset_divisor(region), *(divisor_of(axis.stride) for axis in outer))


def widest_vector(copy: CopyFacts) -> int:
    """The most elements that both sides let a thread move at once (src/transform/loop_vectorize.cc)."""
    # The loops over the axes are fused into one only if each runs a power of two times (loop_fusion_utils.h:148).
    is_fused = (copy.destination.elements or 0).bit_count() == 1
    runs = (aligned_run(region, across_rows=is_fused) for region in (copy.source, copy.destination))
    return gcd(MAX_VECTOR_BITS // copy.source.dtype.bits, *runs)


def idle_slots(elements: int, threads: int, width: int) -> int:
    """The places left empty in the last round, when every thread takes `width` elements a round."""
    return -elements % (threads * width)


def least_idle_width(widest: int, elements: int, threads: int) -> int:
    """Of `widest` and its halves, the widest that leaves the fewest places empty (src/op/parallel.cc:80)."""
    width, fewest = widest, idle_slots(elements, threads, 1)
    while idle_slots(elements, threads, width) > fewest:
        width //= 2
    return width


def vector_width(copy: CopyFacts) -> int:
    """The elements that each thread does move at once (src/op/parallel.cc:1027)."""
    widest = widest_vector(copy)
    if asked := copy.hints.coalesced_width:
        return min(widest, 1 << (asked.bit_length() - 1))
    elements = copy.destination.elements
    return widest if elements is None else least_idle_width(widest, elements, copy.threads)


def vector_bits(copy: CopyFacts) -> int:
    return vector_width(copy) * copy.source.dtype.bits


def planned_bits(copy: CopyFacts) -> int:
    """What a thread is planned to move, when the tile overhangs an axis of size 1 and so only row 0 passes its guard.

    The planner then ignores that axis's stride. A later pass does not, and may cut the vector to less than this.
    """
    *outer, last = copy.source.axes
    if all(axis.size != 1 or axis.extent == 1 for axis in outer):
        return vector_bits(copy)
    if copy.pipeline == Pipeline.SOFTWARE and not isinstance(last.start, int):  # the first trip is lowered on its own
        last = replace(last, inside=last.inside or divisor_of(last.extent) <= divisor_of(last.size))
    axes = (*(replace(axis, stride=0) if axis.size == 1 else axis for axis in outer), last)
    return vector_bits(replace(copy, source=replace(copy.source, axes=axes)))
