import shutil

import pytest

from tests.sources import KERNELS

GEMM = KERNELS / "gemm.py"


def test_the_json_contract(command):
    run = command("explain", GEMM, "--function", "gemm", "--set", "stages=3", "--set", "dtype=bf16", "--json")
    (kernel,) = run.json["kernels"]
    assert (run.status, run.json["format"], kernel["status"], kernel["fits"]) == (0, 1, "ok", True)
    assert (kernel["dynamic_shared_bytes"], kernel["launch_threads"]) == (3 * 2 * 128 * 64 * 2, 256)
    assert kernel["buffers"][0].items() >= {"bytes": 16384, "versions": 3, "offset": 0}.items()
    assert kernel["copies"][0].keys() >= {"line", "instruction", "reason"}
    assert kernel["gemms"][0]["instruction"] == "wgmma"


def test_cards_side_by_side_give_the_highest_status(command):
    arguments = ("explain", GEMM, "--set", "stages=4", "--device", "H100", "--device", "4090")
    run = command(*arguments, "--json")
    verdicts = [(kernel["name"], kernel["device"], kernel["fits"]) for kernel in run.json["kernels"]]
    assert (run.status, verdicts) == (1, [("gemm", "H100 SXM", True), ("gemm", "RTX 4090", False)])
    assert "--set stages=3" in command(*arguments).out


def test_registers_bound_the_blocks_per_sm(command):
    def blocks(*more):
        run = command("explain", GEMM, "--target", "sm_80", "--set", "block_k=16", *more, "--json")
        return run.json["kernels"][0]["occupancy"]["blocks_per_sm"]

    assert blocks("--registers", "255") == 65536 // (256 * 128) < blocks()


def test_the_version_changes_the_answer(command):
    arguments = ("explain", GEMM, "--target", "sm_89", "--set", "dynamic_k=True", "--set", "stages=3")
    assert [command(*arguments, "--tilelang-version", version).status for version in ("0.1.15", "0.1.16")] == [1, 0]


def test_unknown_exits_with_3(command, tmp_path):
    (tmp_path / "k.py").write_text(GEMM.read_text().replace("T.clear(acc)", "elsewhere(acc)"))
    assert command("explain", tmp_path / "k.py").status == 3


def test_html_holds_the_memory_map_and_never_replaces_the_kernel(command, tmp_path):
    kernel = shutil.copy(GEMM, tmp_path)
    assert command("explain", kernel, "--html", tmp_path / "report.html").status == 0
    assert "<svg" in (tmp_path / "report.html").read_text()
    assert command("explain", kernel, "--html", kernel).status == 2
    assert (tmp_path / "gemm.py").read_text() == GEMM.read_text()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("absent.py",), "cannot read absent.py"),
        ((KERNELS,), "cannot read"),
        ((GEMM, "--set", "stages"), "KEY=VALUE"),
        ((GEMM, "--set", "block_m=9**9**9"), "block_m must be"),
        ((GEMM, "--device", "gfx942"), "AMD is not modelled"),
        ((GEMM, "--registers", "0"), "registers"),
    ],
)
def test_bad_input_is_one_line(command, arguments, words):
    run = command("explain", *arguments)
    assert (run.status, run.out, run.err.count("\n")) == (2, "", 1)
    assert words in run.err
