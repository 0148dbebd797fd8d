"""What nbval cannot see: cells that never ran, typed results, and outputs of kinds that it does not compare."""

import re

import pytest

from book.tools import BOOK, ROOT
from tests.book.chapters import NOT_LESSONS, NOTEBOOKS, cells, explorer_pages, explorers_in, outputs, shown
from tests.book.reader import is_hidden
from tests.book.typed_results import typed_results
from tilemodel.explorers import explorer_names

every_notebook = pytest.mark.parametrize("name", NOTEBOOKS)
COMPARED_TYPES = {"text/plain", "text/markdown", "text/html"}


@every_notebook
def test_every_cell_ran_once_and_in_order(name):
    counts = [cell.execution_count for cell in cells(name, "code")]
    assert counts == list(range(1, len(counts) + 1))


@every_notebook
def test_no_cell_opts_out_of_comparison(name):
    for cell in cells(name, "code"):
        marks = " ".join([cell.source, *cell.metadata.get("tags", [])])
        assert not re.search(r"nbval|pytest_validate|raises-exception|skip-execution", marks, re.IGNORECASE)


@every_notebook
def test_every_output_is_of_a_type_that_nbval_compares(name):
    for output in outputs(name):
        assert output.output_type != "error" and output.get("name") != "stderr", output
        assert set(output.get("data", {})) <= COMPARED_TYPES
    assert "data:image/png" not in "".join(shown(name, "text/html"))


@every_notebook
def test_markdown_cells_hold_no_typed_results(name):
    assert [result for cell in cells(name, "markdown") for result in typed_results(cell.source)] == []


@every_notebook
def test_code_that_the_site_hides_is_folded_in_jupyterlab(name):
    for cell in cells(name, "code"):
        hidden = is_hidden(cell.metadata.get("tags", []))
        assert hidden == cell.metadata.get("jupyter", {}).get("source_hidden", False), cell.source


@every_notebook
def test_every_picture_has_alt_text(name):
    for opening in re.findall(r"<svg[^>]*>", "".join(shown(name, "text/html"))):
        assert re.search(r'aria-label="[^"]+"|aria-hidden="true"', opening), opening


@pytest.mark.parametrize("name", sorted(NOTEBOOKS.keys() - NOT_LESSONS))
def test_a_chapter_has_a_figure_an_explorer_and_exercises(name):
    texts = [*shown(name, "text/markdown"), *(cell.source for cell in cells(name, "markdown"))]
    numbers = sorted(re.findall(r"^\*\*Exercise (\d+)\.", "\n".join(texts), re.MULTILINE))
    assert any("tm-figure" in html for html in shown(name, "text/html"))
    assert explorers_in(name)
    assert numbers in [list("123"), list("1234"), list("12345")]


def test_every_explorer_is_in_the_book():
    assert sorted(explorer_pages()) == explorer_names()


def test_every_page_is_in_the_table_of_contents():
    listed = set(re.findall(r"(?:root|file): (\S+)", (ROOT / "_toc.yml").read_text(encoding="utf-8")))
    pages = [*NOTEBOOKS.values(), *BOOK.glob("*.md"), *BOOK.glob("reference/*.md")]
    assert listed == {page.relative_to(ROOT).with_suffix("").as_posix() for page in pages}


@pytest.mark.parametrize("text", ["It takes 96 KiB.", "That is 98,304.", "3 × 32 = 96", "9 of 24 fit", "in 74% of"])
def test_a_typed_result_is_noticed(text):
    assert typed_results(text)


@pytest.mark.parametrize("text", ["Set `block_M = 128`.", "On sm_90a, in 0.1.15.", "```python\nx = 2 * 3  # 6 B\n```"])
def test_inputs_and_names_are_not_results(text):
    assert typed_results(text) == []
