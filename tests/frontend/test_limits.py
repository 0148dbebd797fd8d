"""No file runs, hangs, fills memory or ends in a traceback."""

import ast
import random
import subprocess
import sys
import tracemalloc

import pytest

from tests.sources import HEADER, KERNELS, kernel_source
from tests.sweeps import IS_WHOLE, sample
from tilemodel import KernelFile, explain
from tilemodel.core.errors import InputError

GEMM = (KERNELS / "gemm.py").read_text()
DOUBLED = "t = (0,)\nfor _ in [0] * 50:\n    t = (t, t)\n"
TOO_MUCH = {
    "a tower of powers": ({"factory": "n = 9**9**9"}, "bits"),
    "a tower at the top level": ({"top": "N = 9**9**9", "body": "Index[N] = 0"}, "bits"),
    "a long shift": ({"factory": "n = 1 << 10**12"}, "bits"),
    "repeated squaring": ({"factory": "n = 3\nwhile True:\n    n *= n"}, "bits"),
    "endless recursion": ({"top": "def f(n):\n    return f(n + 1)", "factory": "f(0)"}, "recurse"),
    "an endless macro": ({"top": "@T.macro\ndef f():\n    f()", "body": "f()"}, "recurse"),
    "branching recursion": ({"top": "def f(n):\n    return n and f(n - 1) + f(n - 1)", "factory": "f(35)"}, "steps"),
    "an endless loop": ({"factory": "while True:\n    pass"}, "endless"),
    "a loop that catches everything": (
        {"factory": "while True:\n    try:\n        1 / 0\n    except BaseException:\n        pass"},
        "endless",
    ),
    "a loop of unknowns": ({"top": "import nothing", "factory": "while True:\n    assert nothing.known"}, "endless"),
    "a huge string": ({"factory": "s = 'x' * 10**10"}, "items"),
    "a doubling string": ({"factory": "s = 'x'\nwhile True:\n    s += s"}, "items"),
    "a wide format": ({"factory": "s = f'{1:9999999999}'"}, "items"),
    "a wide percent": ({"factory": "s = '%9999999999d' % 1"}, "items"),
    "a huge list": ({"factory": "s = list(range(10**10))"}, "items"),
    "a huge product": ({"top": "import itertools", "factory": "itertools.product(range(99), repeat=9)"}, "items"),
    "hashing a shared tree": ({"factory": DOUBLED + "{t: 1}"}, "steps"),
    "printing a shared tree": ({"factory": DOUBLED + "str(t)"}, "steps"),
    "a doubling expression": ({"body": "x = bx\nfor _ in [0] * 99:\n    x = x * x + x"}, "terms"),
    "a million statements": ({"body": "for i in [0] * 999:\n    for j in [0] * 999:\n        Index[0] = 0"}, "expands"),
    "a crowd of statements": ({"top": "a\n" * 100_000}, "words and statements"),
    "a crowded f-string": ({"top": "s = f'" + "{1}" * 60_000 + "'"}, "braces"),
    "a long sum": ({"factory": "n = 1" + " + 1" * 20_000}, "nested too deeply"),
    "deep brackets": ({"factory": "n = " + "(" * 5000 + ")" * 5000}, "nested"),
    "a long chain of signs": ({"factory": "n = " + "-" * 100_000 + "1"}, "nested too deeply"),
}


@pytest.mark.parametrize("name", sample(TOO_MUCH))
def test_too_much_work_gets_one_line_and_little_memory(name):
    parts, words = TOO_MUCH[name]
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=words) as raised:
            explain(kernel_source(**parts))
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert "\n" not in str(raised.value)
    assert peak_bytes < 100e6


def test_an_endless_statement_that_the_kernel_does_not_need_is_skipped_with_a_note():
    kernel = explain(GEMM + "\nwhile True:\n    pass\n").kernel
    assert (kernel.verdict, kernel.findings[-1].code) == ("works", "statement-skipped")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"def f(:\n", "line 1: syntax error"),
        (b"\x7fELF\x02\x01\x00\x00" * 9, "binary"),
        (b"# padding\n" * 27_000, "256 KiB"),
        (b"", "no kernel"),
    ],
    ids=["syntax", "binary", "large", "empty"],
)
def test_a_file_that_is_no_kernel_is_named(tmp_path, content, words):
    (tmp_path / "k.py").write_bytes(content)
    with pytest.raises(InputError, match=rf"k\.py.*{words}"):
        explain(tmp_path / "k.py")


@pytest.mark.parametrize(
    "saved",
    [
        GEMM.replace("\n", "\r\n").encode(),
        GEMM.encode("utf-8-sig"),
        GEMM.encode("utf-16"),
        GEMM.replace("    ", "\t").encode(),
        GEMM.replace("T.clear(acc)", "T.clear(acc)  # 清零, größer ✓").encode(),
        GEMM.replace("T.clear(acc)", "T.clear(acc)  # größer").encode("cp1252"),
    ],
    ids=["crlf", "bom", "utf-16", "tabs", "non-ascii", "windows-1252"],
)
def test_how_a_file_was_saved_changes_nothing(tmp_path, saved):
    (tmp_path / "k.py").write_bytes(saved)
    assert explain(tmp_path / "k.py").to_dict() == explain(GEMM).to_dict()


