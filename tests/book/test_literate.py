"""The reader's side of a chapter: its cells run anywhere, take edits, and build the model that the package has."""

import ast
import json
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

import tilemodel
from book.tools import ROOT, repository
from tests.book import cases, material, reader
from tests.book.chapters import MODEL_CHAPTERS, NOTEBOOKS, cells, shown
from tests.oracle import excerpts
from tilemodel.notebook import scoring

every_notebook = pytest.mark.parametrize("name", NOTEBOOKS)
every_model_chapter = pytest.mark.parametrize("name", sorted(MODEL_CHAPTERS))
every_material = pytest.mark.parametrize("name", material.chapters())

LONGEST_CELL_LINES = 30
PUBLIC_MODULES = ("tilemodel.notebook", "tilemodel.explorers")


def visible(name):
    return reader.visible_cells(NOTEBOOKS[name])


def hidden_code(name):
    sources = (cell.source for cell in reader.code_cells(NOTEBOOKS[name])[1:] if cell.hidden)
    return [source.removeprefix(reader.HIDDEN_MAGIC) + "\n" for source in sources]


@cache
def solved(name):
    """What each visible cell displays for a reader who has solved the exercises."""
    return reader.run(cell.edited if cell.exercise else cell.source for cell in visible(name))


def last_scores(name):
    return {value.name: value for value in solved(name) if isinstance(value, scoring.Score)}


@every_notebook
def test_a_notebook_says_how_to_install_its_package_and_the_site_leaves_that_out(name):
    note, loader = cells(name, "markdown")[1], cells(name, "code")[0]
    assert f"git+{repository.PLACEHOLDER}" in note.source
    assert loader.source == reader.LOAD_MAGIC
    assert note.metadata.tags == loader.metadata.tags == ["remove-cell"]


@every_notebook
def test_hidden_cells_keep_to_their_own_namespace(name):
    for cell in reader.code_cells(NOTEBOOKS[name])[1:]:
        assert cell.hidden == cell.source.startswith(reader.HIDDEN_MAGIC), cell.source


@every_notebook
def test_hidden_cells_pass_the_linter_which_skips_magics(name):
    command = [sys.executable, "-m", "ruff", "check", "--ignore=E402,I001", "--stdin-filename=hidden.py"]
    run = subprocess.run(command, input="".join(hidden_code(name)), cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout


@every_notebook
def test_cells_import_none_of_the_packages_insides(name):
    for node in ast.walk(ast.parse("\n".join([*hidden_code(name), *(cell.source for cell in visible(name))]))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for module in [node.module] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]:
                assert not module.startswith("tilemodel.") or module.startswith(PUBLIC_MODULES), module


@every_notebook
def test_visible_cells_are_short_and_have_an_edit(name):
    for cell in visible(name):
        assert cell.edited, f"no edit that applies, or no folded solution, for:\n{cell.source}"
        assert len(cell.source.splitlines()) <= LONGEST_CELL_LINES, cell.source


@every_notebook
def test_visible_cells_need_only_each_other_and_the_standard_library(name, tmp_path):
    (tmp_path / "tilemodel").symlink_to(ROOT / "tilemodel")
    script = Path(reader.__file__).read_text(encoding="utf-8")
    command = [sys.executable, "-S", "-E", "-c", script, NOTEBOOKS[name]]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@every_notebook
def test_no_edit_makes_a_visible_cell_raise(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chapter = visible(name)
    for changed in chapter:
        try:
            reader.run(cell.edited if cell is changed else cell.source for cell in chapter)
        except Exception as error:
            pytest.fail(f"{error!r} after this edit:\n{changed.edited}")


@every_notebook
def test_hidden_cells_show_the_same_after_every_edit_and_leave_the_readers_names(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # as for a downloaded notebook, nothing lies beside it
    shell = InteractiveShell.instance()
    shell.reset()
    shell.run_cell(reader.LOAD_MAGIC, silent=True).raise_error()
    for cell, stored in list(zip(reader.code_cells(NOTEBOOKS[name]), cells(name, "code"), strict=True))[1:]:
        before = dict(shell.user_ns)
        with capture_output() as captured:
            result = shell.run_cell(cell.source if cell.hidden else cell.edited, silent=True)
        if cell.hidden:
            result.raise_error()
            assert all(before.get(key) is value for key, value in shell.user_ns.items()), cell.source
            for now, then in zip(captured.outputs, stored.outputs, strict=True):
                assert {kind: now.data[kind] for kind in then.data} == then.data, cell.source


@every_notebook
def test_each_check_fails_on_the_stub_and_passes_on_the_solution(name):
    unsolved = reader.run(cell.source for cell in visible(name))
    for cell, before, after in zip(visible(name), unsolved, solved(name), strict=True):
        if cell.exercise:
            assert not before.exact, before
            assert after.exact, after


def package_files_entered(call, inputs):
    package, entered = Path(tilemodel.__file__).parent, set()
    sys.setprofile(lambda frame, event, _: entered.add(frame.f_code.co_filename))
    try:
        for each in inputs:
            call(each)
    finally:
        sys.setprofile(None)
    return {file for file in entered - {scoring.__file__} if Path(file).is_relative_to(package)}


@every_notebook
def test_the_final_functions_equal_the_package_without_calling_it(name):
    for key, declared in (material.declared(name, "CASES") if name in material.chapters() else {}).items():
        final = last_scores(name)[f"{name}.{key}"]
        if declared.package:
            assert final.exact, final
            ours, theirs = scoring.caller(final.rule), scoring.caller(declared.package)
            inputs = [*(case.inputs for case in scoring.cases(final.name).rows), *declared.more_inputs()]
            assert [each for each in inputs if not scoring.agrees(ours(each), theirs(each))][:3] == [], final.name
            assert package_files_entered(ours, inputs) == set(), final.name


@every_model_chapter
def test_a_model_chapter_builds_its_model_and_shows_the_compiler(name):
    assert any(each.package and each.judge == "the compiler" for each in material.declared(name, "CASES").values())
    assert sum(cell.exercise for cell in visible(name)) >= 2
    assert any("tm-compiler" in text and excerpts.REPOSITORY in text for text in shown(name, "text/markdown"))


@every_material
def test_the_shipped_cases_are_those_of_the_corpora(name):
    assert cases.path_of(name).read_text(encoding="utf-8") == cases.derive(name), "run `make refresh`"


@every_material
def test_the_shipped_excerpts_are_those_declared_and_all_are_shown(name):
    stored = json.loads(excerpts.path_of(name).read_text(encoding="utf-8"))
    assert list(stored) == list(material.declared(name, "EXCERPTS")), "run `make oracle ADD=1`"
    text = "\n".join(shown(name, "text/markdown"))
    assert [key for key, entry in stored.items() if (entry.get("url") or "\n".join(entry["lines"])) not in text] == []
