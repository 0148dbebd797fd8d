"""The least initiation interval (II) of a loop, and the fewest buffer versions that reach it.

TileLang hands these constraints to Z3 (tilelang/ascend/transform/z3_scheduler.py). Nearly all have the form "this task
starts at least so long after that one", so longest paths solve them, and a loop of them that cannot be met shows what
must give: a longer II, or one more version of a buffer on it. The search tries both, cheapest first.
"""

from collections.abc import Iterator, Mapping, Sequence
from heapq import heappop, heappush
from itertools import combinations
from typing import NamedTuple

from tilemodel.core.sizes import ceil_div
from tilemodel.models.ascend import rules
from tilemodel.models.ascend.program import Program, Task, refilled_by
from tilemodel.models.ascend.rules import Wait
from tilemodel.models.footprint.rules import budget


class Solution(NamedTuple):
    ii_cycles: int
    starts_cycles: list[int]
    versions: dict[str, int]  # of every buffer that the loop touches

    def held_cycles(self, name: str, loop: Sequence[Task]) -> tuple[int, int]:
        """When the first iteration takes a version of the buffer, and when its last user is done with it."""
        timed = zip(loop, self.starts_cycles, strict=True)
        uses = [(start, start + task.cost.latency_cycles) for task, start in timed if name in task.reads + task.writes]
        return min(start for start, _ in uses), max(end for _, end in uses)


class _Attempt(NamedTuple):
    """A point of the search. The order of the fields is the order of preference."""

    ii_cycles: int
    total_bytes: int
    versions: tuple[int, ...]
    orderings: tuple[Wait, ...]


def _earliest_starts(
    count: int, waits: Sequence[Wait], ii: int, versions: Mapping[str, int]
) -> tuple[list[int], list[Wait]]:
    """Bellman-Ford. Returns the start times and nothing else, or a loop of waits that cannot all be met."""
    lags = [(w.before, w.after, w.cycles - ii * versions.get(w.buffer, w.distance), w) for w in waits]
    starts = [0] * count
    delayed_by: dict[int, Wait] = {}
    for _ in range(count):
        task = None
        for before, after, lag, wait in lags:
            if starts[before] + lag > starts[after]:
                starts[after], delayed_by[after], task = starts[before] + lag, wait, after
        if task is None:
            return starts, []
    trail: list[Wait] = []
    while (wait := delayed_by[task]) not in trail:  # type: ignore[index]
        trail.append(wait)
        task = wait.before
    return starts, trail[trail.index(wait) :][::-1]


class LoopProblem:
    """The constraints of one pipelined loop whose buffers fit at least once."""

    def __init__(self, program: Program, capacities_bytes: Mapping[str, int]) -> None:
        self.tasks = program.loop
        self.buffers = {buffer.name: buffer for buffer in program.buffers_of(self.tasks)}
        self.capacities_bytes = capacities_bytes
        self.rotating = refilled_by(self.tasks)
        resources = [task.cost.resource for task in self.tasks]
        self.rivals = [(i, j) for i, j in combinations(range(len(resources)), 2) if resources[i] == resources[j]]
        self.data_waits, self.floor = list(rules.waits(program)), rules.highest_floor(program)

    def _may_grow(self, name: str, versions: Mapping[str, int], most: int) -> bool:
        buffer = self.buffers[name]
        if versions[name] >= most or buffer.pinned_versions or name not in self.rotating:
            return False
        used_bytes = budget((other.storage, other.size_bytes, versions[other.name]) for other in self.buffers.values())
        return used_bytes[buffer.storage] + buffer.size_bytes <= self.capacities_bytes[buffer.storage]

    def _slot(self, pair: tuple[int, int], starts: Sequence[int], ii: int) -> tuple[int, bool]:
        """After which later start of its rival the pair's second task runs, and whether it runs into the next."""
        first, second = (self.tasks[index].cost.ii_cycles for index in pair)
        turns, idle = divmod(starts[pair[1]] - starts[pair[0]] - first, ii)
        return turns, first + idle + second > ii

    def _follows(self, before: int, after: int, distance: int) -> Wait:
        return Wait(before, after, self.tasks[before].cost.ii_cycles, distance)

    def _relaxations(self, attempt: _Attempt, conflict: Sequence[Wait], most: int) -> Iterator[_Attempt]:
        """Every way to make room for a loop of waits: a longer II, or another version of a buffer on it."""
        versions = self._versions(attempt)
        distance = sum(versions.get(wait.buffer, wait.distance) for wait in conflict)
        if distance > 0:
            yield attempt._replace(ii_cycles=ceil_div(sum(wait.cycles for wait in conflict), distance))
        for name in (wait.buffer for wait in conflict):
            if name and self._may_grow(name, versions, most):
                grown = tuple((versions | {name: versions[name] + 1}).values())
                yield attempt._replace(total_bytes=attempt.total_bytes + self.buffers[name].size_bytes, versions=grown)

    def _versions(self, attempt: _Attempt) -> dict[str, int]:
        return dict(zip(self.buffers, attempt.versions, strict=True))

    def _separations(self, attempt: _Attempt, starts: Sequence[int]) -> list[_Attempt]:
        """Both ways to order the first two tasks that want the same hardware at the same time, if there are any."""
        for first, second in self.rivals:
            turns, collides = self._slot((first, second), starts, attempt.ii_cycles)
            if collides:
                options = self._follows(first, second, -turns - 1), self._follows(second, first, turns + 1)
                return [_Attempt(*attempt[:3], (*attempt.orderings, wait)) for wait in options]
        return []

    def solve(self, num_stages: int) -> Solution:
        """The least II with at most `num_stages` versions of a buffer, and among its schedules the smallest."""
        floor, count = self.floor.cycles, len(self.tasks)
        # No version lives longer than every latency plus one II of queueing per task.
        most = min(num_stages, ceil_div(sum(task.cost.latency_cycles for task in self.tasks), floor) + count)
        # The tasks of one pipe start less than one II apart.
        mates = [(i, j) for i, j in self.rivals if self.tasks[i].cost.pipe == self.tasks[j].cost.pipe]
        waits = self.data_waits + [Wait(*order, 1, 1) for i, j in mates for order in ((i, j), (j, i))]
        frontier = [_Attempt(floor, 0, tuple(buffer.pinned_versions or 1 for buffer in self.buffers.values()), ())]
        seen = set(frontier)
        while True:
            attempt = heappop(frontier)
            ii, versions = attempt.ii_cycles, self._versions(attempt)
            starts, conflict = _earliest_starts(count, [*waits, *attempt.orderings], ii, versions)
            followers = self._relaxations(attempt, conflict, most) if conflict else self._separations(attempt, starts)
            if not conflict and not followers:
                return Solution(ii, starts, versions)
            for follower in followers:
                if follower not in seen:
                    seen.add(follower)
                    heappush(frontier, follower)

    def critical_chain(self, solution: Solution) -> list[Wait]:
        """The loop of waits that would break if the II were one cycle less."""
        waits = list(self.data_waits)
        for first, second in self.rivals:
            turns, _ = self._slot((first, second), solution.starts_cycles, solution.ii_cycles)
            waits += self._follows(first, second, -turns), self._follows(second, first, turns + 1)
        _, chain = _earliest_starts(len(self.tasks), waits, solution.ii_cycles - 1, solution.versions)
        head = min(range(len(chain)), key=lambda index: solution.starts_cycles[chain[index].before])
        return chain[head:] + chain[:head]
