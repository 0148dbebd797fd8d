from functools import cache
from pathlib import Path

from tilemodel import KernelFile

ORACLE = Path(__file__).parents[1]
TRANSFERS = {"BulkLoad", "BulkStore", "CPAsync"}
HAZARDS = {"uninitialized-read", "divergent-barrier", "missing-barrier"}

parsed = cache(KernelFile)


def predict(case):
    return answer_for(parsed(ORACLE / case["file"]), case)


def answer_for(file, case):
    kernel = file.explain(
        function=case["function"],
        settings=case["args"],
        target=case["target"],
        tilelang_version=case.get("tilelang", "0.1.15"),
        advice=False,
    ).kernel
    if kernel.status != "ok":
        return {"status": kernel.status}
    return {
        "status": "ok",
        "dynamic_shared_bytes": kernel.dynamic_shared_bytes,
        "launch_threads": kernel.launch_threads,
        "gemm": sorted({gemm.instruction for gemm in kernel.gemms} - {"nothing_emitted"}),
        "transfers": sorted({copy.instruction.removesuffix("1D") for copy in kernel.copies} & TRANSFERS),
        "sound": kernel.verdict in ("works", "too big"),
        "flagged": any(finding.code in HAZARDS for finding in kernel.findings),
    }
