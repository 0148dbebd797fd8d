"""The GEMM model's own promises. Agreement with the compiler, row by row, is in tests/oracle."""

import json
from math import prod

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.oracle import corpus
from tests.oracle.adapters.gemm import arguments
from tilemodel import get_target, list_tcgen05_atoms, lower_gemm, run_gemm_scenarios
from tilemodel.core.errors import InputError
from tilemodel.hardware.dtypes import DTYPES
from tilemodel.models.gemm import rules
from tilemodel.models.speed.work import Peaks
from tilemodel.tuning.work import Config, count_work, read_problem

HOPPER = {"target": "sm_90a", "trans_b": True}
TMEM = {"target": "sm_100a", "c_scope": "tmem"}


def gemm(**changes):
    return lower_gemm(**{"m": 128, "n": 128, "k": 64} | changes)


def codes(lowering):
    return [finding.code for finding in lowering.findings]


@pytest.fixture(scope="module")
def recorded():
    return [(row["observed"], lower_gemm(**arguments(row["input"]))) for row in corpus.rows("gemm")]


@pytest.mark.parametrize(
    ("changes", "selected"),
    [
        (HOPPER, "wgmma"),
        (HOPPER | {"m": 32}, "mma"),
        (HOPPER | {"threads": 160}, "mma"),
        (HOPPER | {"dtype": "fp8", "trans_a": True}, "mma"),
        (HOPPER | {"dtype": "fp8"}, "wgmma"),
        (TMEM, "tcgen05"),
        ({"target": "sm_100a"}, "mma"),
        (TMEM | {"m": 64}, "tcgen05"),
        ({"target": "sm_75"}, "mma"),
        ({"target": "sm_70", "accum_dtype": "f16"}, "mma"),
        ({"target": "sm_70", "trans_a": True}, "fma"),
        ({"target": "sm_80"}, "mma"),
        (HOPPER | {"explicit": "wgmma"}, "wgmma"),
        ({"target": "sm_80", "explicit": "wgmma"}, None),
        (TMEM | {"use_2cta": True}, "tcgen05"),
        ({"target": "sm_90a", "use_2cta": True}, None),
    ],
)
def test_selection_follows_select_inst(changes, selected):
    assert gemm(**{"threads": 256, "a_scope": "shared.dyn"} | changes).selected == selected


def test_the_self_test_passes_and_can_fail(monkeypatch):
    assert run_gemm_scenarios().passed
    assert len(run_gemm_scenarios().scenarios) == 16
    monkeypatch.setattr("tilemodel.api.gemm.surveys._SCENARIOS", (("Hopper", "fma", {}),))
    assert run_gemm_scenarios().exit_status == 1
    assert "FAILED" in str(run_gemm_scenarios())


@pytest.mark.parametrize(
    "feature",
    [
        {"dtype": "uint8"},
        {"dtype": "int4"},
        {"use_2cta": True},
        {"a_scope": "tmem"},
        {"b_scope": "fragment"},
        {"block_scaled": True},
        {"tilelang_version": "0.1.16"},
    ],
    ids=str,
)
def test_the_corpus_has_each_feature_both_lowered_and_refused(recorded, feature):
    outcomes = {seen["instruction"] for seen, lowering in recorded if lowering.arguments.items() >= feature.items()}
    assert "refused" in outcomes
    assert outcomes & {"mma", "wgmma", "tcgen05"}


@pytest.mark.parametrize(
    ("changes", "selected", "code"),
    [
        ({"m": 96}, "wgmma", "warp-partition"),
        ({"k": 24}, "mma", "tile-depth"),
        ({"n": 8}, "wgmma", "operand-layout"),
        ({"dtype": "e4m3", "b_dtype": "e5m2", "trans_b": True}, "wgmma", "mixed-dtypes"),
        (TMEM | {"accum_dtype": "float16"}, "mma", "tmem-without-tcgen05"),
        (TMEM | {"m": 64, "n": 32}, "tcgen05", "no-atom"),
        (TMEM | {"m": 512, "n": 256}, "tcgen05", "tmem-capacity"),
        (TMEM | {"has_mbar": False}, "tcgen05", "missing-mbar"),
        ({"target": "sm_80", "explicit": "wgmma"}, None, "wgmma-unavailable"),
        ({"use_2cta": True}, None, "tcgen05-unavailable"),
    ],
)
def test_a_refusal_names_its_rule_and_has_a_fix(changes, selected, code):
    lowering = gemm(**changes)
    assert (lowering.selected, lowering.instruction, codes(lowering)) == (selected, "refused", [code])
    assert not lowering.checks[-1].holds
    assert lowering.fixes
    assert lowering.exit_status == 1


