"""The cells of an xlsx file, and the same file less some rows. openpyxl is imported only when one is met."""

import io
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from tilemodel.core.errors import InputError
from tilemodel.core.sizes import format_bytes

Rows = Callable[[], Iterator[tuple[object, ...]]]


def _load(data: bytes, *, read_only: bool) -> Any:
    """A formula is read as the value that was saved with it."""
    import openpyxl

    return openpyxl.load_workbook(io.BytesIO(data), read_only=read_only, data_only=True)


def _rows_of(sheet: Any) -> Iterator[tuple[object, ...]]:
    sheet.reset_dimensions()  # some writers record a wrong size, which would cut the table short
    yield from sheet.iter_rows(values_only=True)


@contextmanager
def opened(data: bytes, name: str, limit_bytes: int) -> Iterator[dict[str, Rows]]:
    """A way to go through the rows of each sheet, by its title."""
    import zipfile

    try:
        if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()) > limit_bytes:
            raise InputError(f"{name} unpacks to more than the limit of {format_bytes(limit_bytes)}")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which hold no cells
            yield {sheet.title: partial(_rows_of, sheet) for sheet in _load(data, read_only=True).worksheets}
    except InputError:
        raise
    except ModuleNotFoundError:
        raise InputError(f"reading {name} needs openpyxl; install it, or save the sheet as CSV") from None
    except Exception as error:  # openpyxl reports a damaged file with whatever its parsers raise
        raise InputError(f"{name} is not a readable xlsx file: {error}") from None


def without_rows(data: bytes, title: str, numbers: Collection[int]) -> bytes:
    """The workbook with these rows of one sheet closed up. Cells keep their types, so text never becomes a formula."""
    from openpyxl.worksheet.cell_range import CellRange

    with warnings.catch_warnings(action="ignore"):
        workbook = _load(data, read_only=False)
    sheet = workbook[title]
    end, width, dropped = sheet.max_row + 1, sheet.max_column, sorted(numbers)
    # Each run of kept rows moves once. Deleting rows one by one would move every later row each time.
    for gap, (row, following) in enumerate(zip(dropped, [*dropped[1:], end], strict=False), start=1):
        if following > row + 1:
            sheet.move_range(CellRange(min_col=1, min_row=row + 1, max_col=width, max_row=following - 1), rows=-gap)
    if dropped:
        sheet.delete_rows(end - len(dropped), len(dropped))
    output = io.BytesIO()
    workbook.save(output)
    return output.getvalue()
