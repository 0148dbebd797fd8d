"""Kernel files for Ascend, through `explain`. Their costs are compared with the compiler in tests/oracle."""

from pathlib import Path

import pytest

import tilemodel as tm
from tests.oracle import corpus

KERNELS = Path(__file__).parents[1] / "oracle" / "kernels"
SOURCE = """
import tilelang
import tilelang.ascend.language as T

@tilelang.jit(target="ascend")
def gemm(block_N=128, steps=8):
    @T.prim_func
    def main(A: T.Tensor((128, 256), "bfloat16"), B: T.Tensor((block_N, 256), "bfloat16"),
             C: T.Tensor((128, block_N), "float32")):
        with T.Kernel(1) as bx:
            a = T.alloc_l1((128, 32), "bfloat16")
            b = T.alloc_l1((block_N, 32), "bfloat16")
            c = T.alloc_l0c((128, block_N), "float32")
            pass  # before
            for k in T.Pipelined(steps, num_stages=2):
                T.copy(A[0, k * 32], a)
                T.copy(B[0, k * 32], b)
                T.gemm(a, b, c, transpose_B=True, clear_accum=k == 0)
            T.copy(c, C[0, 0])
    return main
"""
GEMM = "T.gemm(a, b, c, transpose_B=True, clear_accum=k == 0)"


def explain(source=SOURCE, **options):
    return tm.KernelFile(text=source).explain(**options).kernel


def line_of(text, source=SOURCE):
    return source[: source.index(text)].count("\n") + 1


def test_a_file_gets_the_answer_of_its_family():
    report, family = explain(), tm.schedule_ascend_gemm(tile=(128, 128, 32))
    assert (report.verdict, report.target.name, report.schedule.ii_cycles) == ("works", "ascend", 245)
    assert report.schedule.storage_bytes == family.storage_bytes
    assert [task.line for task in report.schedule.tasks] == [line_of("T.copy(A") + step for step in range(4)]


def test_the_command_reads_an_eager_persistent_kernel(command):
    sizes = ("--set", "M=256", "--set", "N=7168", "--set", "K=2048")
    path = KERNELS / "ascend" / "matmul.py"
    run = command("explain", path, "--function", "linear_relu", *sizes, "--device", "Ascend 950", "--json")
    (kernel,) = run.json["kernels"]
    assert (run.status, kernel["status"], kernel["fits"], kernel["schedule"]["ii_cycles"]) == (0, "ok", True, 1800)


def test_the_recorders_own_source_gives_what_the_compiler_made_of_it():
    recorder = tm.KernelFile(KERNELS.parent / "recorders" / "ascend.py")
    for row in corpus.rows("ascend")[:300:3]:
        case, observed = row["input"], row["observed"]
        function = "vector_add.main" if case["kernel"] == "vector_add" else "gemm.main"
        report = recorder.explain(function=function, settings={"case": case}, advice=False).kernel
        assert report.status == observed["status"], case
        if schedule := report.schedule:
            assert schedule.ii_cycles == observed["loop_ii"], case
            assert [[task.latency_cycles, task.ii_cycles] for task in schedule.tasks] == [*observed["tasks"].values()]


def test_an_overflow_that_lowers_is_too_big_and_is_reported_once():
    report = explain(settings={"block_N": 1024})
    assert (report.status, report.verdict, report.exit_status) == ("ok", "too big", 1)
    assert [(finding.code, finding.line) for finding in report.findings] == [("l0c-overflow", line_of("c = T.alloc"))]
    assert str(report).count("l0c-overflow") == 1


def test_the_ii_of_a_single_step_comes_with_a_caveat():
    report = explain(settings={"steps": 1})
    assert (report.schedule.ii_cycles, [finding.code for finding in report.findings]) == (164, ["single-step"])


def test_a_tile_that_may_overhang_costs_a_padding_task():
    report = explain(SOURCE.replace("B: T.Tensor((block_N, 256)", "B: T.Tensor((100, 256)"))
    assert [task.name for task in report.schedule.tasks][1:3] == ["b:GM->L1", "b:pad"]
    assert [(finding.code, finding.line) for finding in report.findings] == [("edge-padding", line_of("T.copy(B"))]


def test_a_refusal_names_its_line():
    source = SOURCE.replace("transpose_B=True, ", "")
    report = explain(source, settings={"block_N": 32})
    assert (report.status, report.findings[0].code) == ("refused", "ascend-transpose")
    assert report.findings[0].line == line_of("T.gemm")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("pass  # before", "T.clear(c)", "before the loop"),
        (GEMM, f"{GEMM}; T.gemm(a, b, c, transpose_B=True)", "neither loads and one T.gemm"),
        (GEMM, f"for half in T.Pipelined(2): {GEMM}", "a further loop"),
        (GEMM, f"if k % 2 == 1: {GEMM}", "a further if"),
        ("T.copy(c, C[0, 0])", "for again in range(2): T.copy(c, C[0, 0])", "second loop"),
        ("T.copy(B[0, k * 32], b)", "pass", "b keeps its contents"),
        ("T.copy(A[0, k * 32], a)", "T.copy(A[0:64, 0:32], a[0:64, :])", "part or a view of a"),
        ("clear_accum=k == 0", "clear_accum=True", "clears its accumulator"),
        ("T.Pipelined(steps, num_stages=2)", "T.unroll(steps)", "unrolled, or scheduled by hand"),
        ("T.Pipelined(steps,", "T.Pipelined(0,", "no steps"),
        ("pass  # before", "missing.prepare(a)", "could not be read"),
        ("T.copy(c, C[0, 0])", "T.copy(C[0, 0], c)", "goes from GM to L0C"),
        ("T.copy(c, C[0, 0])", f"{GEMM.replace('k == 0', 'False')}; T.copy(c, C[0, 0])", "more work after the loop"),
        ("T.copy(A[0, k * 32], a)", "T.copy(A[0, k * 32], a, pad_value=0)", "is given pad_value"),
        ('T.alloc_l0c((128, block_N), "float32")', 'T.alloc_l0c((128, block_N), "float16")', "into float16"),
        ("T.alloc_l0c(", "T.alloc_l1(", "multiplies L1 by L1 into L1"),
        (GEMM, f"T.set_hf32_mode('nearest_even'); {GEMM}", "in a loop"),
    ],
)
def test_any_other_kernel_is_unknown_with_the_cause(old, new, cause):
    report = explain(SOURCE.replace(old, new), target="ascend")
    assert (report.status, report.exit_status, report.schedule) == ("unknown", 3, None)
    assert cause in report.findings[0].message and report.findings[0].line


@pytest.mark.parametrize("device", ["H100", "910B3"])
def test_a_device_with_no_model_of_ascends_pipes_is_unknown(device):
    report = explain(device=device)
    assert (report.status, report.findings[0].code) == ("unknown", "ascend-device")


def test_a_gpu_kernel_on_ascend_is_unknown():
    report = tm.explain(KERNELS / "gemm.py", device="Ascend 950").kernel
    assert report.status == "unknown" and "written for a GPU" in report.findings[0].message


@pytest.mark.parametrize(("block_N", "codes"), [(128, []), (1024, ["l0c-overflow"])])
def test_a_kernel_with_no_schedule_is_still_held_against_the_capacities(block_N, codes):
    report = explain(SOURCE.replace(GEMM, f"{GEMM}; {GEMM}"), settings={"block_N": block_N})
    assert [finding.code for finding in report.findings] == ["ascend-not-modelled", *codes, "ascend-budget"]
    assert f"L0C {128 * block_N * 4 // 1024} KiB of 256 KiB" in report.findings[-1].message
