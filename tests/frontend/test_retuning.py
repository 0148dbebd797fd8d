"""A configuration that reuses an earlier trace must get what a trace of its own gives."""

import random
from itertools import product
from pathlib import Path

import pytest

import tilemodel as tm
from tilemodel.frontend import AssumedDevice, SourceFile
from tilemodel.hardware import get_target

KERNELS = Path(__file__).parents[1] / "oracle" / "kernels"
GEMM = (KERNELS / "rasterized_gemm.py").read_text()
OPTIONS = [
    {"stages": stages, "threads": threads, "rasterized": rasterized}
    for stages, threads, rasterized in product((0, 2, 3), (128, 256), (True, False))
]
CLEAR = "T.clear(acc)"
NEXT_LINE = "\n" + " " * 12


def answer(file, settings):
    try:
        return file.explain(settings=settings, target="sm_90a", advice=False).to_dict()
    except tm.InputError as error:
        return str(error)


def printed(file, settings):
    try:
        return str(file.listing("PreLowerSemanticCheck", settings=settings, target="sm_90a"))
    except tm.InputError as error:
        return str(error)


def assert_as_if_alone(text, configurations):
    shared = tm.KernelFile(text=text)
    for settings in configurations:
        alone = tm.KernelFile(text=text)
        assert answer(shared, settings) == answer(alone, settings), settings
        assert printed(shared, settings) == printed(alone, settings), settings


def kernels_of(text, configurations):
    file, assumed = SourceFile(text), AssumedDevice(get_target("sm_90a"))
    return [file.read(None, settings, assumed).kernels[0] for settings in configurations]


def test_a_tile_is_traced_once_for_all_its_options():
    kernels = kernels_of(GEMM, [{"block_m": side, **options} for options in OPTIONS for side in (64, 128)])
    assert len({id(kernel.buffers) for kernel in kernels}) == 2
    found = [(k.body[1].stages, k.threads, "use_swizzle" in k.annotations) for k in kernels[::2]]
    assert found == [tuple(options.values()) for options in OPTIONS]


def test_a_swizzle_that_was_off_at_first_comes_on():
    kernels = kernels_of(GEMM, [{"rasterized": on} for on in (False, True, False)])
    assert [kernel.annotations for kernel in kernels] == [{}, {"use_swizzle": (10, "row")}, {}]


def test_another_swizzle_stays_when_ours_is_off():
    text = GEMM.replace("T.use_swizzle(panel", f"T.use_swizzle(4){NEXT_LINE}T.use_swizzle(panel")
    assert kernels_of(text, [{"rasterized": True}, {"rasterized": False}])[1].annotations == {"use_swizzle": (4, "row")}


@pytest.mark.parametrize("name", ["rasterized_gemm", "attention"])
def test_options_in_any_order(name):
    rng = random.Random(name)
    configurations = [
        {"block_m": rng.choice((64, 128)), "stages": rng.randrange(4), "threads": rng.choice((128, 256, 512))}
        for _ in range(12)
    ]
    assert_as_if_alone((KERNELS / f"{name}.py").read_text(), configurations)


@pytest.mark.parametrize(
    "edits",
    [
        {'(block_m, block_n), "float16")': '(block_m, block_n + 8 * stages), "float16")'},
        {"    @T.prim_func": "    assert threads < 256 and stages < 3\n\n    @T.prim_func"},
        {"    @T.prim_func": "    stages = 2\n\n    @T.prim_func"},
        {"    @T.prim_func": "    if M > 64:\n        return gemm(64, stages=0)\n\n    @T.prim_func"},
        {CLEAR: f"{CLEAR}{NEXT_LINE}T.fill(T.alloc_shared((T.get_thread_extent(), 64), 'float32'), 1)"},
        {CLEAR: f"{CLEAR}{NEXT_LINE}if T.get_thread_binding() >= 128:{NEXT_LINE}    T.sync_threads()"},
        {CLEAR: f"{CLEAR}{NEXT_LINE}for _ in T.Pipelined(4, num_stages=1):{NEXT_LINE}    T.copy(X[0, 0], x_tile)"},
        {
            "@tilelang.jit": "def Pipelined(n, num_stages):\n    return T.Pipelined(n, num_stages=2)\n@tilelang.jit",
            "in T.Pipelined(T.ceil": "in Pipelined(T.ceil",
        },
        {
            "@tilelang.jit": "def Kernel(*grid, threads):\n    return T.Kernel(*grid, threads=128)\n\n\n@tilelang.jit",
            "with T.Kernel": "with Kernel",
        },
    ],
    ids=["size", "assert", "rebound", "recursion", "extent", "index", "other loop", "own loop", "own launch"],
)
def test_a_parameter_that_is_more_than_an_option(edits):
    text = GEMM
    for old, new in edits.items():
        assert old in text
        text = text.replace(old, new, 1)
    assert_as_if_alone(text, [{"M": 128, **options} for options in OPTIONS[::3]])


def test_values_that_are_not_plain_are_judged_by_tracing():
    values = [
        ("stages", -1),
        ("stages", 2**40),
        ("stages", "3"),
        ("threads", 0),
        ("threads", 10**6),
        ("threads", [64, 2]),
    ]
    assert_as_if_alone(GEMM, [OPTIONS[0], *(OPTIONS[0] | {key: value} for key, value in values)])


def test_a_setting_that_is_changed_in_place_is_seen():
    file, configs = tm.KernelFile(text=GEMM), {"tl.disable_wgmma": False}
    settings = {"stages": 2, "pass_configs": configs}
    assert file.explain(settings=settings, target="sm_90a").kernel.gemms[0].instruction == "wgmma"
    configs["tl.disable_wgmma"] = True
    assert file.explain(settings=settings, target="sm_90a").kernel.gemms[0].instruction == "mma"
