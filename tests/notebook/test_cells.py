import json
import sys

import pytest

from tilemodel.notebook import cells


@pytest.fixture
def run(monkeypatch):
    """Gives the blocks that the last of some cells shows."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])

    def blocks(*sources):
        request = json.dumps({"sources": sources, "index": len(sources) - 1})
        return json.loads(cells.answer(request))["blocks"]

    return blocks


def texts(blocks):
    return [block["text"] for block in blocks]


def test_a_cell_shows_what_it_prints_and_then_its_last_value(run):
    assert texts(run("a = 2\nprint('earlier')\na", "print('so')\nstr(a * 3)")) == ["so", "'6'"]
    assert run("a = 1") == run("") == run("None") == []


def test_nothing_is_left_over_from_the_last_run(run):
    run("gone = 1")
    assert run("gone")[0]["cause"].startswith("NameError")


def test_the_check_of_an_earlier_cell_is_skipped(run):
    assert texts(run("a = 1\nscore(1 / 0)", "a")) == ["1"]


def test_a_dataclass_with_postponed_annotations_works(run):
    source = "from dataclasses import dataclass\n@dataclass\nclass Tile:\n    rows: 'int'\nTile(4)"
    assert texts(run(source)) == ["Tile(rows=4)"]


def test_a_report_keeps_its_parts_as_text(run):
    source = "from tilemodel.core.report import Table\nTable(['name', 'bytes'], [['<b>', 4096]], 'Tiles')"
    assert run(source) == [
        {"kind": "caption", "text": "Tiles"},
        {"kind": "table", "columns": ["name", "bytes"], "rows": [["<b>", "4,096"]], "numeric": [False, True]},
    ]


def test_an_error_in_the_package_shows_only_the_readers_line(run):
    printed, error = run("import tilemodel as tm\nprint('before')\ntm.get_device('no such card')")
    assert (printed["text"], error["cell"], error["line"]) == ("before", 0, 3)
    assert error["text"].count("File ") == 1
    assert "tm.get_device('no such card')" in error["text"] and "InputError" in error["cause"]


@pytest.mark.parametrize(
    ("source", "line", "cause"),
    [
        ("a = 1\nif a\n    pass", 2, "SyntaxError"),
        ("a = 1\nreturn a", 2, "SyntaxError"),
        ("raise SystemExit(3)", 1, "SystemExit"),
        ("def f():\n    f()\nf()", 2, "RecursionError"),
        ("class A:\n    def __repr__(self):\n        return 1 / 0\nA()", 3, "ZeroDivisionError"),
    ],
)
def test_any_failure_names_its_line(run, source, line, cause):
    [error] = run(source)
    assert (error["kind"], error["line"], error["cause"].partition(":")[0]) == ("error", line, cause)


def test_a_failure_of_an_earlier_cell_names_that_cell(run):
    [error] = run("print('unseen')\na = 1 / 0", "a")
    assert (error["cell"], error["line"]) == (0, 2)


def test_long_output_is_cut_off(run):
    for text in texts(run("for _ in range(10_000):\n    print('x' * 99)\n'y' * 10**6")):
        assert len(text) < cells.MOST_CHARACTERS + 50 and "cut off" in text
