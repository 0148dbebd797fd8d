"""The nearest changes that make a kernel lower and fit: to its arguments, or else to numbers in its source."""

from __future__ import annotations

import heapq
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, islice
from math import inf
from typing import Any, NamedTuple

from tilemodel.api.kernel.report import KernelReport
from tilemodel.api.source_edits import Literal, diff, edited, literals_in
from tilemodel.core.errors import InputError
from tilemodel.core.reasons import Finding
from tilemodel.core.report import Table
from tilemodel.frontend import LimitReached, Reading, SourceFile
from tilemodel.frontend.run import MAX_STEPS
from tilemodel.frontend.settings import meaning
from tilemodel.hardware.targets import MAX_THREADS_PER_BLOCK, WARP_THREADS
from tilemodel.ir.buffers import FRAGMENT
from tilemodel.ir.statements import walk

MAX_SUGGESTIONS = 4
_MAX_ARGUMENTS = 12
_MAX_TRIES = 300
# The work that one search may do, in the reader's steps: about a second. So a larger kernel gets fewer tries.
_BUDGET_STEPS = 1_000_000
_STEPS_TO_LOWER_A_STATEMENT = 120
_STEPS_TO_LAY_OUT_A_FRAGMENT = 400
_CHARACTERS_PARSED_PER_STEP = 4
_SMALLEST_TILE_SIDE = 16
_FURTHER_STEP = 0.4  # moving an argument again costs less than touching another one
_SLACK = 1.3  # how far beyond the nearest answer the search goes on
# Arguments that say how the work is cut up. The others say what is computed, and are never changed.
_TILE = re.compile(r"(block|blk|tile)(?!s|.*(num|count))|blocksize|^b[a-z]$")
_THREADS = re.compile(r"threads?$")
_STAGES = re.compile(r"stages?$")

Changes = tuple[tuple[str, Any], ...]
# Reads a file with some arguments changed, and lowers it for each device in turn; in full, with a time, if asked.
Attempt = Callable[[SourceFile, Mapping[str, Any], bool], Iterable[tuple[Reading, Sequence[KernelReport]]]]


@dataclass(frozen=True)
class Suggestion:
    """Settings to change, and what the kernel then takes. `edits` are numbers in the source, which `diff` changes."""

    settings: dict[str, Any]
    shared_bytes: int | None
    launch_threads: int | None
    spills: bool
    edits: dict[str, int] = field(default_factory=dict)
    diff: str = ""
    time_us: float | None = None  # by the speed model, if there is a device

    _derived = ("flags",)

    @property
    def flags(self) -> str:
        return " ".join(f"--set {name}={value}" for name, value in self.settings.items())


def suggestion_table(suggestions: Sequence[Suggestion]) -> Table:
    rows = []
    for each in suggestions:
        edits = ", ".join(f"{name}={value}" for name, value in each.edits.items())
        change = "; ".join(filter(None, (each.flags, edits and f"in the source, {edits}")))
        rows.append(
            (change + " (spills registers)" * each.spills, each.shared_bytes, each.launch_threads, each.time_us)
        )
    width = 1 + max(sum(figure is not None for figure in row[1:]) for row in rows)  # an Ascend kernel has none
    columns = ("change", "shared bytes", "threads", "time, us")[:width]
    return Table(columns, [row[:width] for row in rows], "The nearest settings that lower and fit")


