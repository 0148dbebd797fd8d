"""How a result describes itself: one report, shown as text, Markdown or JSON."""

import dataclasses
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

EXIT_FINE, EXIT_REFUSED, EXIT_BAD_INPUT, EXIT_UNKNOWN = range(4)

_MARKDOWN_SYNTAX = r"[\\`*\[\]<>|$~&#{}]|(?<!\w)_|_(?!\w)"
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_QUANTITY = re.compile(r"[-+?]?[\d,.]+( ?(B|KiB|MiB|%|x|us|ms))?|-?")


def printable(text: object) -> str:
    """`text` on one line, with nothing in it that a terminal would obey."""
    return _CONTROL_CHARACTERS.sub(" ", str(text))


def escape_markdown(text: object) -> str:
    return re.sub(_MARKDOWN_SYNTAX, r"\\\g<0>", printable(text))


def format_cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:,.2f}" if isinstance(value, float) else printable(value)


@dataclass(frozen=True)
class Table:
    """Rows of plain values under column names."""

    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    title: str = ""

    def cells(self) -> list[list[str]]:
        return [[format_cell(value) for value in row] for row in self.rows]

    def numeric_columns(self) -> list[bool]:
        """For each column, whether it holds only quantities, and so reads best aligned right."""
        cells = self.cells()
        return [all(_QUANTITY.fullmatch(row[index]) for row in cells) for index in range(len(self.columns))]

    def to_text(self) -> str:
        lines = [[printable(name) for name in self.columns], *self.cells()]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        pads = [str.rjust if numeric else str.ljust for numeric in self.numeric_columns()]
        body = [
            "  ".join(pad(cell, width) for pad, cell, width in zip(pads, line, widths, strict=True)).rstrip()
            for line in lines
        ]
        return "\n".join([printable(self.title), *body] if self.title else body)

    def to_markdown(self, escape: Callable[[str], str] = escape_markdown) -> str:
        rule = ["--:" if numeric else ":--" for numeric in self.numeric_columns()]
        header, *body = [[escape(cell) for cell in line] for line in (self.columns, *self.cells())]
        table = "\n".join(f"| {' | '.join(line)} |" for line in (header, rule, *body))
        return f"*{escape(self.title)}*\n\n{table}" if self.title else table

    _repr_markdown_ = to_markdown


@dataclass(frozen=True)
class Code:
    """Lines of source, shown as they are."""

    text: str
    language: str = "python"

    def to_text(self) -> str:
        return "\n".join(map(printable, self.text.split("\n")))

    def to_markdown(self) -> str:
        fence = "`" * max(3, self.text.count("`") + 1)
        return f"{fence}{self.language}\n{self.to_text()}\n{fence}"


@dataclass(frozen=True)
class Report:
    """A title, then paragraphs, tables and nested reports. All of its text is plain text, never markup."""

    title: str
    blocks: Sequence["str | Table | Code | Report"] = ()

    def parts(self) -> Iterator["str | Table | Code | Report"]:
        """The blocks that have something to show."""
        return (block for block in self.blocks if (block.rows if isinstance(block, Table) else block))

    def to_text(self) -> str:
        parts = (printable(part) if isinstance(part, str) else part.to_text() for part in self.parts())
        return "\n\n".join([printable(self.title), *parts])

    def to_markdown(self) -> str:
        parts = (escape_markdown(part) if isinstance(part, str) else part.to_markdown() for part in self.parts())
        return "\n\n".join([f"**{escape_markdown(self.title)}**", *parts])


class Named:
    """A dtype, target, device or release. Inside a result it stands as its name."""

    __slots__ = ()
    name: str

    def __str__(self) -> str:
        return self.name


class Record:
    """The base of every result. Subclasses are frozen dataclasses that write `report`."""

    __slots__ = ()

    # Properties that belong in the JSON beside the fields. A field whose name starts with "_" is left out.
    _derived: ClassVar[tuple[str, ...]] = ()

    def report(self) -> Report:
        raise NotImplementedError

    @property
    def exit_status(self) -> int:
        """What the command line exits with: 0 fine; 1 refused, too big or miscompiled; 3 unknown."""
        return EXIT_FINE

    def to_dict(self) -> dict[str, Any]:
        """The result as JSON-ready data, as `--json` prints it."""
        return _fields_as_json(self)

    def to_markdown(self) -> str:
        return self.report().to_markdown()

    def __str__(self) -> str:
        return self.report().to_text()

    def _repr_markdown_(self) -> str:
        return self.to_markdown()


def _fields_as_json(record: Any) -> dict[str, Any]:
    names = [field.name for field in dataclasses.fields(record) if not field.name.startswith("_")]
    return {name: as_json(getattr(record, name)) for name in (*names, *getattr(record, "_derived", ()))}


def as_json(value: object) -> Any:
    """`value` as JSON-ready data."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Named):
        return value.name
    if isinstance(value, Record):
        return value.to_dict()
    if dataclasses.is_dataclass(value):
        return _fields_as_json(value)
    if isinstance(value, Mapping):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return as_json(value._asdict())
    if isinstance(value, Sequence):
        return [as_json(item) for item in value]
    raise TypeError(f"{type(value).__name__} has no JSON form")
