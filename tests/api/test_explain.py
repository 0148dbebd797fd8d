"""`explain`: finding the kernel, giving it arguments, and saying what to change."""

from textwrap import dedent

import pytest

from tests.oracle import corpus
from tests.projects import UNGUESSABLE
from tests.sources import HEADER, KERNELS, kernel_source, line_of
from tests.sweeps import IS_WHOLE, sample
from tilemodel import KernelFile, explain
from tilemodel.api import examples
from tilemodel.core.errors import InputError

GEMM, ATTENTION, LINEAR = (KERNELS / name for name in ("gemm.py", "attention.py", "linear.py"))
STAGED = 'tile = T.alloc_shared((rows, 64), "float16")\nT.copy(A[0, 0], tile)\nT.copy(tile, A[0, 0])'
ROW_BYTES = 64 * 2
FACTORIES = HEADER + dedent("""
    import functools, torch, triton

    @T.macro
    def stage(A, rows):
        with T.Kernel(1):
            tile = T.alloc_shared((rows, 64), "float16")
            T.copy(A[0, 0], tile)
            T.copy(tile, A[0, 0])

    @functools.lru_cache(maxsize=32)
    def outer(groups):
        @tilelang.jit
        def inner(rows):
            @T.prim_func
            def main(A: T.Tensor((256, 64), "float16")):
                stage(A, groups * rows)
            return main
        return inner

    def twice():
        @T.prim_func
        def main(A: T.Buffer((T.symbolic("n"), 64), "float16")):
            stage(A, 8)
            stage(A, 16)
        return main

    class Op:
        def __init__(self, groups=3):
            self.groups = groups

        def build(self, rows):
            @T.prim_func
            def main(A: T.Tensor((256, 64), "float16")):
                stage(A, self.groups * rows)
            return main

    @T.prim_func
    def fixed(A: T.Tensor((256, 64), "float16")):
        stage(A, 4)

    @triton.jit
    def not_tilelang(pointer):
        pass

    def wrapper():
        return outer(2)(rows=32)

    def demo():
        @tilelang.jit
        def small(rows):
            @T.prim_func
            def main(A: T.Tensor((256, 64), "float16")):
                stage(A, rows)
            return main
        assert small(2)(torch.zeros(256, 64)).sum() == 0

    print(outer(1)(16)(torch.randn(256, 64, device="cuda")))
""")


