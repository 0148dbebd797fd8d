"""The counting rules, against the CUDA programming guide's examples and against counting byte by byte."""

import random
from math import gcd

import pytest

from tilemodel.models.accesses import rules


def strided(stride_bytes, start=0):
    return {lane: start + lane * stride_bytes for lane in range(32)}


@pytest.mark.parametrize("stride_words", range(1, 66))
def test_a_stride_of_words_conflicts_as_deep_as_its_common_factor_with_the_banks(stride_words):
    assert rules.wavefronts(strided(4 * stride_words), 4) == gcd(stride_words, 32)


@pytest.mark.parametrize(
    ("addresses", "vector_bytes", "wavefronts", "fewest"),
    [
        (strided(0), 4, 1, 1),  # a broadcast
        (strided(2), 2, 1, 1),  # two lanes to a word
        (strided(8), 8, 2, 2),
        (strided(16), 16, 4, 4),
        (strided(128), 16, 32, 4),
        (strided(144), 16, 4, 4),
        ({0: 0, 8: 128}, 16, 2, 2),  # one bank, but different phases
    ],
)
def test_wide_requests_are_served_in_phases(addresses, vector_bytes, wavefronts, fewest):
    assert rules.wavefronts(addresses, vector_bytes) == wavefronts
    assert rules.fewest_wavefronts(addresses, vector_bytes) == fewest


@pytest.mark.parametrize(("start", "stride", "sectors"), [(0, 4, 4), (4, 4, 5), (0, 8, 8), (0, 8192, 32)])
def test_sectors_of_words(start, stride, sectors):
    assert (rules.sectors(strided(stride, start), 4), rules.fewest_sectors(strided(stride, start), 4)) == (sectors, 4)


def test_sectors_are_those_of_every_byte():
    rng = random.Random(0)
    for _ in range(100):
        width = rng.choice([1, 2, 4, 8, 16, 32, 64])
        addresses = {lane: rng.randrange(2048) for lane in rng.sample(range(32), rng.randint(1, 32))}
        every_byte = {start + byte for start in addresses.values() for byte in range(width)}
        assert rules.sectors(addresses, width) == len({byte // 32 for byte in every_byte})