@pytest.mark.parametrize(("n", "instruction", "dropped"), [(128, "nothing_emitted", 128), (512, "tcgen05", 256)])
def test_twelve_warps_drop_the_last_atom(n, instruction, dropped):
    lowering = gemm(n=n, threads=384, **TMEM)
    assert (lowering.instruction, lowering.dropped_columns) == (instruction, dropped)
    assert (codes(lowering), lowering.exit_status) == (["mma-dropped"], 1)
    assert gemm(n=192, threads=384, **TMEM).works


def test_a_gemm_works_exactly_when_the_compilers_instructions_add_up_to_its_tile(recorded):
    for seen, lowering in recorded:
        given = lowering.arguments
        if seen["instruction"] == "tcgen05" and "issues" in seen and not given["use_2cta"]:
            covered = seen["issues"] * prod(lowering.shape)
            assert lowering.works == (covered == given["m"] * given["n"] * given["k"]), given


@pytest.mark.parametrize(
    ("changes", "code", "fix", "instruction"),
    [
        ({"m": 32}, "wgmma-missed", {"m": 64}, "wgmma"),
        ({"threads": 64}, "wgmma-missed", {"threads": 128}, "wgmma"),
        ({"dtype": "fp8"}, "wgmma-missed", {"trans_b": True}, "wgmma"),
        (HOPPER | {"dtype": "float32"}, "wgmma-missed", {"dtype": "tfloat32", "b_dtype": "tfloat32"}, "wgmma"),
        ({"target": "sm_100a"}, "tcgen05-missed", {"c_scope": "tmem"}, "tcgen05"),
        ({"target": "sm_70", "trans_a": True}, "tensor-cores-missed", {"trans_a": False}, "mma"),
    ],
)
def test_a_missed_instruction_comes_with_what_would_get_it(changes, code, fix, instruction):
    lowering = gemm(**changes)
    assert ([found for found in codes(lowering) if found != "tf32"], lowering.exit_status) == ([code], 0)
    assert (lowering.fixes[0].changes, lowering.fixes[0].instruction) == (fix, instruction)


def test_every_fix_removes_its_finding(recorded):
    fixed = 0
    for _, lowering in recorded[::3]:
        for fix in lowering.fixes:
            after = lower_gemm(**{**lowering.arguments, **fix.changes})
            assert (after.works, after.instruction) == (True, fix.instruction), lowering.arguments
            assert fix.code not in codes(after), lowering.arguments
            fixed += 1
    assert fixed > 300


def test_0_1_16_refuses_what_0_1_15_only_lowers():
    for changes, warning in (({"dtype": "fp8"}, "mma-traps"), ({"dtype": "int8", "k": 16}, "nvcc-refuses")):
        assert codes(gemm(target="sm_80", **changes)) == [warning]
        assert gemm(target="sm_80", tilelang_version="0.1.16", **changes).instruction == "refused"


@pytest.mark.parametrize(
    ("keywords", "first"),
    [
        ({"m": 128, "n": 384}, (256, 192, 16, "2cta")),
        ({"m": 64, "n": 32}, (128, 32, 16, "2cta")),
        ({"m": 128, "n": 24}, (128, 24, 16, "plain")),
        ({"m": 64, "n": 192, "disable_2cta": True}, (64, 64, 16, "ws")),
        ({"m": 32, "n": 128}, (32, 128, 16, "ws")),
        ({"m": 32, "n": 128, "disable_ws": True}, None),
        ({"m": 128, "n": 128, "dtype": "fp8", "disable_2cta": True}, (128, 128, 32, "ws")),
        ({"m": 128, "n": 40, "dtype": "int8"}, (128, 8, 32, "plain")),
        ({"m": 128, "n": 128, "dtype": "float32"}, None),
    ],
)
def test_the_atom_follows_tcgen5_meta(keywords, first):
    listed = list_tcgen05_atoms(k=64, **keywords)
    assert next(iter(listed.atoms), None) == first
    assert listed.exit_status == (first is None)


