import json
from pathlib import Path

import pytest

import tilemodel as tm

FORMAT_1 = Path(__file__).parent / "format1.json"


def test_a_format_1_file_opens_whole():
    """Users keep such files, so this one must never be edited to make the test pass."""
    gpu = tm.get_device(FORMAT_1)
    assert (gpu.name, gpu.target.name, gpu.sms, gpu.l2_bytes, gpu.fp16_tflops) == (
        "My GPU",
        "sm_90a",
        114,
        50 << 20,
        756,
    )
    assert (gpu.target.smem_per_block_bytes, gpu.target.smem_per_sm_bytes) == (100 * 1024, 228 * 1024)
    assert gpu.figure("memory_gb_per_s") == tm.Figure("memory_gb_per_s", 2039.5, "confirmed", "its data sheet")
    assert gpu.figure("sms").status == "user"


@pytest.mark.parametrize("device", tm.list_devices().devices, ids=lambda device: device.name)
def test_what_the_command_prints_reads_back_as_the_same_device(device, command, tmp_path):
    (tmp_path / "saved.json").write_text(command("devices", device.name, "--json").out, encoding="utf-16")
    assert tm.get_device(tmp_path / "saved.json") == device


def test_a_described_limit_decides_the_fit():
    tiles = [tm.Tile("A", (128, 512), "fp16")]
    assert tm.estimate_footprint(tiles, device="H100").fits
    assert tm.estimate_footprint(tiles, device=str(FORMAT_1)).fits is False


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, 'needs "format": 1, and this one has 2'),
        ({"name": ""}, "needs a name"),
        ({"figures": {"sms": 10}}, "needs the figure compute_capability"),
        ({"figures": {"compute_capability": "6.1", "sms": 10}}, "unknown compute capability '6.1'"),
        ({"figures": {"compute_capability": "9.0", "sms": -1}}, "sms must be a whole number"),
        ({"figures": {"compute_capability": "9.0", "sms": 1, "l2": 50}}, "unknown figure 'l2'; the nearest are l2_mib"),
        ({"figures": {"compute_capability": "9.0", "sms": 1, "smem_per_block_kib": 300}}, "more than smem_per_sm_kib"),
        ({"kind": "ascend", "figures": {}}, "needs the capacity of at least one storage"),
    ],
)
def test_a_broken_description_names_its_file_and_the_cause(tmp_path, change, cause):
    (tmp_path / "mine.json").write_text(json.dumps(json.loads(FORMAT_1.read_text()) | change))
    with pytest.raises(tm.InputError, match=f"mine.json: .*{cause}"):
        tm.get_device(tmp_path / "mine.json")
