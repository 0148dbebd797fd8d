"""The kernel as text, after each pass."""

import ast
import re
from collections import Counter
from pathlib import Path

import pytest

from tilemodel import InputError, KernelFile
from tilemodel.backends.cuda.pipeline import PASSES

GEMM = KernelFile("example:gemm")
SOURCE = """
import tilelang.language as T

@T.prim_func
def main(X: T.Tensor((64, 64), "float32"), n: T.int32):
    with T.Kernel(1, threads=64) as bx:
        tile = T.alloc_shared((64, 64), "float32")
        {}
"""


def statements(body, after="PreLowerSemanticCheck"):
    text = KernelFile(text=SOURCE.format(body.replace("\n", "\n        "))).listing(after, target="sm_80").text
    return "\n".join(line[4:] for line in text.splitlines()[2:])


@pytest.mark.parametrize("after", PASSES)
@pytest.mark.parametrize("target", ["sm_80", "sm_90a"])
def test_every_listing_is_python_syntax(after, target):
    (launch,) = ast.parse(KernelFile("example:attention").listing(after, target=target).text).body
    assert isinstance(launch, ast.With)


@pytest.mark.parametrize(("stages", "trips"), [(1, 5), (2, 5), (3, 5), (4, 4), (4, 2)])
def test_a_pipeline_still_loads_and_multiplies_each_tile_once(stages, trips):
    settings = {"K": 32 * trips, "num_stages": stages}
    text = GEMM.listing("InjectSoftwarePipeline", target="sm_80", settings=settings).text
    loaded, products, repeats = Counter(), 0, 1
    for line in text.splitlines():
        if loop := re.match(r" +for k in T.serial\((\d+)\)", line):
            repeats = int(loop[1])
        elif not line.startswith(8 * " "):
            repeats = 1
        if load := re.search(r"T.copy\(B\[(k \* 32)?(?: \+ )?(\d*):", line):
            loaded.update(32 * k * bool(load[1]) + int(load[2] or 0) for k in range(repeats))
        products += repeats * ("T.gemm" in line)
    assert (loaded, products) == (Counter(range(0, 32 * trips, 32)), trips)


@pytest.mark.parametrize(
    ("target", "mark", "first"),
    [
        ("sm_90a", "with producer:  # threads 0 to 127", "ProducerConsumerWarpSpecialized"),
        ("sm_80", "# stage 0, order 1", "PipelinePlanning"),
        ("sm_80", "# 3 versions", "InjectSoftwarePipeline"),
        ("sm_90a", "# wgmma", "LayoutInference"),
        ("sm_90a", "128 B swizzle", "LayoutInference"),
        ("sm_70", "custom layout", "LayoutInference"),
        ("sm_80", "# CPAsync", "LowerTileOp"),
        ("sm_80", f"bytes 0 to {3 * 128 * 32 * 2:,}", "MergeSharedMemoryAllocations"),
    ],
)
def test_a_decision_first_shows_after_the_pass_that_makes_it(target, mark, first):
    assert next(name for name in PASSES if mark in GEMM.listing(name, target=target).text) == first


@pytest.mark.parametrize(
    "body",
    [
        "for i, j in T.Parallel(64, 64):\n    tile[i, j] = X[-i + 63, (j + n) % 64] * 2.5",
        "if n < 3:\n    T.copy(X, tile)\nelse:\n    T.fill(tile[0:32, 0:64], 1)",
        "for k in T.serial(2, n):\n    T.atomic_add(X, tile)",
        "for _, j in T.Parallel(1, 64):\n    tile[0, j] = 1.5",
        "while X[0, 0] > 0.5:\n    T.sync_threads()",
    ],
)
def test_source_that_needs_no_folding_prints_as_it_was_written(body):
    assert statements(body) == body


def test_conditions_are_split_and_then_loops_unrolled():
    body = "for u in T.unroll(2, explicit=True):\n    if n < 3:\n        tile[u, 0] = 1.0\n        X[u, 0] = 2.0"
    stores = ["tile[0, 0] = 1.0", "X[0, 0] = 2.0", "tile[1, 0] = 1.0", "X[1, 0] = 2.0"]
    assert statements(body, "UnrollLoop") == "\n".join(f"if n < 3:\n    {store}" for store in stores)


def test_what_cannot_be_read_says_why():
    assert re.fullmatch(r"\.\.\.  # .*tvm_thread_allreduce.*", statements("T.tvm_thread_allreduce(tile)"))


def test_bad_questions_name_the_cause():
    with pytest.raises(InputError, match="LowerTileOp"):
        GEMM.listing("LowerTileOps")
    with pytest.raises(InputError, match="one device"):
        GEMM.listing("LowerTileOp", device=["H100", "A100"])
    with pytest.raises(InputError, match="Ascend"):
        GEMM.listing("LowerTileOp", target="ascend")
    with pytest.raises(InputError, match="does not reach"):
        statements("T.copy(X, T.alloc_shared((8, 8), 'float32'))")


def test_the_command_prints_the_same_text(command):
    arguments = ("explain", "example:gemm", "--device", "H100", "--after", "lowertileop")
    text = GEMM.listing("LowerTileOp", device="H100").text
    assert text in command(*arguments).out
    assert command(*arguments, "--json").json.items() >= {"after": "LowerTileOp", "text": text}.items()


def test_the_manual_lists_the_passes_in_order():
    manual = (Path(__file__).parents[2] / "book" / "reference" / "passes.md").read_text()
    assert re.findall(r"^\| `(\w+)` \|", manual, re.MULTILINE) == list(PASSES)
