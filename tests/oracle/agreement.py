"""`python -m tests.oracle.agreement` writes book/agreement.json: how often each model agrees with its corpus."""

import json
from functools import cache
from pathlib import Path

from tests.oracle import corpus

SUMMARY = Path(__file__).parents[2] / "book" / "agreement.json"
NEWER_VERSION = "0.1.16"


@cache
def judged(kind):
    """Each row of a corpus, with its verdict and its differences."""
    return [(row, *corpus.judge(kind, row)) for row in corpus.rows(kind)]


def summary():
    """Counts for each whole corpus, and for the part of it that the newer compiler recorded."""
    whole, newer = {}, {}
    for kind in corpus.kinds():
        whole[kind] = corpus.tally(verdict for _, verdict, _ in judged(kind))
        if verdicts := [verdict for row, verdict, _ in judged(kind) if row["input"].get("tilelang") == NEWER_VERSION]:
            newer[kind] = corpus.tally(verdicts)
    return {"format": 1, "corpora": whole, NEWER_VERSION: newer}


if __name__ == "__main__":
    SUMMARY.write_text(json.dumps(summary(), indent=2) + "\n")
