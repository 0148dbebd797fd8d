"""What `explain` says of a kernel file for Ascend, under the corpus's names."""

from pathlib import Path

import tilemodel as tm
from tests.oracle.adapters.ascend import describe

ORACLE = Path(__file__).parents[1]


def predict(case):
    report = tm.explain(
        ORACLE / case["file"],
        function=case["function"],
        settings=case["args"],
        target="ascend",
        tilelang_version=case.get("tilelang", "0.1.15"),
        advice=False,
    ).kernel
    if report.status != "ok":
        return {"status": report.status}
    answer = describe(report.schedule)
    return answer | {"tasks": [[task.latency_cycles, task.ii_cycles] for task in report.schedule.tasks]}
