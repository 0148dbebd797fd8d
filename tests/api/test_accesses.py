"""Accesses and layouts in a report. The `accesses` corpus holds the counts to the compiler."""

import json
import pickle
from itertools import product

import pytest

from tests.oracle import corpus
from tests.oracle.adapters.kernels import ORACLE, parsed
from tests.oracle.adapters.layouts import probes
from tests.sources import KERNELS, kernel_source, read
from tilemodel import InputError, explain
from tilemodel.backends.cuda import accesses
from tilemodel.backends.cuda.pipeline import lower
from tilemodel.hardware import get_target
from tilemodel.hardware.versions import DEFAULT_VERSION

STREAMING = KERNELS / "streaming.py"


def report_on(body, target="sm_80"):
    return explain(kernel_source(body), target=target).kernel


def access_to(report, buffer, kind):
    (access,) = (each for each in report.accesses if (each.buffer, each.kind) == (buffer, kind))
    return access


def test_the_json_has_the_promised_keys():
    kernel = json.loads(json.dumps(explain(STREAMING, function="transpose").to_dict()))["kernels"][0]
    promised = {"line": 19, "buffer": "tile", "kind": "load", "scope": "shared", "instruction": "Normal"}
    assert kernel["accesses"][2].items() >= (promised | {"vector_bytes": 4, "wavefronts": 32, "sectors": None}).items()
    assert kernel["layouts"][0].items() >= {"buffer": "tile", "scope": "shared", "offset": "i * 32 + j"}.items()


def test_they_are_plain_data_and_only_there_when_asked_for():
    report = explain("example:attention", target="sm_90a").kernel
    assert report.accesses
    assert pickle.loads(pickle.dumps(report)) == report == explain("example:attention", target="sm_90a").kernel
    assert explain("example:attention", target="sm_90a", advice=False).kernel.accesses == ()


@pytest.mark.parametrize(
    ("loop", "value", "vector_bytes", "limit"),
    [
        ("T.Parallel(64, 64)", "A[i, j]", 16, ""),
        ("T.Parallel(64, 64)", "A[j, i]", 2, "128 bytes apart in A"),
        ("T.Parallel(64, 32)", "A[i, j + 1]", 2, "first element in A is not known to be aligned"),
        ("T.Parallel(64, 64)", "A[i, Index[j]]", 2, "index of A comes from memory"),
        ("T.Parallel(4, 64)", "A[i, j]", 4, "leave threads idle"),
        ("T.Parallel(64, 64)", "T.erf(A[i, j])", 2, "T.erf"),
        ("T.Parallel(64, 64)", "T.if_then_else(j < i, A[i, j], 0)", 2, "a condition"),
        ("T.Parallel(128, 12)", "A[i, j]", 8, "innermost loop"),
        ("T.Parallel(64, 64)", "A[i, 0]", 2, "one element serves"),
    ],
)
def test_what_limits_a_vector(loop, value, vector_bytes, limit):
    report = report_on(f'tile = T.alloc_shared((128, 64), "float16")\nfor i, j in {loop}:\n    tile[i, j] = {value}')
    access = access_to(report, "A", "load")
    assert access.vector_bytes == vector_bytes
    assert limit in access.limit
    assert bool(limit) == bool(access.limit)


def test_odd_rows_are_named():
    report = explain(STREAMING, function="scale", settings={"extra": 1}).kernel
    assert "rows of Y are 8,194 bytes" in access_to(report, "X", "load").limit


def test_a_loaded_index_has_a_width_and_no_count():
    report = report_on("for i, j in T.Parallel(64, 64):\n    A[i, j] = A[Index[i], j]")
    access = access_to(report, "A", "load")
    assert (access.vector_bytes, access.sectors, access.fewest, access.addresses) == (16, None, None, {})
    assert access_to(report, "A", "store").sectors == 16


def test_a_store_that_block_0_skips_has_no_count():
    assert access_to(report_on("if bx > 0:\n    Index[bx] = 1"), "Index", "store").sectors is None


def test_a_warp_spans_the_second_axis_of_threads():
    source = kernel_source("A[T.get_thread_binding(1), T.get_thread_binding(0)] = 0").replace("=128", "=(8, 16)")
    assert access_to(explain(source).kernel, "A", "store").addresses == {n: n // 8 * 128 + n % 8 * 2 for n in range(32)}


def test_requests_cover_each_byte_of_a_copy_once():
    (kernel,) = read(kernel_source('tile = T.alloc_shared((64, 64), "float16")\nT.copy(A[0, 0], tile)')).kernels
    requests = accesses.requests_of(kernel.body[0], lower(kernel, get_target("sm_80"), DEFAULT_VERSION))
    assert [request.count * 32 * request.vector_bytes for request in requests] == [64 * 64 * 2] * 2


def test_a_kept_answer_is_the_one_that_would_be_worked_out(monkeypatch):
    monkeypatch.setattr(accesses, "_known", {})
    for pad, swizzle, threads, _ in product((0, 1), (False, True), (64, 256), range(2)):
        settings = {"pad": pad * (not swizzle), "swizzle": swizzle, "threads": threads}
        (kernel,) = read(STREAMING.read_text(), "transpose", **settings).kernels
        lowered = lower(kernel, get_target("sm_80"), DEFAULT_VERSION)
        kept = [request for statement in kernel.body for request in accesses.requests_of(statement, lowered)]
        assert [(r.element, r.cost, r.limit, r.lane, r.count) for r in kept] == [
            (r.element, r.cost, r.limit, r.lane, r.count) for r in accesses.all_requests(lowered)
        ]


LAID_OUT = [row for row in corpus.rows("layouts") if row["observed"]["status"] == "ok" and "unanswered" not in row]


@pytest.mark.parametrize("row", LAID_OUT[::4])
def test_the_formulas_give_the_compilers_layout_map(row):
    case = row["input"]
    file = parsed(ORACLE / case["file"])
    report = file.explain(function=case["function"], settings=case["args"], target=case["target"]).kernel
    recorded = [(each, seen) for each in report.layouts if (seen := row["observed"].get(f"layout of {each.buffer}"))]
    assert recorded
    for layout, seen in recorded:
        every = list(product(*map(range, layout.shape)))
        for place, index in enumerate(every[flat] for flat in probes(len(every))):
            names = dict(zip("ijkl", index, strict=False))
            assert eval(layout.offset, names) == layout.offset_of(*index) == seen["offsets"][place]
            if layout.scope == "fragment":
                first, last, replicas = seen["threads"][place]
                assert eval(layout.thread, names) == layout.thread_of(*index) == first
                assert (max(layout.threads_of(*index)), layout.replicas) == (last, replicas)


def test_an_element_outside_the_buffer_is_refused():
    layout = explain(STREAMING, function="transpose").kernel.layouts[0]
    with pytest.raises(InputError, match=r"no element \(0, 32\)"):
        layout.offset_of(0, 32)


def test_a_hint_is_named():
    report = report_on('tile = T.alloc_shared((64, 64), "float16")\nT.copy(A[0, 0], tile, coalesced_width=2)')
    access = access_to(report, "A", "load")
    assert (access.vector_bytes, access.limit) == (4, "coalesced_width")
