"""Live fragments against sums done by hand, and the estimate against ptxas."""

from functools import cache
from statistics import median

import pytest

import tilemodel as tm
from tests.oracle import corpus
from tests.oracle.adapters.registers import report_of
from tests.sources import KERNELS

VARIED = KERNELS / "varied"
FITTED_ROWS = 88


def report(file, function, target="sm_90a", **settings):
    return tm.explain(file, function=function, settings=settings, target=target, advice=False).kernel


@pytest.mark.parametrize(("block_n", "spills"), [(128, False), (256, True)])
def test_a_second_accumulator_counts_though_no_gemm_writes_it(block_n, spills):
    settings = {"block_m": 64, "block_n": block_n, "stages": 2, "threads": 128, "config": "default"}
    settings |= {"narrow_dtype": "float8_e4m3fn", "scales_by": "copy", "M": 1024, "N": 2048, "K": 1024}
    kernel = report(VARIED / "products.py", "scaled_gemm", **settings)
    assert (kernel.accumulator_registers, kernel.live_registers) == (64 * block_n // 128, 2 * 64 * block_n // 128)
    assert ("register-spill" in [finding.code for finding in kernel.findings]) == spills


def test_the_scores_are_dead_once_they_are_cast():
    kernel = report(KERNELS / "attention.py", "attention", block_m=64, block_n=128, head_dim=64, threads=128)
    scores, output, cast = 64 * 128 // 128, 64 * 64 // 128, 64 * 128 // 128 // 2
    assert scores + output < kernel.live_registers < scores + output + cast


def test_registers_bound_the_blocks_of_an_sm():
    occupancy = tm.explain("example:gemm", settings={"num_stages": 1, "block_K": 32}, device="A100").kernel.occupancy
    assert (occupancy.blocks_per_sm, occupancy.limited_by) == (65536 // (128 * (128 + 8)), ("registers",))


def test_the_fullest_quarter_of_the_sm_sets_the_limit():
    kernel = report(KERNELS / "gemm.py", None, block_m=256, threads=512)
    assert (kernel.launch_threads, kernel.register_limit) == (640, 96)


@cache
def compiled():
    return [(report_of(row["input"]), row["detail"]) for row in corpus.rows("registers") if "detail" in row]


def test_ptxas_never_uses_more_than_the_limit():
    assert [real for ours, real in compiled() if real["registers"] > ours.register_limit] == []


@pytest.mark.parametrize(("has_gemm", "published"), [(True, 0.045), (False, 0.195)])
def test_the_estimate_is_as_close_as_the_reference_says(has_gemm, published):
    unfitted = [(ours, real) for ours, real in compiled()[FITTED_ROWS:] if bool(ours.gemms) == has_gemm]
    assert median(abs(ours.estimated_registers / real["registers"] - 1) for ours, real in unfitted) < published


def test_the_warning_misses_no_heavy_spill_and_is_given_to_two_others():
    warned = [("register-spill" in [found.code for found in ours.findings], real) for ours, real in compiled()]
    assert all(is_warned for is_warned, real in warned if real["spill_store_bytes"] >= 300)
    assert sum(is_warned and real["spill_store_bytes"] < 300 for is_warned, real in warned) == 2
