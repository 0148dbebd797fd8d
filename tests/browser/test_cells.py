"""The chapters' visible cells, edited and run in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from book.tools.chromium import live_explorer
from tests.book import reader
from tests.book.chapters import NOTEBOOKS
from tests.browser.reading import assert_shows, in_both_browsers, move_by_keyboard, replace_text
from tilemodel.explorers import load_explorer

CHAPTER = "gemm"
VISIBLE = {name: cells for name, path in NOTEBOOKS.items() if (cells := reader.visible_cells(path))}

# What an output says, and which parts of it are set as titles, tables and code. Sphinx curls the apostrophes.
OUTLINE = """(output) => ({
  words: output.innerText.replaceAll("\\u2019", "'").match(/\\S/g)?.join("") ?? "",
  parts: ["strong", "th", "td.text-right", "td.text-left", ".highlight-python"]
    .map((part) => output.querySelectorAll(part).length),
})"""

# Runs a cell by its button, which needs no editor, and gives the outlines before and after.
RUN = """async (root) => {
  const outline = () => (OUTLINE)(root.querySelector(".cell_output"));
  const stored = outline();
  root.querySelector(".tm-cell-bar button").click();
  while (root.dataset.state === "running") await new Promise((resume) => setTimeout(resume, 20));
  return [stored, outline(), root.querySelector(".tm-cell-status").textContent];
}""".replace("OUTLINE", OUTLINE)


class Cell:
    def __init__(self, page, index):
        self.page, self.root = page, page.locator(".tm-cell").nth(index)
        self.status = self.root.locator(".tm-cell-status")
        self.output = self.root.locator(".cell_output")

    @property
    def code(self):
        self.root.evaluate("(root) => root.scrollIntoView({behavior: 'instant'})")
        editor = self.root.locator(".cm-content")
        editor.wait_for()
        return editor

    @property
    def text(self):
        return "\n".join(self.code.locator(".cm-line").all_text_contents())

    def button(self, name):
        return self.root.locator(f'.tm-cell-bar button:text-is("{name}")')

    def write(self, text):
        replace_text(self.code, text)
        return self

    def run(self):
        self.code.press("Shift+Enter")
        self.button("Run").wait_for()
        return self.output.inner_text().strip()


@pytest.fixture
def page(visit):
    return visit.without_explorers().open(CHAPTER)


@pytest.fixture
def cells(page):
    return [Cell(page, index) for index in range(len(VISIBLE[CHAPTER]))]


def test_every_cell_of_every_chapter_gives_its_stored_output_and_every_solution_passes(visit):
    visit.without_explorers()
    differences = {}
    for name, chapter in VISIBLE.items():
        page = visit.open(name)
        expect(page.locator(".tm-cell")).to_have_count(len(chapter))
        for index in range(len(chapter)):
            cell = Cell(page, index)
            stored, fresh, status = cell.root.evaluate(RUN)
            assert status.startswith("Ran"), (name, index, cell.output.inner_text())
            if fresh != stored:
                differences[name, index] = cell.output.inner_text()
        for index, written in enumerate(chapter):
            if written.exercise:
                assert "(100%)" in Cell(page, index).write(written.edited).run(), (name, index)
    assert differences == {}


def test_a_cell_runs_after_those_that_it_needs_and_an_error_shows_the_readers_lines(cells):
    first, second, third, *_ = cells
    first.write("import tilemodel as tm\nstages = 3\ndef per_stage(total):\n    return total // stages")
    second.write("while True: pass")
    assert third.write("print('so')\nper_stage(12)").run().split() == ["so", "4"]
    assert third.status.inner_text() == "Ran after cell 1."

    first.write(first.text.replace("3", "0"))
    assert third.status.inner_text() == "Run again: cell 1 changed."
    shown = third.run()
    assert re.findall(r'File "(.*)", line (\d+)', shown) == [("cell 3", "2"), ("cell 1", "4")]
    assert "return total // stages" in shown and "ZeroDivisionError" in shown
    assert "".join(third.root.locator(".cm-lintRange-error").all_text_contents()) == "per_stage(12)"

    first.write("def per_stage(total)\n    return 1")
    assert "SyntaxError" in third.run()
    assert third.status.inner_text() == "Not run: it needs cell 1, which failed."

    markup = "<img src=x onerror=alert(1)> $x$"
    report = (
        f"from tilemodel.core.report import Table\nprint({markup!r})\nTable([{markup!r}], [[{markup!r}]], {markup!r})"
    )
    assert first.write(report).run().count(markup) == 4
    assert first.output.locator("img").count() == 0


@in_both_browsers
def test_a_cell_can_import_the_rest_of_the_standard_library(visit, cells):
    visit.needs_library = True
    assert cells[0].write("from fractions import Fraction\nprint(Fraction(6, 8))").run() == "3/4"


def test_a_failed_download_of_the_standard_library_is_named_and_tried_again(new_tab, address):
    page = new_tab()
    page.context.route("**/python_stdlib.zip*", lambda route: route.fulfill(status=404), times=1)
    page.goto(f"{address}book/{CHAPTER}.html")
    cell = Cell(page, 0).write("from fractions import Fraction\nprint(Fraction(6, 8))")
    assert "python_stdlib.zip" in cell.run() + cell.status.inner_text()
    assert cell.run() == "3/4"


def test_each_start_of_the_snapshot_draws_other_random_numbers(page, cells):
    first = cells[0].write("import random\nrandom.random()").run()
    page.reload()
    assert float(cells[0].write("import random\nrandom.random()").run()) != float(first)


@in_both_browsers
def test_an_endless_loop_stalls_no_explorer_and_can_be_stopped(visit):
    page, explorer = visit.open(CHAPTER), load_explorer(CHAPTER)
    cell, root, knob = Cell(page, 0), live_explorer(page, CHAPTER), explorer.knobs[0]
    assert cell.write("6 * 7").run() == "42"
    cell.write("while True:\n    print('again')").button("Run").click()
    texts = explorer.texts()
    texts[knob.name] = move_by_keyboard(root, knob, texts[knob.name])
    assert_shows(root, explorer, texts)

    cell.button("Stop").click()

    expect(cell.status).to_have_text("Stopped.")
    assert cell.write("6 * 8").run() == "48"
    texts[knob.name] = move_by_keyboard(root, knob, texts[knob.name])
    assert_shows(root, explorer, texts)


def test_an_edit_survives_a_reload_and_one_click_restores_the_original(page, cells):
    cell = cells[1]
    original, stored = cell.text, cell.output.inner_text()
    assert original == VISIBLE[CHAPTER][1].source
    assert not cell.button("Restore").is_visible()
    cell.write("'mine'")
    page.reload()
    assert [cells[0].text, cell.text] == [VISIBLE[CHAPTER][0].source, "'mine'"]
    assert cell.status.inner_text().startswith("Edited")
    assert cell.run() == "'mine'"

    cell.button("Restore").click()

    assert (cell.text, cell.output.inner_text()) == (original, stored)
    cell.code.press("Control+z")
    assert cell.text == "'mine'"
    cell.button("Restore").click()
    page.reload()
    assert cell.text == original


def test_an_edit_follows_its_cell_when_the_book_changes_or_is_set_aside(page, cells, site):
    cells[0].write("'first'")
    cells[1].write("'second'")
    html = (site / "book" / f"{CHAPTER}.html").read_text(encoding="utf-8")
    # In the next edition the first cell has another line, and a new one stands before it.
    new_cell = '<div class="cell"><div class="cell_input"><pre>new = 1</pre></div></div>'
    html = re.sub(
        r'<div class="cell [^>]*>\s*<div class="cell_input.*?<pre>',
        rf"{new_cell}\g<0>more = 2\n",
        html,
        count=1,
        flags=re.S,
    )
    page.route(f"**/{CHAPTER}.html", lambda route: route.fulfill(body=html, content_type="text/html"))

    page.reload()

    assert [cell.text.split("\n")[0] for cell in cells[:3]] == ["new = 1", "more = 2", "'second'"]
    orphan = page.locator(".tm-orphan")
    orphan.locator("summary").click()
    assert orphan.locator("pre").inner_text() == "'first'"
    orphan.get_by_role("button", name="Discard").click()
    page.reload()
    assert (cells[2].text, orphan.count()) == ("'second'", 0)


@in_both_browsers
def test_the_keyboard_passes_through_indents_and_gets_out(page, cells):
    cell, keyboard = cells[-1], page.keyboard
    cell.root.locator(".cell_input .copybtn").focus()  # where Tab comes to in a listing that is not yet an editor
    expect(cell.root.get_by_role("textbox", name="Code of cell")).to_be_focused()
    keyboard.press("Tab")
    expect(cell.button("Run")).to_be_focused()

    cell.write("if 1")
    keyboard.type("/2:\nx\n")
    keyboard.press("Tab")
    assert cell.text == "if 1/2:\n    x\n        "
    keyboard.press("Escape")
    keyboard.press("Tab")
    expect(cell.button("Run")).to_be_focused()


def test_without_javascript_a_cell_is_its_code_and_its_output(new_tab, address):
    page = new_tab(java_script_enabled=False)
    page.goto(f"{address}book/{CHAPTER}.html")
    assert page.locator(".cell_input").first.inner_text().strip() == VISIBLE[CHAPTER][0].source
    assert page.locator(".cell_input + .cell_output").first.is_visible()
    assert page.locator(".tm-cell-bar").count() == 0
