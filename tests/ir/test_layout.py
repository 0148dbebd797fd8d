"""The layout algebra, against plain evaluation of every element. tests/oracle holds the layouts to the compiler's."""

import pickle
from itertools import product

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from tests.ir.test_index_map import extents, shuffles, value
from tilemodel.ir.arithmetic import binary, substitute
from tilemodel.ir.buffers import SHARED, Buffer
from tilemodel.ir.index_map import Skewed, count, flat_places
from tilemodel.ir.layout import fragment, from_indices, recast, round_robin
from tilemodel.ir.operations import counter
from tilemodel.ir.shared_layouts import for_mma, for_volta, linear, padded, swizzled

QUICK = settings(database=None, deadline=None, max_examples=30)
MAKERS = [
    for_mma,
    for_volta,
    linear,
    lambda tile: for_volta(tile, is_a=False, k_inner=False),
    lambda t: padded(t, t.bits),
]


def tile(*shape, dtype="float16"):
    return Buffer("tile", shape, dtype, SHARED)


tiles = st.builds(
    tile,
    *map(st.sampled_from, ([1, 2], [8, 32], [16, 40, 64, 96])),
    dtype=st.sampled_from(["int8", "float16", "float32", "float64"]),
)


def addresses(layout, elements):
    return [layout.offset_of(element) for element in range(elements)]


@seed(1)
@QUICK
@given(tiles, st.sampled_from(MAKERS))
def test_no_two_elements_of_a_tile_share_an_address(buffer, make):
    layout, elements = make(buffer), buffer.size_bytes * 8 // buffer.bits
    found = addresses(layout, elements)
    assert (len(set(found)), min(found), max(found)) == (elements, 0, layout.size - 1)
    assert pickle.loads(pickle.dumps(layout)) == layout


@pytest.mark.parametrize("span_bytes", [32, 64, 128])
def test_a_swizzle_puts_eight_rows_of_a_column_on_different_banks(span_bytes):
    layout = swizzled(tile(16, 128), span_bytes)
    for column in range(0, 128, 8):
        assert len({2 * layout.offset_of(row * 128 + column) % 128 for row in range(8)}) == 8


@seed(2)
@QUICK
@given(extents.flatmap(shuffles), st.integers(0, 3), st.sampled_from([1, 2]))
def test_each_register_of_each_thread_holds_one_element(shuffle, kept, copies):
    thread, threads = [], 1
    for place, extent, _ in shuffle[kept % 2 : kept + 1]:
        thread.append((place, extent, threads))
        threads *= extent
    layout = fragment((count(shuffle),), tuple(thread), threads * copies)
    held = [(t, layout.offset_of(x)) for x in range(count(shuffle)) for t in layout.threads_of(x)]
    assert sorted(held) == list(product(range(threads * copies), range(layout.size)))
    assert layout.replicas == copies


@seed(3)
@QUICK
@given(
    shuffles([2, 4, 8, 2, 4]) | shuffles([4, 3, 4, 8]),
    st.sampled_from([for_mma(tile(8, 64)), padded(tile(16, 32), 16), round_robin(512, 4, 32)]),
)
def test_a_layout_after_an_access_is_exact_or_refused(access, layout):
    try:
        both = layout.after(access)
    except Skewed:
        assert count(access).bit_count() > 1, "powers of two always line up"
        return
    for x in range(count(access)):
        element = value(access, x)
        assert (both.offset_of(x), both.threads_of(x)) == (layout.offset_of(element), layout.threads_of(element))


@pytest.mark.parametrize("access", [((1, 8, 1), (8, 8, 1)), ((1, 4, 1),)], ids=["i + j", "half of the threads"])
def test_an_access_with_no_layout_is_refused(access):
    with pytest.raises(Skewed):
        round_robin(64, 1, 8).after(access)


@seed(4)
@QUICK
@given(tiles, st.sampled_from(MAKERS), st.sampled_from([8, 16, 32, 64]))
def test_a_recast_layout_moves_no_byte(buffer, make, bits):
    def byte_addresses(layout, width):
        return [
            first * width + byte for first in addresses(layout, buffer.size_bytes // width) for byte in range(width)
        ]

    layout = make(buffer)
    seen = recast(layout, buffer.bits, bits)
    if seen.offset is None:
        assert bits > 4 * buffer.bits, "every stock layout keeps four neighbours together"
    else:
        assert byte_addresses(seen, bits // 8) == byte_addresses(layout, buffer.bits // 8)


@seed(5)
@settings(QUICK, max_examples=200)
@given(
    st.sampled_from([16, 24, 32]),
    st.sampled_from([0, 0, 4, 8]),
    st.sampled_from([1, 2, 3, 4]),
    st.sampled_from([2, 3, 4, 8]),
    st.sampled_from(["bitwise_xor", "add"]),
)
def test_a_written_layout_is_exact_or_unknown(columns, padding, chunk, period, mixer):
    i, j = counter("i", "layout", 8), counter("j", "layout", columns)
    mixed = binary(mixer, binary("floordiv", j, chunk), binary("floormod", i, period))
    mixed = mixed if mixer == "bitwise_xor" else binary("floormod", mixed, 4)
    index = i * (columns + padding) + mixed * chunk + binary("floormod", j, chunk)
    layout = from_indices((index,), flat_places((i, j), (8, columns)))
    if layout.offset is None:
        assert (mixer, columns, padding) != ("bitwise_xor", 32, 0) or 3 in (chunk, period)
    else:
        expected = [substitute(index, {i: row, j: column}) for row, column in product(range(8), range(columns))]
        assert addresses(layout, 8 * columns) == expected
