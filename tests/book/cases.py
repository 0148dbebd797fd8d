"""The cases that readers score their functions on. `python -m tests.book.cases [CHAPTER ...]` writes them."""

import json
import math
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import product

from tests.book import material
from tests.oracle import corpus
from tilemodel.notebook.records import RECORDED

MOST_CASES = 600


def magnitude(value):
    """How hard a value is to work with by hand: numbers count by their digits, and containers by their contents."""
    if isinstance(value, dict):
        return magnitude(list(value.values()))
    if isinstance(value, list | tuple):
        return sum(map(magnitude, value))
    return math.log2(1 + abs(value)) if isinstance(value, int | float) else 0


@dataclass(frozen=True)
class Cases:
    """`rows()` gives (inputs, answer) or (inputs, answer, note). `scope` tells the reader which inputs they cover.

    With `package`, a function of the same inputs, the chapter's last function for these cases must be exact, and
    equal to `package` on the recorded inputs and on those of `more_inputs()`.
    """

    scope: str
    rows: Callable[[], Iterable[tuple]]
    judge: str = "the compiler"
    package: Callable | None = None
    more_inputs: Callable[[], Iterable[dict]] = tuple
    size: Callable[[dict], object] = lambda inputs: round(magnitude(inputs), 6)


def from_corpus(kind, case_of):
    """Rows for `Cases`. `case_of(input, observed)` gives one, or None for a row that is out of range."""

    def rows():
        usual = (row for row in corpus.rows(kind) if "tilelang" not in row["input"])  # others are of another release
        return filter(None, (case_of(row["input"], row["observed"]) for row in usual))

    return rows


def grid(**choices):
    """Inputs for `more_inputs`: every combination of the choices."""
    return lambda: (dict(zip(choices, values, strict=True)) for values in product(*choices.values()))


def distinct_rows(name, cases):
    by_inputs = {}
    for row in cases.rows():
        first = by_inputs.setdefault(json.dumps(row[0]), row)
        if first[1] != row[1]:
            raise ValueError(f"{name}: {row[0]} has the answers {first[1]} and {row[1]}; add an input or narrow them")
    if not by_inputs:
        raise ValueError(f"{name} has no case")
    return list(by_inputs.values())


def entry(name, cases):
    rows = sorted(distinct_rows(name, cases), key=lambda row: cases.size(row[0]))
    rows = rows[:: math.ceil(len(rows) / MOST_CASES)]
    names = list(rows[0][0])
    compact = [[[inputs[key] for key in names], *rest] for inputs, *rest in rows]
    return {"judge": cases.judge, "scope": cases.scope, "inputs": names, "rows": compact}


def path_of(chapter):
    return RECORDED / "cases" / f"{chapter}.json"


def derive(chapter):
    """The text of a chapter's file of cases, with about one case to a line."""
    entries = {name: entry(name, cases) for name, cases in material.declared(chapter, "CASES").items()}
    return json.dumps(entries, separators=(",", ":")).replace("],[[", "],\n[[") + "\n"


if __name__ == "__main__":
    for chapter in sys.argv[1:] or material.chapters():
        path_of(chapter).parent.mkdir(parents=True, exist_ok=True)
        path_of(chapter).write_text(derive(chapter), encoding="utf-8")
