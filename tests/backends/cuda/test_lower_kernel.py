"""`lower_kernel` and the builder as a user meets them. The corpora smem, registers and pipelines check the figures."""

import json

import pytest

from tests.oracle.adapters import smem
from tilemodel import KernelBuilder, lower_kernel
from tilemodel.core.errors import InputError

KIB = 1024
STAGED = {
    "family": "gemm_staged",
    "stages": 3,
    "threads": 128,
    "pass_configs": {},
    "trans_b": True,
    "block_m": 128,
    "block_n": 128,
    "block_k": 64,
    "m": 1536,
    "n": 1536,
    "k": 1024,
    "dtype": "float16",
    "out_dtype": "float16",
}


def gemm(**changes):
    return smem.build_gemm(STAGED | changes)


def codes(report):
    return {finding.code: finding for finding in report.findings}


def test_the_staging_tile_reuses_the_loop_buffers():
    report = lower_kernel(gemm(), device="H100")
    buffers = {buffer.name: buffer for buffer in report.buffers}
    assert [(buffers[name].bytes, buffers[name].versions) for name in ("A_s", "C_s")] == [(16 * KIB, 3), (32 * KIB, 1)]
    assert buffers["C_s"].first_step > buffers["B_s"].last_step
    assert report.dynamic_shared_bytes == 2 * 3 * 16 * KIB
    assert [loop.schedule for loop in report.loops] == ["warp-specialized"]
    assert (report.verdict, report.exit_status) == ("works", 0)


def test_barriers_count_against_the_limit():
    """99 KiB of tiles are all that a block may have on these cards, so only the one that adds no barriers fits."""
    kernel = gemm(block_m=64, block_n=32, block_k=48, k=960, stages=11)
    ada, blackwell = (lower_kernel(kernel, target=target) for target in ("sm_89", "sm_120a"))
    assert ada.dynamic_shared_bytes == blackwell.dynamic_shared_bytes == (64 + 32) * 48 * 2 * 11 == 99 * KIB
    assert (ada.fits, blackwell.fits) == (True, False)
    assert (blackwell.status, blackwell.verdict, blackwell.exit_status) == ("ok", "too big", 1)
    assert "1,024 more" in codes(blackwell)["shared-memory-overflow"].message


def test_a_producer_can_take_a_block_past_the_most_threads():
    report = lower_kernel(gemm(threads=1024, block_m=256), target="sm_90a")
    assert (report.launch_threads, report.fits) == (1152, False)
    assert "too-many-threads" in codes(report)


def test_occupancy_is_a_bound_until_registers_are_given():
    kernel = gemm(block_k=32, stages=2)  # 32 KiB, and 1 KiB that CUDA keeps, of 164; and 128 accumulators
    bound, exact = (lower_kernel(kernel, device="A100", registers=count).occupancy for count in (None, 255))
    assert (bound.blocks_per_sm, bound.limited_by, bound.is_upper_bound) == (3, ("registers",), True)
    assert (exact.blocks_per_sm, exact.limited_by, exact.is_upper_bound) == (2, ("registers",), False)


def test_a_refused_gemm_keeps_its_line_and_is_searched_for_fixes_only_on_request():
    kernel = gemm(block_m=16, block_n=16, threads=256)
    advised, quick = (lower_kernel(kernel, advice=advice) for advice in (True, False))
    assert advised.status == quick.status == "refused"
    (error, *_), (bare, *_) = advised.findings, quick.findings
    assert (error.severity, error.line) == ("error", advised.gemms[0].line)
    assert error.fix.startswith("Use ")
    assert (bare.code, bare.fix) == (error.code, "")


def summing(stages):
    builder = KernelBuilder()
    size = builder.dynamic("n")
    tensor = builder.buffer("X", (size, 64), "float32", scope="global")
    tile, total = (
        builder.buffer("tile", (32, 64), "float32"),
        builder.buffer("sum", (32, 64), "float32", scope="fragment"),
    )
    with builder.pipelined(size, num_stages=stages) as k:
        builder.copy(tensor[k * 32, 0], tile)
        with builder.parallel(32, 64) as (i, j):
            builder.compute(total[i, j], total[i, j], tile[i, j])
    builder.copy(total, tensor[0, 0])
    return builder.build()


def test_each_fix_for_a_run_time_trip_count_works():
    finding = codes(lower_kernel(summing(3), target="sm_80"))["runtime-trip-count"]
    assert finding.line == 1
    assert "num_stages=2" in finding.fix
    assert lower_kernel(summing(2), target="sm_80").status == "ok"
    assert lower_kernel(summing(3), target="sm_80", tilelang_version="0.1.16").status == "ok"


def test_a_barrier_needs_hopper():
    builder = KernelBuilder()
    builder.barrier("done")
    assert list(codes(lower_kernel(builder.build(), target="sm_89"))) == ["barrier-unavailable"]
    assert lower_kernel(builder.build(), target="sm_90a").status == "ok"


def test_a_shared_buffer_of_run_time_size_is_unknown():
    builder = KernelBuilder()
    builder.fill(builder.buffer("tile", (builder.dynamic("n"),), "float32"))
    report = lower_kernel(builder.build())
    assert (report.status, report.fits, report.exit_status) == ("unknown", None, 3)


def test_every_decision_has_a_reason_in_the_json():
    data = json.loads(json.dumps(lower_kernel(gemm(family="gemm"), device="RTX 4090").to_dict()))
    decisions = data["loops"] + data["copies"] + data["gemms"]
    assert len(decisions) == 5
    assert all(decision["reason"].endswith(".") and decision["line"] for decision in decisions)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda b: lower_kernel("kernel.py"), "not a kernel"),
        (lambda b: lower_kernel(b.build(), target="sm_80", device="A100"), "not both"),
        (lambda b: lower_kernel(b.build(), device="H1000"), "H100"),
        (lambda b: lower_kernel(b.build(), registers=-1), "registers"),
        (lambda b: KernelBuilder(grid=(1, 2, 3, 4)), "three"),
        (lambda b: b.buffer("x", 64, "float16"), "tuple"),
        (lambda b: b.buffer("x", (0, 4), "float16"), "shape of x"),
        (lambda b: b.buffer("x", (4,), "float16", scope="sharde"), "shared"),
        (lambda b: b.copy("A", "B"), "not a tile"),
        (lambda b: b.store(b.buffer("x", (4,), "float16"), 0), "one element"),
        (lambda b: b.reduce(b.buffer("x", (4, 4), "float16"), b.buffer("y", (4,), "float16"), "sum"), "fragments"),
        (lambda b: b.gemm(*(b.buffer(name, (16, 32), "float16") for name in "abc")), "cannot multiply"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(InputError, match=words):
        call(KernelBuilder())
