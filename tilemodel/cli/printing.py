"""A report as the terminal shows it. Lines break between words, so no value or heading is ever split."""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest

from rich.cells import cell_len

from tilemodel.core.report import Code, Report, Table, printable
from tilemodel.core.streams import is_terminal

_PIPE_WIDTH = 120
_GAP = "   "
_LEAST_PROSE_WIDTH = 24  # a narrower column has a word to a line, and would break values such as "RTX 4090"
_STYLE_BY_OPENING = {"error [": "red", "warning [": "yellow"}


def report_lines(report: Report, notes: Iterable[str] = ()) -> Iterator[str]:
    is_screen = sys.stdout.isatty() or os.environ.get("COLUMNS", "").isdecimal()
    width = shutil.get_terminal_size().columns if is_screen else _PIPE_WIDTH
    lines = _lines(Report(report.title, [*report.blocks, *notes]), width, is_screen)
    if is_terminal(sys.stdout):
        return _styled(lines)
    return (f"{line}\n" for line, _ in lines)


def _styled(lines: Iterable[tuple[str, str]]) -> Iterator[str]:
    from rich.console import Console  # a tenth of a cold start, and a pipe does not need it

    console = Console(highlight=False, markup=False, emoji=False)
    for line, style in lines:
        if style:
            with console.capture() as styled:
                console.print(line, style=style, soft_wrap=True)
        yield styled.get() if style else f"{line}\n"


def _wrap(text: str, width: int) -> list[str]:
    if cell_len(text) <= width:
        return [text]
    return textwrap.wrap(text, width, break_long_words=False, break_on_hyphens=False)


def _lines(report: Report, width: int, is_screen: bool) -> Iterator[tuple[str, str]]:
    """Each line, with its style. In a pipe a paragraph stays on one line, for grep."""

    def paragraph(text: str, style: str) -> list[tuple[str, str]]:
        return [(line, style) for line in _wrap(printable(text), width if is_screen else sys.maxsize)]

    yield from paragraph(report.title, "bold")
    for part in report.parts():
        yield "", ""
        if isinstance(part, Report):
            yield from _lines(part, width, is_screen)
        elif isinstance(part, Table):
            yield from paragraph(part.title, "italic") if part.title else ()
            yield from _table_lines(part, width, may_split=is_screen)
        elif isinstance(part, Code):
            yield from ((line, "") for line in part.to_text().split("\n"))
        else:
            style = next((style for opening, style in _STYLE_BY_OPENING.items() if part.startswith(opening)), "")
            yield from paragraph(part, style)


def _table_lines(table: Table, width: int, may_split: bool) -> Iterator[tuple[str, str]]:
    """A table that cannot be made narrow enough is shown in parts, each of which repeats the first column."""
    rows, is_numeric = [[*map(printable, table.columns)], *table.cells()], table.numeric_columns()
    columns = list(zip(*rows, strict=True))
    widest = [max(map(cell_len, column)) for column in columns]
    least = [_least_width(column) for column in columns]
    parts = [[0]]
    for index in range(1, len(columns)):
        if may_split and len(parts[-1]) > 1 and _span([least[each] for each in (*parts[-1], index)]) > width:
            parts.append([0])
        parts[-1].append(index)
    for part in parts:
        widths = _narrowed([widest[index] for index in part], [least[index] for index in part], width)
        if part is not parts[0]:
            yield "", ""
        for row in rows:
            for pieces in zip_longest(*map(_wrap, (row[index] for index in part), widths), fillvalue=""):
                cells = map(_padded, pieces, widths, (is_numeric[index] for index in part))
                yield _GAP.join(cells).rstrip(), "bold" if row is rows[0] else ""
            if row is rows[0]:
                yield ("─" if "─".encode(sys.stdout.encoding or "utf-8", "ignore") else "-") * _span(widths), ""


def _least_width(column: Sequence[str]) -> int:
    longest_word = max((cell_len(word) for cell in set(column) for word in cell.split()), default=1)
    return max(longest_word, min(max(map(cell_len, column[1:])), _LEAST_PROSE_WIDTH))


def _span(widths: Sequence[int]) -> int:
    return sum(widths) + len(_GAP) * (len(widths) - 1)


def _narrowed(widest: Sequence[int], least: Sequence[int], width: int) -> list[int]:
    """The widths under the highest common cap at which the columns fit, if any does."""
    for cap in range(width, -1, -1):
        widths = [max(low, min(high, cap)) for low, high in zip(least, widest, strict=True)]
        if _span(widths) <= width:
            break
    return widths


def _padded(text: str, width: int, is_numeric: bool) -> str:
    padding = " " * (width - cell_len(text))
    return padding + text if is_numeric else text + padding
