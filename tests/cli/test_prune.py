import json

import pytest

from tests.sources import KERNELS

GEMM = KERNELS / "gemm.py"


def test_the_json_contract(command, tmp_path):
    configs = [{"block_m": 64, "stages": 2}, {"block_m": 64, "stages": 9}]
    (tmp_path / "in.json").write_text(json.dumps(configs))
    run = command("prune", GEMM, "--configs", tmp_path / "in.json", "--device", "RTX 4090", "--json")
    assert (run.status, run.json["format"], run.err) == (0, 1, "")
    assert [(one["config"], one["verdict"]) for one in run.json["configs"]] == [
        (configs[0], "keep"),
        (configs[1], "drop"),
    ]
    assert all(one["reason"] for one in run.json["configs"])


def test_a_grid_with_no_survivor_exits_with_1_unless_spills_are_kept(command):
    arguments = ("prune", GEMM, "--grid", "block_M=256", "block_N=128,256", "--grid", "stages=1", "--target", "sm_90a")
    assert (command(*arguments).status, command(*arguments, "--keep-spills").status) == (1, 0)
    assert "2 drop" in command(*arguments).out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--device", "H100"), "--configs FILE"),
        (("--grid", "block_m=64"), "--device"),
        (("--grid", "block_m", "--device", "H100"), "KEY=VALUE"),
        (("--grid", "block_m=64", "block_m=32", "--device", "H100"), "twice"),
        (("--grid", "block_m=64,x", "--device", "H100"), "configuration 2: block_m must be"),
        (("--grid", "block_m=64", "--target", "sm_80", "--top", "2"), "--device"),
        (("--grid", "block_m=64", "--device", "H100", "--output", "kept.txt"), ".csv"),
        (("--grid", "block_m=64", "--device", "H100", "--output", "absent/kept.csv"), "folder does not exist"),
    ],
)
def test_bad_input_is_one_line(command, arguments, words):
    run = command("prune", GEMM, *arguments)
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert words in run.err


def test_a_long_run_shows_a_bar_on_a_terminal_and_clears_it(command, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")  # rich then takes any stream for a terminal
    monkeypatch.setenv("TERM", "xterm")
    run = command("prune", GEMM, "--grid", "stages=1,2", "--device", "H100", "--json")
    assert "2/2" in run.err
    assert run.err.endswith("\x1b[2K") and len(run.json["configs"]) == 2
