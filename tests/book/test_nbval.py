"""nbval really fails when a stored sentence, figure or explorer no longer matches what the models compute."""

import re
import subprocess
import sys

import nbformat

from book.tools import BOOK
from tests.book.chapters import NOTEBOOKS

# What to change: the media type that holds it, and the text that leads up to one of its digits.
SENTENCE = ("text/markdown", r"")
FIGURE = ("text/html", r'tm-figure.*?<svg.*?\s(?:d="M |x=")')
EXPLORER = ("text/html", r"tm-output.*?tm-verdict.*?>[^<>]*?")


def change_one_digit(code_cells, media_type, lead):
    """Change a digit in the first output that has one after `lead`, and return the index of its cell."""
    for index, cell in enumerate(code_cells):
        for data in (output.data for output in cell.outputs if media_type in output.get("data", {})):
            if match := re.search(rf"{lead}(\d)", data[media_type], re.DOTALL):
                text, position = data[media_type], match.start(1)
                data[media_type] = f"{text[:position]}{(int(match[1]) + 1) % 10}{text[position + 1 :]}"
                return index
    raise AssertionError(f"no {media_type} output matches {lead!r}")


def test_exactly_the_cells_with_a_changed_number_fail(tmp_path):
    notebook = nbformat.read(NOTEBOOKS["footprint"], as_version=4)
    code_cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    changed = {change_one_digit(code_cells, *what) for what in (SENTENCE, FIGURE, EXPLORER)}
    for neighbour in BOOK.iterdir():  # a chapter may read files that lie beside it
        (tmp_path / neighbour.name).symlink_to(neighbour)
    nbformat.write(notebook, tmp_path / "changed.ipynb")

    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "-rf", "--tb=no", "changed.ipynb"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)

    assert len(changed) == 3
    assert {int(index) for index in re.findall(r"^FAILED \S+::Cell (\d+)", run.stdout, re.MULTILINE)} == changed, run
    assert run.returncode == 1
