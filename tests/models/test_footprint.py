import pytest

import tilemodel as tm

KIB = 1024
GEMM_TILES = [tm.Tile("A", (128, 64), "fp16"), tm.Tile("B", (64, 128), "fp16")]


def headroom_kib(footprint):
    return [(fit.limit, fit.headroom_bytes / KIB) for fit in footprint.limits]


def test_three_stages_of_a_gemm_on_an_h100():
    budget = tm.estimate_footprint(GEMM_TILES, versions=3, device="H100")
    assert (budget.single_version_bytes, budget.total_bytes, budget.fits) == (32 * KIB, 96 * KIB, True)
    assert headroom_kib(budget) == [("shared memory per block", 227 - 96), ("shared memory per SM", 228 - 96)]


def test_l1_tiles_are_held_against_l1_alone():
    tiles = [tm.Tile("A", "256x128", "bf16", storage="L1"), tm.Tile("B", "224x128", "bf16", storage="l1")]
    budget = tm.estimate_footprint(tiles, versions=2, device="910B3")
    assert budget.total_bytes == 240 * KIB
    assert headroom_kib(budget) == [("L1", 512 - 240)]


def test_a_tile_too_big_for_the_example_ub_says_that_the_capacity_is_an_example():
    budget = tm.estimate_footprint([tm.Tile("C", (128, 256), "fp32", storage="UB")], versions=2, device="910B3")
    assert (budget.total_bytes, budget.fits, budget.exit_status) == (256 * KIB, False, 1)
    assert budget.reason.startswith("Too big: 64 KiB too much for UB")
    assert "not the family" in str(budget)


def test_a_tile_keeps_its_own_versions():
    budget = tm.estimate_footprint([*GEMM_TILES, tm.Tile("C", (128, 128), versions=1)], versions=3)
    assert [tile.versions for tile in budget.tiles] == [3, 3, 1]
    assert budget.total_bytes == (96 + 32) * KIB


@pytest.mark.parametrize(("dtype", "expected_bytes"), [("int4", 11), ("float6_e2m3fn", 16), ("bool", 21)])
def test_narrow_types_are_packed_and_rounded_up(dtype, expected_bytes):
    assert tm.Tile("A", (3, 7), dtype).version_bytes == expected_bytes


@pytest.mark.parametrize(("extra_bytes", "fits"), [(0, True), (1, False)])
def test_the_last_byte_decides(extra_bytes, fits):
    assert tm.estimate_footprint([tm.Tile("A", [99 * KIB + extra_bytes], "int8")], device="4090").fits is fits


def test_a_storage_with_no_figure_is_unknown():
    budget = tm.estimate_footprint([tm.Tile("C", (16, 16), storage="L0C")], device="910B3")
    assert (budget.fits, budget.exit_status) == (None, 3)


def test_a_storage_that_the_device_lacks_is_bad_input():
    with pytest.raises(tm.InputError, match="H100 SXM has no storage 'UB'; choose from shared"):
        tm.estimate_footprint([tm.Tile("C", (16, 16), storage="UB")], device="H100")
