"""The textbook model against the figures of its worked example: 4096x4096x4096 in float16, 227 KiB, 132 SMs."""

import pytest

from tilemodel import carve
from tilemodel.models.carver import rules

SQUARE = {"m": 4096, "n": 4096, "k": 4096}


@pytest.fixture(scope="module")
def ranking():
    return carve(**SQUARE, policy="textbook", self_test=True)


def test_the_counts(ranking):
    assert (ranking.visited_count, ranking.valid_count, ranking.priority_count, ranking.tie_count) == (729, 154, 48, 8)
    assert not ranking.cut_short


def test_the_rejections(ranking):
    found = {
        r.limit: (r.count, *r.largest.block, *r.largest.rstep, r.largest.smem_bytes / 1024, r.largest.registers)
        for r in ranking.rejections
    }
    assert found == {"regs": (122, 16, 32, 2048, 192, 131072), "smem": (453, 4096, 4096, 4096, 65536, None)}


def test_the_twelve_best(ranking):
    def row(hint):
        score = hint.score
        costs = round(score.traffic_bytes / 1e6, 1), hint.smem_bytes / 1024, score.blocks_per_sm, score.waves
        return *hint.block, *hint.rstep, *costs, f"{score.priority:.3g}", score.limit

    assert [row(hint) for hint in ranking.hints] == [
        *((128, 256, k, 1644.2, kib, 1, 4, "6.58e+09", "regs") for k, kib in [(16, 12), (32, 24), (64, 48), (128, 96)]),
        *((256, 128, k, 1644.2, kib, 1, 4, "6.58e+09", "regs") for k, kib in [(16, 12), (32, 24), (64, 48), (128, 96)]),
        *((128, 128, k, 2181.0, kib, 2, 4, "8.72e+09", "regs") for k, kib in [(16, 8), (32, 16), (64, 32), (128, 64)]),
    ]


def test_the_self_test_passes(ranking):
    assert [(check.tile, round(check.model_bytes / 1e6, 1), check.relative_error) for check in ranking.self_test] == [
        ((64, 64, 64), 4328.5, 0),
        ((128, 128, 32), 2181.0, 0),
        ((128, 256, 64), 1644.2, 0),
        ((256, 128, 64), 1644.2, 0),
    ]
    assert ranking.exit_status == 0


@pytest.mark.parametrize("policy", ["textbook", "auto"])
def test_the_self_test_fails_when_the_model_is_broken(policy, monkeypatch):
    assert carve(**SQUARE, policy=policy, self_test=True).exit_status == 0
    monkeypatch.setattr(rules, "WRITE_TRANSACTION_BYTES", 1024)
    broken = carve(**SQUARE, policy=policy, self_test=True)
    assert not any(check.passed for check in broken.self_test)
    assert (broken.findings[-1].code, broken.exit_status) == ("self-test-failed", 1)


def test_the_self_test_fails_where_the_closed_form_does_not_hold():
    ragged = carve(m=1000, n=4096, k=4096, policy="textbook", self_test=True)
    assert [check.relative_error for check in ragged.self_test] == pytest.approx([1024 / 1000 - 1] * 4)
    assert ragged.exit_status == 1


def test_a_sweep_that_is_cut_short_says_so():
    ranking = carve(m=5040, n=5040, k=5040, policy="textbook")
    assert (ranking.cut_short, ranking.visited_count) == (True, 4000)
    assert "search-cut-short" in [finding.code for finding in ranking.findings]


def test_a_tile_that_gemm_refuses_is_marked():
    first = carve(m=1000, n=4096, k=4096, policy="textbook").hints[0]
    assert (first.block[0], first.gemm) == (250, "refused")
