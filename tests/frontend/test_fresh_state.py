"""No answer depends on what was asked before it, or beside it."""

import os
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.sources import kernel_source
from tilemodel import KernelFile, explain
from tilemodel.frontend.modules import Module

# The top level, what a call changes, and an expression that is 1 in a fresh import.
CHANGES = {
    "dict": ("D = {'n': 1}", "D['n'] = 2", "D['n']"),
    "update": ("D = {'n': 1}", "D.update(n=2)", "D['n']"),
    "delete": ("D = {'n': 1}", "del D['n']", "len(D)"),
    "nested list": ("D = ({'n': [0]},)", "D[0]['n'].append(0)", "len(D[0]['n'])"),
    "in place": ("L = [0]", "alias = L; alias += [0]", "len(L)"),
    "bound method": ("S = {0}\nadd = S.add", "add(1)", "len(S)"),
    "global": ("N = 1\ndef bump():\n    global N\n    N += 1", "bump()", "N"),
    "default": ("def log(seen=[0]):\n    return seen", "log().append(0)", "len(log())"),
    "closure": ("def cell():\n    n = [1]\n    return lambda: n\nget = cell()", "get()[0] = 2", "get()[0]"),
    "class": ("class C:\n    n = 1", "setattr(C, 'n', 2)", "C.n"),
    "instance": ("class C:\n    n = 1\nc = C()", "setattr(c, 'n', 2)", "c.n"),
    "iterator": ("ids = iter([1, 2, 3, 4])", "next(ids)", "next(ids)"),
    "module": ("from ops import sizes\ndef bump():\n    sizes.N = 2", "bump()", "sizes.N"),
    "module's list": ("from ops.sizes import L", "L.pop()", "len(L)"),
    "another import": ("from ops.sizes import L", "import ops.registers", "len(L)"),
    "tilelang": ("", "setattr(T, 'n', 2)", "getattr(T, 'n', 1)"),
}


@pytest.fixture
def project(tmp_path):
    (tmp_path / "ops").mkdir()
    (tmp_path / "ops/sizes.py").write_text("N = 1\nL = [0]\nBULK = [[n] for n in range(9000)]")
    (tmp_path / "ops/registers.py").write_text("from .sizes import L\nL.append(0)")

    def opened(top, factory, body="pass"):
        (tmp_path / "k.py").write_text(kernel_source(body, top=top, factory=factory, arguments="changes=False"))
        return KernelFile(tmp_path / "k.py")

    return opened


@pytest.mark.parametrize(("top", "change", "value"), CHANGES.values(), ids=CHANGES)
def test_each_configuration_sees_a_fresh_import(project, top, change, value):
    file = project(top, f"if changes:\n    {change}\nassert {value} == 1")
    answers = [file.explain(settings={"changes": changes}, advice=False) for changes in (False, True) * 2]
    assert [answer.kernel.status for answer in answers] == ["ok", "refused"] * 2
    assert answers[:2] == answers[2:]


def test_the_files_listed_are_those_of_this_configuration(project):
    file = project("from ops.sizes import N", "rows = N if changes else 1")
    assert [len(file.explain(settings={"changes": changes}).imports) for changes in (True, False, True)] == [1, 0, 1]


def test_a_file_that_changes_nothing_is_imported_once(project, monkeypatch):
    file, evaluated = project("from ops.sizes import L", "own = [*L]\nown.append(0)"), []
    evaluate = Module.evaluate
    monkeypatch.setattr(Module, "evaluate", lambda module: evaluated.append(module.name) or evaluate(module))
    assert [file.explain().kernel.status for _ in range(3)] == ["ok"] * 3
    assert evaluated == ["k", "sizes"]


def test_a_setting_is_not_changed_by_the_kernel():
    given = [1]
    explain(kernel_source(arguments="sides", factory="sides.append(2)"), settings={"sides": given})
    assert given == [1]


def test_threads_can_share_a_file_and_leave_the_warning_filters_alone(project):
    file, before = project("from ops.sizes import N", "", "Index[N] = 0"), list(warnings.filters)
    escapes = kernel_source(top="s = '\\d'\n" * 2000)
    with ThreadPoolExecutor(4) as pool:
        shared = list(pool.map(lambda _: file.explain().kernel.status, range(4)))
        apart = list(pool.map(lambda _: explain(escapes).kernel.status, range(8)))
    assert (shared, apart, warnings.filters) == (["ok"] * 4, ["ok"] * 8, before)


def test_a_set_prints_alike_under_every_hash_seed(tmp_path):
    factory = "kinds = {'a', 'b', 'c', 'd', 'e'}\nraise ValueError(f'{kinds} ' + '%s %s' % ([kinds], str({1: kinds})))"
    (tmp_path / "k.py").write_text(kernel_source(factory=factory))
    command = [sys.executable, "-m", "tilemodel", "explain", tmp_path / "k.py", "--json"]
    for seed in "12":
        printed = subprocess.run(command, env=os.environ | {"PYTHONHASHSEED": seed}, capture_output=True, text=True)
        assert printed.stdout.count("{'a', 'b', 'c', 'd', 'e'}") >= 3
