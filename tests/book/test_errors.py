"""The index of errors, and the model's side of its examples. `make oracle` puts their kernels to the compiler."""

import json
import re
import shlex

import pytest

import tilemodel as tm
from book.tools import errors
from book.tools.error_examples import COMMAND, examples
from tests.book.chapters import cells
from tilemodel.models.checks import compiler_checks

OURS = [example for example in examples() if example.faulty[COMMAND].startswith("tilemodel ") and not example.untested]


def codes_of(command, files, folder):
    """The exit status of the example's command, and the codes that it gives."""
    for name in files.keys() - {COMMAND}:
        (folder / name).write_text(files[name])
    run = command(*shlex.split(files[COMMAND])[1:], "--json")
    assert run.json, run.err
    guessed = ["guessed" for kernel in run.json.get("kernels", ()) if kernel.get("guessed")]
    return run.status, [*re.findall(r'"code": "([\w-]+)"', json.dumps(run.json)), *guessed]


@pytest.mark.parametrize("example", OURS, ids=lambda example: example.code)
def test_an_example_gives_its_code_until_it_is_fixed(example, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert example.code in codes_of(command, example.faulty, tmp_path)[1]
    status, codes = codes_of(command, example.fixed, tmp_path)
    assert (status, example.code in codes) == (0, False), codes


def test_every_code_has_a_cause_and_an_example():
    shown = {each.code for each in (*compiler_checks(), *examples())}
    assert set(errors.codes()) == shown
    assert [code for code in shown if code not in [match.code for match in tm.why(code).matches]] == []


def test_the_page_is_current():
    assert errors.PAGE.read_text(encoding="utf-8") == errors.text(), "run make refresh"


def test_each_lesson_names_a_code_and_a_heading_that_exist():
    codes = errors.codes()
    for code, chapter, heading in errors.lessons():
        text = "\n".join(cell.source for cell in cells(chapter, "markdown"))
        assert code in codes and re.search(rf"^#+ {re.escape(heading)}$", text, re.MULTILINE), (code, heading)
