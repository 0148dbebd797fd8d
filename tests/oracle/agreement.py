"""`python -m tests.oracle.agreement` records for the book how often each model agrees with its corpus.

It refuses while a row is answered wrongly, or has turned unknown. A row that was unknown when it was recorded is marked
"unanswered"; this takes the mark off once the row is exact, and never puts one on.
"""

import json
import sys
from functools import cache

from tests.oracle import corpus
from tilemodel.notebook.records import RECORDED

SUMMARY = RECORDED / "agreement.json"
NEWER_VERSION = "0.1.16"


@cache
def judged(kind):
    """Each row of a corpus, with its verdict and its differences."""
    return [(row, *corpus.judge(kind, row)) for row in corpus.rows(kind)]


def failures(kind):
    """The rows that are not exact, less those that were already unknown when they were recorded."""
    return [
        f"{verdict}: {corpus.describe(row, differences)}"
        for row, verdict, differences in judged(kind)
        if verdict == "wrong" or (verdict == "unknown" and not row.get("unanswered"))
    ]


def unmark_answered(kind):
    if answered := [row for row, verdict, _ in judged(kind) if verdict == "exact" and row.get("unanswered")]:
        for row in answered:
            del row["unanswered"]
        corpus.rewrite(kind, [row for row, _, _ in judged(kind)])


def tallies(kind):
    """Counts for a whole corpus, and for the part of it that the newer compiler recorded, if any."""
    newer = [verdict for row, verdict, _ in judged(kind) if row["input"].get("tilelang") == NEWER_VERSION]
    return corpus.tally(verdict for _, verdict, _ in judged(kind)), corpus.tally(newer) if newer else None


def summary():
    counts = {kind: tallies(kind) for kind in corpus.kinds()}
    whole = {kind: tally for kind, (tally, _) in counts.items()}
    return {"format": 1, "corpora": whole, NEWER_VERSION: {kind: tally for kind, (_, tally) in counts.items() if tally}}


if __name__ == "__main__":
    if failed := [failure for kind in corpus.kinds() for failure in failures(kind)]:
        sys.exit("\n".join(failed))
    for kind in corpus.kinds():
        unmark_answered(kind)
    SUMMARY.write_text(json.dumps(summary(), indent=2) + "\n")
