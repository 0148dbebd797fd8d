"""Replay every recorded input, and hold the book's summary to the result."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.oracle import agreement, corpus
from tests.sweeps import IS_WHOLE, sample

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("kind", corpus.kinds())
def test_every_row_is_exact_or_marked_unanswered_and_the_book_quotes_the_count(kind):
    judged = agreement.judge_all(kind, sample(corpus.rows(kind)))
    assert not (failed := agreement.failures(judged)), "\n".join(failed[:10])
    assert not agreement.newly_answered(judged), "run make refresh"
    if IS_WHOLE:
        stored = json.loads(agreement.SUMMARY.read_text())
        quoted = stored["corpora"][kind], stored[agreement.NEWER_VERSION].get(kind)
        assert quoted == agreement.tallies(judged), "run make refresh"


def test_the_summary_holds_nothing_else():
    assert list(json.loads(agreement.SUMMARY.read_text())["corpora"]) == corpus.kinds()


@pytest.mark.parametrize(("mark", "failures"), [({}, 1), ({"unanswered": True}, 0)])
def test_a_row_that_turns_unknown_stops_a_refresh(mark, failures):
    assert len(agreement.failures([({"input": {}} | mark, "unknown", {})])) == failures


def test_a_changed_observation_is_judged_wrong():
    row = corpus.rows("occupancy")[0]
    blocks = row["observed"]["blocks_per_sm"]
    row["observed"]["blocks_per_sm"] += 1
    assert corpus.judge("occupancy", row) == ("wrong", {"blocks_per_sm": (blocks + 1, blocks)})


@pytest.mark.parametrize("kind", ["gemm", "copy", "smem", "carver", "carver_tiles", "ascend"])
def test_predict_needs_only_the_standard_library(kind):
    rows = corpus.rows(kind)[:3]
    lines = "".join(json.dumps(row["input"]) + "\n" for row in rows)
    command = [sys.executable, "-S", "-m", "tests.oracle.predict", kind]  # -S hides every installed package
    run = subprocess.run(command, input=lines, capture_output=True, text=True, cwd=ROOT, check=True)
    for row, line in zip(rows, run.stdout.splitlines(), strict=True):
        expected = {key: value for key, value in row["observed"].items() if key != "error"}
        assert json.loads(line).items() >= expected.items()
