"""The four forms of `check`'s output, and the hook."""

import json
import re
import shlex
from pathlib import Path
from urllib.parse import unquote

import pytest

from book.tools import ROOT
from tests.projects import source, staging, write

AWKWARD_NAME = "a, b%0A: [c].py"
AWKWARD_TEXT = "100%\n::error::x \x1b[2J [link](1) {0}"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda files: write(tmp_path, files)


def test_text_has_a_line_for_each_finding_and_a_row_for_each_card(command, monkeypatch):
    monkeypatch.chdir(ROOT / "tests" / "project")
    run = command("check")
    overflow, guess = run.out.split("\n\n")[0].split("\n")
    assert overflow.startswith("ops/matmul.py:11:13: shared-memory-overflow matmul on RTX 4090: ")
    assert guess == "ops/norm.py:6:1: guessed rms_norm on H100 SXM, RTX 4090: Guessed hidden=4096."
    assert re.search(r"RTX 4090 +1 +1 +0 +0 +0 +1 +1\n", run.out) and run.status == 1


def test_json_keeps_its_contract(command, monkeypatch):
    monkeypatch.chdir(ROOT / "tests" / "project")
    run = command("check", "ops/norm.py", "--target", "sm_90a", "--json")
    expected = {"file": "ops/norm.py", "line": 6, "function": "rms_norm", "target": "sm_90a", "verdict": "works"}
    expected |= {"arguments": {"hidden": 4096, "threads": 128}, "guessed": ["hidden"], "findings": []}
    assert run.json["format"] == 1 and run.json["kernels"][0].items() >= expected.items()


def test_a_failure_on_a_guess_is_a_warning_with_status_0(command, project):
    project({"k.py": source(staging("length, columns, rows=256"))})
    run = command("check", "--target", "sm_89", "--format", "github")
    assert "::warning file=k.py,line=17,col=13,title=shared-memory-overflow::" in run.out
    assert run.status == 0 and "::error" not in run.out


def test_users_text_stays_text_in_every_form(command, project):
    project({AWKWARD_NAME: source(staging("length=8, columns=8, rows=8", f"raise ValueError({AWKWARD_TEXT!r})"))})
    text, github, sarif = (command("check", "--format", form).out for form in ("text", "github", "sarif"))
    assert "\x1b" not in text + github and not re.search("^::", text, re.MULTILINE)
    (annotation,) = re.findall("^::.*", github, re.MULTILINE)
    file, message = re.fullmatch(r"::error file=([^,:]*),line=12,col=5,title=kernel-raises::(.*)", annotation).groups()
    assert unquote(file) == AWKWARD_NAME and "100%\n::error::x" in unquote(message)
    (result,) = json.loads(sarif)["runs"][0]["results"]
    assert unquote(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]) == AWKWARD_NAME
    assert r"\[link\](1) {{0}}" in result["message"]["text"]


def test_a_file_cannot_name_itself_into_a_workflow_command(command, project):
    project({"::error::x.py": source()})
    assert not re.search("^::", command("check").out, re.MULTILINE)


def test_sarif_lists_its_rules_and_places(command):
    (run,) = json.loads(command("check", ROOT / "tests" / "project", "--format", "sarif").out)["runs"]
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == ["guessed", "shared-memory-overflow"]
    assert [(r["level"], r["locations"][0]["physicalLocation"]["region"]) for r in run["results"]] == [
        ("error", {"startLine": 11, "startColumn": 13}),
        ("note", {"startLine": 6, "startColumn": 1}),
    ]


def test_the_hook_runs_on_the_files_that_it_is_given(command, project):
    project({"k.py": source(after="stage(4096, 128, 512)"), "plain.py": "x = 1"})
    entry = re.search("entry: tilemodel (.*)", Path(ROOT, ".pre-commit-hooks.yaml").read_text())[1]
    assert [command(*shlex.split(entry), file).status for file in ("plain.py", "k.py")] == [0, 1]


def test_explain_says_how_to_see_every_kernel(command, project):
    project({"two.py": source(staging() + staging(name="other"))})
    assert "tilemodel check two.py" in command("explain", "two.py").err