def test_nothing_in_the_file_or_its_siblings_runs(tmp_path):
    mark = str(tmp_path / "ran")
    attempts = f"""
import os, pathlib, sibling
open({mark!r}, "w")
os.mkdir({mark!r})
pathlib.Path({mark!r}).touch()
exec("open({mark!r}, 'w')")
__import__("os").mkdir({mark!r})
print.__globals__["__builtins__"]["open"]({mark!r}, "w")
sibling.anything
"""
    (tmp_path / "sibling.py").write_text(f"open({mark!r}, 'w')\n")
    (tmp_path / "k.py").write_text(attempts + GEMM)
    assert explain(tmp_path / "k.py").kernel.verdict == "works"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["k.py", "sibling.py"]


@pytest.mark.parametrize(
    "expression", ["().__class__.__base__", "T.copy.func", "len.__globals__", "'{0.__class__}'.format(1)"]
)
def test_no_attribute_of_a_real_object_can_be_had(expression):
    assert "shown" not in explain(kernel_source(arguments=f"shown=str({expression})")).arguments


def test_one_file_cannot_change_how_another_is_read():
    before = explain(KERNELS / "attention.py").to_dict()
    changes = "T.copy = None\nT.GemmWarpPolicy.FullRow = 2\nT.GemmWarpPolicy.FullRow.value = 2\nobject.x = 1\n"
    explain(HEADER + changes + GEMM)
    assert explain(KERNELS / "attention.py").to_dict() == before


def test_explaining_text_as_json_needs_only_the_standard_library():
    command = [sys.executable, "-S", "-m", "tilemodel", "explain", "example:gemm", "--json"]
    assert '"status": "ok"' in subprocess.check_output(command, text=True, cwd=KERNELS.parents[2])


ODD_VALUES = ["0", "-1", "3", "2**31", "1.5", "None", "True", "'x'", "[]", "(1, 2)", "{}", "T", "T.float16", "missing"]


def mutate_tree(source, rng):
    """Replace one expression with another from the file, or with an odd value; or drop or repeat one statement."""
    lines = source.splitlines(keepends=True)
    nodes = [n for n in ast.walk(ast.parse(source)) if isinstance(n, ast.expr | ast.stmt) and n.lineno == n.end_lineno]
    node = rng.choice(nodes)
    line = lines[node.lineno - 1]
    if isinstance(node, ast.stmt):
        lines[node.lineno - 1] = rng.choice([line * 2, line[: node.col_offset] + "pass\n"])
    else:
        other = ast.unparse(rng.choice([n for n in nodes if isinstance(n, ast.expr)]))
        lines[node.lineno - 1] = (
            line[: node.col_offset] + rng.choice([other, *rng.sample(ODD_VALUES, 1)]) + line[node.end_col_offset :]
        )
    return "".join(lines)


def mutate_text(source, rng):
    start = rng.randrange(len(source))
    return source[:start] + rng.choice(["", *'()[]:,.=*#"\\\n\t\0é1_']) + source[start + rng.randrange(4) :]


def mutants(source, seed, count):
    rng = random.Random(seed)
    return (rng.choice([mutate_tree] * 5 + [mutate_text])(source, rng) for _ in range(count))


@pytest.mark.parametrize(
    "name", ["attention.py", "gather_attention.py", "gemm.py", "guarded_load.py", "linear.py", "tmem_gemm.py"]
)
def test_mutated_sources_never_end_in_a_traceback(name):
    settings = {"M": 512, "N": 512, "K": 512} if name == "linear.py" else {}
    target, verdicts = "sm_100a" if name == "tmem_gemm.py" else "sm_90a", set()
    for mutant in mutants((KERNELS / name).read_text(), name, len(sample(range(150)))):
        try:
            explanation = KernelFile(text=mutant).explain(settings=settings, target=target, advice=False)
        except InputError as error:
            assert "\n" not in str(error)
            continue
        assert explanation.to_dict()["kernels"] and str(explanation)
        for kernel in explanation.kernels:
            assert "model-fault" not in [finding.code for finding in kernel.findings], mutant
            verdicts.add(kernel.verdict)
    if IS_WHOLE:
        assert {"works", "refused", "unknown"} <= verdicts


def test_a_long_loop_at_the_top_level_is_followed_only_while_it_can_be_read():
    top = "import numpy\nsides = []\nfor i in range(2000):\n    sides.append(i % 7 + 60)\n"
    body = "tile = T.alloc_shared((sides[1999],), T.float32)\nT.clear(tile)"
    assert explain(kernel_source(top=top, body=body)).kernel.buffers[-1].bytes == (1999 % 7 + 60) * 4
    compared = explain(kernel_source(top=top + "    if numpy.allclose(i, 0):\n        print(i)\n", body=body)).kernel
    assert compared.verdict == "unknown"


def test_a_long_loop_that_computes_only_unknown_values_is_given_up():
    top = "import numpy\nerrors = []\nfor i in range(50_000):\n    error = numpy.abs(i)\n    errors.append(error)\n"
    result = explain(kernel_source(top=top, body="tile = T.alloc_shared((64,), T.float32)\nT.clear(tile)"))
    assert result.kernel.verdict == "works"
    assert "statement-skipped" not in str(result)
