"""Files that list GEMMs, and advice for each."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice

from tilemodel.core.errors import InputError, fold, quoted
from tilemodel.core.files import BYTE_ORDER_MARK, PathLike, decode_exactly, plain_name
from tilemodel.core.report import Record, Report
from tilemodel.core.sizes import MIB, counted, format_bytes, parse_size
from tilemodel.core.values import unique_keys
from tilemodel.formats.sources import JSON_LINES_ENDINGS, Source, read_source, too_many_rows
from tilemodel.formats.tables import Row, Sheet, read_sheet
from tilemodel.frontend.settings import meaning
from tilemodel.hardware import DType, Gpu
from tilemodel.hardware.versions import DEFAULT_VERSION, get_version
from tilemodel.models.speed.calibration import machine_for
from tilemodel.tuning.advice import Advice, advise_on
from tilemodel.tuning.work import Matmul, read_problem

MAX_SHAPES = 10_000
_MAX_JSON_BYTES = 16 * MIB
_MAY_DESCRIBE_THE_GEMM = re.compile(r"type|precision|trans|layout|batch", re.IGNORECASE)
_FIELDS = {fold(name): name for name in Matmul._fields} | {"transposea": "trans_a", "transposeb": "trans_b"}
_FIELDS |= dict.fromkeys(("adtype", "datatype"), "dtype")
_TRUTHS = {"1": True, "1.0": True, "true": True, "yes": True, "0": False, "0.0": False, "false": False, "no": False}


@dataclass(frozen=True)
class ShapesAdvice(Record):
    """Advice for each GEMM of a file, in its order. `notes` say what in the file was left out."""

    shapes: tuple[Advice, ...]
    notes: tuple[str, ...] = ()

    @property
    def exit_status(self) -> int:
        return max(each.exit_status for each in self.shapes)

    def report(self) -> Report:
        notes = dict.fromkeys([*self.notes, *(note for each in self.shapes for note in each.notes)])
        reports = [each.report(with_notes=False) for each in self.shapes]
        return Report(f"Advice for {counted(len(reports), 'shape')}", [*reports, " ".join(notes)])


def is_problem_column(name: str) -> bool:
    return meaning(name) in _FIELDS


def problem_in(sheet: Sheet, row: Row, defaults: Mapping[str, object]) -> Matmul:
    """The GEMM of one row. Columns of other names are passed over, and an empty cell takes its default."""
    try:
        given = unique_keys(
            (name, _TRUTHS.get(str(cell).casefold(), cell) if name.startswith("trans") else cell)
            for column, cell in zip(sheet.columns, row.cells, strict=True)
            if (name := _FIELDS.get(meaning(column))) and cell not in ("", None)
        )
        if missing := [side for side in "mnk" if side not in given]:
            raise InputError(f"{', '.join(missing)} must be given")
        return read_problem(**{**defaults, **given})
    except InputError as error:
        raise sheet.error(row, error) from None


def _json_rows(source: Source) -> Iterator[tuple[Sheet, Row]]:
    """A list of objects or of [m, n, k], or one of those on each line."""
    path = source.name
    if len(source.data) > _MAX_JSON_BYTES:
        raise InputError(f"{path} is larger than the limit of {format_bytes(_MAX_JSON_BYTES)}")
    text = decode_exactly(source.data, path)[0].removeprefix(BYTE_ORDER_MARK)
    if max(text.count("{"), text.count("[") - 1) > 4 * MAX_SHAPES:  # before any object is built
        raise too_many_rows(path, MAX_SHAPES)
    parse = partial(json.loads, object_pairs_hook=unique_keys)
    try:
        if plain_name(path).endswith(JSON_LINES_ENDINGS) or re.search(r"[\]}]\s*[\r\n]\s*[\[{]", text):
            entries = [parse(line) for line in re.split(r"[\r\n]", text) if line.strip()]
        else:
            entries = parse(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    for number, entry in enumerate(entries if isinstance(entries, list) else [entries], start=1):
        if isinstance(entry, list) and len(entry) == 3:
            entry = dict(zip("mnk", entry, strict=True))
        if not isinstance(entry, dict):
            raise InputError(f'{path}, row {number}: a shape is {{"m": 1, "n": 2, "k": 3}}, not {quoted(entry)}')
        yield Sheet(path, tuple(entry)), Row(number, tuple(entry.values()))


def read_shapes(path: PathLike, defaults: Mapping[str, object]) -> tuple[list[Matmul], tuple[str, ...]]:
    """The GEMMs of a file, and notes on what was left out."""
    source = read_source(path)
    if source.kind == "json":
        rows = list(islice(_json_rows(source), MAX_SHAPES + 1))
    else:
        sheet = read_sheet(source, is_problem_column, "m, n and k", MAX_SHAPES)
        rows = [(sheet, row) for row in sheet.rows]
    if len(rows) > MAX_SHAPES:
        raise too_many_rows(path, MAX_SHAPES)
    if not rows:
        raise InputError(f"{path} lists 0 shapes; give from 1 to {MAX_SHAPES:,} at once")
    others = dict.fromkeys(column for sheet, _ in rows for column in sheet.columns if not is_problem_column(column))
    notes = [f"The column {quoted(column)} is not used." for column in others if _MAY_DESCRIBE_THE_GEMM.search(column)]
    return [problem_in(sheet, row, defaults) for sheet, row in rows], (*rows[0][0].notes, *notes)


def advise_shapes(
    path: PathLike,
    *,
    dtype: str | DType = "float16",
    trans_a: bool = False,
    trans_b: bool = False,
    device: str | Gpu = "H100",
    top: int | str = 5,
    calibration: PathLike | None = None,
    tilelang_version: str = DEFAULT_VERSION.name,
) -> ShapesAdvice:
    """`advise` for each row of a file with columns m, n and k. Its dtype, trans_a and trans_b override these."""
    machine, version, count = machine_for(device, calibration), get_version(tilelang_version), parse_size(top, "top")
    problems, notes = read_shapes(path, {"dtype": dtype, "trans_a": trans_a, "trans_b": trans_b})
    return ShapesAdvice(tuple(advise_on(problem, machine, version, count) for problem in problems), notes)
