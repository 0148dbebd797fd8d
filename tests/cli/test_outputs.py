"""No file that a run reads may be written by it."""

import gzip
import json
import re
from itertools import product

import pytest

from tests.sources import KERNELS

EXPLAIN = ("explain", "k.py", "--device", "dev.json", "--html")
PRUNE = ("prune", "k.py", "--configs", "cfg.csv", "--device", "dev.json", "--output")


@pytest.fixture
def folder(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "k.py").write_text("import sizes\n" + (KERNELS / "gemm.py").read_text())
    (tmp_path / "sizes.py").write_text("ROWS = 64\n")
    (tmp_path / "cfg.csv").write_text("block_m,stages\n64,2\n64,99\n")
    (tmp_path / "dev.json").write_text(command("devices", "H100", "--json").out)
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("spelling", ["{}", "{}/", "{}/.", "absent/../{}"])
@pytest.mark.parametrize(
    ("arguments", "name"),
    [(PRUNE, "cfg.csv"), *product((EXPLAIN, PRUNE), ("k.py", "dev.json", "sizes.py"))],
)
def test_an_input_is_not_replaced_however_it_is_spelt(folder, command, arguments, name, spelling):
    before = contents(folder)
    run = command(*arguments, spelling.format(name))
    assert (run.status, contents(folder)) == (2, before)
    assert re.search(rf"is the input \S*{name}", run.err)


@pytest.mark.parametrize("arguments", [EXPLAIN, PRUNE])
def test_a_read_only_file_is_not_replaced(folder, command, arguments):
    (folder / "out").write_text("kept")
    (folder / "out").chmod(0o444)
    assert "read-only" in command(*arguments, "out").err
    assert (folder / "out").read_text() == "kept"


def test_a_name_that_ends_in_gz_is_compressed_and_reads_back(folder, command):
    command(*PRUNE, "kept.csv.gz")
    assert gzip.decompress((folder / "kept.csv.gz").read_bytes()) == b"block_m,stages\n64,2\n"
    command("prune", "k.py", "--grid", "stages=2,99", "--device", "H100", "--output", "kept.json.gz")
    assert json.loads(gzip.decompress((folder / "kept.json.gz").read_bytes())) == [{"stages": 2}]
    assert "1 keep, 0 drop" in command("prune", "k.py", "--configs", "kept.json.gz", "--device", "H100").out


def test_a_second_device_is_refused(folder, command):
    run = command(*PRUNE, "out", "--device", "A100")
    assert run.status == 2 and "--device is given twice, as 'dev.json' and 'A100'" in run.err


@pytest.mark.parametrize("arguments", [EXPLAIN, PRUNE])
def test_an_imported_module_is_not_replaced(folder, command, arguments):
    (folder / "sizes.py").write_text("DEPTH = 32\n")
    kernel = (folder / "k.py").read_text()
    (folder / "k.py").write_text("from sizes import DEPTH\n" + re.sub(r"block_k=\d+", "block_k=DEPTH", kernel))
    before = contents(folder)
    run = command(*arguments, "sizes.py")
    assert (run.status, contents(folder)) == (2, before) and "is the input" in run.err
