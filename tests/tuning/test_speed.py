"""The speed model against sums done by hand, and its calibrations."""

import json
from pathlib import Path

import pytest

import tilemodel as tm
from tilemodel.models.speed.calibration import machine_for, read_calibration

FORMAT_1 = Path(__file__).with_name("calibration_format1.json")
LARGE = {"m": 4096, "n": 4096, "k": 4096, "block_M": 128, "block_N": 128, "block_K": 64}


def test_tensor_time_is_the_busiest_sms_blocks_at_the_catalogues_peak():
    blocks_on_busiest_sm = 10  # 32 x 32 blocks on 108 SMs
    expected_us = blocks_on_busiest_sm * 2 * 128 * 128 * 4096 / (312e6 / 108)
    assert tm.estimate_time(**LARGE, device="A100").costs_us["tensor cores"] == pytest.approx(expected_us)


def test_one_row_is_bound_by_reading_the_weights_once():
    estimate = tm.estimate_time(m=1, n=28672, k=8192, block_M=16, block_N=128, block_K=128)
    assert estimate.bound == "DRAM"
    assert estimate.costs_us["DRAM"] == pytest.approx(2 * (8192 + 8192 * 28672 + 28672) / 3350e3)


def test_the_time_lies_between_the_largest_cost_and_the_sum_of_all():
    estimate = tm.estimate_time(**LARGE)
    assert max(estimate.costs_us.values()) < estimate.time_us < sum(estimate.costs_us.values())


def test_one_block_more_than_the_sms_nearly_doubles_the_time():
    times = [
        tm.estimate_time(**LARGE | {"m": 128, "n": 128 * blocks, "k": 512 * 128}, device="4090")
        for blocks in (128, 129)
    ]
    assert [each.waves for each in times] == [1, 2]
    assert times[1].costs_us["tensor cores"] == pytest.approx(2 * times[0].costs_us["tensor cores"])


def test_stages_hide_latency_and_unaligned_rows_cost_time():
    two, four = (tm.estimate_time(**LARGE, num_stages=stages).costs_us["latency"] for stages in (2, 4))
    assert four < two
    assert tm.estimate_time(**LARGE | {"k": 4095}).time_us > 2 * tm.estimate_time(**LARGE).time_us


def test_triton_keeps_one_copy_fewer_so_more_blocks_fit():
    # 3 x 32 KiB fits once in the A100's 164 KiB, and 2 x 32 KiB twice.
    resident = [
        tm.estimate_time(**LARGE, device="A100", compiler=name).blocks_per_sm for name in ("tilelang", "triton")
    ]
    assert resident == [1, 2]


def test_only_the_two_timed_gpus_are_calibrated():
    gpus = [device for device in tm.list_devices().devices if isinstance(device, tm.Gpu)]
    estimates = {gpu.name: tm.estimate_time(**LARGE, device=gpu) for gpu in gpus}
    assert [name for name, each in estimates.items() if each.calibrated] == ["A100 SXM4 80GB", "H100 SXM"]
    assert all(each.calibrated or "uncalibrated" in str(each) for each in estimates.values())
    assert all("Triton timings with no tile side above 128" in str(each) for each in estimates.values())


def test_an_uncalibrated_gpus_l2_is_scaled_by_its_bandwidth_per_sm():
    ratio = machine_for("H200").constants.l2_bytes_per_ns / machine_for("H100").constants.l2_bytes_per_ns
    assert ratio == pytest.approx(4800 / 3350, rel=1e-3)


def test_a_missing_figure_is_borrowed_and_said_to_be():
    assert "no figure for fp16_tflops" in str(tm.estimate_time(**LARGE, device="DGX Spark"))


def test_a_calibration_of_format_1_opens_whole():
    assert read_calibration(FORMAT_1).to_dict() == json.loads(FORMAT_1.read_text())
    estimate = tm.estimate_time(**LARGE, device="4090", calibration=FORMAT_1)
    assert (estimate.calibrated, estimate.costs_us["launch"]) == (True, 3.0)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format": 1', '"format": 2', '"format": 1, and has 2'),
        ('"launch_ns": 3000.0', '"launch_ns": NaN', "launch_ns must be a number"),
        ('"launch_ns"', '"lunch_ns"', "the nearest are launch_ns"),
        ('"overlap_exponent": 3.0', '"overlap_exponent": 900', "from 1 to 8"),
        ("{", "", "is not a calibration"),
    ],
)
def test_a_broken_calibration_is_refused_with_the_cause(tmp_path, old, new, cause):
    path = tmp_path / "broken.json"
    path.write_text(FORMAT_1.read_text().replace(old, new))
    with pytest.raises(tm.InputError, match=cause):
        read_calibration(path)


def test_a_calibration_knows_its_device_however_the_name_is_spaced(tmp_path):
    path = tmp_path / "mine.json"
    path.write_text(FORMAT_1.read_text().replace("RTX 4090", "rtx\xa04090"), encoding="utf-8")
    assert tm.estimate_time(**LARGE, device="4090", calibration=path).calibrated
