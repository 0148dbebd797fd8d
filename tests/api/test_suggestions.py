"""The search for a change that works. Each suggestion is applied, and the result explained again."""

import subprocess

import tilemodel as tm
from tilemodel.models.checks import compiler_checks

SOURCE = """\
import tilelang
import tilelang.language as T

BLOCK_K = 64  # é


@tilelang.jit
def matmul(M=4096):
    block_M, block_N = 128, 128

    @T.prim_func
    def main(A: T.Tensor((M, M), "float16"), C: T.Tensor((M, M), "float32")):
        with T.Kernel(M // block_N, M // block_M, threads=128) as (bx, by):
            a = T.alloc_shared((block_M, BLOCK_K), "float16")
            b = T.alloc_shared((BLOCK_K, block_N), "float16")
            acc = T.alloc_fragment((block_M, block_N), "float32")
            T.clear(acc)
            for k in T.Pipelined(M // BLOCK_K, num_stages=4):
                T.copy(A[by * block_M, k * BLOCK_K], a)
                T.copy(A[k * BLOCK_K, bx * block_N], b)
                T.gemm(a, b, acc)
            T.copy(acc, C[by * block_M, bx * block_N])

    return main
"""


def test_numbers_in_the_source_are_tried_and_each_diff_applies(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "k.py").write_text(SOURCE, encoding="utf-8")
    explanation = tm.explain("k.py", device="RTX 4090")
    suggestions = explanation.kernel.suggestions
    assert {name for each in suggestions for name in each.edits} == {"num_stages", "BLOCK_K", "block_M", "block_N"}
    assert suggestions[0].diff.rstrip() in str(explanation)
    for suggestion in suggestions:
        path.write_text(SOURCE, encoding="utf-8")
        subprocess.run(["git", "apply", "--unidiff-zero", "-p0"], input=suggestion.diff.encode(), check=True)
        assert tm.explain("k.py", settings=suggestion.settings, device="RTX 4090").kernel.verdict == "works"


def test_with_several_devices_one_change_suits_them_all():
    devices, given = ["RTX 4090", "T4", "H100"], {"block_K": 64, "num_stages": 4}
    ada, turing, hopper = tm.explain("example:gemm", settings=given, device=devices).kernels
    assert ada.suggestions and turing.suggestions and not hopper.suggestions
    for suggestion in (*ada.suggestions, *turing.suggestions):
        assert tm.explain("example:gemm", settings=given | suggestion.settings, device=devices).exit_status == 0


def test_of_those_that_work_the_fastest_comes_first():
    given = {"block_K": 64, "num_stages": 4}
    suggestions = tm.explain("example:gemm", settings=given, device="RTX 4090").kernel.suggestions
    applied = [tm.explain("example:gemm", settings=given | each.settings, device="RTX 4090") for each in suggestions]
    times_us = [each.kernel.time.time_us for each in applied]
    assert [each.time_us for each in suggestions] == times_us == sorted(times_us) and len(set(times_us)) > 1


def test_nothing_is_searched_for_a_card_without_the_kernels_tensor_memory():
    source = next(check.source for check in compiler_checks() if check.code == "missing-mbar")
    last = tm.KernelFile(text=source).explain(device="H100").kernel.findings[-1]
    assert (last.code, "B200" in last.fix) == ("no-suggestion", True)
