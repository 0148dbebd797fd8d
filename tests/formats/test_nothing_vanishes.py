"""Every row gets an answer or a note, and every value is the one that was meant."""

import json
import tracemalloc

import numpy as np
import openpyxl
import pytest

import tilemodel as tm
from tilemodel.formats import sources

GEMM = "example:gemm"


def saved(tmp_path, text, name="table.csv"):
    (tmp_path / name).write_text(text)
    return tmp_path / name


def test_a_label_that_starts_with_a_hash_is_no_comment(tmp_path):
    path = saved(tmp_path, "run,num_stages\n#1,8\n# slow, but right\n2,2\n# 3,9\n")
    pruning = tm.prune(GEMM, path, device="RTX 4090", output=tmp_path / "kept")
    assert [one.verdict for one in pruning.configs] == ["drop", "keep", "drop"]
    assert (tmp_path / "kept").read_text() == "run,num_stages\n# slow, but right\n2,2\n"


def test_a_row_of_sizes_can_be_commented_out(tmp_path):
    pruning = tm.prune(GEMM, saved(tmp_path, "block_M,num_stages\n#64,8\n64,2\n"), device="H100")
    assert pruning.survivors == [{"block_M": 64, "num_stages": 2}]


def test_a_formula_with_no_value_is_named_where_it_matters_and_kept_elsewhere(tmp_path):
    book = openpyxl.Workbook()
    for row in [("num_stages", "half", "dtype"), (99, "=A2/2", "float16"), (2, "=A3/2", "float16")]:
        book.active.append(row)
    book.save(tmp_path / "in.xlsx")
    tm.prune(GEMM, tmp_path / "in.xlsx", device="H100", output=tmp_path / "out.xlsx")
    assert list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)[1:] == [(2, "=A2/2", "float16")]
    book.active["C3"] = '="float"&32'
    book.save(tmp_path / "in.xlsx")
    with pytest.raises(tm.InputError, match="the formula in C3 has no stored value"):
        tm.prune(GEMM, tmp_path / "in.xlsx", device="H100")


def test_shapes_take_any_spelling_of_dtype_and_leave_out_a_total(tmp_path):
    path = saved(
        tmp_path, "name,M,N,K,in_dtype,out_dtype\n#1,64,64,64,int8,\nb,64,64,64,int4_w4a16,\nTotal,128,128,128\n"
    )
    advice = tm.advise_shapes(path)
    assert [(each.problem["m"], str(each.problem["dtype"])) for each in advice.shapes] == [
        (64, "int8"),
        (64, "float16"),
    ]
    assert "Row 4, 'Total'" in str(advice) and "'out_dtype' is not used" in str(advice)


@pytest.mark.parametrize("key", ["kwargs", "params"])
def test_tiles_inside_an_object_are_read(tmp_path, key):
    configs = [{key: {"BLOCK_M": 256, "BLOCK_N": 256, "BLOCK_K": 128}, "num_warps": 4, "num_stages": 3}]
    for given in configs, saved(tmp_path, json.dumps(configs), "triton.json"):
        (one,) = tm.prune(GEMM, given, device="H100").configs
        assert (one.verdict, one.shared_bytes // 1024 // 8) == ("drop", 2 * 256 * 128 * 2 * 3 // 1024 // 8)


@pytest.mark.parametrize("ending", ["device_name=NVIDIA_H200_down", "device_name=NVIDIA_H200,dtype=int4_w4a16_down"])
def test_an_sglang_name_gives_the_device_and_the_dtype_of_the_activations(tmp_path, ending):
    body = {"64": {"BLOCK_SIZE_M": 64, "BLOCK_SIZE_N": 64, "BLOCK_SIZE_K": 64, "num_stages": 2}}
    pruning = tm.prune(GEMM, saved(tmp_path, json.dumps(body), f"E=8,N=1024,{ending}.json"))
    assert (pruning.device.name[:4], pruning.configs[0].shared_bytes // 8192) == ("H200", 2 * 64 * 64 * 2 * 2 // 8192)


@pytest.mark.parametrize("dtype", [np.float32, np.dtype("float32"), tm.get_dtype("fp32")], ids=repr)
def test_numpy_values_are_read_and_written_as_pythons_own(tmp_path, dtype):
    grid = {"block_M": np.array([64, 128]), "num_stages": [np.int64(2)], "dtype": dtype}
    plain = [{"block_M": side, "num_stages": 2, "dtype": "float32"} for side in (64, 128)]
    pruning = tm.prune(GEMM, grid=grid, device="H100", output=tmp_path / "kept.json")
    assert json.loads((tmp_path / "kept.json").read_text()) == plain
    assert pruning.configs == tm.prune(GEMM, plain, device="H100").configs


@pytest.mark.parametrize(
    ("start", "row", "end"),
    [("block_M\n", "64\r\n", ""), ("[", '{"a":{"b":1}},', "]"), ('{"configs":[', "{},", "]}"), ("", "{}\n", "")],
)
def test_rows_are_counted_exactly_before_any_is_parsed(tmp_path, monkeypatch, start, row, end):
    monkeypatch.setattr(sources, "MAX_ROWS", 1000)
    monkeypatch.setattr("tilemodel.core.files.MIB", 7)  # so that rows straddle the chunks
    assert sources.read_source(saved(tmp_path, start + row * 1000 + end)).data
    with pytest.raises(tm.InputError, match="more than the limit of 1,000"):
        sources.read_source(saved(tmp_path, start + row * 1001 + end))


def test_empty_rows_take_no_memory_of_their_own(tmp_path):
    path = saved(tmp_path, "num_stages,note\n" + ",\n" * 1_000_000 + "x,\n")
    tracemalloc.start()
    with pytest.raises(tm.InputError, match="row 1000002: num_stages must be"):
        tm.prune(GEMM, path, device="H100")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 8 * path.stat().st_size


def test_a_gemm_on_quantised_weights_runs_in_the_activations_dtype():
    assert tm.lower_gemm(m=64, n=64, k=64, dtype="int4_w4a16") == tm.lower_gemm(m=64, n=64, k=64, dtype="float16")
    assert tm.carve(m=64, n=64, k=64, dtype="int8_w8a16").problem.dtype.name == "float16"
