import pytest
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell

CELL = """\
@tilelang.jit
def stage(rows):
    @T.prim_func
    def main(A: T.Tensor((4096, COLUMNS), "float32")):
        with T.Kernel(1):
            tile = T.alloc_shared((rows, COLUMNS), "float32")
            T.copy(A[0, 0], tile)
            T.copy(tile, A[2048, 0])
    return main
ran = True
"""


@pytest.fixture(scope="module")
def shell():
    shell = InteractiveShell(user_ns={"COLUMNS": 64})
    shell.run_line_magic("load_ext", "tilemodel")
    return shell


def test_a_cell_is_explained_with_the_notebooks_values_and_is_not_run(shell):
    answer = shell.run_cell_magic("tilemodel", '--device "RTX 4090" --device H100 --set rows=512', CELL)
    assert [(each.verdict, each.dynamic_shared_bytes) for each in answer.kernels] == [
        ("too big", 512 * 64 * 4),
        ("works", 512 * 64 * 4),
    ]
    assert answer.kernels[1].copies[0].line == 8  # the magic is the cell's first line
    assert "ran" not in shell.user_ns
    assert "error [shared-memory-overflow]" in shell.display_formatter.format(answer)[0]["text/plain"]


@pytest.mark.parametrize(
    ("line", "words"),
    [("--set rows", "KEY=VALUE"), ("--device H900", "unknown device"), ('--device "H100', "quotation")],
)
def test_bad_input_is_a_usage_error(shell, line, words):
    with pytest.raises(UsageError, match=words):
        shell.run_cell_magic("tilemodel", line, CELL)
