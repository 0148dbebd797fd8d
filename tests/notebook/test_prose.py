import json

import pytest

from tilemodel.core.errors import InputError
from tilemodel.notebook import Agreement, agreement, exercise, markdown_table, prose, say


@pytest.fixture
def said(monkeypatch):
    texts = []
    monkeypatch.setattr(prose, "publish", lambda forms: texts.append(forms["text/markdown"]))
    return texts


def test_a_table_inside_an_indented_sentence_stays_a_table(said):
    say(f"""
        Sizes:

        {markdown_table(["name", "bytes"], [("a|b", 98304)])}
    """)
    assert said == ["Sizes:\n\n| name | bytes |\n| :-- | --: |\n| a\\|b | 98,304 |"]


def test_an_exercise_folds_only_its_answer(said):
    exercise(2, "How many?", "Seven.")
    question, _, folded = said[0].partition("<details")
    assert question.strip() == "**Exercise 2.** How many?"
    assert "\n\nSeven.\n\n" in folded


def test_only_a_clean_sheet_reads_as_one():
    assert str(Agreement(20000, 20000, 0, 0)) == "all 20,000 recorded cases"
    assert str(Agreement(20000, 19999, 0, 1)) == "19,999 of 20,000 recorded cases (99.9%)"


def test_agreement_is_read_from_a_summary_of_format_1(tmp_path, monkeypatch):
    path = tmp_path / "agreement.json"
    monkeypatch.setattr(prose, "AGREEMENT_PATH", path)
    with pytest.raises(InputError, match="make refresh"):
        agreement("gemm")
    path.write_text(json.dumps({"format": 1, "corpora": {"gemm": {"rows": 9, "exact": 6, "unknown": 2, "wrong": 1}}}))
    assert agreement("gemm") == Agreement(rows=9, exact=6, unknown=2, wrong=1)
    path.write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match="format 1"):
        agreement("gemm")
