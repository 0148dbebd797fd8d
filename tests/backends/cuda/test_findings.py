"""A kernel that fails must be blamed for the cause that the compiler, or the person who reported it, gave."""

import pytest

from tests.oracle import corpus
from tests.oracle.adapters.kernels import ORACLE, parsed
from tests.oracle.recipes import source_of
from tests.sources import kernel_source, line_of
from tilemodel import KernelFile
from tilemodel.api.examples import ATTENTION

CAUSES = {
    "Downcast from tirx.Sub": "runtime-trip-count",
    "Multiple writes to overlapping": "pipeline-rewrite",
    "src_info.stage <= dst_info.stage": "pipeline-dependency",
    "escaped pipeline stage context": "versions-escape",
    "input_shape_product": "versions-mismatch",
    "used before definition": "specialization-crash",
    "ProducerConsumerWS: faile": "specialization-crash",
    "Get different layout for a0": "tile-layout-conflict",
    "Transpose so": "copy-refused",
}
REPORTED = {
    "quietly gets mma": ("wgmma-missed", "T.gemm"),
    "Twelve warps cannot share": ("warp-partition", "T.gemm"),
    "TMA is chosen unchecked": ("tma-unchecked", "T.copy"),
    "An if statement around": ("cp-async-lost", "T.Parallel"),
    "does not bring cp.async back": ("cp-async-lost", "T.Parallel"),
    "conflicting layouts": ("layout-conflict", "T.copy(scores, probs)"),
    "twice the shared memory": ("shared-memory-overflow", "T.alloc_shared"),
    "three cp.async stages": ("runtime-trip-count", "T.Pipelined"),
    "no MMA at all": ("mma-dropped", "gemm("),
}


def lower_recipe(case):
    version = case.get("tilelang", "0.1.15")
    return (
        KernelFile(text=source_of(case)).explain(target=case["target"], tilelang_version=version, advice=False).kernel
    )


@pytest.mark.parametrize(("error", "code"), CAUSES.items())
def test_a_refusal_has_the_compilers_cause(error, code):
    cases = [row["input"] for row in corpus.rows("pipelines") if error in row["observed"].get("error", "")]
    refused = [report for report in map(lower_recipe, cases) if report.status == "refused"]
    assert refused
    for report in refused:
        assert any(found.code == code and found.line and found.fix for found in report.findings), report.findings


@pytest.mark.parametrize("note", REPORTED)
def test_a_reported_failure_gets_its_line_and_a_fix(note):
    code, statement = REPORTED[note]
    (case,) = (row["input"] for row in corpus.rows("kernels") if note in row.get("note", ""))
    path = ORACLE / case["file"]
    report = parsed(path).explain(function=case["function"], settings=case["args"], target=case["target"]).kernel
    finding = next(found for found in report.findings if found.code == code)
    assert finding.fix
    assert statement in path.read_text().splitlines()[finding.line - 1]


@pytest.mark.parametrize(("version", "verdict"), [("0.1.15", "miscompiled"), ("0.1.16", "works")])
def test_a_value_that_the_epilogue_loses_is_a_miscompilation(version, verdict):
    """On 0.1.15, nvcc says of this kernel's CUDA that the identifier is undefined; 0.1.16 defines it in each step."""
    loop = {"trips": "many", "stages": 2, "loads": ["copy", "copy"], "steps": ["let_from_shared"]}
    case = {
        "target": "sm_90a",
        "threads": 128,
        "tile": [64, 64, 32],
        "wrapper": "none",
        "first": [],
        "last": [],
        "pass_configs": {"tl.disable_warp_specialized": True},
        "loops": [loop | {"masked": False, "reuses_tiles": False}],
        "tilelang": version,
    }
    assert lower_recipe(case).verdict == verdict


@pytest.mark.parametrize(("length", "status"), [(4, "ok"), (8, "refused")])
def test_a_mask_of_bools_can_be_copied_only_four_at_a_time(length, status):
    source = f"""
import tilelang.language as T

@T.prim_func
def masked(M: T.Tensor((8, {length}), "bool"), Y: T.Tensor((8, {length}), "float32")):
    with T.Kernel(8, threads=128) as bx:
        mask = T.alloc_fragment(({length},), "bool")
        T.copy(M[bx, :], mask)
        for k in T.serial({length}):
            if mask[k]:
                Y[bx, k] = 1
"""
    assert KernelFile(text=source).explain().kernel.status == status


def test_a_refusal_that_an_unread_line_could_avert_is_only_unknown():
    source = ATTENTION.replace("T.clear(total)", "T.ptx_ldmatrix(total)")
    report = KernelFile(text=source).explain(device="RTX 4090", advice=False).kernel
    assert report.status == "unknown"
    assert {"unresolved", "runtime-trip-count"} <= {finding.code for finding in report.findings}


def test_findings_on_one_line_come_in_the_order_of_its_operands():
    source = kernel_source(
        """
        acc = T.alloc_fragment((64, 64), "float32")
        left = T.alloc_shared((64, 64), "float16")
        right = T.alloc_shared((64, 64), "float16")
        T.clear(acc)
        for k in T.Pipelined(4, num_stages=2):
            T.copy(A[k * 64, 0], left)
            T.copy(A[k * 64, 0], right)
            for i, j in T.Parallel(64, 64):
                acc[i, j] += left[i, j] * right[i, j]
        T.gemm(left, right, acc)
        """
    )
    kept = [KernelFile(text=source).explain(target="sm_80").kernel for _ in range(20)]  # each has buffers elsewhere
    for report in kept:
        at_gemm = [f for f in report.findings if f.code == "versions-overrun" and f.line == line_of(source, "T.gemm")]
        assert [finding.message.split()[0] for finding in at_gemm] == ["left", "right"]
