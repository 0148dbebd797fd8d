"""Kernels that lower, though tracing has built something else than was written. The `tracing` corpus has refusals."""

import pytest

from tests.sources import kernel_source, line_of
from tilemodel import explain


def faults(source):
    return [(found.code, found.line) for found in explain(source).kernel.findings if found.severity == "error"]


@pytest.mark.parametrize(
    "body",
    [
        "n = Index[bx]\nif n < 0:\n    n = 7\nIndex[bx] = n",
        "if bx == 0:\n    n = 1\nelse:\n    n = 7\nIndex[bx] = n",
        "n = 0\nfor i in T.serial(4):\n    n += 7\nIndex[bx] = n",
        "n = 0\nfor i in T.serial(4):\n    Index[i] = n\n    n = 7",
    ],
)
def test_a_number_that_a_run_time_block_rebinds_is_miscompiled(body):
    source = kernel_source(body)
    assert faults(source) == [("constant-rebinding", line_of(source, " 7"))]


@pytest.mark.parametrize(
    "body",
    [
        "n = T.alloc_var('int32', init=0)\nif bx == 0:\n    n = 7\nIndex[bx] = n",
        "if bx == 0:\n    n = 1\n    Index[0] = n\nelse:\n    n = 7\n    Index[1] = n",
        "n = 7\nif bx == 0:\n    n = 7\nIndex[bx] = n",
        "n = 0\nfor i in [0, 1]:\n    n += 7\nIndex[bx] = n",
        "n = 0\nfor i in T.serial(1):\n    n += 7\nIndex[bx] = n",
        "n = 0\nfor i in T.serial(4):\n    n = 7\n    Index[i] = n\nIndex[bx] = n",
    ],
)
def test_a_number_that_comes_out_as_written_is_not(body):
    assert faults(kernel_source(body)) == []


def test_parameters_that_share_one_annotation_are_one_tensor():
    source = kernel_source("Index[0] = A[1]", factory="Row = T.Tensor((256,), 'int32')")
    assert faults(source := source.replace('T.Tensor((256, 64), "float16")', "Row")) == []
    assert [code for code, _ in faults(source.replace('T.Tensor((256,), "int32")', "Row"))] == ["parameters-aliased"]
