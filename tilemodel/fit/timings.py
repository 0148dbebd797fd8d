"""A file of measured times as arrays, and the regret of any way of ranking its rows."""

import math
import random
import re
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilemodel.core.errors import InputError, fold, quoted
from tilemodel.core.files import PathLike
from tilemodel.core.sizes import parse_size
from tilemodel.formats.sources import read_source
from tilemodel.formats.tables import read_sheet
from tilemodel.models.speed.work import Peaks, Work
from tilemodel.tuning.shapes import is_problem_column, problem_in
from tilemodel.tuning.work import Config, Matmul, count_work

Floats = NDArray[np.float64]
_NEEDED = (*Config._fields, "time_us")
_DEFAULTS = {"dtype": "float16", "trans_a": False, "trans_b": False}
_COMMA_OF_EITHER_KIND = re.compile(r"[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Timings:
    """One entry for each row. `groups` numbers the problems from 0, and a problem's rows are adjacent."""

    problems: list[Matmul]
    configs: list[Config]
    times_us: Floats
    groups: NDArray[np.intp]

    @cached_property
    def starts(self) -> NDArray[np.intp]:
        return np.flatnonzero(np.diff(self.groups, prepend=-1))

    def least(self, values: Floats) -> Floats:
        """For each row, the least of `values` among the rows of its problem."""
        return np.minimum.reduceat(values, self.starts)[self.groups]

    def where(self, chosen: NDArray[np.bool_]) -> "Timings":
        rows = np.flatnonzero(chosen)
        groups = np.unique(self.groups[rows], return_inverse=True)[1]
        return Timings([self.problems[i] for i in rows], [self.configs[i] for i in rows], self.times_us[rows], groups)

    def folds(self, count: int) -> NDArray[np.intp]:
        """For each row, a number below `count` that depends only on M, N and K, so that no shape is on both sides."""
        shapes = sorted({problem[:3] for problem in self.problems}, key=lambda shape: zlib.crc32(repr(shape).encode()))
        fold_of = {shape: index % count for index, shape in enumerate(shapes)}
        return np.array([fold_of[problem[:3]] for problem in self.problems])

    def work(self, peaks: Peaks, *, triton: bool) -> Work:
        """The work of every row at once: each number is an array."""
        rows = [count_work(*row, peaks, triton=triton) for row in zip(self.problems, self.configs, strict=True)]
        work: Work = _fieldwise(lambda *values: np.array(values, dtype=float), *rows)
        return work

    def regrets(self, costs: Floats, picks: int) -> Floats:
        """For each problem, the best time among the `picks` rows of least cost, over the best time of all."""
        times = self.times_us[np.lexsort((costs, self.groups))]
        is_picked = np.arange(len(times)) - self.starts[self.groups] < picks
        return (self.least(np.where(is_picked, times, np.inf)) / self.least(times))[self.starts]

    def regret(self, costs: Floats) -> dict[str, float]:
        """Geometric means over the problems."""
        picks = {"first_pick": 1, "best_of_five": 5}
        return {name: round(float(np.exp(np.log(self.regrets(costs, n)).mean())), 4) for name, n in picks.items()}


def _fieldwise(function: Callable[..., Any], *records: Any) -> Any:
    """A record of the same form as `records`, which are nested tuples, with `function` of each field's values."""
    if not isinstance(first := records[0], tuple):
        return function(*records)
    return getattr(type(first), "_make", tuple)(_fieldwise(function, *fields) for fields in zip(*records, strict=True))


def rows_of(work: Work, chosen: NDArray[np.bool_]) -> Work:
    fewer: Work = _fieldwise(lambda values: values[chosen], work)
    return fewer


def read_timings(path: PathLike) -> Timings:
    """Rows with M, N, K, a configuration and time_us. An infinite time marks a run that failed, and is left out."""
    known = {*map(fold, _NEEDED), "problem"}
    sheet = read_sheet(
        read_source(path), lambda name: fold(name) in known or is_problem_column(name), ", ".join(_NEEDED)
    )
    folded = [fold(name) for name in sheet.columns]
    if unclear := [name for name in _NEEDED if folded.count(fold(name)) != 1]:
        raise InputError(f"{path} needs exactly one column named {unclear[0]}")
    *config_columns, time_column = (folded.index(fold(name)) for name in _NEEDED)
    by_problem: dict[tuple[Matmul, object], list[tuple[Config, float]]] = {}
    for row in sheet.rows:
        problem = problem_in(sheet, row, _DEFAULTS)
        try:
            cells = zip(Config._fields, (row.cells[column] for column in config_columns), strict=True)
            config = Config(*(parse_size(cell, name, minimum=int(name != "num_stages")) for name, cell in cells))
            time_us = _time(row.cells[time_column])
        except InputError as error:
            raise sheet.error(row, error) from None
        if math.isfinite(time_us):
            label = row.cells[folded.index("problem")] if "problem" in folded else None
            by_problem.setdefault((problem, label), []).append((config, time_us))
    if not by_problem:
        raise InputError(f"{path} has no rows with a finite time")
    rng = random.Random(0)  # ties must not profit from the file's order
    rows = [
        (problem, config, time_us, group)
        for group, ((problem, _), runs) in enumerate(by_problem.items())
        for config, time_us in rng.sample(sorted(runs), len(runs))
    ]
    problems, configs, times_us, groups = zip(*rows, strict=True)
    return Timings(list(problems), list(configs), np.array(times_us), np.array(groups))


def _time(cell: object) -> float:
    """A time with either decimal mark. Where it has both a comma and a point, the later is the decimal one."""
    text = "".join(str(cell).split())
    if _COMMA_OF_EITHER_KIND.fullmatch(text):
        raise InputError(f"the comma in time_us {quoted(cell)} may mark decimals or thousands; use a decimal point")
    decimal_mark, thousands_mark = (",", ".") if text.rfind(",") > text.rfind(".") else (".", ",")
    try:
        if (time_us := float(text.replace(thousands_mark, "").replace(decimal_mark, "."))) > 0:
            return time_us
    except ValueError:
        pass
    raise InputError(f"time_us must be a positive number, not {quoted(cell)}")
