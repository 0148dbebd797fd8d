"""The files that `prune` reads and writes. In each, the second of three configurations is too big for the card."""

import io
import json

import openpyxl
import pytest

from tests.sources import KERNELS
from tilemodel import prune
from tilemodel.core.errors import InputError

GEMM = KERNELS / "gemm.py"
CONFIGS = [{"block_m": m, "stages": stages, "threads": 128} for m, stages in ((64, 2), (128, 4), (128, 0))]
CSV = "block_m,stages,threads\n64,2,128\n128,4,128\n128,0,128\n"
LINES = [json.dumps(config) for config in CONFIGS]

# The file, and the part of it that is dropped.
SAVED = {
    "json": (f"[{', '.join(LINES)}]", f"{LINES[1]}, "),
    "indented json": ("\ufeff[\r\n\t" + ",\r\n\t".join(LINES) + "\r\n]\r\n", f"{LINES[1]},\r\n\t"),
    "json under a name": ('{"note": "é", "configs": [' + ",".join(LINES) + "]}", f"{LINES[1]},"),
    "json lines": ("\n".join(LINES) + "\n\n", f"{LINES[1]}\n"),
    "commented json lines": (f"{LINES[0]}\n// tried in May\n{LINES[1]}\n{LINES[2]}\n", f"{LINES[1]}\n"),
    "csv": (CSV, "128,4,128\n"),
    "tsv": (CSV.replace(",", "\t"), "128\t4\t128\n"),
    "from a script": (CSV.replace(",", ", "), "128, 4, 128\n"),
    "from a spreadsheet": (
        "\ufeffSweep of May;;\r\n;;\r\nBLOCK_M;Num Stages;NUM_WARPS\r\n64.0;2;4\r\n;;\r\n128.0;4;4\r\n128,0;0;4.0\r\n",
        "128.0;4;4\r\n",
    ),
}


def pruned(tmp_path, content, name="configs", **options):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return prune(GEMM, tmp_path / name, **{"device": "RTX 4090", **options})


@pytest.mark.parametrize(("text", "dropped"), SAVED.values(), ids=SAVED)
def test_every_text_format_gives_the_same_result_and_comes_back_untouched(tmp_path, text, dropped):
    pruning = pruned(tmp_path, text, output=tmp_path / "kept")
    assert [one.config for one in pruning.configs] == CONFIGS
    assert [one.verdict for one in pruning.configs] == ["keep", "drop", "keep"]
    assert (tmp_path / "kept").read_bytes().decode() == text.replace(dropped, "")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["configs", "kept"]


@pytest.mark.parametrize("stages", [(9, 2, 2), (2, 2, 9), (9, 2, 9), (9, 9, 9)])
def test_json_stays_valid_whichever_are_dropped(tmp_path, stages):
    pruned(tmp_path, json.dumps([{"stages": count} for count in stages], indent=1), output=tmp_path / "kept")
    assert json.loads((tmp_path / "kept").read_text()) == [{"stages": 2}] * stages.count(2)


def test_a_workbook_keeps_its_title_and_its_text_stays_text(tmp_path):
    workbook, saved = openpyxl.Workbook(), io.BytesIO()
    rows = [["Sweep"], [], ["Block_M", "stages", "threads", "note"], *([*c.values(), "=1+1"] for c in CONFIGS)]
    for row in rows:
        workbook.active.append(row)
    for cell in workbook.active["D"][3:]:
        cell.data_type = "s"
    workbook.save(saved)
    pruning = pruned(tmp_path, saved.getvalue(), "in.xlsx", output=tmp_path / "kept.xlsx")
    assert [one.verdict for one in pruning.configs] == ["keep", "drop", "keep"]
    sheet = openpyxl.load_workbook(tmp_path / "kept.xlsx").active
    assert [row[0].value for row in sheet.rows] == ["Sweep", None, "Block_M", 64, 128]
    assert [(cell.value, cell.data_type) for cell in sheet["D"][3:]] == [("=1+1", "s")] * 2


def test_best_config_json(tmp_path):
    text = '{"block_M": 64, "block_N": 64, "num_stages": 3, "thread_num": 128, "enable_rasteration": true}'
    pruning = pruned(tmp_path, text, "best_config.json", output=tmp_path / "kept.json")
    assert [one.shared_bytes for one in pruning.configs] == [3 * 2 * 64 * 64 * 2]
    assert (tmp_path / "kept.json").read_text() == text


