from contextlib import suppress
from math import prod

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tilemodel import InputError
from tilemodel.core.sizes import divisors, format_bytes, parse_bytes, parse_shape, parse_size, prime_factors

sizes = st.integers(1, 2**31)


@given(sizes, st.sampled_from(["{}", "{:,}", "{:_}", " {} ", "{}.0", "+{}", "{:.18e}", "{:.9E}"]))
def test_a_size_reads_back_from_every_spelling(size, spelling):
    assert parse_size(spelling.format(size), "m") == parse_size(float(size), "m") == size


@pytest.mark.parametrize("space", [" ", "\xa0", "\u202f"])
def test_thousands_may_be_parted_by_spaces(space):
    assert parse_size(f"28{space}672", "n") == 28672


@pytest.mark.parametrize("value", ["2.867E+04", "1.2345e3", "12 34"])
def test_a_rounded_or_fractional_number_is_not_guessed_at(value):
    with pytest.raises(InputError, match="n must be a whole number"):
        parse_size(value, "n")


@pytest.mark.parametrize("value", [0, -3, 1.5, "1.5", "1,5", "", "abc", 2**31 + 1, True, None, float("nan"), "1e3"])
def test_a_bad_size_is_named(value):
    with pytest.raises(InputError, match="m must be a whole number from 1 to 2147483648") as error:
        parse_size(value, "m")
    assert repr(value) in str(error.value)


def test_a_number_too_long_to_print_is_still_refused_in_one_line():
    with pytest.raises(InputError, match="not a 100001-bit number"):
        parse_size(2**100_000, "m")


@given(st.lists(sizes, min_size=1, max_size=8), st.sampled_from(["x", "X", "×", ",", ", ", " x "]), st.booleans())
def test_a_shape_reads_back_from_every_spelling(sides, separator, bracketed):
    text = separator.join(map(str, sides))
    assert parse_shape(f"({text})" if bracketed else text) == tuple(sides)


@pytest.mark.parametrize("text", ["227KiB", "227 KB", "227k", "232448", "232,448", "232448 B"])
def test_byte_counts_as_vendors_write_them(text):
    assert parse_bytes(text) == 227 * 1024


@given(sizes)
def test_a_formatted_byte_count_is_exact(count):
    assert parse_bytes(format_bytes(count)) == count


@given(st.integers(4, 2**20))
def test_quarters_of_a_kib_are_formatted_exactly(quarters):
    assert parse_bytes(format_bytes(quarters * 256)) == quarters * 256


@given(st.text() | st.text("0123456789xX×,._() kKiBM-+"))
def test_any_text_gives_sizes_in_range_or_an_input_error(text):
    for parse in (lambda: [parse_size(text, "m")], lambda: parse_shape(text), lambda: [parse_bytes(text)]):
        with suppress(InputError):
            assert all(1 <= size <= 2**31 for size in parse())


@given(st.integers(1, 5000))
def test_divisors_and_prime_factors(number):
    assert divisors(number) == [each for each in range(1, number + 1) if number % each == 0]
    assert prod(prime_factors(number)) == number
