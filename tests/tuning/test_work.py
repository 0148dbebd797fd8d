"""The work of lowered kernels, against sums done by hand and against what `advise` counts directly."""

import random

import pytest

import tilemodel as tm
from tests.sources import KERNELS
from tilemodel.api.destinations import destinations
from tilemodel.api.explanation import source_file
from tilemodel.api.kernel.timing import work_of
from tilemodel.backends.cuda.pipeline import lower
from tilemodel.models.speed.calibration import machine_for
from tilemodel.tuning.work import Config, count_work, read_problem

GEMM = (KERNELS / "gemm.py").read_text().replace("T.clear(acc)", "T.use_swizzle(10); T.clear(acc)")
ATTENTION, RASTERIZED = KERNELS / "attention.py", KERNELS / "rasterized_gemm.py"
COPY = """
import tilelang
import tilelang.language as T

@tilelang.jit
def copy(X, Y, Lengths, across=False, bounded=False):
    X: T.Tensor((8192, 8192), "float32")
    Y: T.Tensor((8192, 8192), "float32")
    Lengths: T.Tensor((128,), "int32")
    with T.Kernel(128, threads=128) as bx:
        for k in T.serial(Lengths[bx] if bounded else 128):
            tile = T.alloc_shared((64, 64), "float32")
            T.copy(X[bx * 64, k * 64], tile)
            for i, j in T.Parallel(64, 64):
                Y[bx * 64 + i, k * 64 + j] = tile[j, i] if across else tile[i, j]
"""


def time_of(source, device="H100", **settings):
    return tm.explain(source, settings=settings, device=device).kernel.time


def numbers(record):
    return [number for part in record for number in numbers(part)] if isinstance(record, tuple | list) else [record]


@pytest.mark.parametrize("device", ["A100", "H100", "RTX 4090", "B200"])
def test_advise_counts_the_work_that_lowering_gives(device):
    rng, file, machine = random.Random(0), source_file(tm.KernelFile(text=GEMM)), machine_for(device)
    (where,) = destinations(None, device, "0.1.15")
    for _ in range(12):
        sizes = dict(zip("MNK", rng.choices((768, 3072, 12288), k=3), strict=True)) | {"trans_b": rng.random() < 0.5}
        sides, depths = (64, 96, 128), (32, 48, 64)
        config = Config(64 * rng.randint(1, 2), *map(rng.choice, (sides, depths, (0, 2, 3), (128,))))
        named = dict(zip(("block_m", "block_n", "block_k", "stages", "threads"), config, strict=True))
        (kernel,) = file.read("gemm", sizes | named, where.assumed).kernels
        lowered = work_of(lower(kernel, machine.gpu.target, where.version), machine).work
        problem = read_problem(sizes["M"], sizes["N"], sizes["K"], "float16", False, sizes["trans_b"])
        assert numbers(count_work(problem, config, machine.peaks)) == pytest.approx(numbers(lowered)), (sizes, config)


def test_attention_pays_for_two_gemms_and_an_exponential_for_each_score():
    costs = time_of(ATTENTION, "A100", heads=27, seq_len=4096, head_dim=128).costs_us
    scores_of_an_sm = 27 * 4096 * 4096 / 108
    assert costs["tensor cores"] == pytest.approx(2 * 2 * 128 * scores_of_an_sm / (312e6 / 108))
    assert costs["special functions"] == pytest.approx(scores_of_an_sm / 16 / 1600, rel=0.1)
    assert costs["DRAM"] == pytest.approx(4 * 27 * 4096 * 128 * 2 / 2039e3, rel=0.05)


def test_a_causal_mask_halves_the_trips():
    full, causal = (time_of(ATTENTION, causal=each).costs_us["tensor cores"] for each in (False, True))
    assert causal / full == pytest.approx((64 + 1) / 2 / 64)


def test_the_time_follows_the_instruction():
    plain, without = (time_of(RASTERIZED, pass_configs={"tl.disable_wgmma": each}) for each in (False, True))
    assert without.costs_us["tensor cores"] == pytest.approx(plain.costs_us["tensor cores"] / 0.62)
    assert without.time_us > plain.time_us
    sizes = {"M": 4096, "N": 4096, "K": 4096}
    tcgen05, mma = (time_of(source, "B200", **sizes) for source in (KERNELS / "tmem_gemm.py", RASTERIZED))
    assert tcgen05.costs_us["tensor cores"] == pytest.approx(7 * 2 * 128 * 128 * 4096 / (2250e6 / 148))
    assert mma.costs_us["tensor cores"] == pytest.approx(4 * tcgen05.costs_us["tensor cores"])


def test_rasterization_saves_dram_only_where_l2_is_too_small():
    def saving(**sizes):
        plain, panels = (time_of(RASTERIZED, **sizes, rasterized=each).costs_us["DRAM"] for each in (False, True))
        return plain / panels

    assert saving(M=8192, N=16384, K=8192) > 2
    assert saving(M=1024, N=1024, K=1024) == pytest.approx(1)


def test_a_bank_conflict_is_charged_to_its_line():
    straight, across = (time_of(COPY, across=each) for each in (False, True))
    assert straight.costs_us["DRAM"] == pytest.approx(2 * 8192 * 8192 * 4 / 3350e3, rel=0.01)
    assert across.costs_us["shared memory"] > 5 * straight.costs_us["shared memory"]
    assert (across.lines[0].line, across.lines[0].cost) == (14, "shared memory")


def test_what_comes_from_data_or_is_given_at_run_time_is_assumed_aloud():
    assert "trip count at line 11 comes from data, and is taken to be 128" in time_of(COPY, bounded=True).assumptions[0]
    assert "K is known only at run time" in str(tm.explain(GEMM, settings={"dynamic_k": True}, device="H100"))


def test_only_a_kernel_that_works_on_a_gpu_has_a_time():
    assert tm.explain(GEMM, target="sm_90a").kernel.time is None
    assert time_of(GEMM, stages=20) is None
