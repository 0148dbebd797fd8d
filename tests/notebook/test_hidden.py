import pytest
from IPython.core.interactiveshell import InteractiveShell


@pytest.fixture
def shell():
    shell = InteractiveShell.instance()
    shell.reset()
    shell.run_line_magic("reload_ext", "tilemodel.notebook.hidden")
    return shell


def test_hidden_cells_share_names_with_each_other_and_overwrite_none_of_the_readers(shell):
    shell.run_cell("tile = 64")
    shell.run_cell_magic("hidden", "", "tile = 128")
    shell.run_cell_magic("hidden", "", "assert [tile for _ in 'a'] == [128]")
    assert shell.user_ns["tile"] == 64


def test_a_hidden_cell_cannot_read_the_readers_names(shell):
    shell.run_cell("stages = 3")
    with pytest.raises(NameError, match="stages"):
        shell.run_cell_magic("hidden", "", "stages")
