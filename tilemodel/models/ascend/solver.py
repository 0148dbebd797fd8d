"""The least initiation interval (II) of a loop, and the fewest buffer versions that reach it.

TileLang hands these constraints to Z3 (ascend/transform/z3_scheduler.py). Nearly all have the form "this task starts
at least so long after that one", so longest paths solve them, and a loop of constraints that cannot be met shows what
must give: a longer II, or one more version of a buffer on it. The search tries both, cheapest first.
"""

from collections.abc import Iterator, Mapping, Sequence
from heapq import heappop, heappush
from itertools import combinations
from typing import NamedTuple

from tilemodel.core.sizes import ceil_div
from tilemodel.models.ascend.program import Allocation, Program, Task, refilled_by

FIXED = -1


class Wait(NamedTuple):
    """Task `after`, `distance` iterations later, starts at least `cycles` after task `before`.

    If `buffer` is not FIXED, the distance is instead that buffer's number of versions.
    """

    before: int
    after: int
    cycles: int
    distance: int = 0
    buffer: int = FIXED


class Floor(NamedTuple):
    """An II that no number of versions can get below."""

    kind: str  # "pipe" or "accumulator"
    name: str
    cycles: int
    tasks: tuple[Task, ...]


class Solution(NamedTuple):
    ii_cycles: int
    starts_cycles: list[int]
    versions: dict[str, int]  # of every buffer that the loop touches


class _Attempt(NamedTuple):
    """A point of the search. The order of the fields is the order of preference."""

    ii_cycles: int
    total_bytes: int
    versions: tuple[int, ...]
    orderings: tuple[Wait, ...]


def _share_hardware(first: Task, second: Task) -> bool:
    return first.cost.pipe == second.cost.pipe or (first.cost.uses_vector_port and second.cost.uses_vector_port)


