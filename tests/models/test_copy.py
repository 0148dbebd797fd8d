"""The copy model's own promises. Agreement with the compiler, row by row, is in tests/oracle."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.oracle import corpus
from tests.oracle.adapters.copy import arguments
from tilemodel import lower_copy, run_copy_scenarios
from tilemodel.core.errors import InputError
from tilemodel.hardware.dtypes import DTYPES

TMA = {"prefer_instruction": "tma"}
STORE = {"src": "shared", "dst": "global"}
SLICE = {"tensor": "256x1024"}
INSTRUCTIONS = "Normal CPAsync BulkLoad BulkLoad1D BulkStore BulkStore1D LDSM STSM TMemLoad TMemStore"


def copy(**changes):
    return lower_copy(**{"tile": "64x64"} | changes)


def codes(lowering):
    return [finding.code for finding in lowering.findings]


@pytest.mark.parametrize(
    ("changes", "selected"),
    [
        (SLICE | STORE, "BulkStore"),
        (SLICE, "Normal"),
        (SLICE | {"pipeline_managed": True}, "CPAsync"),
        (SLICE | TMA, "BulkLoad"),
        (SLICE | TMA | {"disable_tma": True}, None),
        (SLICE | {"target": "sm_80"}, "Normal"),
        (SLICE | TMA | {"tile": "64x30"}, None),
        ({"tile": 64}, "Normal"),
        (TMA | {"tile": 64}, "BulkLoad1D"),
        ({"src": "shared.dyn", "dst": "local.fragment"}, "LDSM"),
        ({"src": "local.fragment", "dst": "shared.dyn"}, "STSM"),
        ({"src": "shared.tmem", "dst": "local.fragment", "dtype": "f32", "target": "sm_100"}, "TMemLoad"),
        (SLICE | {"cluster_mask": 0b0011}, "BulkLoad"),
        (SLICE | {"cluster_mask": 0b0011, "tile": "64x30"}, None),
    ],
)
def test_selection_follows_copy_analysis(changes, selected):
    assert copy(**{"target": "sm_90"} | changes).selected == selected


def test_the_self_test_passes_and_can_fail(monkeypatch):
    assert run_copy_scenarios().passed
    assert len(run_copy_scenarios().scenarios) == 14
    monkeypatch.setattr("tilemodel.api.copy.scenarios._SCENARIOS", (("a load", "BulkLoad", {}),))
    assert run_copy_scenarios().exit_status == 1
    assert "FAILED" in str(run_copy_scenarios())


def test_the_corpus_holds_every_instruction_and_hint():
    rows = corpus.rows("copy")
    assert {row["observed"]["instruction"] for row in rows} == {*INSTRUCTIONS.split(), "refused"}
    for hint in ("cluster_mask", "coalesced_width", "force_cp_async", "dynamic_width", "disable_tma", "tilelang"):
        assert len({row["observed"]["instruction"] for row in rows if row["input"].get(hint)}) > 1, hint


def test_each_recorded_refusal_has_the_compilers_cause_and_a_fix():
    causes = {"conflicts with": "hint-conflict", "Bind have": "tensor-refused", "tcgen05.st": "copy-refused"}
    for row in corpus.rows("copy"):
        if error := row["observed"].get("error"):
            (finding,) = lower_copy(**arguments(row["input"])).findings
            assert (finding.severity, bool(finding.fix)) == ("error", True), row
            assert all(finding.code == code for words, code in causes.items() if words in error), row


@pytest.mark.parametrize(
    ("changes", "selected"),
    [
        ({"tensor": "256x1023", "num_stages": 2}, "CPAsync"),
        ({"src": "shared", "dst": "fragment"}, "LDSM"),
        ({"src": "fragment", "dst": "shared", "dtype": "float32", "gemm": True}, "STSM"),
    ],
)
def test_what_is_selected_is_kept_when_it_falls_back(changes, selected):
    lowering = copy(**changes)
    assert (lowering.selected, lowering.instruction) == (selected, "Normal")
    assert not lowering.checks[-1].holds
    assert "falls back" in lowering.reason


@pytest.mark.parametrize(("width", "size"), [(1024, 16), (1020, 8), (1022, 4), (1023, None)])
def test_cp_async_moves_the_largest_power_of_two_that_divides_a_row(width, size):
    assert copy(tensor=(256, width), num_stages=2, target="sm_80").cp_async_bytes == size


def test_a_producer_warp_group_is_launched_only_for_a_pipelined_tma_load():
    assert copy(num_stages=2, threads=256).launch_threads == 384
    assert copy(num_stages=0, threads=256, **TMA).launch_threads == 256
    assert copy(num_stages=2, threads=256, disable_warp_specialized=True).launch_threads == 256


def test_the_1d_form_needs_a_layout_map_and_no_mask():
    whole_rows = TMA | {"tensor": "256x64"}
    assert copy(**whole_rows).selected == "BulkLoad1D"
    assert copy(**whole_rows, has_layout_map=False).selected == "BulkLoad"
    assert copy(**whole_rows, cluster_mask="0b11").selected == "BulkLoad"


def test_tma_cannot_step_by_2_to_the_40_bytes():
    assert copy(tile="2x2x64", tensor=(4, 2**31, 256), **TMA).instruction == "refused"
    assert copy(tile="2x2x64", tensor=(4, 2**31, 128), **TMA).instruction == "BulkLoad"


@pytest.mark.parametrize(
    ("changes", "code", "advice", "followed", "instruction"),
    [
        ({"tensor": "256x1020"}, "tma-lost", "to 1,024 elements", {"strides": "1024,1"}, "BulkLoad"),
        ({"tile": "64x30"}, "tma-lost", "32 elements wide", {"tile": "64x32"}, "BulkLoad"),
        ({"dst_dtype": "f32"}, "tma-lost", "Keep the tile in float16", {"dst_dtype": None}, "BulkLoad"),
        ({"col_offset": 1, "target": "sm_80"}, "cp-async-lost", "multiple of 8", {"col_offset": 8}, "CPAsync"),
        ({"tile": "8x16", "target": "sm_80"}, "cp-async-lost", "coalesced_width=8", {"coalesced_width": 8}, "CPAsync"),
        (TMA | {"disable_tma": True, "num_stages": 0}, "hint-conflict", "disable_tma", {"disable_tma": 0}, "BulkLoad"),
    ],
)
def test_following_a_fix_gets_the_instruction(changes, code, advice, followed, instruction):
    before = copy(**{"num_stages": 2} | changes)
    assert advice in next(finding.fix for finding in before.findings if finding.code == code)
    after = lower_copy(**{**before.arguments, **followed})
    assert (after.instruction, codes(after)) == (instruction, [])


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"dynamic_width": True, "num_stages": 2}, "tma-unchecked"),
        (TMA | {"tile": "1x64", "col_offset": 1}, "tma-unchecked"),
        ({"disable_tma_lower": True, "num_stages": 2}, "hint-ignored"),
        ({"prefer_instruction": "sync", "num_stages": 2}, "hint-ignored"),
        ({"enable_async_copy": False, "num_stages": 2, "target": "sm_80"}, "hint-ignored"),
    ],
)
def test_a_copy_that_lowers_can_still_be_warned_of(changes, code):
    assert (codes(copy(**changes)), copy(**changes).exit_status) == ([code], 0)


def test_a_refusal_beside_the_copy_is_not_blamed_on_it():
    assert codes(copy(tile="96x64", gemm=True)) == ["gemm-refused"]
    assert codes(copy(tile="32x7", filled=True, **STORE)) == ["fill-refused"]
    assert copy(tile="32x7", **STORE).works


SIDES = st.sampled_from([1, 7, 8, 30, 64, 97, 256, 320, 512, 2**31 - 1, 2**31])
SCOPES = st.sampled_from(["global", "shared", "fragment", "local", "tmem"])
SWITCHES = "gemm filled dynamic_width disable_tma force_cp_async pipeline_managed has_layout_map enable_async_copy"


@given(
    st.fixed_dictionaries(
        {"tile": st.lists(SIDES, min_size=1, max_size=3)},
        optional={
            "src": SCOPES,
            "dst": SCOPES,
            "dtype": st.sampled_from(DTYPES),
            "col_offset": SIDES,
            "num_stages": SIDES,
            "coalesced_width": SIDES,
            "threads": st.sampled_from([1, 32, 100, 384]),
            "target": st.sampled_from(["sm_70", "sm_80", "sm_100a"]),
            "op": st.sampled_from(["tma_copy", "async_copy"]),
            "prefer_instruction": st.sampled_from(["tma", "cp_async", "sync"]),
            **dict.fromkeys(SWITCHES.split(), st.booleans()),
        },
    )
)
def test_any_copy_gets_a_reason_or_one_line_on_bad_input(keywords):
    try:
        lowering = lower_copy(**keywords)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert lowering.reason in str(lowering)
        assert lowering.works == all(finding.severity != "error" for finding in lowering.findings)
        assert json.loads(json.dumps(lowering.to_dict()))["instruction"] == lowering.instruction


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "--tile"),
        ("--tile 0x64", "'0'"),
        ("--tile 64x1.5", "'1.5'"),
        ("--tile 64x4294967296", "2^31"),
        ("--tile 64x64 --src globl", "global"),
        ("--tile 64x64 --dst tmem", "from global to tmem"),
        ("--tile 64x64 --dtype flaot16", "float16"),
        ("--tile 64x64 --prefer-instruction dma", "tma"),
        ("--tile 64x64 --op move", "tma_copy"),
        ("--tile 64x64 --cluster-mask 0b12", "0b12"),
        ("--tile 64x64 --num-stages -1", "-1"),
        ("--tile 64x64 --tensor 4096", "as many sides"),
        ("--tile 64 --gemm", "two sides"),
        ("--tile 64x64 --src shared --dst fragment --tensor 64x64", "global"),
        ("--tile 64x64 --threads 2048", "1,024"),
        ("--tile 64x64 --target sm_90a --device H100", "not both"),
        ("--tile 64x64 --tilelang-version 0.2", "0.1.16"),
    ],
)
def test_bad_input_is_one_line_and_status_2(command, flags, words):
    run = command("copy", *flags.split())
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert words in run.err


def test_the_command_gives_the_calls_answer(command):
    run = command("copy", "--tile", "64x64", "--num-stages", 2, "--device", "A100", "--json")
    assert run.json == {"format": 1, **copy(num_stages=2, target="sm_80").to_dict()}
    assert (run.status, run.json["instruction"]) == (0, "CPAsync")
    assert command("copy", "--tile", "64x64", "--prefer-instruction", "cp_async", "--no-async-copy").status == 1
    assert "BulkLoad1D" not in command("copy", "--tile", "64", "--op", "tma_copy", "--no-layout-map").out
    assert "passed" in command("copy", "--self-test").out


def test_a_read_of_tensor_memory_where_there_is_none_lowers_and_does_not_compile():
    copy = lower_copy(tile="128x128", src="tmem", dst="fragment", dtype="float32", target="sm_90a")
    assert (copy.instruction, copy.works, copy.exit_status) == ("Normal", False, 1)
    assert copy.findings[0].code == "nvcc-refuses"
