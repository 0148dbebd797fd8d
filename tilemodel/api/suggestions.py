"""The nearest settings of a kernel's own arguments that lower and fit."""

from __future__ import annotations

import heapq
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

from tilemodel.api.kernel.report import KernelReport
from tilemodel.core.report import Table
from tilemodel.frontend.settings import meaning
from tilemodel.hardware.targets import MAX_THREADS_PER_BLOCK, WARP_THREADS

MAX_SUGGESTIONS = 4
_MAX_ARGUMENTS = 12
_SMALLEST_TILE_SIDE = 16
_FURTHER_STEP = 0.4  # moving an argument again costs less than touching another one
_SLACK = 1.3  # how far beyond the nearest answer the search goes on
# Arguments that say how the work is cut up. The others say what is computed, and are never changed.
_TILE = re.compile(r"(block|blk|tile)(?!s|.*(num|count))|blocksize|^b[a-z]$")
_THREADS = re.compile(r"threads?$")
_STAGES = re.compile(r"stages?$")

Changes = tuple[tuple[str, Any], ...]


@dataclass(frozen=True)
class Suggestion:
    """Settings to change, and what the kernel then takes."""

    settings: dict[str, Any]
    shared_bytes: int | None
    launch_threads: int | None
    spills: bool

    _derived = ("flags",)

    @property
    def flags(self) -> str:
        return " ".join(f"--set {name}={value}" for name, value in self.settings.items())


def spills(reports: Sequence[KernelReport]) -> bool:
    return any(finding.code == "register-spill" for report in reports for finding in report.findings)


def suggestion_table(suggestions: Sequence[Suggestion]) -> Table:
    rows = [(s.flags + " (spills registers)" * s.spills, s.shared_bytes, s.launch_threads) for s in suggestions]
    width = 3 if any(s.shared_bytes is not None for s in suggestions) else 1  # an Ascend kernel has neither figure
    columns = ("change", "shared bytes", "threads")[:width]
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


def suggest(
    arguments: Mapping[str, Any], attempt: Callable[[dict[str, Any]], Sequence[KernelReport]], tries: int
) -> tuple[Suggestion, ...]:
    """Try at most `tries` changes, nearest first. One that only adds to a change that already works is skipped."""
    found: list[Suggestion] = []
    spilling: list[Suggestion] = []
    distances: dict[str, float] = {}
    for distance, changes in _nearest_first(tunable(arguments)):
        if not tries or len(found) >= 2 * MAX_SUGGESTIONS or (found and distance > distances[found[0].flags] + _SLACK):
            break
        settings = dict(changes)
        if any(known.settings.keys() <= settings.keys() for known in found):
            continue
        tries -= 1
        reports = attempt(settings)
        if reports and all(report.verdict == "works" for report in reports):
            largest = max(reports, key=lambda report: report.shared_bytes or 0)
            suggestion = Suggestion(settings, largest.shared_bytes, largest.launch_threads, spills(reports))
            (spilling if suggestion.spills else found).append(suggestion)
            distances[suggestion.flags] = distance
    best = sorted(found or spilling, key=lambda s: (distances[s.flags], -(s.shared_bytes or 0)))
    return tuple(best[:MAX_SUGGESTIONS])
