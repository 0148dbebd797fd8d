import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tilemodel import BestFitAllocator
from tilemodel.core.errors import InputError

# A positive step allocates that many bytes; any other frees one of the live blocks.
steps = st.lists(st.integers(1, 700) | st.integers(-20, 0), max_size=60)
alignments = st.sampled_from([1, 16, 32, 128])


def replay(allocator, script):
    """Yield each allocation's offset and size, with the live blocks and the peak as they were before it."""
    live = {}
    for step in script:
        if step > 0:
            before, peak_bytes = dict(live), allocator.peak_bytes
            offset = allocator.allocate(step)
            live[offset] = -(-step // allocator.alignment_bytes) * allocator.alignment_bytes
            yield offset, live[offset], before, peak_bytes
        elif live:
            offset = list(live)[-step % len(live)]
            allocator.free(offset)
            del live[offset]


@given(steps, alignments)
def test_blocks_are_aligned_apart_and_inside_the_arena(script, alignment):
    allocator = BestFitAllocator(alignment_bytes=alignment)
    for offset, size, before, peak_bytes in replay(allocator, script):
        blocks = sorted([*before.items(), (offset, size)])
        assert offset % alignment == 0
        assert all(start + length <= following for (start, length), (following, _) in pairwise(blocks))
        assert allocator.peak_bytes == max(peak_bytes, offset + size)


@given(steps, alignments)
def test_it_takes_the_smallest_hole_that_a_map_of_every_byte_shows(script, alignment):
    for offset, size, before, peak_bytes in replay(BestFitAllocator(alignment_bytes=alignment), script):
        arena = bytearray(b"." * peak_bytes)
        for start, length in before.items():
            arena[start : start + length] = b"#" * length
        holes = [hole for hole in re.finditer(rb"\.+", arena) if len(hole[0]) >= size]
        assert offset == (min(holes, key=lambda hole: len(hole[0])).start() if holes else len(arena.rstrip(b".")))


def test_freed_neighbours_merge():
    allocator = BestFitAllocator()
    offsets = [allocator.allocate(size) for size in (1, 33, 32)]
    assert (offsets, allocator.peak_bytes) == ([0, 32, 96], 128)
    allocator.free(0)
    allocator.free(32)
    assert (allocator.allocate(96), allocator.peak_bytes) == (0, 128)


def test_bad_requests_are_bad_input():
    allocator = BestFitAllocator()
    allocator.free(allocator.allocate(8))
    with pytest.raises(InputError, match="no live block starts at 0"):
        allocator.free(0)
    for size in (0, -4, 1.5, True):
        with pytest.raises(InputError, match="size_bytes"):
            allocator.allocate(size)
