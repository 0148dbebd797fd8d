"""Index maps as digits, against plain evaluation of every index."""

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from tilemodel.ir.arithmetic import binary
from tilemodel.ir.index_map import Irregular, Skewed, compose, count, flat_places, index_map_of, invert, joined
from tilemodel.ir.layout import round_robin
from tilemodel.ir.operations import counter

extents = st.lists(st.sampled_from([2, 2, 3, 4, 8]), min_size=1, max_size=4)


def value(digits, index):
    return sum(index // place % extent * stride for place, extent, stride in digits)


@st.composite
def shuffles(draw, sizes):
    """A map that puts the digits of a mixed-radix number in another order."""
    places, place, digits, stride = [], 1, [], 1
    for size in sizes:
        places.append((place, size))
        place *= size
    for place, size in draw(st.permutations(places)):
        digits.append((place, size, stride))
        stride *= size
    return joined(digits)


@seed(1)
@settings(database=None, deadline=None)
@given(extents.flatmap(shuffles))
def test_a_map_is_undone_by_its_inverse(digits):
    assert [value(invert(digits), value(digits, index)) for index in range(count(digits))] == [*range(count(digits))]


@seed(2)
@settings(database=None, deadline=None, max_examples=300)
@given(extents.flatmap(shuffles), st.sampled_from([1, 2, 4]), st.sampled_from([2, 6, 8, 32]))
def test_a_composition_is_exact_or_refused(first, width, threads):
    second = round_robin(count(first), width, threads).thread
    try:
        both = compose(first, second)
    except Skewed:
        assert (count(first) * threads).bit_count() > 1, "powers of two always line up"
    else:
        assert all(value(both, index) == value(second, value(first, index)) for index in range(count(first)))


def test_quotients_and_remainders_of_loop_variables_are_digits():
    i, j = counter("i", "parallel", 4), counter("j", "parallel", 32)
    index = i * 8 + binary("floordiv", j, 16) * 4 + binary("floormod", j, 4)
    digits = index_map_of(index, flat_places((i, j), (4, 32)))
    assert all(value(digits, a * 32 + b) == a * 8 + b // 16 * 4 + b % 4 for a in range(4) for b in range(32))


@pytest.mark.parametrize("index", [lambda j: 31 - j, lambda j: j * j, lambda j: binary("floordiv", j + 1, 4)])
def test_other_indices_are_not(index):
    j = counter("j", "parallel", 32)
    with pytest.raises(Irregular):
        index_map_of(index(j), flat_places((j,), (32,)))
