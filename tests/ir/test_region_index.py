import random

from tilemodel.ir.buffers import Buffer, Region
from tilemodel.ir.expressions import Var
from tilemodel.ir.region_index import RegionIndex
from tilemodel.ir.tree import any_overlap


def test_it_finds_what_comparing_every_pair_finds():
    rng, k = random.Random(0), Var("k", "loop", 0, 7)
    buffers = [Buffer(name, (64, 64), "float16") for name in "ab"]

    def region():
        starts = tuple(rng.randrange(24) + rng.choice([0, 0, 0, k]) for _ in range(2))
        return Region(rng.choice(buffers), starts, tuple(rng.choice([1, 4, 4, 4, k]) for _ in range(2)))

    statements = [[region() for _ in range(rng.randrange(3))] for _ in range(120)]
    index = RegionIndex(statements)
    for regions in statements:
        expected = {position for position, others in enumerate(statements) if any_overlap(regions, others)}
        assert {position for positions in index.overlapping(regions) for position in positions} == expected
