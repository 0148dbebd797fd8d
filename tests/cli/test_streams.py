"""Pipes, full disks and narrow terminals."""

import json
import os
import subprocess
import sys
import threading

import pytest

import tilemodel as tm
from tilemodel.core.report import Table

PRUNE = ("prune", "example:gemm", "--device", "RTX 4090")
REFUSED = ("gemm", "--m", "96", "--n", "128", "--k", "64")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full, /dev/stdin and named pipes")


def spawn(*arguments, **streams):
    return subprocess.run([sys.executable, "-m", "tilemodel", *arguments], stderr=subprocess.PIPE, text=True, **streams)


def test_python_may_strip_docstrings_and_assertions(tmp_path):
    optimized = os.environ | {"PYTHONOPTIMIZE": "2", "PYTHONPYCACHEPREFIX": str(tmp_path)}
    run = spawn("explain", "example:gemm", "--target", "sm_90a", stdout=subprocess.PIPE, env=optimized)
    assert (run.returncode, run.stderr) == (0, "") and "wgmma" in run.stdout


def test_a_table_is_ruled_with_hyphens_where_the_encoding_has_no_lines():
    run = spawn("devices", stdout=subprocess.PIPE, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "-" * 40 in run.stdout and "\\u" not in run.stdout


@on_linux
def test_configurations_come_from_standard_input():
    run = spawn(*PRUNE, "--configs", "/dev/stdin", "--json", input="num_stages\n2\n8\n", stdout=subprocess.PIPE)
    assert [one["verdict"] for one in json.loads(run.stdout)["configs"]] == ["keep", "drop"]


@on_linux
def test_a_named_pipe_is_read_once(tmp_path, command):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=("num_stages\n2\n8\n",), daemon=True).start()
    assert "1 keep, 1 drop" in command(*PRUNE, "--configs", pipe, "--output", tmp_path / "kept").out
    assert (tmp_path / "kept").read_text() == "num_stages\n2\n"


@on_linux
@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_a_closed_pipe_leaves_the_exit_status_and_a_full_disk_gets_one_line(flags):
    reader, writer = os.pipe()
    os.close(reader)
    closed = spawn(*REFUSED, *flags, stdout=writer)
    os.close(writer)
    assert (closed.returncode, closed.stderr) == (1, "")
    with open("/dev/full", "w") as full:
        run = spawn(*REFUSED, *flags, stdout=full)
    assert (run.returncode, run.stderr) == (2, "tilemodel: cannot write to standard output: No space left on device\n")


@on_linux
def test_a_page_sent_to_standard_output_is_added_to_a_log(tmp_path):
    (log := tmp_path / "log").write_text("earlier\n")
    with log.open("a") as stream:
        spawn("explain", "example:gemm", "--html", "/dev/stdout", stdout=stream)
    assert log.read_text().lower().startswith("earlier\n<!doctype html>") and "lowers and fits" in log.read_text()


@pytest.mark.parametrize("columns", [40, 80])
def test_a_narrow_terminal_splits_no_value_or_heading(command, monkeypatch, columns):
    grid = {"M": [4096], "N": [28672], "K": [8192], "block_M": [128, 256], "block_N": [128], "block_K": [32]}
    grid |= {"num_stages": [2, 8], "threads": [128], "dtype": ["bfloat16"]}
    monkeypatch.setenv("COLUMNS", str(columns))
    out = command(*PRUNE, "--grid", *(f"{key}={','.join(map(str, values))}" for key, values in grid.items())).out
    table = next(
        part for part in tm.prune("example:gemm", grid=grid, device="RTX 4090").report().parts() if type(part) is Table
    )
    assert {word for row in (table.columns, *table.cells()) for cell in row for word in cell.split()} <= {*out.split()}
    assert max(map(len, out.splitlines())) <= columns
