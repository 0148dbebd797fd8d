"""Layouts, scratch and refusals. Every expected value is what TileLang 0.1.15 made of the same kernel."""

import inspect
from itertools import product
from math import prod
from pathlib import Path

import pytest

from tilemodel import KernelBuilder, KernelFile, lower_kernel
from tilemodel.backends.cuda.pipeline import lower
from tilemodel.frontend import AssumedDevice, SourceFile
from tilemodel.hardware import get_target
from tilemodel.hardware.versions import DEFAULT_VERSION

KERNELS = Path(__file__).parents[3] / "oracle" / "kernels"
FILES = {
    **dict.fromkeys(("normalise", "reduce_tile", "streamed_sum", "quantise_groups"), "varied/reductions.py"),
    **dict.fromkeys(("reindexed", "reduce_twice"), "varied/indexing.py"),
    "attention": "attention.py",
}
SUMMED = {"stages": 0, "config": "default", "staged": False}


def case(function, rows, columns, threads, element_dtype="float32", target="sm_90a", **more):
    sizes = {"rows": rows, "columns": columns, "threads": threads, "element_dtype": element_dtype}
    return function, sizes | more, target


def read(function, settings, target):
    path = KERNELS / FILES[function]
    (kernel,) = SourceFile(path.read_text(), path).read(function, settings, AssumedDevice(get_target(target))).kernels
    return kernel, target


def infer(kernel, target):
    return lower(kernel, get_target(target), DEFAULT_VERSION, stop_after="LayoutInference").fragments


def reduced_product(m, n, threads, policy, dim):
    builder = KernelBuilder("reduced_product", threads=threads)
    a, b = builder.buffer("a", (m, 16), "float16"), builder.buffer("b", (n, 16), "float16")
    c = builder.buffer("c", (m, n), "float32", scope="fragment")
    sums = builder.buffer("sums", ((n, m)[dim],), "float32", scope="fragment")
    builder.gemm(a, b, c, transpose_B=True, policy=policy)
    builder.reduce(c, sums, "sum", dim=dim)
    return builder.build()


