"""`why`. That each check's message is the compiler's own is held by `make oracle`."""

import io
import json

import pytest

import tilemodel as tm
from book.tools import errors
from tests.oracle import corpus
from tests.oracle.adapters.gemm import arguments
from tilemodel.api.why import causes

CONFLICT = "tvm.error.InternalError: Layout infer conflict between acc_s and acc_s_cast in T.Parallel loop:"
OVERFLOW = "RuntimeError: Initialization failed: Failed to set the allowed dynamic shared memory size to 163840"


def codes(text):
    return [match.code for match in tm.why(text).matches]


@pytest.mark.parametrize(
    "text",
    [
        CONFLICT,
        CONFLICT.replace(" between ", "\r\n    between "),
        f"\x1b[31m{CONFLICT}".replace(" infer", "\x1b[0m infer"),
        json.dumps({"error": CONFLICT.replace(" in ", "\nin ")}),
        "layout infer conflict",
    ],
)
def test_a_message_is_recognised_however_it_was_logged(text):
    assert codes(text) == ["layout-conflict"]


def test_a_log_gives_each_cause_once_and_in_order(command, monkeypatch):
    log = "\n".join(
        ["step 1", OVERFLOW, CONFLICT, OVERFLOW, "Auto-tuning failed: No configuration successfully compiled"]
    )
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(log.encode("utf-16"))))
    run = command("why", "--json")
    assert (run.status, [match["code"] for match in run.json["matches"]]) == (
        0,
        ["shared-memory-overflow", "layout-conflict"],
    )


@pytest.mark.parametrize(
    "text", ["KeyError: 'loss'", "must be", "M must be divisible by 8." + " fine" * 200 + " but got"]
)
def test_other_text_matches_nothing(command, text):
    run = command("why", text, "--json")
    assert (run.status, run.json) == (3, {"format": 1, "matches": []})


def test_the_errors_that_the_compiler_gave_for_gemms_lead_to_the_models_own_finding():
    rows = (row for row in corpus.rows("gemm") if row["input"]["c_scope"] == "fragment" == row["input"]["a_scope"])
    refused = [row for row in rows if "No valid warp partition" in row["observed"].get("error", "")]
    assert refused
    for row in refused[:20]:
        assert codes(row["observed"]["error"]) == [tm.lower_gemm(**arguments(row["input"])).findings[0].code]


def test_the_index_is_current_and_has_an_entry_for_every_code():
    page = errors.PAGE.read_text(encoding="utf-8")
    assert page == errors.text(), "run make refresh"
    assert {cause.code for cause in causes()} | {"ascend-budget", "register-spill"} <= {
        line.removeprefix("### ") for line in page.splitlines()
    }
