"""The corpora: inputs with what the real compiler did, and how a model's answer is judged against them.

A row's `observed` is the compiler's. Its `judged`, if any, is model-labelled, from nvcc or from the generated CUDA.
"""

import json
from collections import Counter
from pathlib import Path

from tests.oracle.predict import predictor

CORPORA = Path(__file__).parent / "corpora"
DEFAULT_VERSION = "0.1.15"


def kinds():
    return sorted(path.stem for path in CORPORA.glob("*.jsonl"))


def rows(kind):
    path = CORPORA / f"{kind}.jsonl"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def append(kind, row):
    with (CORPORA / f"{kind}.jsonl").open("a") as file:
        file.write(json.dumps(row) + "\n")


def rewrite(kind, all_rows):
    (CORPORA / f"{kind}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in all_rows))


def judge(kind, row):
    """The verdict (exact, unknown or wrong), and for each field that differs, the compiler's value and the model's."""
    answer = json.loads(json.dumps(predictor(kind)(row["input"])))
    expected = {key: value for key, value in row["observed"].items() if key != "error"} | row.get("judged", {})
    differences = {key: (value, answer.get(key)) for key, value in expected.items() if answer.get(key) != value}
    if not differences:
        return "exact", differences
    declined = "unknown" in (answer.get("status"), answer.get("instruction"))
    declined |= kind == "accesses" and "status" not in answer and not answer.keys() & differences  # no count is given
    return ("unknown" if declined else "wrong"), differences


def describe(row, differences):
    lines = [f"    {key}: compiler {real}, model {ours}"[:400] for key, (real, ours) in differences.items()]
    return "\n".join([json.dumps(row["input"]), *lines])


def tally(verdicts):
    counts = Counter(verdicts)
    return {"rows": counts.total(), **{verdict: counts[verdict] for verdict in ("exact", "unknown", "wrong")}}
