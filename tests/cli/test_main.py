import shlex
from importlib import import_module

import pytest

from tilemodel.cli.main import COMMANDS


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_an_example(name, command, capsys):
    with pytest.raises(SystemExit, match="0"):
        command(name, "--help")
    assert f"example:\n  tilemodel {name}" in capsys.readouterr().out


@pytest.mark.parametrize("name", [name for name in COMMANDS if name not in ("check", "explain", "prune")])
def test_the_examples_that_need_no_file_run_as_tables_and_as_json(name, command):
    for example in import_module(f"tilemodel.cli.commands.{name}").EXAMPLE.replace("\\\n", "").strip().splitlines():
        arguments = shlex.split(example)[1:]
        if any(argument.endswith((".csv", ".json", ".gz")) for argument in arguments):
            continue
        tables, data = command(*arguments), command(*arguments, "--json")
        assert tables.status == data.status != 2
        assert tables.out.strip()
        assert data.json["format"] == 1


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "name a command"),
        ("gem", "unknown command 'gem'; the nearest are gemm"),
        ("footprint", "required: --tile"),
        ("footprint --tile 0x64", "not '0'"),
        ("footprint --tile 8x-8", "not '-8'"),
        ("footprint --tile 1.5x64", "not '1.5'"),
        ("footprint --tile 2147483649", "not '2147483649'"),
        ("footprint --tile 8x8:fp61", "unknown dtype 'fp61'; the nearest are"),
        ("footprint --tile 8x8 --devise H100", "the nearest flags are --device"),
        ("footprint --tile 8x8 --device gfx942", "AMD is not modelled"),
        ("footprint --tile 8x8 --device sm_89", "'sm_89' is a target, not a device; the nearest devices are"),
        ("gemm --m 64 --n 64 --k 64 --device sm_75 --json", "the nearest devices are T4 (sm_75)"),
        ("copy --tile 8x8 --device H900", "unknown device 'H900'; the nearest are"),
        ("copy --tile 8x8 --target cuda", "'cuda' does not say which compute capability; choose one such as sm_80"),
        ("copy --tile 8x8 --target Blackwell", "sm_100a or sm_120a"),
        ("carver --block 64x64 --tilelang-version 0.2", "unknown TileLang version '0.2'"),
        ("carver --accum-dtype=", "unknown dtype ''"),
        ("gemm --m 64 --n 64 --k 64 --atoms --target sm_80", "so it takes no --target"),
        ("devices H900", "unknown device 'H900'; the nearest are"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(line, cause, command):
    run = command(*line.split())
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert cause in run.err


def test_footprint_json_and_exit_status(command):
    tiles = ["--tile", "A=128x64", "--tile", "B=64x128", "--versions", 4]
    run = command("footprint", *tiles, "--device", "H100", "--device", "4090", "--json")
    assert (run.status, run.json["total_bytes"]) == (1, 2 * 128 * 64 * 2 * 4)
    assert [limit["fits"] for limit in run.json["limits"]] == [True, True, False, False]


def test_a_users_brackets_are_printed_and_a_bare_device_name_is_explained(command):
    out = command("footprint", "--tile", "[red]A[/red]=8x8", "--device", "H100").out
    assert "[red]A[/red]" in out
    assert "H100 is taken to mean the H100 SXM" in out
