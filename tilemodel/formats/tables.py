"""Tables as people save them: CSV or TSV with any separator and encoding, gzipped or not, and xlsx.

The header is the row that holds the most names that the caller knows, so titles and notes above it do no harm.
"""

import csv
import io
import re
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from tilemodel.core.errors import InputError, quoted
from tilemodel.core.files import BYTE_ORDER_MARK, PathLike, decode_exactly, read_bytes
from tilemodel.core.sizes import MIB, format_bytes
from tilemodel.formats import workbooks

MAX_TABLE_BYTES = 256 * MIB
MAX_ROWS = 1_000_000
_SEPARATORS = ",;\t| "
_COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$|#+$)")  # but not a spreadsheet's error, such as #DIV/0! or ####
_ROWS_SEARCHED_FOR_HEADER = 50
_GZIP_MAGIC, _ZIP_MAGIC, _XLS_MAGIC = b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"

IsKnown = Callable[[str], object]


class Row(NamedTuple):
    """One cell for each column: stripped text, "" if empty, or a workbook's own number. `number` counts from 1."""

    number: int
    cells: tuple[object, ...]


@dataclass(frozen=True)
class Sheet:
    """The rows under a header. `without(numbers)` gives the file's bytes, less the rows with those numbers."""

    name: str
    columns: tuple[str, ...]
    rows: Sequence[Row]
    without: Callable[[Collection[int]], bytes]

    def error(self, row: Row, cause: object) -> InputError:
        return InputError(f"{self.name}, row {row.number}: {cause}")


def read_sheet(path: PathLike, is_known: IsKnown, wanted: str) -> Sheet:
    """The table in a file. `wanted` names, for the error, the columns that `is_known` looks for."""
    name, data = str(path), read_bytes(path, MAX_TABLE_BYTES)
    if data.startswith(_XLS_MAGIC):
        raise InputError(f"{name} is an old or password-protected Excel file; save it as xlsx or CSV")
    if data.startswith(_GZIP_MAGIC):
        data = _gunzip(data, name)
    sheet = (_from_workbook if data.startswith(_ZIP_MAGIC) else _from_text)(data, name, is_known)
    if sheet is None:
        raise InputError(f"{name} has no header row with {wanted}")
    return sheet


def _gunzip(data: bytes, name: str) -> bytes:
    import gzip

    try:
        plain = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_TABLE_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name} is a broken gzip file: {error}") from None
    if len(plain) > MAX_TABLE_BYTES:
        raise InputError(f"{name} unpacks to more than the limit of {format_bytes(MAX_TABLE_BYTES)}")
    return plain


def _tidy(cells: Iterable[object]) -> list[object]:
    return [cell.strip() if isinstance(cell, str) else "" if cell is None else cell for cell in cells]


def _best_header(rows: Iterable[Sequence[object]], is_known: IsKnown) -> tuple[int, int]:
    """How many known names the likeliest header holds, and how many rows come before it."""
    searched = islice(rows, _ROWS_SEARCHED_FOR_HEADER)
    counts = [sum(bool(isinstance(cell, str) and cell and is_known(cell)) for cell in _tidy(row)) for row in searched]
    return (max(counts), counts.index(max(counts))) if counts else (0, 0)


def _under_header(name: str, rows: Iterator[Row], without: Callable[[Collection[int]], bytes]) -> Sheet:
    """Columns with no name, such as a margin or pandas' index, are left out; a value past the last one is an error."""
    header = _tidy(next(rows).cells)
    named = [index for index, cell in enumerate(header) if cell != ""]
    width, body = named[-1] + 1, list[Row]()
    sheet = Sheet(name, tuple(str(header[index]) for index in named), body, without)
    for row in rows:
        cells = _tidy(row.cells)
        if cells == header or all(cell == "" for cell in cells) or _COMMENT.match(str(cells[0])):
            continue
        if extra := [cell for cell in cells[max(width, len(header)) :] if cell != ""]:
            raise sheet.error(row, f"{quoted(extra[0])} lies beyond the header's {width} columns")
        if len(body) == MAX_ROWS:
            raise InputError(f"{name} has more than the limit of {MAX_ROWS:,} rows; split it")
        cells += [""] * (width - len(cells))
        body.append(Row(row.number, tuple([cells[index] for index in named])))
    return sheet


def _from_workbook(data: bytes, name: str, is_known: IsKnown) -> Sheet | None:
    with workbooks.opened(data, name, MAX_TABLE_BYTES) as sheets:
        headers = {title: _best_header(rows(), is_known) for title, rows in sheets.items()}
        most = max((count for count, _ in headers.values()), default=0)
        if not most:
            return None
        title, *others = (title for title, (count, _) in headers.items() if count == most)
        if others:
            raise InputError(f"{name} has a table on both {quoted(title)} and {quoted(others[0])}; keep one sheet")
        rows = (Row(number, cells) for number, cells in enumerate(sheets[title](), start=1))
        below = islice(rows, headers[title][1], None)
        return _under_header(name, below, lambda numbers: workbooks.without_rows(data, title, numbers))


def _from_text(data: bytes, name: str, is_known: IsKnown) -> Sheet | None:
    text, encoding = decode_exactly(data, name)
    mark = BYTE_ORDER_MARK * text.startswith(BYTE_ORDER_MARK)
    lines = io.StringIO(text[len(mark) :], newline="").readlines()
    if len(lines) > MAX_ROWS + _ROWS_SEARCHED_FOR_HEADER and sum(map(_has_content, lines)) > MAX_ROWS + 1:
        raise InputError(f"{name} has more than the limit of {MAX_ROWS:,} rows; split it")
    headers = {each: _best_header((_split(line, each) for line in lines), is_known) for each in _SEPARATORS}
    separator = max(headers, key=lambda each: headers[each][0])
    known, skipped = headers[separator]
    if not known:
        return None
    last_lines: dict[int, int] = {}  # of the rows whose quoted cells span several lines

    def rows() -> Iterator[Row]:
        reader = csv.reader(islice(lines, skipped, None), delimiter=separator, skipinitialspace=True)
        number = skipped + 1
        try:
            for cells in reader:
                last = skipped + reader.line_num
                if last > number:
                    if "".join(lines[number - 1 : last]).count('"') % 2:
                        raise InputError(f"{name}, row {number}: a quotation mark is never closed")
                    last_lines[number] = last
                yield Row(number, tuple(cells))
                number = last + 1
        except csv.Error as error:
            raise InputError(f"{name}, row {number}: {error}") from None

    def without(numbers: Collection[int]) -> bytes:
        dropped = {line for number in numbers for line in range(number, last_lines.get(number, number) + 1)}
        kept = (line for number, line in enumerate(lines, start=1) if number not in dropped)
        return (mark + "".join(kept)).encode(encoding)

    return _under_header(name, rows(), without)


def _has_content(line: str) -> bool:
    return bool(line.strip(_SEPARATORS + "\r\n"))


def _split(line: str, separator: str) -> list[str]:
    with suppress(csv.Error):
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return []
