"""The expected columns are the sums of the tcgen05.alloc calls in the CUDA that TileLang 0.1.15 generates."""

import pytest

from tilemodel import KernelFile
from tilemodel.models.checks import CompilerCheck

PRODUCT = """
a{0} = T.alloc_shared(({1}, 64), "{3}")
b{0} = T.alloc_shared(({2}, 64), "{3}")
c{0} = T.alloc_tmem(({1}, {2}), "float32")
T.gemm(a{0}, b{0}, c{0}, transpose_B=True, mbar=done, clear_accum=True)"""


@pytest.mark.parametrize(
    ("accumulators", "dtype", "columns"),
    [
        ([(128, 192), (128, 192), (128, 64)], "float16", 256 + 256),
        ([(128, 384), (128, 96), (128, 8)], "float16", 512),
        ([(64, 256)] * 3, "float16", 128 + 128 + 128),
        ([(32, 256), (128, 256), (128, 128)], "float16", 256 + 128 + 64),
        ([(64, 96), (64, 192)], "float8_e4m3fn", 128 + 128),
    ],
)
def test_the_report_shows_the_columns_that_are_allocated(accumulators, dtype, columns):
    products = "".join(PRODUCT.format(number, *shape, dtype) for number, shape in enumerate(accumulators))
    source = CompilerCheck("", "", "", f"done = T.alloc_barrier(1){products}", ()).source
    report = KernelFile(text=source).explain(target="sm_100a", advice=False).kernel
    assert (report.status, report.tensor_memory_columns) == ("ok", columns)
    assert f"{columns} of 512 columns" in str(report)
