"""The README repeats a few of the book's figures, and must not drift from them."""

import json

import pytest

from book.tools import ROOT, speed
from tilemodel.notebook import recorded


def tally(groups):
    rows, exact, wrong = (sum(each[key] for each in groups.values()) for key in ("rows", "exact", "wrong"))
    return f"{exact:,} of {rows:,} exact, {wrong} wrong"


def headlines():
    unseen, gpus = recorded("unseen"), recorded("regret")["gpus"]
    a100, h100 = (gpus[gpu]["regret"]["held_out"]["first_pick"] - 1 for gpu in ("A100", "H100"))
    return [
        tally(recorded("agreement")["corpora"]),
        tally(unseen["fresh"]["kinds"]),
        tally(unseen["public"]["groups"]),
        f"{a100:.1%} slower than the best on an A100, {h100:.1%} on an H100",
        *(f"{row['ratio']:.0f}× faster" for row in json.loads(speed.MEASURED.read_text(encoding="utf-8"))["rows"][:2]),
    ]


@pytest.mark.parametrize("headline", headlines())
def test_the_readme_quotes_the_current_figure(headline):
    assert headline in (ROOT / "README.md").read_text(encoding="utf-8")


def test_the_speed_page_shows_what_was_last_measured():
    assert speed.table() in speed.PAGE.read_text(encoding="utf-8"), "run `make refresh`"
