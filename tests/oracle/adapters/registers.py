from tests.oracle.adapters.smem import lower


def predict(case):
    report = lower(case)
    return {
        "spills_heavily": any(finding.code == "register-spill" for finding in report.findings),
        "static_shared_bytes": report.static_shared_bytes,
    }
