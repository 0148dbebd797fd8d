"""Carver's reasons, warnings and input. Its hints themselves are compared with the real ones in tests/oracle."""

import ast
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tilemodel import carve, lower_gemm, score_tile
from tilemodel.core.errors import InputError

SQUARE = {"m": 4096, "n": 4096, "k": 4096}
LARGEST, LARGEST_PRIME, MOST_DIVISORS = 2**31, 2**31 - 1, 2095133040


def codes(ranking):
    return [finding.code for finding in ranking.findings]


@pytest.mark.parametrize(
    ("options", "tile", "stages"),
    [
        ({}, (64, 128, 32), 2),
        ({"smem_cap": "227KiB"}, (128, 128, 32), 2),
        ({"m": 512, "n": 1024, "k": 8192, "device": "A100"}, (32, 64, 128), 2),
        ({"m": 1, "dtype": "float32"}, (1, 8, 512), 1),
    ],
)
def test_the_first_hint_is_the_real_carvers(options, tile, stages):
    config = carve(**SQUARE | options).hints[0].config
    assert (config["block_M"], config["block_N"], config["block_K"], config["num_stages"]) == (*tile, stages)


def test_a_tile_costs_what_the_sum_by_hand_gives():
    score = score_tile(**SQUARE, block="128x128")
    traffic_bytes = 2 * 4096 * (128 + 128) + 2 * 128 * 128
    assert (score.traffic_bytes, score.smem_bytes) == (traffic_bytes, 2 * (128 + 128) * 32 * 2)
    assert (score.blocks_per_sm, score.limit, score.waves) == (3, "smem", 3)  # 96 KiB / 32 KiB; 1,024 / (3 x 132)
    assert score.priority == (traffic_bytes + 1) * 3


def test_a_short_row_pays_for_a_whole_transaction():
    score = score_tile(**SQUARE, block=(64, 16), trans_b=False)
    assert score.traffic_bytes == 2 * 64 * 4096 + 128 * 4096 + 2 * 64 * 16


@pytest.mark.parametrize(
    ("block", "limit", "verdict"), [("512x128", "smem", "over the cap on shared"), ("48x64", "partition", "divide M")]
)
def test_a_tile_that_is_no_hint_says_why(block, limit, verdict):
    score = score_tile(**SQUARE, block=block)
    assert (score.limit, score.exit_status) == (limit, 1)
    assert verdict in str(score)


def test_the_cap_depends_on_the_policy():
    caps = [carve(**SQUARE, policy=policy).machine.smem_cap_bytes for policy in ("auto", "default", "textbook")]
    assert caps == [49152, 49152, 232448]


@pytest.mark.parametrize(
    ("options", "condition", "fix"),
    [
        ({"device": "B200"}, "sm_100", "sm_90 of this size"),
        ({"dtype": "float8_e4m3fn"}, "float8_e4m3fn into float32", '"float8_e4m3"'),
        ({"dtype": "float32"}, "float32 into float32", "Its table has"),
        ({"m": 8}, "M and N are at least 16", "Pad"),
        ({"k": 16, "dtype": "int8"}, "K is at least 32", "Pad"),
    ],
)
def test_lost_tensor_cores_are_reported_with_the_deciding_condition(options, condition, fix):
    ranking = carve(**SQUARE | options)
    (finding,) = (finding for finding in ranking.findings if finding.code == "carver-skips-tensor-cores")
    assert ranking.policy_class == "DefaultPolicy"
    assert [check.holds for check in ranking.checks].index(False) == len(ranking.checks) - 1
    assert condition in finding.message and fix in finding.fix


def test_forcing_the_default_policy_is_no_cause_for_a_warning():
    ranking = carve(**SQUARE, policy="default")
    assert (ranking.policy_class, codes(ranking)) == ("DefaultPolicy", [])


def test_hints_that_gemm_refuses_are_marked():
    ranking = carve(m=4096, n=50257, k=768)
    assert (ranking.hints[0].block, ranking.hints[0].warp) == ((128, 29), (32, 16))
    assert {hint.gemm for hint in ranking.hints} == {"refused"}
    assert {"gemm-refuses-hint", "warp-does-not-divide"} <= set(codes(ranking))