def _earliest_starts(
    count: int, waits: Sequence[Wait], ii: int, versions: Sequence[int]
) -> tuple[list[int], list[Wait]]:
    """Bellman-Ford. Returns the start times and nothing else, or a loop of waits that cannot all be met."""
    lags = [(w.before, w.after, w.cycles - ii * (w.distance if w.buffer < 0 else versions[w.buffer]), w) for w in waits]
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
        self.tasks, self.repeats = program.loop, program.repeats
        self.buffers = program.buffers_of(self.tasks)
        self.capacities_bytes = capacities_bytes
        self.rotating = refilled_by(self.tasks)
        self.rivals = [
            (i, j)
            for (i, first), (j, second) in combinations(enumerate(self.tasks), 2)
            if _share_hardware(first, second)
        ]
        self.data_waits = [wait for index in range(len(self.buffers)) for wait in self._waits_on(index)]
        self.floors = sorted(self._floors(), key=lambda floor: -floor.cycles)

    def _waits_on(self, index: int) -> Iterator[Wait]:
        """A reader waits for the writer, and the writer may refill a version only when its readers are done."""
        name = self.buffers[index].name
        users = [(i, task) for i, task in enumerate(self.tasks) if name in task.reads or name in task.writes]
        for (i, first), (j, second) in combinations(users, 2):
            if (name in first.writes or name in second.writes) and not second.pads:
                yield Wait(i, j, first.cost.latency_cycles)
                if self.repeats:
                    yield Wait(j, i, second.cost.latency_cycles, buffer=index)

    def _floors(self) -> Iterator[Floor]:
        queues: dict[str, list[Task]] = {}
        for task in self.tasks:
            queues.setdefault("MTE2+MTE3" if task.cost.uses_vector_port else task.cost.pipe, []).append(task)
            for name in task.writes:
                if self.repeats and name not in self.rotating:
                    yield Floor("accumulator", name, task.cost.latency_cycles, (task,))
        for pipe, tasks in queues.items():
            yield Floor("pipe", pipe, sum(task.cost.ii_cycles for task in tasks), tuple(tasks))

    def _may_grow(self, index: int, versions: Sequence[int], most: int) -> bool:
        buffer = self.buffers[index]
        if versions[index] >= most or buffer.pinned_versions or buffer.name not in self.rotating:
            return False
        neighbours = zip(self.buffers, versions, strict=True)
        used = sum(other.size_bytes * count for other, count in neighbours if other.storage == buffer.storage)
        return used + buffer.size_bytes <= self.capacities_bytes[buffer.storage]

    def _slot(self, pair: tuple[int, int], starts: Sequence[int], ii: int) -> tuple[int, bool]:
        """After which later start of its rival the pair's second task runs, and whether it runs into the next."""
        first, second = (self.tasks[index].cost.ii_cycles for index in pair)
        turns, idle = divmod(starts[pair[1]] - starts[pair[0]] - first, ii)
        return turns, first + idle + second > ii

    def _follows(self, before: int, after: int, distance: int) -> Wait:
        return Wait(before, after, self.tasks[before].cost.ii_cycles, distance)

    def _relaxations(self, attempt: _Attempt, conflict: Sequence[Wait], most: int) -> Iterator[_Attempt]:
        """Every way to make room for a loop of waits: a longer II, or another version of a buffer on it."""
        ii, total_bytes, versions, orderings = attempt
        distance = sum(wait.distance if wait.buffer == FIXED else versions[wait.buffer] for wait in conflict)
        if distance > 0:
            yield _Attempt(ceil_div(sum(wait.cycles for wait in conflict), distance), total_bytes, versions, orderings)
        for index in (wait.buffer for wait in conflict):
            if index != FIXED and self._may_grow(index, versions, most):
                grown = (*versions[:index], versions[index] + 1, *versions[index + 1 :])
                yield _Attempt(ii, total_bytes + self.buffers[index].size_bytes, grown, orderings)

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
        floor, count = self.floors[0].cycles, len(self.tasks)
        # No version lives longer than every latency plus one II of queueing per task.
        most = min(num_stages, ceil_div(sum(task.cost.latency_cycles for task in self.tasks), floor) + count)
        # The tasks of one pipe start less than one II apart.
        mates = [(i, j) for i, j in self.rivals if self.tasks[i].cost.pipe == self.tasks[j].cost.pipe]
        waits = self.data_waits + [Wait(*order, 1, 1) for i, j in mates for order in ((i, j), (j, i))]
        frontier = [_Attempt(floor, 0, tuple(buffer.pinned_versions or 1 for buffer in self.buffers), ())]
        seen = set(frontier)
        while True:
            attempt = heappop(frontier)
            starts, conflict = _earliest_starts(
                count, [*waits, *attempt.orderings], attempt.ii_cycles, attempt.versions
            )
            followers = self._relaxations(attempt, conflict, most) if conflict else self._separations(attempt, starts)
            if not conflict and not followers:
                names = (buffer.name for buffer in self.buffers)
                return Solution(attempt.ii_cycles, starts, dict(zip(names, attempt.versions, strict=True)))
            for follower in followers:
                if follower not in seen:
                    seen.add(follower)
                    heappush(frontier, follower)

    def held_cycles(self, name: str, solution: Solution) -> tuple[int, int]:
        """When the first iteration takes a version of the buffer, and when its last user is done with it."""
        timed = zip(self.tasks, solution.starts_cycles, strict=True)
        uses = [(start, start + task.cost.latency_cycles) for task, start in timed if name in task.reads + task.writes]
        return min(start for start, _ in uses), max(end for _, end in uses)

    def critical_chain(self, solution: Solution) -> list[tuple[Wait, Allocation | None]]:
        """The loop of waits that would break if the II were one cycle less, each with the buffer that it waits for."""
        waits = list(self.data_waits)
        for first, second in self.rivals:
            turns, _ = self._slot((first, second), solution.starts_cycles, solution.ii_cycles)
            waits += self._follows(first, second, -turns), self._follows(second, first, turns + 1)
        _, chain = _earliest_starts(len(self.tasks), waits, solution.ii_cycles - 1, list(solution.versions.values()))
        head = min(range(len(chain)), key=lambda index: solution.starts_cycles[chain[index].before])
        return [(w, None if w.buffer == FIXED else self.buffers[w.buffer]) for w in chain[head:] + chain[:head]]
