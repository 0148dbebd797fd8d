"""Functions from a running Python. tests/oracle/autotuner.py does the same under TileLang's real decorators."""

import importlib.util
import sys
import types

import pytest

import tilemodel as tm
from tilemodel.api.live_source import function_source

MODULE = """\
import dataclasses
import tilelang.language as T
from math import sqrt

STAGES = 2
DTYPES = {"half": "float16"}


@dataclasses.dataclass
class Tile:
    rows: int
    columns: int = 64


TILE = Tile(32)


def columns():
    return TILE.columns


def main():
    return make(1)


def make(depth):
    def stage(block_M=int(sqrt(1024)), threads=128):
        @T.prim_func
        def main(A: T.Tensor((1024, columns()), DTYPES["half"])):
            with T.Kernel(1, threads=threads):
                tile = T.alloc_shared((block_M * depth * options.copies, columns()), DTYPES["half"])
                for k in T.Pipelined(4, num_stages=STAGES):
                    T.copy(A[0, 0], tile)
                    T.copy(tile, A[512, 0])

        return main

    return stage
"""


@pytest.fixture
def module(tmp_path, monkeypatch):
    """Imported with an empty stand-in for TileLang: nothing in it may be called."""
    for name in ("tilelang", "tilelang.language"):
        monkeypatch.setitem(sys.modules, name, types.ModuleType(name))
    (tmp_path / "live.py").write_text(MODULE)
    loaded = importlib.util.module_from_spec(
        spec := importlib.util.spec_from_file_location("live", tmp_path / "live.py")
    )
    monkeypatch.setitem(sys.modules, "live", loaded)
    spec.loader.exec_module(loaded)
    loaded.options = types.SimpleNamespace(copies=1)
    return loaded


def test_a_function_is_read_with_the_values_that_it_refers_to_now(module):
    module.STAGES, module.TILE, module.options.copies = 0, module.Tile(1, 128), 2
    (tile,) = tm.explain(module.make(depth=3), target="sm_80").kernel.buffers
    assert (tile.bytes, tile.versions) == (32 * 3 * 2 * 128 * 2, 1)


def test_lines_are_those_of_the_functions_own_file(module):
    (loop,) = tm.explain(module.make(1), target="sm_80").kernel.loops
    assert "T.Pipelined" in MODULE.splitlines()[loop.line - 1]


def test_a_value_that_cannot_be_written_down_is_unknown(module):
    module.STAGES = object()
    assert tm.explain(module.make(1)).kernel.verdict == "unknown"


def test_prune_takes_a_function_for_the_kernel_and_for_its_configurations(module):
    def configs(threads):
        return [{"block_M": threads}, {"block_M": 32 * threads}]

    pruning = tm.prune(module.make(1), configs, settings={"threads": 64}, device="RTX 4090")
    assert pruning.survivors == [{"block_M": 64}]
    with pytest.raises(tm.InputError, match=r'needs settings=\{"threads": \.\.\.\}'):
        tm.prune(module.make(1), configs, device="RTX 4090")


def test_a_function_with_no_source_is_bad_input():
    with pytest.raises(tm.InputError, match="Python has no source for 'len'"):
        tm.explain(len)


def test_an_error_names_an_argument_in_python_and_a_flag_on_the_command_line(command):
    with pytest.raises(tm.InputError, match='as in device="H100"'):
        tm.prune("example:gemm", grid={"block_M": [64]})
    assert "as in --device H100" in command("prune", "example:gemm", "--grid", "block_M=64").err


def test_a_local_name_does_not_bring_in_the_global_of_that_name(module):
    assert "return make(1)" not in function_source(module.make(1))[0]