def test_a_hint_over_carvers_own_cap_is_noted():
    ranking = carve(m=16, n=11008, k=4096, topk=5)
    assert ranking.hints[4].smem_bytes == 69632
    assert codes(ranking) == ["hint-over-cap"] and "hint 5" in ranking.findings[0].message


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"m": 1000, "n": 1000, "k": 1000}, "whole warps"),
        ({"m": 1021}, "divide M = 1021"),
        ({"smem_cap": 1024}, "within the caps"),
        ({"m": 1, "policy": "textbook"}, "M = 1"),
        ({"k": 4093, "policy": "textbook"}, "within the caps"),
    ],
)
def test_an_empty_answer_is_explained(options, cause):
    ranking = carve(**SQUARE | options)
    assert (ranking.hints, codes(ranking), ranking.exit_status) == ((), ["no-hints"], 1)
    assert cause in ranking.reason and ranking.findings[0].fix


def test_the_padding_that_an_empty_answer_suggests_gives_hints_that_compile():
    assert "m=1024, n=1024" in carve(m=1000, n=1000, k=1000).findings[0].fix
    assert carve(m=1024, n=1024, k=1000).hints[0].gemm in ("mma", "wgmma")


def test_a_problem_on_which_carver_raises_is_a_result():
    assert codes(carve(m=1, n=1, k=4096)) == ["carver-crashes"]


sizes = st.sampled_from([1, 2, 17, 4093, 4096, LARGEST, LARGEST_PRIME, MOST_DIVISORS]) | st.integers(1, LARGEST)


@settings(max_examples=60)
@given(sizes, sizes, sizes, st.sampled_from(["auto", "default", "textbook"]))
def test_any_size_gets_hints_in_order_or_a_reason_after_a_bounded_search(m, n, k, policy):
    ranking = carve(m=m, n=n, k=k, policy=policy)
    priorities = [hint.score.priority for hint in ranking.hints]
    assert ranking.visited_count <= (4000 if policy == "textbook" else 2002)
    assert priorities == sorted(priorities)
    assert bool(ranking.hints) != bool({"no-hints", "carver-crashes"} & set(codes(ranking)))
    assert ranking.reason in str(ranking) and ranking.to_dict()["reason"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (SQUARE | {"policy": "tensorcore"}, "auto, default, textbook"),
        (SQUARE | {"op": "conv"}, "matmul, gemv"),
        (SQUARE | {"op": "gemv"}, "not m=4096"),
        (SQUARE | {"topk": 0}, "topk"),
        (SQUARE | {"device": "Ascend 950"}, "Ascend"),
        ({"m": 64, "n": 64}, "needs k"),
        ({"op": "reduction", "shape": (8, 8), "structure": "SS"}, "at least one R"),
        ({"op": "elementwise", "shape": 64, "policy": "textbook"}, "only matmul"),
        ({"op": "elementwise", "shape": 64, "self_test": True}, "needs op matmul"),
    ],
)
def test_bad_input_names_what_would_work(options, words):
    with pytest.raises(InputError, match=words):
        carve(**options)


def test_a_switch_that_is_not_true_or_false_is_not_taken_for_true():
    with pytest.raises(InputError, match="trans_b is 'False'"):
        carve(**SQUARE, trans_b="False")


def test_a_single_tiles_json_has_its_reason():
    assert score_tile(**SQUARE, block="512x512").to_dict()["reason"] == "Rejected: over the cap on shared memory."


def typed(fix):
    return {name: ast.literal_eval(value) for name, value in re.findall(r'(\w+)=("\w+"|\w+)', fix)}


@pytest.mark.parametrize(
    "question",
    [
        {"m": 1000, "n": 1000, "k": 1000},
        {"m": 8, "n": 4096, "k": 4096, "policy": "textbook"},
        {"m": 4096, "n": 4096, "k": 4096, "device": "B200"},
        {"m": 4096, "n": 4096, "k": 4096, "dtype": "float8_e4m3fn"},
    ],
)
def test_a_fix_typed_into_carve_removes_its_finding(question):
    finding = next(each for each in carve(**question).findings if not each.code.startswith("gemm-"))
    for option in finding.fix.split(" Or "):
        assert finding.code not in {each.code for each in carve(**question | typed(option)).findings}


@pytest.mark.parametrize("sizes", [(512, 11008, 4096), (1000, 384, 1200)])
def test_a_fix_typed_into_a_hints_config_makes_it_compile(sizes):
    ranking = carve(**dict(zip("mnk", sizes, strict=True)), device="RTX 4090", policy="default")
    finding = next(each for each in ranking.findings if each.code == "gemm-refuses-hint")
    config = next(hint.config for hint in ranking.hints if hint.gemm == "refused")
    for option in finding.fix.split("; or "):
        assert typed(option) and typed(option).keys() <= config.keys()
        m, n, k, _, threads = (config | typed(option)).values()
        assert lower_gemm(m=m, n=n, k=k, threads=threads, trans_b=True, device="RTX 4090").instruction == "mma"
