"""Replay every recorded input, and hold the book's summary to the result."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.oracle import agreement, corpus

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("kind", corpus.kinds())
def test_no_recorded_input_is_answered_wrongly(kind):
    wrong = [corpus.describe(row, found) for row, verdict, found in agreement.judged(kind) if verdict == "wrong"]
    assert not wrong, "\n".join(wrong[:10])


@pytest.mark.parametrize("kind", corpus.kinds())
def test_the_book_quotes_the_agreement_that_holds_now(kind):
    """A row that turns from exact to unknown fails here too. `make refresh` rewrites the summary."""
    stored = json.loads(agreement.SUMMARY.read_text())
    assert stored["corpora"].get(kind) == corpus.tally(verdict for _, verdict, _ in agreement.judged(kind))


def test_the_summary_holds_nothing_else():
    assert json.loads(agreement.SUMMARY.read_text()) == agreement.summary()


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
