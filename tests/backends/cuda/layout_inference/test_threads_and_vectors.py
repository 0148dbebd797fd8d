"""The two things that a loop's layout is planned from: the threads that run it, and its widest vector."""

import pytest

from tilemodel.backends.cuda.loop_vectorize import least_padded_width, vector_width
from tilemodel.backends.cuda.threads import threads_of
from tilemodel.frontend import AssumedDevice, SourceFile
from tilemodel.hardware import get_target
from tilemodel.ir.statements import Parallel

SOURCE = """
import tilelang
import tilelang.language as T

@tilelang.jit
def probe():
    @T.prim_func
    def kernel(X: T.Tensor((64, 2048), "float16"), Odd: T.Tensor((64, 2050), "float16")):
        with T.Kernel(64, threads=256) as row:
            tx = T.get_thread_binding()
            x = T.alloc_fragment((2048,), "float16")
            {guard}:
                for j in T.Parallel(2048):
                    x[j] = {value}
    return kernel
"""


def the_loop(guard="if row < 32", value="X[row, j]", target="sm_90a"):
    source = SourceFile(SOURCE.format(guard=guard, value=value), None)
    (kernel,) = source.read("probe", {}, AssumedDevice(get_target(target))).kernels
    ((loop, threads),) = [pair for pair in threads_of(kernel).items() if type(pair[0]) is Parallel]
    return loop, threads


@pytest.mark.parametrize("test", ["tx < 128", "tx >= 64 and tx < 192", "not tx > 31", "128 <= tx", "tx // 128 != 1"])
def test_a_test_of_the_thread_index_narrows_the_threads(test):
    assert list(the_loop(f"if {test}")[1]) == [tx for tx in range(256) if eval(test, {"tx": tx})]


@pytest.mark.parametrize(
    ("guard", "threads"),
    [("with T.ws(1)", range(128, 256)), ("if row < 32", range(256)), ("if tx // 128 == 1", range(256))],
)
def test_a_warp_group_does_too_but_not_the_block_index_or_a_quotient_that_equals_a_number(guard, threads):
    assert the_loop(guard)[1] == threads


# The compiler's widths, read from the layout that it gave x.
WIDTHS = [
    ("X[row, j]", "sm_90a", 8),
    ("X[row, j]", "sm_100a", 16),
    ("Odd[row, j]", "sm_90a", 2),
    ("Odd[row, j + 1]", "sm_90a", 1),
    ("X[j % 64, row]", "sm_90a", 1),
    ("X[row, j] * X[0, j // 4]", "sm_90a", 4),
    ("T.exp(X[row, j])", "sm_90a", 8),
    ("T.rsqrt(X[row, j])", "sm_90a", 1),
    ("T.if_then_else(j < 1028, X[row, j], 0)", "sm_90a", 4),
    ("T.if_then_else(j < row, X[row, j], 0)", "sm_90a", 1),
]


@pytest.mark.parametrize(("value", "target", "width"), WIDTHS)
def test_the_widest_vector(value, target, width):
    assert vector_width(the_loop(value=value, target=target)[0], get_target(target)) == width


def test_a_small_loop_takes_narrower_vectors_to_keep_its_threads_busy():
    assert [least_padded_width(8, elements, 128) for elements in (1024, 768, 256, 100)] == [8, 2, 2, 1]
