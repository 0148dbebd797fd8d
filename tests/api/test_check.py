"""`check` on a project: its files, its settings and its exit status."""

import json
import pickle
from importlib import metadata

import pytest
from packaging.specifiers import SpecifierSet

import tilemodel as tm
from tests.projects import HEADER, UNGUESSABLE, source, staging, write

FITS, TOO_BIG = source(after="stage(4096, 128, 64)"), source(after="stage(4096, 128, 256)")  # 32 and 128 KiB
UNKNOWN = FITS.replace("rows, columns), T.float32)", "rows, columns), torch.get_default_dtype())")


def notebook(*cells):
    return json.dumps({"cells": [{"cell_type": kind, "source": text.splitlines(True)} for kind, text in cells]})


def codes(result):
    return [finding.code for finding in result.messages()]


def test_every_kernel_in_a_folder_is_checked_on_every_card(tmp_path):
    skipped = dict.fromkeys((".hidden/k.py", "env/k.py", "env/pyvenv.cfg", "k.txt"), TOO_BIG)
    write(tmp_path, {"a.py": FITS, "ops/b.py": TOO_BIG, "plain.py": "x = 1", **skipped})
    result = tm.check([tmp_path, tmp_path / "a.py"], device=["H100", "RTX 4090"])
    assert [(k.file, k.device, k.verdict) for k in result.kernels if k.verdict != "works"] == [
        (str(tmp_path / "ops" / "b.py"), "RTX 4090", "too big")
    ]
    assert (len(result.kernels), result.files, result.exit_status) == (4, 3, 1)
    assert pickle.loads(pickle.dumps(result)) == result


def test_a_file_that_cannot_be_read_does_not_stop_the_rest(tmp_path):
    write(tmp_path, {"a.py": "import tilelang\ndef (", "b.ipynb": "[1]", "c.py": "\0", "d.py": FITS})
    result = tm.check([tmp_path, tmp_path / "gone.py"])
    assert [(f.code, f.line) for f in result.findings] == [("unreadable-file", line) for line in (2, 1, 1, 1)]
    assert ([kernel.verdict for kernel in result.kernels], result.exit_status) == (["works"], 2)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_are_read_however_they_were_saved(encoding, tmp_path):
    files = {"pyproject.toml": "# café\n[tool.tilemodel.arguments]\nrows = 8\n", "k.py": f"# café\n{FITS}"}
    for name, text in (files | {"n.ipynb": notebook(("code", FITS.replace("\n", "\r\n")))}).items():
        (tmp_path / name).write_text(text, encoding=encoding, newline="\r\n")
    assert [kernel.shared_bytes for kernel in tm.check(tmp_path).kernels] == [8 * 128 * 4] * 2


def test_a_broken_file_without_tilelang_is_only_a_warning(tmp_path):
    result = tm.check(write(tmp_path, {"old.py": "print 1", "k.py": FITS}))
    assert (codes(result), result.exit_status) == (["unreadable-file"], 0)


def test_a_cell_of_an_unknown_type_is_not_passed_over(tmp_path):
    result = tm.check(write(tmp_path, {"n.ipynb": notebook(("Code", FITS))}))
    assert (codes(result), result.exit_status) == (["unreadable-file"], 2)


def test_a_notebook_is_read_cell_by_cell(tmp_path):
    cells = [
        ("markdown", "# Title"),
        ("code", f"%pip install x\n!ls\n{HEADER}"),
        ("code", "%%bash\necho 'a"),
        ("code", staging("length=512, columns=128, rows=256").lstrip()),
        ("code", "def broken(:"),
        ("code", "%%time\n" + staging().lstrip()),
        ("code", "stage(512, 128, 32)\nstage?"),
        ("code", "@T.macro\ndef stage(x):\n    return x"),
    ]
    result = tm.check(write(tmp_path, {"n.ipynb": notebook(*cells)}), target="sm_89")
    assert [(k.cell, k.line, k.verdict) for k in result.kernels] == [(4, 2, "too big"), (6, 3, "works")]
    assert [str(finding).split(" ", 3)[:3] for finding in result.messages()] == [
        [f"{tmp_path / 'n.ipynb'}:cell", "4:8:13:", "shared-memory-overflow"],
        [f"{tmp_path / 'n.ipynb'}:cell", "5:1:1:", "unreadable-file"],
    ]


@pytest.mark.parametrize(
    ("old", "new", "status"),
    [
        ("T.float32)\n", "T.float32)  # tilemodel: ignore[shared-memory-overflow]\n", 0),
        ("T.float32)\n", "T.float32)  # tilemodel: ignore[register-spill]\n", 1),
        ("@tilelang.jit", "@tilelang.jit  # tilemodel: ignore", 0),
        ("import torch", "import torch  # tilemodel: ignore", 1),
        ("import torch", "# tilemodel: ignore-file[guessed, shared-memory-overflow]", 0),
        ("import torch", "text = '# tilemodel: ignore-file'", 1),
    ],
)
def test_a_comment_ignores_codes(old, new, status, tmp_path):
    result = tm.check(write(tmp_path, {"k.py": TOO_BIG.replace(old, new)}), target="sm_89")
    assert (result.exit_status, len(codes(result)), result.kernels[0].verdict) == (status, status, "too big")