SIDES = st.sampled_from([1, 7, 8, 32, 64, 97, 128, 192, 2**31 - 1, 2**31])
SWITCHES = "trans_a trans_b use_2cta block_scaled disable_wgmma has_mbar"


@given(
    st.fixed_dictionaries(
        dict.fromkeys("mnk", SIDES),
        optional={
            **dict.fromkeys(("dtype", "b_dtype", "accum_dtype"), st.sampled_from(DTYPES)),
            **dict.fromkeys(("a_scope", "b_scope", "c_scope"), st.sampled_from(["shared", "fragment", "tmem"])),
            **dict.fromkeys(SWITCHES.split(), st.booleans()),
            "threads": st.sampled_from([1, 32, 100, 384, 1024]),
            "target": st.sampled_from(["sm_70", "sm_75", "sm_80", "sm_100a", "sm_120"]),
            "explicit": st.sampled_from(["wgmma", "tcgen05"]),
        },
    )
)
def test_any_gemm_gets_a_reason_or_one_line_on_bad_input(keywords):
    try:
        lowering = lower_gemm(**keywords)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert lowering.reason in str(lowering)
        assert all(finding.fix for finding in lowering.findings if finding.severity == "error")
        assert lowering.works == all(finding.severity != "error" for finding in lowering.findings)
        assert json.loads(json.dumps(lowering.to_dict()))["instruction"] == lowering.instruction


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "--m"),
        ("--m 0", "'0'"),
        ("--m 1.5", "'1.5'"),
        ("--m 4294967296", "2^31"),
        ("--m 64 --dtype flaot16", "float16"),
        ("--m 64 --b-scope tmem", "fragment"),
        ("--m 64 --policy Round", "FullRow"),
        ("--m 64 --threads 2048", "1,024"),
        ("--m 64 --explicit wgmma --use-2cta", "tcgen05"),
        ("--m 64 --target gfx942", "AMD"),
        ("--m 64 --disable-ws", "--atoms"),
    ],
)
def test_bad_input_is_one_line_and_status_2(command, flags, words):
    run = command("gemm", "--n", 64, "--k", 64, *flags.split())
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert words in run.err


def test_the_command_gives_the_calls_answer(command):
    tile = ("gemm", "--m", 128, "--n", 128, "--k", 64)
    run = command(*tile, "--device", "H100", "--policy", "T.GemmWarpPolicy.FullRow", "--json")
    assert run.json == {"format": 1, **gemm(policy=1).to_dict()}
    assert (run.status, run.json["instruction"], run.json["warp_partition"]) == (0, "wgmma", [4, 1])
    assert command(*tile, "--target", "sm_100a", "--c-scope", "tmem", "--no-mbar").status == 1
    assert command(*tile, "--atoms", "--disable-2cta", "--json").json["atoms"][0]["form"] == "plain"
    assert "passed" in command("gemm", "--self-test").out


def test_the_time_model_costs_the_instruction_that_is_selected():
    """Only mma holds its operands in registers, so with a full accumulator it alone spills."""
    peaks, config = Peaks(get_target("sm_90a"), 132, 7500, 3350, 5e7), Config(128, 208, 32, 2, 128)
    for dtype, instruction in (("float32", "mma"), ("tfloat32", "wgmma")):
        work = count_work(read_problem(4096, 4096, 4096, dtype, False, True), config, peaks)
        assert gemm(n=208, k=32, dtype=dtype, trans_b=True).instruction == instruction
        assert (work.steps[-1].spilled_registers > 0) == (instruction == "mma")


def test_a_family_tests_the_target_first_and_only_once():
    families = [value for value in vars(rules).values() if isinstance(value, rules.Family)]
    places = {place for family in families for place, rule in enumerate(family.conditions) if rule.fields == "target"}
    assert places == {0}