def test_a_vllm_file_gives_its_device_and_dtype_by_its_name(tmp_path):
    tile = {"BLOCK_SIZE_M": 128, "BLOCK_SIZE_N": 128, "BLOCK_SIZE_K": 128, "GROUP_SIZE_M": 1, "num_warps": 8}
    body = {"triton_version": "3.4.0", "16": tile | {"num_stages": 3}, "4096": tile | {"num_stages": 4}}
    name = "E=128,N=1856,device_name=NVIDIA_L40S,dtype=fp8_w8a8.json"
    options = {"device": None, "settings": {"trans_b": True}, "output": tmp_path / "kept.json"}
    pruning = pruned(tmp_path, json.dumps(body, indent=4), name, **options)
    assert pruning.device.name == "L40S"
    assert [(one.verdict, one.shared_bytes) for one in pruning.configs] == [("keep", 3 * 32768), ("drop", 4 * 32768)]
    assert "num_stages - 1" in pruning.notes[0]
    del body["4096"]
    assert (tmp_path / "kept.json").read_text() == json.dumps(body, indent=4)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CSV + "64,two,128\n", "row 5: stages must be a whole number"),
        (CSV + "64.5,2,128\n", "row 5: block_m must be a whole number"),
        (CSV + "64,2\n", "row 5: threads is empty"),
        (CSV + "64,2,128,7\n", "row 5: '7' lies beyond"),
        ("block_m,BLOCK_SIZE_M\n64,64\n64,128\n", "row 3: block_m and BLOCK_SIZE_M both set block_m"),
        ("block_m,block_m\n64,128\n", "row 2: block_m is given twice"),
        ("block_m,dtype\n64,flaot16\n", "row 2: unknown dtype"),
        ("block_m,stages\n", "no configurations"),
        ("name,age\nAda,36\n", "no header row"),
        (f"{LINES[0]}\n{LINES[1][:-4]}\n", r"line \d: this is not JSON"),
        (f"[\n{LINES[0]}\n{LINES[1]}]", "line 3: this is not JSON: a comma"),
        (f"[{LINES[0]},\n5]", r"line 2 \(configuration 2\): 5 is not an object"),
        ('[{"block_m": 64, "block_m": 32}]', "line 1: block_m is given twice"),
        ('[{"block_m": null}]', "block_m has no value"),
        (CSV + "#DIV/0!,2,128\n", "row 5: block_m must be a whole number"),
        ('{"block_m": [64, 128]}', "block_m must be a whole number"),
        ("[" * 100_000, "line 1"),
        ("\0\1\2", "binary"),
    ],
    ids=lambda value: value[:30],
)
def test_a_broken_file_names_the_row_and_the_cause(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        pruned(tmp_path, text, output=tmp_path / "kept")
    assert not (tmp_path / "kept").exists()


def test_a_pickle_is_never_opened(tmp_path):
    with pytest.raises(InputError, match=r"best_config\.json"):
        prune(GEMM, tmp_path / "function.pkl", device="H100")


def test_the_output_is_never_the_input_even_by_a_link(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "configs")
    with pytest.raises(InputError, match="is the input"):
        pruned(tmp_path, CSV, output=tmp_path / "link")
    assert (tmp_path / "configs").read_text() == CSV


@pytest.mark.parametrize("ending", [".json", ".jsonl", ".csv", ".tsv", ".xlsx"])
def test_a_grids_survivors_can_be_read_again(tmp_path, ending):
    output = tmp_path / f"kept{ending}"
    prune(GEMM, grid={"stages": [2, 9, 0], "trans_b": [True]}, device="RTX 4090", output=output)
    again = prune(GEMM, output, device="RTX 4090")
    assert [one.config for one in again.configs] == [{"stages": stages, "trans_b": True} for stages in (2, 0)]


def test_text_from_a_grid_never_becomes_a_formula(tmp_path):
    for name in ("kept.csv", "kept.xlsx"):
        prune(GEMM, grid={"stages": [2], "note": ["=1+1"]}, device="H100", output=tmp_path / name)
    assert (tmp_path / "kept.csv").read_text() == "stages,note\n2,'=1+1\n"
    assert openpyxl.load_workbook(tmp_path / "kept.xlsx").active["B2"].data_type == "s"
