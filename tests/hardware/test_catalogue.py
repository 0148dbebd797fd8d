import csv
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import tilemodel as tm

with (Path(__file__).parent / "devices.csv").open(newline="") as file:
    PUBLISHED = list(csv.DictReader(file))
OUR_NAMES = {
    "smem_optin_per_block_kib": "smem_per_block_kib",
    "mem_gb_s": "memory_gb_per_s",
    "dense_fp16_tensor_tflops_fp32acc": "fp16_tflops",
}


@pytest.mark.parametrize("device", sorted({row["device"] for row in PUBLISHED}))
def test_each_figure_keeps_its_value_its_source_and_its_doubt(device):
    for row in (row for row in PUBLISHED if row["device"] == device):
        figure = tm.get_device(device).figure(OUR_NAMES.get(row["figure"], row["figure"]))
        assert (figure.value and float(figure.value)) == (float(row["value"]) if row["value"] else None)
        assert figure.source == row["source"]
        doubtful = row["status"].startswith("UNCONFIRMED") or "third-party page" in row["source"]
        assert figure.status == ("unconfirmed" if doubtful else "confirmed")


@pytest.mark.parametrize(
    ("name", "spellings"),
    {
        "H100 SXM": ["H100", "h100 sxm", "NVIDIA_H100_80GB_HBM3"],
        "H100 PCIe": ["NVIDIA H100 PCIe"],
        "A100 SXM4 80GB": ["A100", "NVIDIA_A100-SXM4-80GB"],
        "RTX 4090": ["NVIDIA GeForce RTX 4090", "4090"],
        "DGX Spark GB10": ["GB10", "DGX Spark"],
        "H20 96GB": ["H20"],
        "H200 SXM": ["H200"],
        "A10": ["a10"],
        "L4": ["NVIDIA L4"],
        "L40S": ["NVIDIA_L40S"],
        "H800 SXM": ["NVIDIA H800"],
        "H20-3e": ["NVIDIA_H20-3e"],
        "A100 PCIe 80GB": ["NVIDIA A100 80GB PCIe"],
        "A100 PCIe 40GB": ["NVIDIA A100-PCIE-40GB"],
        "A100 SXM4 40GB": ["NVIDIA A100-SXM4-40GB"],
        "A800 SXM4 80GB": ["NVIDIA A800-SXM4-80GB"],
        "GH200 96GB": ["NVIDIA GH200 480GB"],
        "RTX 4090 D": ["NVIDIA GeForce RTX 4090 D", "4090D"],
        "RTX 6000 Ada": ["NVIDIA RTX 6000 Ada Generation"],
        "Jetson AGX Orin 64GB": ["Orin"],
        "Jetson AGX Thor": ["NVIDIA Thor"],
        "L40": ["NVIDIA L40"],
        "Ascend 950": ["ascend-950"],
        "Ascend A2 example": ["910B3"],
    }.items(),
)
def test_device_spellings(name, spellings):
    assert {tm.get_device(spelling).name for spelling in spellings} == {name}


def test_a_bare_name_says_which_part_it_means():
    assert "H100 SXM" in tm.get_device("H100").note
    assert tm.get_device("H100 SXM").note == ""


@pytest.mark.parametrize("name", ["H80", "NVIDIA_H20-4", "L400", "A1", "H1000", "Orin NX", "Xavier"])
def test_a_card_outside_the_catalogue_is_never_matched_by_prefix(name):
    with pytest.raises(tm.InputError, match=r"the nearest are .* describe your own") as error:
        tm.get_device(name)
    assert "Ascend" not in str(error.value)


@pytest.mark.parametrize(
    ("name", "spellings"),
    {
        "sm_90": ["sm_90", "9.0", "cuda -arch=sm_90"],
        "sm_90a": ["sm_90a", "nvidia/nvidia-h100", "H100"],
        "sm_100f": ["sm_100f"],
        "sm_103a": ["sm_103a"],
        "sm_121a": ["sm_121a"],
        "sm_120": ["SM120", "SM 12.0"],
        "ascend": ["Ascend 950", "910B3", "ascend"],
    }.items(),
)
def test_target_spellings(name, spellings):
    assert {tm.get_target(spelling).name for spelling in spellings} == {name}


@pytest.mark.parametrize("find", [tm.get_device, tm.get_target])
@pytest.mark.parametrize("name", ["gfx942", "MI300X", "AMD Instinct MI250", "hip"])
def test_amd_is_said_not_to_be_modelled(find, name):
    with pytest.raises(tm.InputError, match="AMD is not modelled"):
        find(name)


def test_ascend_capacities():
    in_kib = {storage: size // 1024 for storage, size in tm.get_device("Ascend 950").capacity_bytes.items()}
    assert in_kib == {"UB": 248, "UB_SIMT": 216, "L1": 512, "L0A": 64, "L0B": 64, "L0C": 256}
    example = tm.get_device("910B3")
    assert not example.has_pipe_model
    assert {figure.status for figure in example.figures} == {"example"}


DTYPE_SPELLINGS = {
    ("float16", 16): ["float16", "fp16", "f16", "half"],
    ("bfloat16", 16): ["bfloat16", "bf16"],
    ("float32", 32): ["float", "float32"],
    ("tfloat32", 32): ["tfloat32", "tf32"],
    ("hf32", 32): ["hf32"],
    ("float8_e4m3", 8): ["float8_e4m3"],
    ("float8_e4m3fn", 8): ["float8_e4m3fn", "e4m3", "fp8", "fp8_w8a8"],
    ("float8_e5m2", 8): ["float8_e5m2"],
    ("float4_e2m1fn", 4): ["float4_e2m1fn"],
    ("int4", 4): ["int4"],
    ("int8", 8): ["int8_w8a16"],
    ("bool", 8): ["bool"],
}


@pytest.mark.parametrize(("expected", "spellings"), DTYPE_SPELLINGS.items())
@pytest.mark.parametrize("form", ["{}", "T.{}", "torch.{}", " {} "])
def test_dtype_spellings(expected, spellings, form):
    for spelling in (*spellings, *map(str.upper, spellings)):
        dtype = tm.get_dtype(form.format(spelling))
        assert (dtype.name, dtype.bits) == expected


@given(st.text(max_size=30) | st.text("smSM_ .0129afHfp86", max_size=8))
def test_any_name_is_found_again_under_its_own_name_or_refused(text):
    for find in (tm.get_dtype, tm.get_target, tm.get_device):
        with suppress(tm.InputError):
            found = find(text)
            assert find(found.name).name == found.name
