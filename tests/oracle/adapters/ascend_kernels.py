"""What `explain` says of a kernel file for Ascend, under the corpus's names."""

from tests.oracle.adapters.ascend import describe
from tests.oracle.adapters.kernels import ORACLE, parsed


def predict(case):
    report = (
        parsed(ORACLE / case["file"])
        .explain(
            function=case["function"],
            settings=case["args"],
            target="ascend",
            tilelang_version=case.get("tilelang", "0.1.15"),
            advice=False,
        )
        .kernel
    )
    if report.status != "ok":
        return {"status": report.status}
    answer = describe(report.schedule)
    return answer | {"tasks": [[task.latency_cycles, task.ii_cycles] for task in report.schedule.tasks]}