def _moves(name: str, value: Any) -> list[tuple[float, int]]:
    """Return the other values that an argument may take, each with its distance."""
    kind = meaning(name)
    if type(value) is not int or (kind.startswith(("num", "max")) and not _STAGES.search(kind) and "warps" not in kind):
        return []
    if _STAGES.search(kind):
        # Without any pipeline a kernel nearly always fits, and is nearly always slower.
        lower = [(value - stages + 2 * (stages == 0), stages) for stages in range(min(value - 1, 8), -1, -1)]
        return [(1 + _FURTHER_STEP * (steps - 1), stages) for steps, stages in (*lower, (3, value + 1))]
    if _THREADS.search(kind):
        least, most = WARP_THREADS, MAX_THREADS_PER_BLOCK
    elif kind.endswith("warps"):
        least, most = 1, MAX_THREADS_PER_BLOCK // WARP_THREADS
    elif _TILE.search(kind) and value > 0:
        least, most = (_SMALLEST_TILE_SIDE if value > _SMALLEST_TILE_SIDE // 2 else 1), max(2 * value, 16)
    else:
        return []
    powers = [1 << bits for bits in range(most.bit_length()) if least <= 1 << bits <= most]
    sides = [side for side in reversed(powers) if side < value][:4], [side for side in powers if side > value][:4]
    return [(1 + _FURTHER_STEP * steps, side) for ladder in sides for steps, side in enumerate(ladder)]


def tunable(arguments: Mapping[str, Any]) -> dict[str, list[tuple[float, int]]]:
    found = ((name, _moves(name, value)) for name, value in arguments.items())
    return dict(islice(((name, moves) for name, moves in found if moves), _MAX_ARGUMENTS))


def _nearest_first(moves: Mapping[str, list[tuple[float, int]]]) -> Iterator[tuple[float, Changes]]:
    names, order = list(moves), count()
    queue: list[tuple[float, int, int, Changes]] = [(0, 0, 0, ())]
    while queue:
        distance, _, first, changes = heapq.heappop(queue)
        if changes:
            yield distance, changes
        for place in range(first, len(names)):
            for step, value in moves[names[place]]:
                entry = (round(distance + step, 3), next(order), place + 1, (*changes, (names[place], value)))
                heapq.heappush(queue, entry)


class Search(NamedTuple):
    found: tuple[Suggestion, ...]
    why_none: str
    fix: str = ""

    def advise(self, reports: Iterable[KernelReport]) -> list[KernelReport]:
        """The reports, with what was found added to those that need it."""
        notes = () if self.found else (Finding("note", "no-suggestion", self.why_none, self.fix),)
        return [
            each if each.verdict == "works" else replace(each, suggestions=self.found, findings=each.findings + notes)
            for each in reports
        ]


def search(source: SourceFile, reading: Reading, attempt: Attempt) -> Search:
    """The source is touched only if no change of arguments works without spilling."""
    arguments = {name: value for name, value in reading.arguments.items() if name not in reading.constants}
    found = _Trials(source, attempt, {}).best(arguments)
    literals = literals_in(source.tree, reading.name)
    numbers = {name: places[0].value for name, places in literals.items() if name not in reading.arguments}
    if tunable(numbers) and all(each.spills for each in found):
        arguments |= numbers
        others = _Trials(source, attempt, {name: literals[name] for name in numbers}).best(arguments)
        found = others if others and not (found and others[0].spills) else found
    if searched := tunable(arguments):
        return Search(found, f"No nearby value of {', '.join(searched)} lowers and fits.")
    message = "The function has no argument or number for its tiles, stages or threads, so nothing was tried."
    return Search(found, message, "Give them names such as block_M and num_stages.")


class _Trials:
    def __init__(self, source: SourceFile, attempt: Attempt, literals: Mapping[str, list[Literal]]) -> None:
        self._source = source
        self._attempt = attempt
        self._literals = literals
        self._versions = {source.text: source}
        self._steps_left = _BUDGET_STEPS

    def best(self, values: Mapping[str, Any]) -> tuple[Suggestion, ...]:
        """Try changes, nearest first. One that only adds to a change that already works is skipped."""
        found: list[tuple[float, Suggestion]] = []
        spilling: list[tuple[float, Suggestion]] = []
        tries = 0
        for distance, changes in _nearest_first(tunable(values)):
            is_spent = tries == _MAX_TRIES or self._steps_left <= 0
            if is_spent or len(found) >= 2 * MAX_SUGGESTIONS or (found and distance > found[0][0] + _SLACK):
                break
            changed = dict(changes)
            is_needless = any({*known.settings, *known.edits} <= changed.keys() for _, known in found)
            if not is_needless:
                tries += 1
                if suggestion := self._try(changed):
                    (spilling if suggestion.spills else found).append((distance, suggestion))
        ranked = sorted(found or spilling, key=lambda pair: (pair[0], -(pair[1].shared_bytes or 0)))
        nearest = [each for _, each in ranked[: 2 * MAX_SUGGESTIONS]]
        timed = [self._try(each.settings | each.edits, in_full=True) or each for each in nearest]
        return tuple(sorted(timed, key=lambda each: each.time_us or inf)[:MAX_SUGGESTIONS])

    def _try(self, changes: dict[str, Any], in_full: bool = False) -> Suggestion | None:
        edits = {name: value for name, value in changes.items() if name in self._literals}
        settings = {name: value for name, value in changes.items() if name not in edits}
        text = edited(self._source.text, {place: edits[name] for name in edits for place in self._literals[name]})
        if text not in self._versions:
            self._versions[text] = self._source.with_text(text)
            self._steps_left -= len(text) // _CHARACTERS_PARSED_PER_STEP
        reports: list[KernelReport] = []  # for the first device, whose figures are shown
        has_spills = False
        try:
            for reading, lowered in self._attempt(self._versions[text], settings, in_full):
                statements = sum(1 for kernel in reading.kernels for _ in walk(kernel.body))
                self._steps_left -= reading.steps + _STEPS_TO_LOWER_A_STATEMENT * statements
                fragments = sum(buffer.scope == FRAGMENT for kernel in reading.kernels for buffer in kernel.buffers)
                self._steps_left -= _STEPS_TO_LAY_OUT_A_FRAGMENT * fragments
                if any(report.verdict != "works" for report in lowered):
                    return None
                reports = reports or list(lowered)
                has_spills |= any(each.code == "register-spill" for report in lowered for each in report.findings)
        except InputError as error:  # a value that this kernel cannot take
            self._steps_left -= MAX_STEPS if isinstance(error, LimitReached) else 0
            return None
        largest = max(reports, key=lambda report: report.shared_bytes or 0)
        time_us = sum(report.time.time_us for report in reports if report.time) or None
        patch = diff(self._source.text, text, self._source.path or "kernel.py") if edits else ""
        return Suggestion(settings, largest.shared_bytes, largest.launch_threads, has_spills, edits, patch, time_us)
