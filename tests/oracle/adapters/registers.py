from tests.oracle.adapters import smem
from tests.oracle.adapters.kernels import ORACLE, parsed


def report_of(case):
    """A case names a kernel file, or else a family of the smem corpus."""
    if "file" not in case:
        return smem.lower(case)
    chosen = {"function": case["function"], "settings": case["args"], "target": case["target"]}
    return parsed(ORACLE / case["file"]).explain(**chosen, advice=False).kernel


def predict(case):
    report = report_of(case)
    return {
        "spills_heavily": any(finding.code == "register-spill" for finding in report.findings),
        "static_shared_bytes": report.static_shared_bytes,
    }
