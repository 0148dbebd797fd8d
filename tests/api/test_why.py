"""`why`. That each check's message is the compiler's own is held by `make oracle`."""

import io
import json

import pytest

import tilemodel as tm
from tests.oracle import corpus
from tests.oracle.adapters.gemm import arguments
from tests.sweeps import sample
from tilemodel.models.checks import GAP, compiler_checks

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
        json.dumps(f"\x1b[31m{CONFLICT}".replace(" infer", "\x1b[0m infer")),
        "layout infer conflict",
        "[BUG] tvm.error.InternalError: Layout infer conflict betw...",
    ],
)
def test_a_message_is_recognised_however_it_was_logged(text):
    assert codes(text) == ["layout-conflict"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8", "cp1252"])
def test_a_log_gives_each_cause_once_and_in_order(command, monkeypatch, encoding):
    log = "\n".join(
        ["\0\0étape 1", OVERFLOW, CONFLICT, OVERFLOW, "Auto-tuning failed: No configuration successfully compiled"]
    )
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(log.encode(encoding))))
    run = command("why", "--json")
    assert (run.status, [match["code"] for match in run.json["matches"]]) == (
        0,
        ["shared-memory-overflow", "layout-conflict"],
    )


@pytest.mark.parametrize(
    "text",
    [
        "KeyError: 'loss'",
        "must be",
        "TypeError: forward() got an unexpected keyword argument 'mask'",
        "ImportError: libGL.so.1: cannot open shared object file: No such file or directory",
        "TypeError: the value is not a",
        "M must be divisible by 8." + " fine" * 200 + " but got",
    ],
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


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("Check failed: (warp_n % 16 == 0) is false: warp_n=8", "warp-partition"),
        ("Invalid TMA descriptor arguments for __tvm_tensormap_create_tiled:", "tma-descriptor"),
        ("ValueError: Kernel expected 2 inputs, but 3 are provided.", "argument-mismatch"),
        ('tvm_kernels.cu(31): error: identifier "hexp10" is undefined', "nvcc-refuses"),
        ("common.h(9): error: identifier \u201c__nv_fp8_e8m0\u201d is undefined", "no-toolkit"),
        ("nvcc fatal   : Failed to preprocess host compiler properties.", "no-toolkit"),
        ("OSError: lib/libtilelang.so: undefined symbol: _ZTIN3tvm7runtime10ModuleNodeE", "broken-install"),
        ("ImportError: No module named tvm_ffi", "broken-install"),
        ("Cannot convert type int4x2 to CUDA type!", "compiler-fault"),
        ("Cannot convert type boolx8 to CUDA type", "bool-vector"),
        ("what(): TypeAttr `__ffi_repr__` is already registered for type index 130", "broken-install"),
        ("OSError: libtinfo.so.5: cannot open shared object file: No such file or directory", "broken-install"),
        ("TypeError: gemm() got an unexpected keyword argument 'wg_wait'", "front-end-refusal"),
        ("InternalError: Get different layout for B_s", "layout-conflict"),
        ("Failed to build prim_func from main\nRuntimeError: Invalid for loop, got 3", "front-end-refusal"),
        ("Cannot fit any sub-K tile in L0: M=256, N=68", "ascend-sub-k"),
    ],
)
def test_errors_of_older_releases_of_nvcc_and_of_the_launch(text, code):
    assert set(codes(text)) == {code}


def test_a_warning_neither_hides_an_error_nor_comes_before_it():
    log = "Warning: Data race detected: Y(i, 0)\nRuntimeError: Compilation error:\nsomething new"
    assert codes(log) == ["nvcc-refuses", "parallel-race"]


def test_the_source_that_a_traceback_quotes_is_not_the_error():
    log = f'    assert k == depth, "T.gemm K shape check failed"\n>       raise error\nE   {CONFLICT}'
    assert codes(log) == ["layout-conflict"]


def test_an_unknown_message_is_explained_by_the_last_pass_in_its_traceback():
    passes = "".join(f"  mod = tilelang.transform.{name}()(mod)\n" for name in ("PipelinePlanning", "LayoutInference"))
    (match,) = tm.why(f"{passes}InternalError: Check failed: (something new) is false").matches
    assert (match.code, match.cause.startswith("Layout inference")) == ("compiler-fault", True)
    assert codes(passes + CONFLICT) == ["layout-conflict"]


def test_no_message_hides_another():
    for check in sample([check for check in compiler_checks() if check.message]):
        assert check.code in codes(f"Check failed: ({check.message.replace(GAP, 'x')}) is false")
