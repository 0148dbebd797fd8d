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
from tilemodel.core.files import PathLike, read_bytes
from tilemodel.formats.json_configs import is_json, read_json
from tilemodel.formats.tables import MAX_ROWS, MAX_TABLE_BYTES, read_sheet
from tilemodel.frontend.settings import is_size, parse_value

_DECIMAL_COMMA = re.compile(r"(\d+),0{1,2}")
_NAME_FIELD = re.compile(r"(?:^|,)(N|K|device_name|dtype)=([^,]+)")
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


def from_grid(grid: Any) -> ConfigList:
    """Every combination, with the last name varying fastest."""
    if not isinstance(grid, Mapping) or not grid:
        raise InputError(f"a grid maps names to lists of values, as in {{'block_M': [64, 128]}}, not {quoted(grid)}")
    axes = [values if isinstance(values, list | tuple | range) else [values] for values in grid.values()]
    if (count := prod(map(len, axes))) > MAX_ROWS:
        raise _too_many(f"the grid's {count:,}")
    return from_dicts(dict(zip(grid, values, strict=True)) for values in product(*axes))


def from_file(path: PathLike, is_argument: Callable[[str], bool]) -> ConfigList:
    """The format is told from the content. `is_argument` finds a table's header among its titles and notes."""
    name = str(path)
    if name.endswith((".pkl", ".pickle")):
        raise InputError(f"{name} is a pickle, which is never opened; give the best_config.json beside it")
    data = read_bytes(path, MAX_TABLE_BYTES)
    listed = _from_json(data, name) if is_json(data, name) else _from_table(path, is_argument)
    stated = dict(_NAME_FIELD.findall(os.path.basename(name).removesuffix(".json")))
    if "device_name" in stated:
        listed.device = stated.pop("device_name")
        listed.implied = {key: parse_value(value) for key, value in stated.items()}
    return listed


def _from_json(data: bytes, name: str) -> ConfigList:
    document = read_json(data, name)
    entries = document.entries
    listed = ConfigList([entry.config for entry in entries], without=document.without)
    listed.place = lambda index: f"{name}, {entries[index].place}"
    if any(entry.batch is not None for entry in entries):
        listed.implied_for = lambda index: {"M": entries[index].batch}
        listed.notes = (_TRITON_NOTE,)
    return listed


def _from_table(path: PathLike, is_argument: Callable[[str], bool]) -> ConfigList:
    sheet = read_sheet(path, is_argument, "an argument of the kernel, such as block_M or num_stages")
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
