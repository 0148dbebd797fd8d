"""A statement knows where it is written, and how it was reached."""

import pickle

from tests.sources import HEADER, kernel_source, line_of
from tilemodel import explain
from tilemodel.api.destinations import destinations
from tilemodel.api.explanation import open_kernel_file, source_file
from tilemodel.core.spans import span_of
from tilemodel.ir.statements import Fill, walk

HELPERS = f"""{HEADER}
@T.macro
def wipe(tile):
    T.clear(tile)

def wiped():
    tile = T.alloc_fragment((64, 64), "float32")
    wipe(tile)
    return tile
"""


def marked(span, text):
    assert span.line == span.end_line
    return text.splitlines()[span.line - 1][span.column - 1 : span.end_column - 1]


def only_kernel(source):
    (where,) = destinations("sm_90a", None, "0.1.15")
    (kernel,) = source_file(open_kernel_file(source, None)[0]).read(None, {}, where.assumed).kernels
    return kernel


def test_columns_count_characters():
    source = kernel_source('größe = T.alloc_fragment((64, 64), "float32"); T.clear(größe)  # 清零')
    kernel = only_kernel(source)
    assert marked(span_of(kernel.buffers[0].line), source) == 'größe = T.alloc_fragment((64, 64), "float32")'
    assert marked(kernel.body[0].span, source) == "T.clear(größe)"
    assert (kernel.body[0].span.file, kernel.body[0].span.caller) == (None, None)


def test_calls_are_followed_into_another_file_and_back(tmp_path):
    source = kernel_source("acc = wiped()\nT.fill(acc, 1)", top="from helpers import wiped")
    (tmp_path / "helpers.py").write_text(HELPERS)
    (tmp_path / "k.py").write_text(source)
    inner, outer = (statement for statement in walk(only_kernel(tmp_path / "k.py").body) if type(statement) is Fill)
    macro, helper, call = inner.span, inner.span.caller, inner.span.caller.caller
    assert [macro.file, helper.file, call.file] == [str(tmp_path / name) for name in ("helpers.py",) * 2 + ("k.py",)]
    assert [marked(macro, HELPERS), marked(helper, HELPERS)] == ["T.clear(tile)", "wipe(tile)"]
    assert (marked(call, source), call.caller) == ("acc = wiped()", None)
    assert inner.line == line_of(source, "acc = wiped()")
    assert (marked(outer.span, source), outer.span.caller) == ("T.fill(acc, 1)", None)


def test_a_finding_has_the_span_of_its_statement():
    source = kernel_source("Index[0] = 0; mystery(A)")
    (finding,) = (finding for finding in explain(source).kernel.findings if finding.code == "unresolved")
    assert marked(finding.span, source) == "mystery(A)"
    assert str(finding.span) == f"<source>:{line_of(source, 'mystery')}:27"
    assert pickle.loads(pickle.dumps(finding)).span == finding.span


def test_steps_of_a_pipeline_with_a_run_time_trip_count_keep_their_own_lines():
    body = """
    a = T.alloc_shared((64, 64), "float16")
    acc = T.alloc_fragment((64, 64), "float32")
    for k in T.Pipelined(Index[bx], num_stages=2):
        T.copy(A[k * 64, 0], a)
        T.gemm(a, a, acc)
    """
    source = kernel_source(body)
    steps = {(step.label, step.line) for step in explain(source, target="sm_80").kernel.steps if step.label != "loop"}
    written = {"A -> a": "0], a)", "gemm": "T.gemm"}
    assert steps == {(label, line_of(source, text)) for label, text in written.items()}
