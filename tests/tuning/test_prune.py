"""The verdicts of `prune`. The files that it reads are in test_config_files.py."""

from itertools import product, repeat

import pytest

from tests.oracle import corpus
from tests.sources import KERNELS
from tilemodel import explain, prune
from tilemodel.core.errors import InputError

GEMM, ATTENTION = KERNELS / "gemm.py", KERNELS / "attention.py"
SIDES = (64, 128, 256)
JOB_2 = [
    dict(zip(("block_m", "block_n", "block_k", "stages", "threads"), values, strict=True))
    for values in product(SIDES, SIDES, (32, 64), range(4), (128, 256))
]


def verdicts(pruning):
    return [one.verdict for one in pruning.configs]


def test_job_2_drops_the_32_that_need_256_accumulator_registers():
    pruning = prune(GEMM, JOB_2, device="H100")
    light = [config for config in JOB_2 if config["block_m"] * config["block_n"] < 256 * config["threads"]]
    assert pruning.counts == {"keep": 112, "drop": 32, "unknown": 0}
    assert all(kept is given for kept, given in zip(pruning.survivors, light, strict=True))
    assert {one.code for one in pruning.configs if one.verdict == "drop"} == {"register-spill"}
    assert prune(GEMM, JOB_2, device="H100", keep_spills=True).survivors == JOB_2


def test_it_keeps_exactly_the_attentions_that_the_compiler_lowers_and_that_fit():
    rows = [row for row in corpus.rows("porting") if row["input"]["target"] == "sm_89"]
    fitting = [row["observed"].get("dynamic_shared_bytes", 10**6) <= 99 * 1024 for row in rows]
    pruning = prune(ATTENTION, [row["input"]["args"] for row in rows], device="RTX 4090", keep_spills=True)
    assert verdicts(pruning) == ["keep" if fits else "drop" for fits in fitting]


def test_a_miscompiled_configuration_is_dropped():
    pruning = prune(KERNELS / "tmem_gemm.py", grid={"threads": [256, 384]}, target="sm_100a")
    assert verdicts(pruning) == ["keep", "drop"]
    assert pruning.configs[1].reason.startswith("miscompiled")


@pytest.mark.parametrize("line", ["elsewhere(acc)", "T.fill(acc, 9**9**9)"])
def test_what_is_not_understood_is_never_dropped(line):
    source = GEMM.read_text().replace("T.clear(acc)", line)
    pruning = prune(source, [{"stages": 20, "block_m": 256, "block_n": 256}], device="RTX 4090")
    assert (verdicts(pruning), len(pruning.survivors), pruning.exit_status) == (["unknown"], 1, 0)
    assert "line 41" in pruning.configs[0].reason


def test_settings_hold_for_all_and_a_configurations_own_value_wins():
    pruning = prune(GEMM, [{"block_m": 64}, {"num_stages": 1}], settings={"stages": 4}, device="H100")
    assert [one.shared_bytes // 1024 for one in pruning.configs] == [4 * (8 + 16) + 1, 16 + 16 + 1]  # and barriers


def test_a_configuration_may_bring_a_policy_and_pass_configs():
    source = GEMM.read_text().replace("dynamic_k=False,", "dynamic_k=False, policy=T.GemmWarpPolicy.Square,")
    configs = [{"policy": 1}, {"policy": 2, "pass_configs": {"tl.disable_warp_specialized": True}}]
    pruning = prune(source.replace("transpose_B=trans_b", "policy=policy"), configs, device="H100")
    assert [one.config for one in pruning.configs] == configs
    assert [one.shared_bytes for one in pruning.configs] == [65536 + 1024, 65536]  # only TMA needs barriers


@pytest.mark.parametrize(
    ("source", "configs"), [(GEMM, JOB_2[::5]), (ATTENTION, [{"stages": n, "block_n": 32 << n} for n in range(3)])]
)
def test_top_ranks_the_kept_by_the_time_that_explain_gives(source, configs):
    pruning = prune(source, configs, device="H100", top=3)
    times = [explain(source, settings=config, device="H100").kernel.time.time_us for config in pruning.survivors]
    assert [best.time_us for best in pruning.top] == sorted(times)[:3]
    assert all(best.config == configs[best.index] for best in pruning.top)


def test_top_says_so_when_nothing_is_kept():
    pruning = prune(ATTENTION, grid={"stages": [20]}, device="H100", top=1)
    assert pruning.top == () and "Nothing is ranked" in pruning.notes[-1]


def test_a_key_that_the_kernel_does_not_take_is_ignored_with_a_note():
    pruning = prune(GEMM, [{"block_m": 64, "enable_rasteration": True}], device="H100")
    assert verdicts(pruning) == ["keep"] and "enable_rasteration" in pruning.notes[0]


@pytest.mark.parametrize(
    ("configs", "words"),
    [
        ([{"block_m": 64}, {"block_m": 64, "blok_n": 64}], "configuration 2: .*did you mean block_n"),
        ([{"threads": 128, "num_warps": 8}], "both set threads"),
        ([{"colour": 1}], "takes none of colour"),
        ([{"block_m": 64}, 7], "configuration 2: 7 is not a dict"),
        ({"block_m": 64}, "list of dicts"),
        ([], "no configurations"),
        (repeat({"block_m": 64}), "limit of 1,000,000"),
    ],
)
def test_bad_configurations_are_named(configs, words):
    with pytest.raises(InputError, match=words):
        prune(GEMM, configs, device="H100")


def test_a_grid_of_more_than_a_million_is_refused_before_it_is_made():
    with pytest.raises(InputError, match="1,000,000,000,000 configurations are more than the limit"):
        prune(GEMM, grid=dict.fromkeys(("block_m", "block_n", "block_k"), range(1, 10_001)), device="H100")


@pytest.mark.parametrize("panel_size", [10, 0])
@pytest.mark.parametrize("orders", [(True, False), (False, True)])
def test_configurations_that_share_their_lowering_get_what_each_gets_alone(orders, panel_size):
    text = (KERNELS / "rasterized_gemm.py").read_text().replace("panel_size=10", f"panel_size={panel_size}")
    grid = {"block_m": (96, 128), "stages": (0, 3), "threads": (128, 256), "rasterized": orders}
    asked = {"settings": {"M": 16384, "N": 16384}, "device": "H100", "top": 16}
    together = prune(text, grid=grid, **asked)
    alone = [prune(text, [each.config], **asked) for each in together.configs]
    assert list(together.configs) == [each.configs[0] for each in alone]
    times_us = {index: each.top[0].time_us for index, each in enumerate(alone) if each.top}
    assert {best.index: best.time_us for best in together.top} == times_us
    assert len(set(times_us.values())) == (8 if panel_size else 4)
