"""A crash in the model is never taken for an answer, or for a mistake in the user's file."""

import pytest

from tests.sources import kernel_source
from tilemodel import explain
from tilemodel.frontend.failures import Fault

COPY = kernel_source('tile = T.alloc_shared((256, 64), "float16")\nT.copy(A, tile)')
IN_A_CALLBACK = kernel_source(
    "list(map(load, [0]))",
    factory='@T.macro\ndef load(_):\n    T.copy(*[T.alloc_shared((64,), "float16") for _ in "ab"])',
)
IN_THE_READER = "tilemodel.frontend.language.tiles.paired_regions"
IN_A_PASS = "tilemodel.backends.cuda.merge_shared_memory.find_lifetimes"


def break_function(monkeypatch, name, error):
    def broken(*args, **keywords):
        raise error("injected")

    monkeypatch.setattr(name, broken)


@pytest.mark.parametrize("error", [TypeError, KeyError, ZeroDivisionError, AssertionError])
@pytest.mark.parametrize(
    ("name", "source"),
    [(IN_A_PASS, COPY), (IN_THE_READER, COPY), (IN_THE_READER, IN_A_CALLBACK)],
    ids=["pass", "reader", "callback"],
)
def test_a_fault_raises_in_the_tests_and_is_a_finding_for_users(monkeypatch, name, source, error):
    break_function(monkeypatch, name, error)
    with pytest.raises((error, Fault), match="injected"):
        explain(source)
    monkeypatch.delenv("TILEMODEL_RAISE_FAULTS")
    kernel = explain(source).kernel
    assert (kernel.status, [finding.code for finding in kernel.findings]) == ("unknown", ["model-fault"])


@pytest.mark.parametrize(
    ("statement", "code", "words"),
    [
        ("T.copy(A)", "front-end-refusal", "without dst"),
        ("T.ceildiv(1, 2, 3)", "unresolved", "TypeError"),
        ("T.gemm(A, A)", "front-end-refusal", "without C"),
        ("n = (3)(4)", "unresolved", "not callable"),
        ("n = 1 + 'x'", "unresolved", "TypeError"),
        ("n = [1][2]", "unresolved", "IndexError"),
        ("n = {[]: 1}", "unresolved", "unhashable"),
        ("n = int('x')", "unresolved", "ValueError"),
        ("n = 1 in Index", "unresolved", "cannot iterate"),
        ("n = 1 // 0", "kernel-raises", "ZeroDivisionError"),
        ("Index[bx // 0] = 0", "front-end-refusal", "zero"),
    ],
)
def test_a_mistake_in_the_file_is_the_users(statement, code, words):
    (finding,) = explain(kernel_source(statement), advice=False).kernel.findings
    assert finding.code == code and words in finding.message
