"""The rows of CSV or TSV text, each with the span that it came from, so that the rest can be written untouched."""

import csv
import re
from collections.abc import Collection, Iterator
from contextlib import suppress

from tilemodel.core.errors import InputError
from tilemodel.core.files import BYTE_ORDER_MARK, decode_exactly
from tilemodel.formats.sources import SEPARATORS, Source

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|\Z)")
_EMPTY_LINES = re.compile(rf"(?:[{SEPARATORS}\r\n]*(?:[\r\n]|\Z))?")

NumberedCells = tuple[int, tuple[object, ...]]


class _Cursor:
    """Gives the text a line at a time, and can leap over any number of empty rows."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.position = int(text.startswith(BYTE_ORDER_MARK))
        self.number = 1

    def __iter__(self) -> Iterator[str]:
        while self.position < len(self.text):
            line = _LINE.match(self.text, self.position)[0]  # type: ignore[index]
            self.position += len(line)
            self.number += 1
            yield line

    def skip_empty_rows(self) -> bool:
        """Return whether anything is left."""
        if empty := _EMPTY_LINES.match(self.text, self.position)[0]:  # type: ignore[index]
            self.position += len(empty)
            self.number += empty.count("\n") + empty.count("\r") - empty.count("\r\n")
        return self.position < len(self.text)


class DelimitedText:
    def __init__(self, source: Source) -> None:
        self._name = source.name
        self._text, self._encoding = decode_exactly(source.data, source.name)
        self._spans: dict[int, tuple[int, int]] = {}  # of the rows that were read, by number

    def lines(self, separator: str) -> Iterator[NumberedCells]:
        """Each line split on its own, so that a stray quotation mark in a title cannot swallow the header."""
        cursor = _Cursor(self._text)
        while cursor.skip_empty_rows():
            with suppress(csv.Error):
                reader = csv.reader([next(iter(cursor))], delimiter=separator, skipinitialspace=True)
                yield cursor.number - 1, tuple(next(reader))

    def rows(self, separator: str, first_number: int) -> Iterator[NumberedCells]:
        cursor = _Cursor(self._text)
        while cursor.skip_empty_rows() and cursor.number < first_number:
            next(iter(cursor))
        reader = csv.reader(cursor, delimiter=separator, skipinitialspace=True)
        while cursor.skip_empty_rows():
            number, start = cursor.number, cursor.position
            try:
                cells = next(reader)
            except csv.Error as error:
                raise InputError(f"{self._name}, row {number}: {error}") from None
            if cursor.number > number + 1 and self._text.count('"', start, cursor.position) % 2:
                raise InputError(f"{self._name}, row {number}: a quotation mark is never closed")
            self._spans[number] = start, cursor.position
            yield number, tuple(cells)

    def without(self, numbers: Collection[int]) -> bytes:
        cuts = [0, *(edge for number in sorted(numbers) for edge in self._spans[number]), len(self._text)]
        kept = (self._text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))
        return "".join(kept).encode(self._encoding)
