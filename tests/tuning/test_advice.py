import random
import re
from itertools import product
from pathlib import Path

import pytest

import tilemodel as tm
from tests.sweeps import sample
from tilemodel.hardware.versions import DEFAULT_VERSION
from tilemodel.models.speed.calibration import machine_for
from tilemodel.tuning import search
from tilemodel.tuning.estimate import estimate
from tilemodel.tuning.work import Config, read_problem

GEMM_FILE = Path(__file__).parents[1] / "oracle" / "kernels" / "gemm.py"
LLAMA_3_70B = [(10240, 8192), (8192, 8192), (28672, 8192), (8192, 28672)]
SIZES = [1, 7, 16, 40, 100, 1000, 1009, 4096, 50257]


def assert_works(advice):
    """Each advised configuration, put into a real kernel file, lowers, fits and does not spill."""
    problem = advice.problem
    for each in advice.configs:
        names = ("block_m", "block_n", "block_k", "stages", "threads")
        arguments = dict(zip(names, each.config.values(), strict=True))
        arguments |= {"M": problem["m"], "N": problem["n"], "K": problem["k"]}
        arguments |= {"dtype": problem["dtype"], "trans_b": problem["trans_b"]}
        (kernel,) = tm.explain(GEMM_FILE, settings=arguments, device=advice.device, advice=False).kernels
        assert kernel.verdict == "works", (advice.device, arguments)
        assert "register-spill" not in [finding.code for finding in kernel.findings], (advice.device, arguments)
        assert [gemm.instruction for gemm in kernel.gemms] == [each.instruction]


@pytest.mark.parametrize("m", [1, 16, 1000, 4096])
def test_llamas_gemms_get_working_advice_that_suits_each_card(m):
    for n, k in sample(LLAMA_3_70B):
        hopper, ada = (tm.advise(m=m, n=n, k=k, dtype="bf16", device=device) for device in ("H100", "RTX 4090"))
        assert (hopper.calibrated, ada.calibrated) == (True, False)
        assert [each.config for each in hopper.configs] != [each.config for each in ada.configs]
        for advice in (hopper, ada):
            assert len(advice.configs) == 5
            assert (advice.configs[0].bound == "DRAM") == (m <= 16)
            assert_works(advice)


def test_every_candidate_works_on_every_gpu_whatever_the_shape():
    rng = random.Random(0)
    for gpu, _ in sample(product((each for each in tm.list_devices().devices if isinstance(each, tm.Gpu)), range(2))):
        sizes = dict(zip("mnk", rng.choices(SIZES, k=3), strict=True))
        advice = tm.advise(**sizes, trans_b=rng.random() < 0.5, device=gpu, top=100)
        assert advice.configs, (gpu.name, sizes)
        assert_works(advice)


def test_the_bound_never_hides_a_faster_tile():
    rng = random.Random(1)
    for device in ["H100", "A100", "RTX 4090"] * 15:
        problem = read_problem(*rng.choices(SIZES, k=3), "float16", rng.random() < 0.5, rng.random() < 0.5)
        machine = machine_for(device)
        target = machine.gpu.target
        best_of_each = []
        for *tile, threads in search.tiles(problem, target):
            configs = [Config(*tile, *pipeline, threads) for pipeline in search.pipelines(problem, *tile, target)]
            usable = [
                each for each in configs if search.tensor_core_instruction(problem, each, target, DEFAULT_VERSION)
            ]
            best_of_each += sorted(estimate(problem, each, machine).time_us for each in usable)[:1]
        assert [each.time_us for each, _ in search.fastest(problem, machine, DEFAULT_VERSION, 5)] == sorted(
            best_of_each
        )[:5]


def test_advice_past_the_timed_range_is_marked():
    advice = tm.advise(m=4096, n=28672, k=8192)
    sides = [max(each.config[side] for side in ("block_M", "block_N", "block_K")) for each in advice.configs]
    assert {side > 128 for side in sides} == {True, False}
    assert [each.extrapolated for each in advice.configs] == [side > 128 for side in sides]
    assert all(each.extrapolated for each in tm.advise(m=64, n=64, k=64, dtype="int8", trans_b=True).configs)


def test_carvers_pick_stands_beside_the_advice_and_a_refused_one_has_no_time():
    sizes = {"n": 8192, "k": 8192, "trans_b": True}
    assert tm.advise(m=4096, **sizes).carver.config == tm.carve(m=4096, **sizes).hints[0].config
    ragged = tm.advise(m=1000, **sizes).carver
    assert (ragged.instruction, ragged.estimate) == ("refused", None)


def test_a_rate_is_written_out_in_full():
    reason = tm.advise(m=16384, n=8192, k=8192, dtype="fp8", trans_b=True).reason
    assert re.search(r"about 1,\d{3} TFLOPS", reason), reason


def test_a_dtype_that_the_card_cannot_multiply_gets_the_cause_and_no_advice(command):
    run = command("advise", "--m", 64, "--n", 64, "--k", 64, "--dtype", "fp8", "--device", "A100", "--json")
    assert (run.status, run.json["configs"]) == (1, [])
    assert "sm_80 has no 8-bit float mma" in run.json["reason"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "m,n,k,dtype,trans_b\n1,4096,512,,0\n1000,64,64,bf16,1\n"),
        (
            "b.csv",
            "\ufeffLayers;;\r\nname;K;N;M;DType;Transpose B\r\n"
            "up;512,0;4,096;1\r\n;;\r\n=x;64;64;1000.0;torch.bfloat16;TRUE",
        ),
        ("c.json", '[[1, 4096, 512], {"M": 1000, "N": 64, "K": 64, "dtype": "bf16", "trans_B": true}]'),
        ("d.jsonl", '{"m": 1, "n": 4096, "k": 512}\n\n{"m": 1000, "n": 64, "k": 64, "dtype": "bf16", "trans_b": 1}\n'),
    ],
)
def test_a_file_of_shapes_gets_the_advice_of_each(tmp_path, command, name, text):
    (tmp_path / name).write_bytes(text.encode())
    each = [tm.advise(m=1, n=4096, k=512), tm.advise(m=1000, n=64, k=64, dtype="bf16", trans_b=True)]
    assert command("advise", "--shapes", tmp_path / name, "--json").json["shapes"] == [one.to_dict() for one in each]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "m,n,k\n1,2,3\n1,0,3\n", "row 3: n must be a whole number"),
        ("a.csv", "m,n\n1,2\n", "row 2: k must be given"),
        ("a.csv", "m,M,n,k\n1,2,3,4\n", "m is given twice"),
        ("a.csv", "m,n,k\n", "lists 0 shapes"),
        ("a.json", "[[1, 2]]", "row 1: a shape is"),
        ("a.json", '[{"m": 1, "n": 2, "k": 3, "m": 4096}]', "m is given twice, as 1 and 4096"),
        ("a.json", "[", "not valid JSON"),
    ],
)
def test_a_broken_file_of_shapes_names_the_row(tmp_path, command, name, text, cause):
    (tmp_path / name).write_text(text)
    run = command("advise", "--shapes", tmp_path / name)
    assert (run.status, run.out) == (2, "")
    assert cause in run.err


@pytest.mark.parametrize(
    "line", ["--m 1 --n 1", "--m 1 --n 1 --k 1 --shapes a.csv", "--m 1 --n 1 --k 1 --device 910B3"]
)
def test_bad_input_gets_one_line(command, line):
    run = command("advise", *line.split())
    assert (run.status, run.err.count("\n")) == (2, 1)
