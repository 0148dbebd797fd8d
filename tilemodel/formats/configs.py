"""Lists of configurations: from a file in any of the formats that autotuners and people save, or from a grid."""

import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, product
from math import prod
from typing import Any

from tilemodel.core.errors import InputError, quoted
from tilemodel.core.files import PathLike
from tilemodel.core.values import plain_value, unique_keys
from tilemodel.formats.json_configs import read_json
from tilemodel.formats.sources import MAX_ROWS, Source, read_source
from tilemodel.formats.tables import read_sheet
from tilemodel.frontend.settings import is_size, parse_value
from tilemodel.hardware.dtypes import WEIGHT_ONLY_DTYPES, get_dtype, get_operand_dtype

_DECIMAL_COMMA = re.compile(r"(\d+),0{1,2}")
_NAME_FIELD = re.compile(r"(?:^|,)(N|K|device_name|dtype)=([^,]+)")
_WEIGHT_DTYPE_ARGUMENTS = ("bdtype", "wdtype", "weightdtype")
_NAME_ENDING = re.compile(r"(?:_down)?(?: \(\d+\))?\.json(?:\.gz)?$")  # SGLang's second GEMM; a browser's second copy
_TRITON_NOTE = (
    "This is a vLLM or SGLang file. Triton keeps num_stages - 1 copies of a tile where TileLang keeps num_stages, so "
    "the same configuration takes more shared memory here."
)


@dataclass
class ConfigList:
    """`place(i)` names configuration i for a message, and `without(indices)` is the file less those.

    `implied` and `implied_for(i)` are settings that the file states outside its configurations; a kernel that has no
    such argument ignores them.
    """

    configs: Sequence[Mapping[str, Any]]
    place: Callable[[int], str] = lambda index: f"configuration {index + 1}"
    without: Callable[[Collection[int]], bytes] | None = None
    implied: dict[str, Any] = field(default_factory=dict)
    implied_for: Callable[[int], dict[str, Any]] = lambda index: {}
    device: str | None = None
    notes: tuple[str, ...] = ()


def _too_many(count: str) -> InputError:
    return InputError(f"{count} configurations are more than the limit of {MAX_ROWS:,} at once; split the list")


def from_dicts(configs: Any) -> ConfigList:
    if isinstance(configs, Mapping) or not isinstance(configs, Iterable) or isinstance(configs, bytes):
        raise InputError(f"configs is a list of dicts or a file's path, not {quoted(configs)}")
    listed = ConfigList(list(islice(configs, MAX_ROWS + 1)))
    if len(listed.configs) > MAX_ROWS:
        raise _too_many("these")
    for index, config in enumerate(listed.configs):
        if not isinstance(config, Mapping) or not all(isinstance(key, str) for key in config):
            raise InputError(f"{listed.place(index)}: {quoted(config)} is not a dict of names and values")
    return listed


def _axis(values: Any) -> Collection[Any]:
    if isinstance(values, set | frozenset):
        return sorted(values, key=lambda value: (len(str(value)), str(value)))  # whatever the hash seed
    if isinstance(values, range | list | tuple):
        return values
    return plain if isinstance(plain := plain_value(values), list) else [plain]


def from_grid(grid: Any) -> ConfigList:
    """Every combination, with the last name varying fastest."""
    if not isinstance(grid, Mapping) or not grid:
        raise InputError(f"a grid maps names to lists of values, as in {{'block_M': [64, 128]}}, not {quoted(grid)}")
    axes = [_axis(values) for values in grid.values()]
    if (count := prod(map(len, axes))) > MAX_ROWS:
        raise _too_many(f"the grid's {count:,}")
    return from_dicts(dict(zip(grid, values, strict=True)) for values in product(*axes))


def from_file(path: PathLike, is_argument: Callable[[str], bool]) -> ConfigList:
    """The format is told from the content. `is_argument` finds a table's header among its titles and notes."""
    source = read_source(path)
    listed = _from_json(source) if source.kind == "json" else _from_table(source, is_argument)
    stated = dict(_NAME_FIELD.findall(_NAME_ENDING.sub("", os.path.basename(source.name))))
    if "device_name" in stated:
        listed.device = stated.pop("device_name")
        listed.implied = {key: parse_value(value) for key, value in stated.items()}
        if (weights := stated.get("dtype", "")) in WEIGHT_ONLY_DTYPES:
            activations = get_operand_dtype(weights)
            listed.implied["dtype"] = activations.name
            listed.implied |= dict.fromkeys(_WEIGHT_DTYPE_ARGUMENTS, get_dtype(weights).name)
            listed.notes += (f"With {weights} only the weights are {get_dtype(weights)}, so dtype is {activations}.",)
    return listed


def arguments_in(config: Mapping[str, Any], is_argument: Callable[[str], bool]) -> dict[str, Any]:
    """A configuration as plain values. Those of an inner object, such as Triton's "kwargs", come up beside the rest."""
    pairs: list[tuple[str, Any]] = []
    for key, value in plain_value(config).items():
        holds_arguments = isinstance(value, dict) and not is_argument(key) and any(map(is_argument, map(str, value)))
        pairs += arguments_in(value, is_argument).items() if holds_arguments else [(key, value)]
    return unique_keys(pairs)


def _from_json(source: Source) -> ConfigList:
    document = read_json(source)
    entries = document.entries
    listed = ConfigList([entry.config for entry in entries], without=document.without)
    listed.place = lambda index: f"{source.name}, {entries[index].place}"
    if any(entry.batch is not None for entry in entries):
        listed.implied_for = lambda index: {"M": entries[index].batch}
        listed.notes = (_TRITON_NOTE,)
    return listed


def _from_table(source: Source, is_argument: Callable[[str], bool]) -> ConfigList:
    sheet = read_sheet(source, is_argument, "an argument of the kernel, such as block_M or num_stages")
    sizes = [is_size(column) for column in sheet.columns]
    configs = []
    for row in sheet.rows:
        config: dict[str, Any] = {}
        for column, needed, cell in zip(sheet.columns, sizes, row.cells, strict=True):
            if cell == "":
                if needed:
                    raise sheet.error(row, f"{column} is empty")
            elif config.setdefault(column, value := _cell_value(cell, needed)) != value:
                raise sheet.error(row, f"{column} is given twice, as {quoted(config[column])} and {quoted(value)}")
        configs.append(config)
    return ConfigList(
        configs,
        lambda index: f"{sheet.name}, row {sheet.rows[index].number}",
        lambda indices: sheet.without({sheet.rows[index].number for index in indices}),
        notes=sheet.notes,
    )


def _cell_value(cell: object, holds_size: bool) -> Any:
    if not isinstance(cell, str):
        return cell if isinstance(cell, int | float) else str(cell)
    if cell.isascii() and cell.isdigit() and len(cell) < 20:
        return int(cell)
    if match := _DECIMAL_COMMA.fullmatch(cell):
        return int(match[1][:20])
    if cell.startswith("{"):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    value = parse_value(cell)
    # "1,024" is a number with a separator, not a tuple.
    is_plain = isinstance(value, int | float | str | None) or (
        cell[0] in "([{" and isinstance(value, tuple | list | dict)
    )
    return value if is_plain and not (holds_size and value is None) else cell
