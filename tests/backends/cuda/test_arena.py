"""The arena's packing, against sums done by hand and against what any packing must satisfy."""

from itertools import combinations

from hypothesis import given, seed
from hypothesis import strategies as st

from tilemodel.backends.cuda.arena import Tenant, arena_bytes, line_up, pack

TENANTS = st.lists(
    st.tuples(st.integers(1, 5000), st.sampled_from([16, 128, 1024]), st.integers(0, 6), st.integers(0, 3)), max_size=9
).map(
    lambda rows: [
        Tenant(f"t{n}", size, align, first, first + more) for n, (size, align, first, more) in enumerate(rows)
    ]
)


def test_the_larger_of_two_newcomers_goes_first():
    assert pack([Tenant("a", 32, 16, 0, 0), Tenant("b", 64, 16, 0, 0)]) == [64, 0]


def test_a_newcomer_takes_the_tightest_gap():
    sizes_and_ends = {"wide": (256, 0), "wall": (128, 2), "narrow": (64, 0), "last": (16, 2)}
    tenants = [Tenant(name, size, 16, 0, last) for name, (size, last) in sizes_and_ends.items()]
    assert pack([*tenants, Tenant("new", 48, 16, 1, 2)]) == [0, 256, 384, 448, 384]


def test_a_free_tail_is_extended_and_not_skipped():
    tenants = [Tenant("stays", 128, 16, 0, 1), Tenant("leaves", 64, 16, 0, 0), Tenant("new", 100, 16, 1, 1)]
    offsets = pack(tenants)
    assert offsets == [0, 128, 128]
    assert arena_bytes(tenants, offsets) == 240  # 228, rounded up to 16


def test_without_reuse_buffers_follow_each_other_by_name():
    assert line_up([Tenant("b", 100, 128, 0, 0), Tenant("a", 20, 16, 5, 5)]) == [128, 0]


@seed(4)
@given(TENANTS)
def test_buffers_that_live_together_are_aligned_and_apart(tenants):
    placed = list(zip(tenants, pack(tenants), strict=True))
    assert all(offset % tenant.alignment_bytes == 0 for tenant, offset in placed)
    for (one, at), (other, other_at) in combinations(placed, 2):
        if one.first <= other.last and other.first <= one.last:
            assert at + one.size_bytes <= other_at or other_at + other.size_bytes <= at
