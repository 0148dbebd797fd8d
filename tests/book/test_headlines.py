"""The README repeats a few of the book's figures, and must not drift from them."""

import json

import pytest

from book.tools import BOOK, ROOT


def stored(name):
    return json.loads((BOOK / f"{name}.json").read_text(encoding="utf-8"))


def tally(groups):
    rows, exact, wrong = (sum(each[key] for each in groups.values()) for key in ("rows", "exact", "wrong"))
    return f"{exact:,} of {rows:,} exact, {wrong} wrong"


def headlines():
    unseen, gpus = stored("unseen"), stored("regret")["gpus"]
    a100, h100 = (gpus[gpu]["regret"]["held_out"]["first_pick"] - 1 for gpu in ("A100", "H100"))
    return [
        tally(stored("agreement")["corpora"]),
        tally(unseen["fresh"]["kinds"]),
        tally(unseen["public"]["groups"]),
        f"{a100:.1%} slower than the best on an A100, {h100:.1%} on an H100",
        *(f"{row['ratio']:.0f}× faster" for row in stored("speed")["rows"][:2]),
    ]


@pytest.mark.parametrize("headline", headlines())
def test_the_readme_quotes_the_current_figure(headline):
    assert headline in (ROOT / "README.md").read_text(encoding="utf-8")