def test_the_settings_name_cards_values_and_what_to_leave_out(tmp_path):
    settings = """
        [tool.tilemodel]
        devices = ["RTX 4090"]
        ignore = ["shared-memory-overflow"]
        exclude = ["third_party", "*_old.py"]
        arguments = { length = 512, columns = 128 }
        kernels."ops/b.py::st*" = { rows = 256 }
    """
    files = dict.fromkeys(("a.py", "ops/b.py", "ops/b_old.py", "third_party/x/c.py"), source())
    result = tm.check(write(tmp_path, {**files, "pyproject.toml": settings}))
    assert [(k.device, k.arguments["rows"], k.ignored) for k in result.kernels] == [
        ("RTX 4090", 64, False),
        ("RTX 4090", 256, True),
    ]
    assert result.exit_status == 0
    assert tm.check(tmp_path / "a.py", target="sm_80").kernels[0].target == "sm_80"
    assert tm.explain(tmp_path / "ops" / "b.py").arguments == {"length": 512, "columns": 128, "rows": 256}


@pytest.mark.parametrize(
    ("settings", "message"),
    [("ignroe = []", "unknown setting 'ignroe'"), ("devices = [1]", "a list of strings"), ("x", "not valid TOML")],
)
def test_bad_settings_are_refused_with_their_file(settings, message, tmp_path):
    with pytest.raises(tm.InputError, match=f"pyproject.toml.*{message}"):
        tm.check(write(tmp_path, {"pyproject.toml": f"[tool.tilemodel]\n{settings}"}))


def test_a_setting_goes_to_the_kernels_that_have_it(tmp_path):
    write(tmp_path, {"a.py": FITS, "b.py": source(staging("length=64, columns=8", "rows = 8"))})
    result = tm.check(tmp_path, settings={"rows": 16, "colums": 4})
    assert [kernel.shared_bytes for kernel in result.kernels] == [16 * 128 * 4, 8 * 8 * 4]
    assert codes(result) == ["unused-setting"] and "columns" in result.findings[0].message


def test_settings_that_nothing_takes_are_named_in_the_order_given(tmp_path):
    found = tm.check(tmp_path, settings=dict.fromkeys("qwertyuiop", 1)).findings
    assert "".join(finding.message.split("'")[1] for finding in found) == "qwertyuiop"


def test_a_kernel_whose_arguments_cannot_be_found_is_unknown_and_the_rest_are_checked(tmp_path):
    steps = []
    result = tm.check(write(tmp_path, {"a.py": UNGUESSABLE, "b.py": FITS}), progress=lambda *step: steps.append(step))
    assert [kernel.verdict for kernel in result.kernels] == ["unknown", "works"]
    assert codes(result) == ["missing-arguments"] and "model=..., table=..." in result.messages()[0].fix
    assert steps == [(1, 2), (2, 2)]


def test_unknown_does_not_pass_unless_allowed(tmp_path):
    write(tmp_path, {"k.py": UNKNOWN})
    assert [tm.check(tmp_path, allow_unknown=allow).exit_status for allow in (False, True)] == [3, 0]


def test_a_kernel_with_a_schedule_of_its_own_is_unknown(tmp_path):
    text = TOO_BIG.replace("            tile =", "            T.annotate_ws_schedule(None)\n            tile =")
    assert tm.check(write(tmp_path, {"k.py": text})).exit_status == 3


def test_with_no_card_named_a_kernel_for_a_newer_one_is_checked_there():
    file = "tests/oracle/kernels/tmem_gemm.py"
    assert {kernel.target for kernel in tm.check(file).kernels} == {"sm_100a"}
    assert {kernel.verdict for kernel in tm.check(file, target="sm_90a").kernels} == {"refused"}


@pytest.mark.parametrize(
    ("file", "text", "expected"),
    [
        ("requirements.txt", "torch\ntilelang==0.1.9", ["tilelang-not-modelled"]),
        ("requirements.txt", "# tilelang==0.1.9\nmy-tilelang==1\ntilelang>=0.1.9", []),
        ("setup.py", "setup(install_requires=['tilelang == 0.1.6.post2'])", ["tilelang-not-modelled"]),
        ("pyproject.toml", "[project]\ndependencies = ['tilelang>=0.1.7,<0.1.10']", ["tilelang-not-modelled"]),
        ("pyproject.toml", "[tool.poetry.dependencies]\ntilelang = '0.1.8'", ["tilelang-not-modelled"]),
        ("pyproject.toml", "[project]\ndependencies = ['tilelang~=0.1.7']", []),
        ("pyproject.toml", "[project]\ndependencies = ['tilelang==0.1.16']", ["other-tilelang"]),
    ],
)
def test_a_pin_that_leaves_out_the_modelled_release_is_reported(file, text, expected, tmp_path):
    assert codes(tm.check(write(tmp_path, {file: text, "ops/k.py": FITS}) / "ops")) == expected