def rows_staged(explanation):
    return [kernel.dynamic_shared_bytes // ROW_BYTES for kernel in explanation.kernels]


@pytest.mark.parametrize(
    ("function", "settings", "rows"),
    [
        ("outer.inner", {"groups": 2, "rows": 8}, [16]),
        ("outer", {"groups": 2, "rows": 8}, [16]),
        ("inner", {"groups": 2, "rows": 8}, [16]),
        ("twice", {}, [8, 16]),
        ("twice.main", {}, [8, 16]),
        ("Op.build", {"rows": 8}, [24]),
        ("fixed", {}, [4]),
        ("wrapper", {}, [64]),
        ("demo", {}, [2]),
    ],
)
def test_every_way_of_making_a_kernel(function, settings, rows):
    assert rows_staged(explain(FACTORIES, function=function, settings=settings)) == rows


def test_several_kernels_are_listed():
    assert KernelFile(text=FACTORIES).functions == ("outer.inner", "twice", "Op.build", "fixed", "demo.small")
    with pytest.raises(InputError, match=r"function=: outer\.inner, twice, Op\.build, fixed"):
        explain(FACTORIES)


@pytest.mark.parametrize(
    ("source", "options", "words"),
    [
        (UNGUESSABLE, {}, 'add settings={"model": ..., "table": ...}'),
        (FACTORIES, {"function": "fixd"}, "unknown function 'fixd'"),
        (FACTORIES, {"function": "outer.other", "settings": {"groups": 1}}, "does not define other"),
        (GEMM, {"settings": {"blok_m": 64}}, "no argument 'blok_m'; the nearest are block_m"),
        (GEMM, {"settings": {"block_m": 0}}, "block_m must be a whole number"),
        (GEMM, {"settings": {"block_k": 32.5}}, "block_k must be a whole number"),
        (GEMM, {"settings": {"M": -4}}, "M must be a whole number"),
        (GEMM, {"settings": {"N": 2**31 + 1}}, "N must be a whole number"),
        (GEMM, {"settings": {"dtype": "flaot16"}}, "unknown dtype 'flaot16'"),
        (GEMM, {"settings": {"trans_b": "maybe"}}, "True or False"),
        (GEMM, {"settings": {"BLOCK_M": 64, "blk_m": 32}}, "both set block_m"),
        (GEMM, {"target": "sm_80", "device": "H100"}, "not both"),
    ],
)
def test_bad_input_says_what_to_give(source, options, words):
    with pytest.raises(InputError, match=words):
        explain(source, **options)


def test_other_spellings_reach_the_kernels_own_arguments():
    given = {"BLOCK_SIZE_M": 64.0, "num_warps": 8, "NUM_STAGES": "3", "dtype": "torch.bfloat16", "trans_b": "false"}
    wanted = {"block_m": 64, "threads": 256, "stages": 3, "dtype": "bfloat16", "trans_b": False}
    assert explain(GEMM, settings=given).arguments.items() >= wanted.items()


def test_a_name_of_the_kernels_own_is_not_taken_for_another():
    source = FACTORIES.replace("def outer(groups):", "def outer(groups, ROWS=1):").replace(
        "groups * rows", "ROWS * rows"
    )
    assert rows_staged(explain(source, function="outer.inner", settings={"groups": 1, "rows": 8})) == [8]


def test_an_eager_function_takes_any_keyword_with_a_warning():
    kernel = explain(LINEAR, settings={"M": 256, "N": 256, "K": 256, "batch": 2}).kernel
    assert (kernel.verdict, kernel.findings[-1].code) == ("works", "unused-setting")


def test_the_autotuners_first_configuration_fills_what_has_no_value():
    top = "def configs():\n    return [{'rows': rows} for rows in (32, 64)]"
    decorator = "@tilelang.autotune(configs=configs(), warmup=1)\n@tilelang.jit"
    source = kernel_source(STAGED, top=top, arguments="rows", decorator=decorator)
    assert rows_staged(explain(source)) == [32]
    assert explain(source).kernel.findings[-1].code == "autotune-default"
    assert rows_staged(explain(source, settings={"rows": 8})) == [8]


def test_helpers_come_from_sibling_modules_and_packages(tmp_path):
    files = {
        "project/__init__.py": "from .kernels.main import make\n",
        "project/sizes.py": "from project.kernels.local import *\ndef padded(n):\n    return -(-n // STEP) * STEP\n",
        "project/kernels/local.py": HEADER + "STEP = 24\n@T.macro\ndef clear(tile):\n    T.clear(tile)\n",
        "project/kernels/main.py": kernel_source(
            STAGED + "\nlocal.clear(tile)",
            top="from project.sizes import padded\nfrom . import local\nfrom local import STEP",
            factory="rows = padded(30) + STEP",
        ),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert rows_staged(explain(tmp_path / "project/kernels/main.py")) == [48 + 24]
    assert explain(files["project/kernels/main.py"]).kernel.status == "unknown"  # text has no siblings


def test_a_file_that_asks_about_the_gpu_is_answered_for_each():
    source = kernel_source(STAGED, top="import torch\nrows = 8 * torch.cuda.get_device_capability()[0]")
    assert rows_staged(explain(source, device=["A100", "H100"])) == [64, 72]


def test_unknown_names_the_line_and_reports_the_rest():
    source = GEMM.read_text().replace("T.clear(acc)", "tuned.prologue(acc)")
    explanation = explain(source)
    kernel = explanation.kernel
    assert (kernel.status, explanation.exit_status) == ("unknown", 3)
    assert ("unresolved", line_of(source, "prologue")) in [(found.code, found.line) for found in kernel.findings]
    assert [gemm.instruction for gemm in kernel.gemms] == ["wgmma"]


def test_a_kernels_own_assertion_is_a_refusal_with_a_way_out():
    source = kernel_source(STAGED, arguments="block_rows=128", factory="rows = block_rows\nassert rows <= 64")
    kernel = explain(source).kernel
    assert (kernel.status, kernel.findings[0].code) == ("refused", "kernel-raises")
    assert kernel.suggestions[0].settings == {"block_rows": 64}


def test_job_1_finds_the_largest_attention_that_works_on_a_99_kib_card():
    tuned_for_h100 = {"causal": True, "block_m": 128, "block_n": 128, "stages": 2, "threads": 256}
    hopper, ada = explain(ATTENTION, settings=tuned_for_h100, device=["H100", "RTX 4090"]).kernels
    assert (hopper.verdict, hopper.suggestions, ada.status) == ("works", (), "refused")
    assert (ada.suggestions[0].settings, ada.suggestions[0].shared_bytes) == ({"stages": 1}, 98_304)


def test_the_compiler_accepts_what_is_suggested_for_each_attention_that_it_refuses():
    rows = [row for row in corpus.rows("porting") if row["input"]["target"] == "sm_89"]
    file, confirmed = KernelFile(ATTENTION), 0
    for row in sample(row for row in rows if row["observed"]["status"] == "refused"):
        settings = row["input"]["args"]
        suggestions = file.explain(settings=settings, target="sm_89").kernel.suggestions
        assert suggestions
        for suggestion in suggestions:
            assert suggestion.settings.keys() <= {"block_m", "block_n", "stages", "threads"}
            for observed in (r["observed"] for r in rows if r["input"]["args"] == settings | suggestion.settings):
                assert observed["dynamic_shared_bytes"] == suggestion.shared_bytes <= 99 * 1024
                confirmed += 1
    if IS_WHOLE:
        assert confirmed >= 15


def test_a_suggestion_replaces_a_setting_that_was_spelled_another_way():
    settings = {"BLOCK_SIZE_M": 256, "BLOCK_SIZE_N": 128, "num_stages": 3, "num_warps": 8}
    kernel = explain(GEMM, settings=settings, device="RTX 4090").kernel
    assert kernel.verdict == "too big"
    assert {"stages": 2} in [suggestion.settings for suggestion in kernel.suggestions]  # 2 x (32 + 16) KiB


def test_with_nothing_to_change_it_says_so():
    kernel = explain(kernel_source(STAGED.replace("rows", "2048"))).kernel
    assert (kernel.verdict, kernel.findings[-1].code) == ("too big", "no-suggestion")


def test_pass_configs_that_are_given_elsewhere_are_pointed_out():
    source = examples.GEMM + 'tilelang.compile(matmul(), pass_configs={"tl.disable_wgmma": True})\n'
    (note,) = explain(source, target="sm_90a").kernel.findings
    assert (note.code, note.line) == ("pass-configs-elsewhere", source.count("\n"))
    given = explain(source, target="sm_90a", settings={"pass_configs": {"tl.disable_wgmma": True}}).kernel
    assert (given.gemms[0].instruction, note.code in [each.code for each in given.findings]) == ("mma", False)


def test_arguments_that_differ_between_devices_are_given_for_each():
    source = HEADER + dedent("""
        import torch

        @tilelang.jit
        def kernel(rows=8, blocks=torch.cuda.get_device_properties(0).multi_processor_count):
            @T.prim_func
            def main(A: T.Tensor((rows, blocks), "float32")):
                with T.Kernel(blocks) as bx:
                    A[0, bx] = 1
            return main
    """)
    both = explain(source, device=["A100", "H100"])
    names = [kernel.device.name for kernel in both.kernels]
    assert both.arguments_by_device == {names[0]: {"blocks": 108}, names[1]: {"blocks": 132}}
    assert f"With rows=8. On {names[0]}, with blocks=108." in str(both)
    assert explain(source, device=["A100", "H100"], settings={"blocks": 4}).arguments_by_device == {}
