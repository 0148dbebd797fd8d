"""The arena's packing, against sums done by hand and against what any packing must satisfy."""

from itertools import combinations

from hypothesis import given, seed
from hypothesis import strategies as st

from tilemodel.models.footprint.rules import BufferInterval, arena_bytes, pack, pack_without_reuse

BUFFERS = st.lists(
    st.tuples(st.integers(1, 5000), st.sampled_from([16, 128, 1024]), st.integers(0, 6), st.integers(0, 3)), max_size=9
).map(
    lambda rows: [
        BufferInterval(f"t{n}", size, align, first, first + more) for n, (size, align, first, more) in enumerate(rows)
    ]
)


def test_the_larger_of_two_newcomers_goes_first():
    assert pack([BufferInterval("a", 32, 16, 0, 0), BufferInterval("b", 64, 16, 0, 0)]) == [64, 0]


def test_a_newcomer_takes_the_tightest_gap():
    sizes_and_ends = {"wide": (256, 0), "wall": (128, 2), "narrow": (64, 0), "last": (16, 2)}
    buffers = [BufferInterval(name, size, 16, 0, last) for name, (size, last) in sizes_and_ends.items()]
    assert pack([*buffers, BufferInterval("new", 48, 16, 1, 2)]) == [0, 256, 384, 448, 384]


def test_a_free_tail_is_extended_and_not_skipped():
    buffers = [
        BufferInterval("stays", 128, 16, 0, 1),
        BufferInterval("leaves", 64, 16, 0, 0),
        BufferInterval("new", 100, 16, 1, 1),
    ]
    offsets = pack(buffers)
    assert offsets == [0, 128, 128]
    assert arena_bytes(buffers, offsets) == 240  # 228, rounded up to 16


def test_without_reuse_buffers_follow_each_other_by_name():
    assert pack_without_reuse([BufferInterval("b", 100, 128, 0, 0), BufferInterval("a", 20, 16, 5, 5)]) == [128, 0]


@seed(4)
@given(BUFFERS)
def test_buffers_that_live_together_are_aligned_and_apart(buffers):
    placed = list(zip(buffers, pack(buffers), strict=True))
    assert all(offset % buffer.alignment_bytes == 0 for buffer, offset in placed)
    for (one, at), (other, other_at) in combinations(placed, 2):
        if one.first <= other.last and other.first <= one.last:
            assert at + one.size_bytes <= other_at or other_at + other.size_bytes <= at