@pytest.mark.parametrize("sign", ["==", "!=", "<", "<=", ">", ">=", "~="])
def test_a_pin_is_read_as_pip_reads_it(sign, tmp_path):
    wildcards = ["0.1.*", "0.2.*", "0.1.15.*"] if sign in ("==", "!=") else []
    for release in ("0.1", "0.2", "0.1.9", "0.1.15", "0.1.15.0", "0.1.15.1", "0.1.16", *wildcards):
        write(tmp_path, {"requirements.txt": f"tilelang{sign}{release}"})
        assert (codes(tm.check(tmp_path)) == []) == ("0.1.15" in SpecifierSet(sign + release)), release


def test_the_pin_of_a_folder_inside_the_project_counts(tmp_path):
    write(tmp_path, {"inference/requirements.txt": "tilelang==0.1.6", "inference/k.py": FITS})
    assert codes(tm.check(tmp_path)) == ["tilelang-not-modelled"]


def test_an_installed_release_is_reported(tmp_path, monkeypatch):
    write(tmp_path, {"tilelang-0.1.9.dist-info/METADATA": "Name: tilelang\nVersion: 0.1.9+cuda\n", "k.py": FITS})
    monkeypatch.syspath_prepend(tmp_path)
    (finding,) = tm.check(tmp_path).findings
    assert finding.code == "tilelang-not-modelled" and metadata.version("tilelang") in finding.message


def test_an_import_that_has_gone_fails_only_if_the_project_needs_this_release(tmp_path):
    write(tmp_path, {"k.py": "from tilelang.utils.target import determine_target\n" + FITS})
    assert tm.check(tmp_path).exit_status == 1
    result = tm.check(write(tmp_path, {"requirements.txt": "tilelang>=0.1.9"}))
    assert (result.kernels[0].verdict, codes(result)) == ("works", ["older-import"])


@pytest.mark.parametrize(
    "caller",
    [
        "from ops.k import stage\nstage(4096, 128, 256)",
        "from ops import stage as staged\nstaged(4096, 128, rows=256)",
        "import torch\nimport ops.k\n\ndef test_it():\n    ops.k.run(torch.empty(4096, 128), 256)",
    ],
)
def test_a_call_in_another_file_counts(caller, tmp_path):
    kernels = source(after="def run(x, rows):\n    stage(*x.shape, rows)(x)\n\nstage(64, 64)")
    write(tmp_path, {"ops/__init__.py": "from .k import stage", "ops/k.py": kernels, "model.py": caller})
    result = tm.check(tmp_path, target="sm_89")
    (kernel,) = result.kernels
    assert (kernel.shared_bytes, kernel.guessed, kernel.fails) == (256 * 128 * 4, (), True)
    assert f"{tmp_path / 'model.py'}:{len(caller.splitlines())} with length=4096" in str(result)
    assert tm.check(tmp_path / "ops", target="sm_89").exit_status == 0


def test_a_call_of_another_function_of_the_same_name_does_not(tmp_path):
    write(
        tmp_path, {"k.py": FITS, "old/k.py": "def stage(*sizes): ...", "old/use.py": "import k\nk.stage(1, 128, 999)"}
    )
    assert [(k.verdict, k.call_file) for k in tm.check(tmp_path, target="sm_89").kernels] == [("works", None)]


def test_a_misspelt_code_to_ignore_is_pointed_out(tmp_path):
    (finding,) = tm.check(write(tmp_path, {"k.py": FITS}), ignore="gessed,register-spill").findings
    assert (finding.code, "the nearest are guessed" in finding.message) == ("unused-setting", True)


def test_an_error_links_to_its_page(tmp_path):
    result = tm.check(write(tmp_path, {"k.py": TOO_BIG}), target="sm_89")
    page = result.to_dict()["kernels"][0]["findings"][0]["page"]
    assert page.endswith("errors.html#shared-memory-overflow") and page in str(result)


def test_explain_says_what_reads_a_notebook(tmp_path):
    with pytest.raises(tm.InputError, match="is a notebook"):
        tm.explain(write(tmp_path, {"k.ipynb": notebook(("code", FITS))}) / "k.ipynb")


def test_a_kernel_that_is_unknown_on_ascend_says_why(tmp_path):
    write(tmp_path, {"k.py": FITS})
    (code,) = codes(result := tm.check(tmp_path, device="Ascend 950"))
    assert (result.exit_status, tm.check(tmp_path, device="Ascend 950", ignore=code).exit_status) == (3, 0)
