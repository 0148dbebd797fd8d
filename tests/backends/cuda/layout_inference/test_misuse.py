"""Small mistakes that the front end accepts. The verdicts are those of TileLang 0.1.15 and 0.1.16."""

from textwrap import indent

import pytest

from tilemodel import KernelFile, prune

SOURCE = """
import tilelang
import tilelang.language as T

@tilelang.jit
def probe():
    @T.prim_func
    def kernel(X: T.Tensor((64, 512), "float32"), Labels: T.Tensor((64,), "int32"), count: T.int32):
        with T.Kernel(8, threads=128) as block:
            x = T.alloc_fragment((8, 128), "float32")
            spare = T.alloc_fragment((8, 1), "float32")
            sums = T.alloc_fragment((8,), "float32")
            own = T.alloc_local((8,), "float32")
            tile = T.alloc_shared((8, 64), "float32")
            T.copy(X[block * 8, 0], x)
{body}
            T.copy(x, X[block * 8, 128])
    return kernel
"""
EACH_ROW = "for i in T.Parallel(8):\n    "
SUMMED = f"T.reduce_sum(x, sums, dim=1)\n{EACH_ROW}"
# The body, the code of its refusal, and whether 0.1.16 refuses it too.
MISTAKES = [
    (f"{SUMMED}X[i, 0] = sums[i]", None, False),
    (f"{SUMMED}X[i, 0] = sums[i] - x[i, 0]", "fragment-index", True),
    (f"{SUMMED}X[i, 0] = sums[i] - x[i, Labels[i]]", "fragment-index", True),
    ("T.clear(spare)", "fragment-unused", True),
    ("T.reduce_max(x, spare, dim=1)\nT.copy(spare, X[0:8, 0:1])", "reduction-shape", False),
    (f"{EACH_ROW}T.copy(X[i, 0:64], tile[i, :])", "parallel-body", True),
    (f"{EACH_ROW}X[i, 0] = 0\n    for j in T.Parallel(64):\n        tile[i, j] = 1", "parallel-body", True),
    (f"{EACH_ROW}for k in T.Pipelined(4, num_stages=2):\n        tile[i, k] = X[i, k]", "parallel-body", True),
    (f"{EACH_ROW}own[i] = X[i, 0]", "parallel-body", True),
    ("for i in T.Parallel(count):\n    for j in T.Parallel(128):\n        x[i, j] = 0", "parallel-body", True),
    ("T.clear(X[0:3, 0:64])", None, False),
    ("T.clear(X[0:3, 0:100])", "uneven-fill", True),
    ("T.copy(X[0:8, 0:128], tile[0:8, 0:64])", "copy-extents", True),
]


def source_with(body):
    return SOURCE.format(body=indent(body, " " * 12))


@pytest.mark.parametrize(("body", "code", "is_still_refused"), MISTAKES)
def test_each_is_refused_at_its_own_line(body, code, is_still_refused):
    file = KernelFile(text=source_with(body))
    report = file.explain(target="sm_90a", advice=False).kernel
    errors = [finding for finding in report.findings if finding.severity == "error"]
    assert report.status == ("refused" if code else "ok")
    assert [finding.code for finding in errors][:1] == ([code] if code else [])
    assert all(16 <= finding.line <= 16 + body.count("\n") for finding in errors)
    later = file.explain(target="sm_90a", tilelang_version="0.1.16", advice=False).kernel
    assert later.status == ("refused" if is_still_refused else "ok")


def test_a_statement_that_cannot_be_read_might_have_mended_the_layout():
    report = KernelFile(text=source_with("T.clear(spare)\nT.ptx_ldmatrix(spare)")).explain(target="sm_90a").kernel
    assert (report.status, [finding.code for finding in report.findings]) == ("unknown", ["unresolved"])


def test_stages_share_their_layouts_only_where_the_compiler_treats_them_alike():
    """A lone store is put in a T.Parallel(1), which takes no such index, unless its loop is pipelined."""
    body = "for k in T.Pipelined(4, num_stages=stages):\n    sums[3] = X[0, k]\n    X[1, k] = sums[3]"
    source = source_with(body).replace("probe()", "probe(stages)")
    pruned = prune(source, grid={"stages": (1, 0, 2)}, device="A100")
    assert [each.verdict for each in pruned.configs] == ["keep", "drop", "keep"]
