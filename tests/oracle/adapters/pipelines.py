from tests.oracle.adapters.kernels import TRANSFERS
from tests.oracle.recipes import source_of
from tilemodel import KernelFile


def predict(case):
    version = case.get("tilelang", "0.1.15")
    report = (
        KernelFile(text=source_of(case)).explain(target=case["target"], tilelang_version=version, advice=False).kernel
    )
    if report.status != "ok":
        return {"status": report.status}
    return {
        "status": "ok",
        "launch_threads": report.launch_threads,
        "dynamic_shared_bytes": report.dynamic_shared_bytes,
        "offsets": {buffer.name: buffer.offset for buffer in report.buffers if buffer.kind != "static"},
        "static_barriers": report.static_barriers,
        "transfers": sorted({copy.instruction.removesuffix("1D") for copy in report.copies} & TRANSFERS),
    }
