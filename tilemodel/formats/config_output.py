"""Writing configurations that came from no file, in the format that the output's name asks for."""

import csv
import io
import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from tilemodel.core.errors import InputError
from tilemodel.core.files import PathLike, plain_name
from tilemodel.core.report import printable
from tilemodel.core.values import plain_value

Configs = Sequence[Mapping[str, Any]]
_FORMULA_STARTS = ("=", "+", "-", "@")


def _rows(configs: Configs, columns: Sequence[str]) -> list[list[Any]]:
    cells = ([plain_value(config.get(column)) for column in columns] for config in configs)
    plain = ([cell if isinstance(cell, int | float | None) else printable(cell) for cell in row] for row in cells)
    return [list(map(printable, columns)), *plain]


def _as_text(separator: str, configs: Configs, columns: Sequence[str]) -> bytes:
    """A spreadsheet would run text that starts like a formula; after an apostrophe it stays text."""
    output = io.StringIO()
    csv.writer(output, delimiter=separator, lineterminator="\n").writerows(
        [f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(_FORMULA_STARTS) else cell for cell in row]
        for row in _rows(configs, columns)
    )
    return output.getvalue().encode(errors="backslashreplace")


def _as_workbook(configs: Configs, columns: Sequence[str]) -> bytes:
    import openpyxl

    workbook, output = openpyxl.Workbook(), io.BytesIO()
    sheet = workbook.worksheets[0]
    for number, row in enumerate(_rows(configs, columns), start=1):
        for column, value in enumerate(row, start=1):
            cell = sheet.cell(number, column, value)
            if isinstance(value, str):
                cell.data_type = "s"  # never a formula
    workbook.save(output)
    return output.getvalue()


def _lines(configs: Configs) -> list[str]:
    return [json.dumps(plain_value(config), default=str) for config in configs]


_WRITERS: dict[str, Callable[[Configs, Sequence[str]], bytes]] = {
    ".json": lambda configs, columns: ("[\n" + ",\n".join(f"  {line}" for line in _lines(configs)) + "\n]\n").encode(),
    ".jsonl": lambda configs, columns: "".join(f"{line}\n" for line in _lines(configs)).encode(),
    ".csv": partial(_as_text, ","),
    ".tsv": partial(_as_text, "\t"),
    ".xlsx": _as_workbook,
}


def writer_for(path: PathLike) -> Callable[[Configs, Sequence[str]], bytes]:
    ending = Path(plain_name(path)).suffix
    if ending not in _WRITERS:
        raise InputError(f"the output {path} must end in one of {', '.join(_WRITERS)}, which sets its format")
    return _WRITERS[ending]
