"""The recorders of the chapters' cases and excerpts refuse what would mislead a reader."""

import pytest

from tests.book.cases import MOST_CASES, Cases, entry
from tests.oracle import excerpts
from tests.oracle.excerpts import Citation, Excerpt, Message, StaleError, error_of

SOURCE = ["int Select() {", '  LOG(FATAL) << "Cannot use " << n << " warps, "', '             << "sorry";', "}"]


@pytest.fixture(autouse=True)
def small_compiler(monkeypatch):
    monkeypatch.setattr(excerpts, "source_lines", lambda path: SOURCE)


def test_cases_are_distinct_and_smallest_first():
    rows = [({"m": 64}, 4), ({"m": 16}, 1), ({"m": 64}, 4)]
    assert entry("toy", Cases("", lambda: rows))["rows"] == [[[16], 1], [[64], 4]]


def test_many_cases_are_thinned_over_their_whole_range():
    kept = [m for (m,), _ in entry("toy", Cases("", lambda: [({"m": m}, m) for m in range(5000)]))["rows"]]
    assert len(kept) <= MOST_CASES and kept[0] == 0 and kept[-1] > 4900


def test_inputs_that_do_not_determine_the_answer_are_refused():
    with pytest.raises(ValueError, match="has the answers 4 and 2"):
        entry("toy", Cases("", lambda: [({"m": 64}, 4), ({"m": 64}, 2)]))


def test_a_citation_is_held_to_its_line():
    assert Citation("it", "src/a.cc", 1, "Select(").record()["url"].endswith("/v0.1.15/src/a.cc#L1")
    with pytest.raises(StaleError, match=r"on the lines \[1\]"):
        Citation("it", "src/a.cc", 2, "Select(").record()


def test_a_message_is_held_to_the_source_around_its_placeholders():
    assert Message("Cannot use <n> warps, sorry", "src/a.cc", 2).record()["lines"] == ["Cannot use <n> warps, sorry"]
    with pytest.raises(StaleError, match="threads"):
        Message("Cannot use <n> threads", "src/a.cc", 2).record()


def test_an_excerpt_keeps_whole_lines_and_marks_only_real_gaps():
    text = "head\n  one();\n  two();\n  three();\n  four();\n"
    assert Excerpt(lambda: text, ("one", "two", "four")).record()["lines"] == ["one();", "two();", "...", "four();"]
    with pytest.raises(StaleError, match="nothing matches 'one'"):
        Excerpt(lambda: text, ("two", "one")).record()


def test_an_error_that_is_no_longer_raised_is_stale():
    assert error_of(lambda: 1 // 0)().startswith("ZeroDivisionError: ")
    with pytest.raises(StaleError, match="no error"):
        error_of(lambda: "source")()
