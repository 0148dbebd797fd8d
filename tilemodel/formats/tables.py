"""Tables as people save them: CSV or TSV with any separator and encoding, and xlsx.

The header is the row that holds the most names that the caller knows, so titles and notes above it do no harm.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import dropwhile, islice
from typing import NamedTuple

from tilemodel.core.errors import InputError, quoted
from tilemodel.formats import workbooks
from tilemodel.formats.delimited import DelimitedText, NumberedCells
from tilemodel.formats.sources import MAX_ROWS, SEPARATORS, Source, too_many_rows

_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$|#+$)")  # but not a spreadsheet's error, such as #DIV/0! or ####
_NUMBER = re.compile(r"[\d.,]+")
_SUMMARY = re.compile(r"(?:grand |sub-?)?totals?:?|sum:?|average:?", re.IGNORECASE)
_ROWS_SEARCHED_FOR_HEADER = 50

IsKnown = Callable[[str], object]
Without = Callable[[Collection[int]], bytes]


class Row(NamedTuple):
    """One cell for each column: stripped text, "" if empty, or a workbook's own number. `number` counts from 1."""

    number: int
    cells: tuple[object, ...]


@dataclass(frozen=True)
class Sheet:
    """The rows under a header. `without(numbers)` gives the file's bytes, less the rows with those numbers."""

    name: str
    columns: tuple[str, ...]
    rows: Sequence[Row] = ()
    without: Without = lambda numbers: b""
    notes: tuple[str, ...] = ()

    def error(self, row: Row, cause: object) -> InputError:
        return InputError(f"{self.name}, row {row.number}: {cause}")


def read_sheet(source: Source, is_known: IsKnown, wanted: str, max_rows: int = MAX_ROWS) -> Sheet:
    """The table in a file. `wanted` names, for the error, the columns that `is_known` looks for."""
    no_header = InputError(f"{source.name} has no header row with {wanted}")
    if source.kind != "xlsx":
        text = DelimitedText(source)
        headers = {separator: _best_header(text.lines(separator), is_known) for separator in SEPARATORS}
        separator = max(headers, key=lambda each: headers[each].known)
        if not headers[separator].known:
            raise no_header
        rows = text.rows(separator, headers[separator].number)
        return _under_header(source.name, rows, is_known, max_rows, text.without)
    with workbooks.opened(source) as sheets:
        headers = {title: _best_header(rows_of(), is_known) for title, rows_of in sheets.items()}
        if not (most := max((header.known for header in headers.values()), default=0)):
            raise no_header
        title, *others = (title for title, header in headers.items() if header.known == most)
        if others:
            both = f"{quoted(title)} and {quoted(others[0])}"
            raise InputError(f"{source.name} has a table on both {both}; keep one sheet")
        rows = dropwhile(lambda row: row[0] < headers[title].number, sheets[title]())
        return _under_header(
            source.name, rows, is_known, max_rows, lambda numbers: workbooks.without_rows(source, title, numbers)
        )


class _Header(NamedTuple):
    known: int  # how many of its names the caller knows
    number: int


def _tidy(cells: Iterable[object]) -> list[object]:
    return [cell.strip() if isinstance(cell, str) else "" if cell is None else cell for cell in cells]


def _best_header(rows: Iterable[NumberedCells], is_known: IsKnown) -> _Header:
    headers = (
        _Header(sum(bool(isinstance(cell, str) and cell and is_known(cell)) for cell in _tidy(cells)), number)
        for number, cells in islice(rows, _ROWS_SEARCHED_FOR_HEADER)
    )
    return max(headers, key=lambda header: header.known, default=_Header(0, 0))


def _is_comment(cells: Sequence[object], known: Sequence[int]) -> bool:
    """In a column of labels, "#1" is a label if the row has values as well."""
    first = str(cells[0])
    if not _COMMENT.match(first):
        return False
    values = [str(cells[index]) for index in known if cells[index] != ""]
    has_values = any(map(_NUMBER.fullmatch, values)) or (bool(values) and " " not in first)
    return 0 in known or not has_values


def _under_header(name: str, rows: Iterator[NumberedCells], is_known: IsKnown, limit: int, without: Without) -> Sheet:
    """Columns with no name, such as a margin or pandas' index, are left out; a value past the last one is an error."""
    header = _tidy(next(rows)[1])
    named = [index for index, cell in enumerate(header) if cell != ""]
    known = [index for index in named if is_known(str(header[index]))]
    body, summaries = list[Row](), dict[int, object]()
    sheet = Sheet(name, tuple(str(header[index]) for index in named), body)
    for number, given in rows:
        cells = _tidy(given)
        cells += [""] * (len(header) - len(cells))
        label = next((cell for cell in cells if cell != ""), None)
        if label is None or cells == header or _is_comment(cells, known):
            continue
        if _SUMMARY.fullmatch(str(label)):
            summaries[number] = label
            continue
        row = Row(number, tuple([cells[index] for index in named]))
        if extra := [cell for cell in cells[len(header) :] if cell != ""]:
            raise sheet.error(row, f"{quoted(extra[0])} lies beyond the header's {named[-1] + 1} columns")
        if unsaved := [cell for index in known if isinstance(cell := cells[index], workbooks.UnsavedFormula)]:
            cause = f"the formula in {unsaved[0].cell} has no stored value"
            raise sheet.error(row, f"{cause}; open the workbook in a spreadsheet and save it, or type the value")
        if len(body) == limit:
            raise too_many_rows(name, limit)
        body.append(row)
    notes = (
        f"Row {number}, {quoted(label)}, is taken for a summary, and left out." for number, label in summaries.items()
    )
    return replace(sheet, without=lambda numbers: without({*numbers, *summaries}), notes=tuple(notes))
