"""The footprint and Ascend models give the answer that the same thing gets when it is written as a kernel."""

import pickle
import random
from itertools import combinations
from pathlib import Path

import pytest

import tilemodel as tm

ASCEND_KERNELS = Path(__file__).parents[1] / "oracle" / "recorders" / "ascend.py"
VERSIONS = ("0.1.15", "0.1.16")


def kernel_that_holds(tiles, stages):
    """One pipelined loop that loads every tile and then reads them all at once."""
    builder = tm.KernelBuilder(threads=128)
    tensors = [
        builder.buffer(f"{t.name}_in", (t.shape[0] * 8, t.shape[1]), t.dtype.name, scope="global") for t in tiles
    ]
    shared = [builder.buffer(t.name, t.shape, t.dtype.name) for t in tiles]
    out = builder.buffer("out", (8, 32), "float32", scope="global")
    with builder.pipelined(8, num_stages=stages) as k:
        for tensor, buffer in zip(tensors, shared, strict=True):
            builder.copy(tensor[k * buffer.shape[0], 0], buffer)
        with builder.parallel(32) as (i,):
            builder.compute(out[k, i], *(buffer[0, i] for buffer in shared))
    return builder.build()


def test_the_budget_is_the_arena_of_a_kernel_whose_tiles_are_all_alive():
    rng, verdicts = random.Random(10), set()
    for _ in range(60):
        shapes = [(rng.choice((32, 64, 128)), rng.choice((32, 64, 256))) for _ in range(rng.randint(1, 4))]
        tiles = [tm.Tile(f"t{n}", shape, rng.choice(("int8", "float16", "float32"))) for n, shape in enumerate(shapes)]
        stages, device = rng.randint(1, 4), rng.choice(("A100", "RTX 4090", "H100"))
        budget = tm.estimate_footprint(tiles, versions=stages, device=device)
        report = tm.lower_kernel(kernel_that_holds(tiles, stages), device=device)
        assert report.dynamic_shared_bytes == budget.total_bytes, (tiles, stages, device)
        assert {b.name: b.total_bytes for b in report.buffers} == {t.name: t.total_bytes for t in budget.tiles}
        assert report.fits == budget.fits
        verdicts.add(report.fits)
    assert verdicts == {True, False}


def random_gemm(rng):
    sides = (16, 33, 48, 64, 128, 200, 256, 512)
    options = {
        "tile": (rng.choice(sides), rng.choice(sides), rng.choice((16, 24, 32, 64, 128, 512))),
        "dtype": rng.choice(("bfloat16", "float32", "hf32", "int8", "float8_e4m3fn", "float8_e5m2")),
        "epilogue": rng.choice(("gm", "ub", "relu")),
        "persistent": rng.random() < 0.3,
    }
    operands = rng.choice(("L1", "L0"))
    return tm.schedule_ascend_gemm, options | {"operands": operands}, options | {"kernel": f"gemm_{operands.lower()}"}


def random_vector(rng):
    options = {
        "tile": (rng.choice((1, 8, 24, 64, 128)), rng.choice((8, 32, 100, 128, 512))),
        "dtype": rng.choice(("float32", "float16", "bfloat16")),
        "op": rng.choice(("add", "mul", "max", "relu", "exp")),
        "strided": rng.random() < 0.5,
    }
    return tm.schedule_ascend_vector, options, options


def figures(schedule):
    tasks = [(task.pipe, task.latency_cycles, task.ii_cycles) for task in schedule.tasks]
    return schedule.ii_cycles, schedule.bound_by, schedule.sub_k, schedule.storage_bytes, schedule.fits, tasks


@pytest.mark.parametrize(("function", "draw"), [("gemm.main", random_gemm), ("vector_add.main", random_vector)])
def test_an_ascend_schedule_is_that_of_the_same_kernel_in_a_file(function, draw):
    rng, file, statuses = random.Random(10), tm.KernelFile(ASCEND_KERNELS), set()
    for _ in range(80):
        (model, options, case), stages, version = draw(rng), rng.randint(1, 4), rng.choice(VERSIONS)
        schedule = model(**options, num_stages=stages, tilelang_version=version)
        settings = {"case": case | {"stages": stages}}
        report = file.explain(function=function, settings=settings, tilelang_version=version, advice=False).kernel
        assert report.status == schedule.status, (case, stages, version)
        assert [f.code for f in report.findings] == [f.code for f in schedule.findings], (case, stages, version)
        if schedule.status == "ok":
            assert figures(report.schedule) == figures(schedule), (case, stages, version)
        statuses.add(schedule.status)
    assert statuses == {"ok", "refused"}


def test_results_pickle_and_compare_equal_only_to_themselves():
    sizes = {"m": 512, "n": 1000, "k": 512}
    results = [
        tm.estimate_footprint([tm.Tile("A", (128, 64))], versions=2, device=("H100", "A100")),
        tm.estimate_occupancy(threads=128, shared_bytes="48KiB"),
        *(tm.carve(**sizes, policy=policy, self_test=True) for policy in ("auto", "default", "textbook")),
        tm.score_tile(**sizes, block="128x128"),
        tm.schedule_ascend_gemm(tile=(128, 128, 32), epilogue="ub"),
        tm.schedule_ascend_gemm(tile=(512, 512, 512)),
        tm.schedule_ascend_vector(tile=(64, 128), op="exp"),
        tm.estimate_ascend_envelope(tile=(128, 128, 32)),
        tm.survey_ascend(),
    ]
    for result in results:
        copy = pickle.loads(pickle.dumps(result))
        assert (copy, str(copy), copy.to_dict()) == (result, str(result), result.to_dict())
    assert all(one != other for one, other in combinations(results, 2))
