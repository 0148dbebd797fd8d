"""A refusal names its true cause, in the author's own names, and its fix keeps what the kernel computes."""

import pytest

from tests.sources import KERNELS
from tilemodel import KernelFile
from tilemodel.models.checks import CompilerCheck


def refusal(source, function=None, target="sm_89", **settings):
    report = KernelFile(text=source).explain(function=function, settings=settings, target=target, advice=False).kernel
    return next((finding for finding in report.findings if finding.severity == "error"), None)


def test_a_layout_conflict_tells_its_sides_apart_and_names_what_may_be_shared():
    source, tile = (KERNELS / "attention.py").read_text(), {"block_m": 64, "block_n": 32, "threads": 256, "stages": 1}
    found = refusal(source, "attention", **tile)
    assert "each holds 16x16 of scores" in found.message
    assert "needs 16 whole rows of probs" in found.message
    assert "allocate probs with T.alloc_shared" in found.fix
    assert refusal(source.replace("probs = T.alloc_fragment", "probs = T.alloc_shared"), "attention", **tile) is None


@pytest.mark.parametrize(
    ("function", "settings", "cause", "padded"),
    [
        ("reducer_sum", {}, "The rows of x (16x48)", {"cols": 64}),
        ("shared_max", {"n": 1000, "threads": 128}, "passes x (1000)", {"n": 1024}),
    ],
)
def test_an_uneven_reduction_blames_what_is_reduced(function, settings, cause, padded):
    source = (KERNELS / "reports/reductions.py").read_text()
    found = refusal(source, function, **settings)
    assert cause in found.message
    assert found.fix.startswith("Pad")
    assert refusal(source, function, **settings | padded) is None


@pytest.mark.parametrize(("target", "cols"), [("sm_89", 64), ("sm_90a", 20)])
def test_an_atomic_add_is_never_told_to_become_a_copy(target, cols):
    source = (KERNELS / "reports/atomics.py").read_text()
    found = refusal(source, "bulk_add", target, cols=cols)
    assert "copy" not in found.message + found.fix
    assert found.fix.startswith("Drop use_tma=True")
    assert refusal(source.replace(", use_tma=True", ""), "bulk_add", target, cols=cols) is None


LATE_NAME = """
row = T.alloc_var("int32", init=0)
T.clear(acc)
for k in T.Pipelined(4, num_stages=2):
    row = Ids[k]
    first = {} * 64
    T.copy(A[first, 0], a)
    T.gemm(a, a, acc)
T.copy(acc, Y[row, 0])
"""


@pytest.mark.parametrize(("read", "may_move"), [("Ids[k + 4]", True), ("row", False)])
def test_a_name_is_moved_up_only_past_lines_that_it_does_not_need(read, may_move):
    source = CompilerCheck("", "", "", LATE_NAME.format(read), ()).source
    found = refusal(source, target="sm_90a")
    assert (found.code, found.fix.startswith("Move this line")) == ("specialization-crash", may_move)
    assert refusal(source.replace("num_stages=2", "num_stages=0"), target="sm_90a") is None
