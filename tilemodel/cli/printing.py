"""A report on the terminal. Everything goes through rich's Text, so a user's brackets are never read as style."""

import sys
from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from tilemodel.core.report import Report, Table, printable

_PIPE_WIDTH = 120
_MAX_STYLED_ROWS = 500  # rich takes about a millisecond a row
_STYLE_BY_OPENING = {"error [": "red", "warning [": "yellow"}


def print_report(report: Report, notes: Iterable[str] = ()) -> None:
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every terminal's encoding has a user's characters
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH, highlight=False)
    _print(console, Report(report.title, [*report.blocks, *notes]))


def _print(console: Console, report: Report) -> None:
    console.print(Text(printable(report.title), style="bold"), soft_wrap=True)
    for part in report.parts():
        console.print()
        if isinstance(part, Report):
            _print(console, part)
        elif isinstance(part, Table):
            _print_table(console, part)
        else:
            style = next((style for opening, style in _STYLE_BY_OPENING.items() if part.startswith(opening)), "")
            console.print(Text(printable(part), style=style), soft_wrap=not console.is_terminal)


def _print_table(console: Console, table: Table) -> None:
    if len(table.rows) > _MAX_STYLED_ROWS:
        print(table.to_text())
        return
    if table.title:
        console.print(Text(printable(table.title), style="italic"), soft_wrap=True)
    styled = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, numeric in zip(table.columns, table.numeric_columns(), strict=True):
        styled.add_column(Text(printable(name)), justify="right" if numeric else "left", overflow="fold")
    for row in table.cells():
        styled.add_row(*map(Text, row))
    console.print(styled)