def assert_owners(fragments, name, replicas, thread):
    """`thread` is the compiler's map from an element's indices, and the number of its copy, to a thread."""
    ((buffer, layout),) = [pair for pair in fragments.layouts.items() if pair[0].name == name]
    assert len(inspect.signature(thread).parameters) == len(buffer.shape) + 1
    elements = list(enumerate(product(*map(range, buffer.shape))))
    for flat, indices in elements[:: prod(buffer.shape) // 200 * 2 + 1]:
        assert set(layout.threads_of(flat)) == {thread(*indices, copy) for copy in range(replicas)}, indices


@pytest.mark.parametrize(
    ("target", "m", "n", "threads", "policy", "warp"),
    [
        ("sm_120", 64, 64, 128, "Square", lambda i, j: j // 32 * 2 + i // 32),
        ("sm_120", 64, 64, 128, "FullRow", lambda i, j: i // 16),
        ("sm_120", 64, 64, 128, "FullCol", lambda i, j: j // 16),
        ("sm_120", 128, 64, 128, "FullRow", lambda i, j: i // 32),
        ("sm_90a", 128, 64, 128, "FullRow", lambda i, j: i % 64 // 16),
        ("sm_90a", 64, 128, 256, "FullRow", lambda i, j: j // 64 * 4 + i // 16),
        ("sm_90a", 256, 64, 256, "FullRow", lambda i, j: i // 128 * 4 + i % 64 // 16),
    ],
)
def test_a_gemm_lays_out_its_accumulator(target, m, n, threads, policy, warp):
    fragments = infer(reduced_product(m, n, threads, policy, dim=1), target)
    assert_owners(fragments, "c", 1, lambda i, j, _: warp(i, j) * 32 + i % 8 * 4 + j % 8 // 2)
    assert {buffer.name: role for buffer, role in fragments.roles.items()} == {"c": "accumulator", "sums": None}


@pytest.mark.parametrize(
    ("kernel", "name", "replicas", "thread"),
    [
        (case("normalise", 2, 128, 256, kind="rms", staged=False), "total", 128, lambda i, r: i * 128 + r),
        (case("normalise", 4, 96, 32, "bfloat16", kind="softmax", staged=False), "x", 8, lambda i, j, r: r * 4 + i),
        (case("reduce_tile", 4, 256, 64, dim=0, source="masked", destination="shared"), "x", 1, lambda i, j, r: j % 64),
        (case("reduce_twice", 4, 256, 256, second="columns"), "more", 4, lambda i, r: r * 64 + i // 4),
        (case("reindexed", 4, 256, 128, "float16", access="transposed"), "y", 1, lambda i, j, r: j * 32 + i // 8),
        (case("reindexed", 6, 384, 128, "float16", access="biased"), "x", 1, lambda i, j, r: j % 128),
        (case("reindexed", 4, 64, 128, target="sm_100a", access="scaled"), "scale", 128, lambda i, r: r),
        (  # 256-bit loads
            case("reindexed", 64, 64, 128, "float16", "sm_100a", access="flat"),
            *("x", 1, lambda i, j, r: i % 32 * 4 + j // 16),
        ),
        (
            case("streamed_sum", 4, 128, 256, "float16", method="reducer", **SUMMED),
            *("total", 64, lambda i, r: i * 64 + r),
        ),
    ],
)
def test_the_search_finds_the_compilers_layout(kernel, name, replicas, thread):
    assert_owners(infer(*read(*kernel)), name, replicas, thread)


@pytest.mark.parametrize(
    ("kernel", "workspaces"),
    [
        (case("normalise", 2, 128, 256, kind="rms", staged=False), [256]),
        (case("reindexed", 4, 256, 128, "float16", access="transposed"), []),  # each row lies in one warp
        (case("reduce_twice", 4, 256, 256, second="columns"), [256, 256]),
        (case("reduce_twice", 64, 128, 256, "float16", "sm_100a", second="whole"), [256]),
        (case("streamed_sum", 4, 128, 256, "float16", method="reducer", **SUMMED), [256]),
        (case("streamed_sum", 16, 8, 256, "bfloat16", method="reducer", **SUMMED), []),
    ],
)
def test_a_reduction_across_warps_gets_a_slot_for_each_thread(kernel, workspaces):
    fragments = infer(*read(*kernel))
    assert (fragments.refusal, fragments.unknown) == (None, None)
    assert [buffer.shape[0] for buffers in fragments.scratch.values() for buffer in buffers] == workspaces


@pytest.mark.parametrize(
    ("kernel", "code", "culprit"),
    [
        (case("reindexed", 4, 32, 256, "bfloat16", access="pairs"), "fragment-index", "T.Parallel"),
        (case("reindexed", 2, 256, 128, access="constant"), "fragment-index", "T.Parallel"),
        (case("reindexed", 32, 1024, 128, "bfloat16", access="even"), "fragment-index", "T.Parallel"),
        (case("normalise", 1, 384, 256, "float16", kind="rms", staged=True), "uneven-fragment", "T.copy"),
        (case("reduce_twice", 8, 384, 256, "float16", second="columns"), "uneven-fragment", "T.reduce_sum"),
        (case("normalise", 4, 48, 256, "bfloat16", kind="rms", staged=False), "reduction-width", "T.reduce_sum"),
        (
            case("reduce_tile", 2, 256, 64, "float16", dim=1, source="copy", destination="scalars"),
            *("layout-conflict", "T.reduce_max"),
        ),
        (("attention", {"threads": 256}, "sm_89"), "layout-conflict", "T.copy(scores, probs)"),
    ],
)
def test_a_refusal_has_its_line_and_a_fix(kernel, code, culprit):
    refusal = infer(*read(*kernel)).refusal
    assert (refusal.code, refusal.severity) == (code, "error")
    assert culprit in (KERNELS / FILES[kernel[0]]).read_text().splitlines()[refusal.line - 1]
    assert refusal.fix.endswith(".")


def test_the_fix_for_a_conflict_between_two_gemms_works():
    file = KernelFile(KERNELS / "attention.py")
    (conflict,) = file.explain(settings={"threads": 256}, target="sm_89").kernel.findings
    assert "4 down by 2 across" in conflict.message
    assert conflict.fix.startswith("Use threads=128")
    assert file.explain(settings={"threads": 128}, target="sm_89").kernel.status == "ok"


@pytest.mark.parametrize(
    ("target", "m", "n", "policy", "status"),
    [
        ("sm_90a", 64, 128, "FullRow", "ok"),
        ("sm_90a", 128, 32, "FullRow", "refused"),
        ("sm_120", 32, 128, "Square", "ok"),
        ("sm_120", 64, 64, "Square", "refused"),
        ("sm_120", 64, 64, "FullRow", "ok"),
        ("sm_120", 128, 64, "FullCol", "ok"),
        ("sm_120", 128, 128, "FullCol", "refused"),
    ],
)
def test_only_short_accumulators_can_be_reduced_down_their_columns(target, m, n, policy, status):
    report = lower_kernel(reduced_product(m, n, 128, policy, dim=0), target=target)
    assert report.status == status
    assert ("column-reduction" in {finding.code for finding in report.findings}) == (status == "refused")
    assert (
        lower_kernel(reduced_product(m, n, 128, policy, dim=0), target=target, tilelang_version="0.1.16").status == "ok"
    )


def test_a_layout_that_cannot_be_followed_is_unknown_not_guessed():
    fragments = infer(*read(*case("reindexed", 8, 128, 128, "float16", access="reversed")))
    assert (fragments.refusal, fragments.unknown.code) == (None, "unknown-layout")


def test_accumulators_add_up_within_a_warp_group_but_not_across_groups():
    source = """
import tilelang
import tilelang.language as T

@tilelang.jit
def two_products(second_group):
    with T.Kernel(1, threads=256):
        tile = T.alloc_shared((64, 64), "float16")
        first, second = T.alloc_fragment((64, 64), "float32"), T.alloc_fragment((64, 64), "float32")
        with T.ws(0):
            T.gemm(tile, tile, first)
        with T.ws(second_group):
            T.gemm(tile, tile, second)
"""
    reports = [KernelFile(text=source).explain(settings={"second_group": n}, target="sm_90a").kernel for n in (0, 1)]
    assert [report.accumulator_registers for report in reports] == [2 * 64 * 64 // 128, 64 * 64 // 128]
