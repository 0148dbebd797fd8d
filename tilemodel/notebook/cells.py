"""Run a chapter's cells for the rendered book, whose Web Worker calls `answer`.

Every run starts from an empty namespace, so a result depends only on the text in the cells. Outputs are blocks of
plain text, never markup, which book/_static/cells.js lays out.
"""

import ast
import io
import json
import linecache
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr, redirect_stdout
from types import ModuleType
from typing import Any

from tilemodel.core.report import Code, Record, Report, Table
from tilemodel.notebook.dependencies import needed_cells

Block = dict[str, Any]

MOST_CHARACTERS = 50_000


class _Printed(io.StringIO):
    """Keeps only the start of what is written, so that a loop that prints cannot fill the memory."""

    def write(self, text: str) -> int:
        if self.tell() <= MOST_CHARACTERS:
            super().write(text)
        return len(text)


def _text(text: str, kind: str = "text") -> Block:
    if len(text) > MOST_CHARACTERS:
        text = f"{text[:MOST_CHARACTERS]}\n… cut off after {MOST_CHARACTERS:,} characters"
    return {"kind": kind, "text": text.rstrip("\n")}


def _report_blocks(part: str | Table | Code | Report) -> Iterator[Block]:
    match part:
        case Report():
            yield _text(part.title, "title")
            for each in part.parts():
                yield from _report_blocks(each)
        case Table():
            yield from [_text(part.title, "caption")] if part.title else []
            yield {"kind": "table", "columns": part.columns, "rows": part.cells(), "numeric": part.numeric_columns()}
        case Code():
            yield _text(part.to_text(), "code")
        case _:
            yield _text(part, "paragraph")


def _displayed(value: object) -> list[Block]:
    """What a notebook would show for a cell's last value."""
    if isinstance(value, Record | Table):
        return list(_report_blocks(value.report() if isinstance(value, Record) else value))
    return [] if value is None else [_text(repr(value))]


def _filename(index: int) -> str:
    return f"cell {index + 1}"


def _error(error: BaseException, index: int, filenames: Sequence[str]) -> Block:
    """A traceback with the reader's own lines only, and the last of them that is in cell `index`."""
    # Reading the other frames' lines would download the standard library.
    described = traceback.TracebackException.from_exception(error, lookup_lines=False)
    frames = [frame for frame in described.stack if frame.filename in filenames]
    places = [(frame.filename, frame.lineno) for frame in frames]
    if isinstance(error, SyntaxError):
        places.append((str(error.filename), error.lineno))
    line = next((line for filename, line in reversed(places) if filename == _filename(index)), None)
    cause = list(described.format_exception_only())
    text = "".join([*traceback.StackSummary.from_list(frames).format(), *cause])
    return _text(text, "error") | {"cell": index, "line": line, "cause": cause[-1].strip()[:MOST_CHARACTERS]}


def _evaluate(source: str, filename: str, names: dict[str, Any], *, shown: bool) -> object:
    """Run a cell, and give the value of its closing expression."""
    linecache.cache[filename] = (len(source), None, f"{source}\n".splitlines(keepends=True), filename)
    tree = ast.parse(source, filename)
    match tree.body:
        case [*_, ast.Expr(ast.Call(ast.Name("score")))] if not shown:  # slow, and nobody would see it
            tree.body.pop()
        case [*statements, ast.Expr(last)] if shown:
            exec(compile(ast.Module(statements, []), filename, "exec"), names)
            return eval(compile(ast.Expression(last), filename, "eval"), names)
    exec(compile(tree, filename, "exec"), names)
    return None


def run_cell(sources: Sequence[str], index: int, module: ModuleType) -> dict[str, Any]:
    """Run cell `index` in `module`, after those that it needs. Gives its `blocks`, and what every cell `needs`."""
    needs = needed_cells(sources)
    blocks: list[Block] = []
    for each in [*needs[index], index]:
        printed = _Printed()
        try:
            with redirect_stdout(printed), redirect_stderr(printed):
                blocks = _displayed(_evaluate(sources[each], _filename(each), vars(module), shown=each == index))
        except BaseException as error:  # whatever the reader's code raises, SystemExit included
            blocks = [_error(error, each, list(map(_filename, range(len(sources)))))]
            break
    if printed.getvalue() and each == index:
        blocks.insert(0, _text(printed.getvalue()))
    return {"blocks": blocks, "needs": needs}


def answer(request: str) -> str:
    """Run one request, `{"sources": [...], "index": ...}`."""
    sys.modules["__main__"] = module = ModuleType("__main__")  # where dataclasses and pickle look for a cell's names
    return json.dumps(run_cell(**json.loads(request), module=module))
