"""The cells of an xlsx file, and the same file less some rows. openpyxl is imported only when one is met."""

import io
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from tilemodel.core.errors import InputError
from tilemodel.formats.delimited import NumberedCells
from tilemodel.formats.sources import Source

_LAST_ROW = 2**20  # that a spreadsheet has


@dataclass(frozen=True)
class UnsavedFormula:
    """A formula that no spreadsheet has worked out, as when a script wrote the file."""

    cell: str
    formula: str

    def __str__(self) -> str:
        return self.formula


def _load(source: Source, *, read_only: bool) -> tuple[Any, Any]:
    """The workbook with the value that was saved for each formula, and with the formulas themselves."""
    import openpyxl

    # About styles and extensions, which hold no cells. `catch_warnings` is not safe among threads.
    warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
    load = partial(openpyxl.load_workbook, read_only=read_only)
    return load(io.BytesIO(source.data), data_only=True), load(io.BytesIO(source.data), data_only=False)


def _is_unsaved(saved: Any, written: Any) -> bool:
    return bool(written.data_type == "f" and saved.value is None and saved.data_type == "n")


def _rows_of(values: Any, formulas: Any) -> Iterator[NumberedCells]:
    for sheet in values, formulas:
        sheet.reset_dimensions()  # some writers record a wrong size, which would cut the table short
    for number, rows in enumerate(zip(values.iter_rows(), formulas.iter_rows(), strict=True), start=1):
        if number > _LAST_ROW:
            raise ValueError(f"it has a row past row {_LAST_ROW:,}")
        cells = tuple(
            UnsavedFormula(written.coordinate, str(written.value)) if _is_unsaved(saved, written) else saved.value
            for saved, written in zip(*rows, strict=True)
        )
        if any(cell is not None for cell in cells):
            yield number, cells


@contextmanager
def opened(source: Source) -> Iterator[dict[str, Callable[[], Iterator[NumberedCells]]]]:
    """A way to go through the rows of each sheet, by its title."""
    try:
        values, formulas = _load(source, read_only=True)
        yield {sheet.title: partial(_rows_of, sheet, formulas[sheet.title]) for sheet in values.worksheets}
    except InputError:
        raise
    except ModuleNotFoundError:
        raise InputError(f"reading {source.name} needs openpyxl; install it, or save the sheet as CSV") from None
    except Exception as error:  # openpyxl reports a damaged file with whatever its parsers raise
        raise InputError(f"{source.name} is not a readable xlsx file: {error}") from None


def without_rows(source: Source, title: str, numbers: Collection[int]) -> bytes:
    """The workbook with these rows of one sheet closed up. Cells keep their types, so text never becomes a formula."""
    from openpyxl.worksheet.cell_range import CellRange

    workbook, formulas = _load(source, read_only=False)
    for written in (cell for each in formulas.worksheets for row in each.iter_rows() for cell in row):
        if _is_unsaved(saved := workbook[written.parent.title][written.coordinate], written):
            saved.value = written.value
    sheet = workbook[title]
    end, width, dropped = sheet.max_row + 1, sheet.max_column, sorted(numbers)
    # Each run of kept rows moves once. Deleting rows one by one would move every later row each time.
    for gap, (row, following) in enumerate(zip(dropped, [*dropped[1:], end], strict=False), start=1):
        if following > row + 1:
            kept = CellRange(min_col=1, min_row=row + 1, max_col=width, max_row=following - 1)
            sheet.move_range(kept, rows=-gap, translate=True)
    if dropped:
        sheet.delete_rows(end - len(dropped), len(dropped))
    output = io.BytesIO()
    workbook.save(output)
    return output.getvalue()
