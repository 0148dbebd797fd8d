"""Modules are found as Python finds them. Where it can, a test asks Python itself."""

import subprocess
import sys

import pytest

from tests.sources import kernel_source
from tilemodel import explain, prune

INSERTS = {
    "os.path": "import os, sys\nsys.path.insert(0, os.path.join(os.path.dirname(__file__), '..', 'lib'))",
    "pathlib": "import sys, pathlib\nsys.path.append(str(pathlib.Path(__file__).resolve().parents[1] / 'lib'))",
    "a new list": "import os, sys\nsys.path = [os.path.dirname(os.path.abspath(__file__)) + '/../lib', *sys.path]",
    "if it exists": "import os, sys\nlib = os.path.dirname(__file__) + '/../lib'\nif os.path.isdir(lib):\n"
    "    sys.path.insert(0, lib)",
    "another module": "import paths",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def showing(top, value="ROWS"):
    return kernel_source(top=top, arguments=f"shown={value}")


@pytest.mark.parametrize("insert", INSERTS.values(), ids=INSERTS)
def test_an_edit_of_sys_path_is_followed(tmp_path, insert):
    top = f"{insert}\nfrom config import ROWS\n"
    files = {"config.py": "ROWS = 256", "lib/config.py": "ROWS = 32", "run/paths.py": INSERTS["os.path"]}
    write(tmp_path, files | {"run/k.py": showing(top), "run/real.py": top + "print(ROWS)"})
    real = subprocess.check_output([sys.executable, "-BS", tmp_path / "run/real.py"])
    assert explain(tmp_path / "run/k.py").arguments["shown"] == int(real) == 32


def test_a_later_edit_does_not_change_an_earlier_import(tmp_path):
    top = f"from sizes.tiles import ROWS\n{INSERTS['os.path']}"
    write(tmp_path, {"run/sizes/tiles.py": "ROWS = 1", "lib/sizes/tiles.py": "ROWS = 2", "run/k.py": showing(top)})
    assert explain(tmp_path / "run/k.py").arguments["shown"] == 1


@pytest.mark.parametrize(("others", "found"), [({}, {}), ({"pyproject.toml": ""}, {"shown": 256})])
def test_a_lone_module_above_the_file_is_read_only_in_a_projects_root(tmp_path, others, found):
    write(tmp_path, {"config.py": "ROWS = 256", "run/k.py": showing("from config import ROWS")} | others)
    assert explain(tmp_path / "run/k.py").arguments == found


def test_a_link_reads_the_modules_beside_its_target(tmp_path):
    write(tmp_path, {"a/config.py": "ROWS = 1", "b/config.py": "ROWS = 2", "a/k.py": showing("from config import *")})
    (tmp_path / "b/k.py").symlink_to(tmp_path / "a/k.py")
    assert explain(tmp_path / "b/k.py").arguments["shown"] == 1


def test_the_files_that_were_read_are_listed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"sizes.py": "from base import ROWS", "base.py": "ROWS = 8", "unrelated.py": ""}
    write(tmp_path, files | {"k.py": showing("from sizes import ROWS")})
    for answer in (explain("k.py"), prune("k.py", [{"shown": 1}], target="sm_80")):
        assert answer.to_dict()["imports"] == [str(tmp_path / "sizes.py"), str(tmp_path / "base.py")]
        assert "Also read: sizes.py, base.py." in str(answer)


def test_a_package_runs_before_its_module_and_may_add_to_tilelang(tmp_path):
    files = {
        "ops/__init__.py": "from .compat import install\ninstall()",
        "ops/compat.py": "import tilelang.language as T\ndef install():\n    T.wipe = T.clear",
    }
    write(tmp_path, files | dict.fromkeys(("ops/k.py", "alone.py"), kernel_source("T.wipe(A)")))
    assert [explain(tmp_path / name).kernel.status for name in ("ops/k.py", "alone.py")] == ["ok", "refused"]


def test_a_package_can_import_its_members_by_name_on_first_use(tmp_path):
    lazy = "import importlib\ndef __getattr__(name):\n    return getattr(importlib.import_module('.a', __name__), name)"
    write(tmp_path, {"ops/__init__.py": lazy, "ops/a.py": "ROWS = 8", "k.py": showing("import ops", "ops.ROWS")})
    assert explain(tmp_path / "k.py").arguments["shown"] == 8


def test_a_helper_that_tilelang_cannot_import_is_named(tmp_path):
    write(tmp_path, {"helper.py": "import tilelang.quantize", "k.py": kernel_source(top="import helper")})
    (finding,) = explain(tmp_path / "k.py", advice=False).kernel.findings
    assert (finding.code, finding.line) == ("front-end-refusal", 3)
    assert "no module tilelang.quantize (in helper.py)" in finding.message


def test_a_condition_that_only_guards_tilelang_is_taken_to_hold_with_a_note():
    guard = "import vllm\nif not vllm.is_cuda():\n    T = None\nelse:\n    import tilelang.language as T"
    kernel = explain(kernel_source("T.clear(A)", top=guard)).kernel
    assert kernel.status == "ok"
    assert [found.line for found in kernel.findings if found.code == "assumption"] == [4]


@pytest.mark.parametrize(("where", "is_noted"), [({"target": "sm_90a"}, True), ({"device": "H100"}, False)])
def test_the_name_of_a_card_that_stands_in_is_noted(where, is_noted):
    answer = explain(showing("import torch", "torch.cuda.get_device_name()"), **where)
    assert answer.arguments["shown"].startswith("NVIDIA H")
    assert ("assumption" in [found.code for found in answer.kernel.findings]) is is_noted
