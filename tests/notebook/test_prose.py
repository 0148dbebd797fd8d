import pytest

from tilemodel.core.errors import InputError
from tilemodel.notebook import Agreement, agreement, compiler, exercise, markdown_table, prose, say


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


def test_agreement_is_read_from_the_shipped_summary(monkeypatch):
    summary = {"corpora": {"gemm": {"rows": 9, "exact": 6, "unknown": 2, "wrong": 1}}}
    monkeypatch.setattr(prose, "recorded", {"agreement": summary}.get)
    assert agreement("gemm") == Agreement(rows=9, exact=6, unknown=2, wrong=1)
    with pytest.raises(InputError, match="choose from gemm"):
        agreement("copy")


def test_an_excerpt_in_an_indented_box_keeps_its_own_indentation(said, monkeypatch):
    entry = {"language": "cuda", "lines": ["if (x) {", "        y();", "}"]}
    monkeypatch.setattr(compiler, "chapter_entry", lambda folder, name: entry)
    compiler.in_the_compiler(f"""
        It leaves:

        {compiler.excerpt("toy.call")}
    """)
    assert "**In the compiler.** It leaves:\n\n```cuda\nif (x) {\n        y();\n}\n```\n" in said[0]
