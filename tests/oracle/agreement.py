"""`python -m tests.oracle.agreement` records for the book how often each model agrees with its corpus.

It refuses while a row is answered wrongly, or has turned unknown. A row that was unknown when it was recorded is marked
"unanswered"; this takes the mark off once the row is exact, and never puts one on.
"""

import json
import sys

from tests.oracle import corpus
from tilemodel.notebook.records import RECORDED

SUMMARY = RECORDED / "agreement.json"
NEWER_VERSION = "0.1.16"


def judge_all(kind, rows):
    """Each row, with its verdict and its differences."""
    return [(row, *corpus.judge(kind, row)) for row in rows]


def failures(judged):
    """The rows that are not exact, less those that were already unknown when they were recorded."""
    return [
        f"{verdict}: {corpus.describe(row, differences)}"
        for row, verdict, differences in judged
        if verdict == "wrong" or (verdict == "unknown" and not row.get("unanswered"))
    ]


def newly_answered(judged):
    return [row for row, verdict, _ in judged if verdict == "exact" and row.get("unanswered")]


def tallies(judged):
    """Counts for a whole corpus, and for the part of it that the newer compiler recorded, if any."""
    newer = [verdict for row, verdict, _ in judged if row["input"].get("tilelang") == NEWER_VERSION]
    return corpus.tally(verdict for _, verdict, _ in judged), corpus.tally(newer) if newer else None


def main():
    corpora = {kind: judge_all(kind, corpus.rows(kind)) for kind in corpus.kinds()}
    if failed := [failure for judged in corpora.values() for failure in failures(judged)]:
        sys.exit("\n".join(failed))
    for kind, judged in corpora.items():
        if answered := newly_answered(judged):
            for row in answered:
                del row["unanswered"]
            corpus.rewrite(kind, [row for row, _, _ in judged])
    counts = {kind: tallies(judged) for kind, judged in corpora.items()}
    whole = {kind: tally for kind, (tally, _) in counts.items()}
    newer = {kind: tally for kind, (_, tally) in counts.items() if tally}
    SUMMARY.write_text(json.dumps({"format": 1, "corpora": whole, NEWER_VERSION: newer}, indent=2) + "\n")


if __name__ == "__main__":
    main()
