"""Spread the fixed layouts, then search for the rest (src/transform/layout_inference/layout_inference.cc).

Statements that share fragments form a group. Where a group still has a choice, each of its loops in turn chooses first,
the others follow, and the attempt that spills least, then holds the fewest elements per thread, wins.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from tilemodel.backends.cuda.layout_inference.failures import (
    Clash,
    Failure,
    PartOfViewed,
    ShiftedIndex,
    SkewedRows,
    StridedIndex,
)
from tilemodel.backends.cuda.layout_inference.loops import (
    Known,
    deciding_use,
    first_clash,
    following,
    freely_chosen,
    known_uses,
    laid_out,
    spill_bytes,
)
from tilemodel.backends.cuda.layout_inference.program import Layouts, Program
from tilemodel.backends.cuda.layout_inference.reducers import Partials, block_wide, partials_of
from tilemodel.backends.cuda.layout_inference.shifts import starts_inside_rows
from tilemodel.backends.cuda.layout_inference.steps import FinalizeStep, LoopStep, ReduceStep, Step, pushed
from tilemodel.ir.buffers import Buffer
from tilemodel.ir.index_map import Irregular, Skewed, element_count
from tilemodel.ir.layout import Layout

MAX_FIRST_CHOOSERS = 48  # bounds the search, which is quadratic, on generated kernels


@dataclass(slots=True, eq=False, repr=False)
class Solution:
    """What is decided so far. None stands for a layout that this model cannot tell."""

    program: Program
    fragments: Layouts
    loops: dict[LoopStep, Layout | None] = field(default_factory=dict)
    partials: dict[Buffer, Partials | None] = field(default_factory=dict)
    reserved: frozenset[Buffer] = frozenset()  # only T.finalize_reducer may lay these out
    authors: dict[Buffer, Step] = field(default_factory=dict)  # the loop that laid each fragment out
    forced: frozenset[Step] = frozenset()  # the loops that had no choice

    def fork(self) -> Solution:
        fragments, loops, partials = self.fragments.copy(), self.loops.copy(), self.partials.copy()
        return Solution(self.program, fragments, loops, partials, self.reserved, self.authors.copy(), self.forced)

    def spread(self, steps: Iterable[Step], *, free: bool, widest: int | None = None) -> None:
        """Run `steps`, and again each step that is touched by what they decide."""
        queue = deque(steps)
        waiting = set(queue)
        while queue:
            step = queue.popleft()
            waiting.remove(step)
            for buffer in self._run(step, free, widest):
                is_partial = buffer not in self.fragments  # a reducer's readers wait for T.finalize_reducer
                for user in self.program.users[buffer]:
                    if user is not step and user not in waiting and (not is_partial or type(user) is FinalizeStep):
                        waiting.add(user)
                        queue.appendleft(user)
            widest = None

    def cost(self, group: list[Step]) -> tuple[bool, int, int]:
        """An attempt that this model cannot follow comes last, if other loops are there to trip the compiler too."""
        untold = [step for step in group if type(step) is LoopStep and self.loops.get(step, True) is None]
        is_doomed = any(self._is_checked(step) for step in untold)
        spilled = 0
        for step in group:
            if type(step) is LoopStep and (loop := self.loops.get(step)):
                traffic = 2 * loop.threads * loop.size
                spilled += traffic * spill_bytes(loop, known_uses(step, self.fragments))
        held = [*self.fragments.values(), *(plan.owners for plan in self.partials.values() if plan)]
        return is_doomed, spilled, sum(layout.size for layout in held if layout)

    def has_whole_use(self, storage: Buffer, *, writes: bool = False) -> bool:
        uses = (use for step in self.program.users.get(storage, ()) if type(step) is LoopStep for use in step.uses)
        return any(use.is_whole and use.writes >= writes and use.buffer.storage is storage for use in uses)

    def _has_other_name(self, buffer: Buffer) -> bool:
        steps = self.program.users[buffer.storage]
        named = [use.buffer for step in steps if type(step) is LoopStep for use in step.uses]
        named += (step.source for step in steps if type(step) is ReduceStep)
        return any(other.storage is buffer.storage and other is not buffer for other in named)

    def _is_checked(self, step: LoopStep) -> bool:
        users = (self.program.users[use.buffer.storage] for use in step.uses)
        return all(any(type(other) is LoopStep and other is not step for other in steps) for steps in users)

    def _run(self, step: Step, free: bool, widest: int | None) -> list[Buffer]:
        """Return the buffers that got a layout."""
        if isinstance(step, LoopStep):
            return self._run_loop(step, free, widest)
        if isinstance(step, ReduceStep):
            return self._run_reduce(step)
        if not free or step.destination in self.fragments or step.reducer not in self.partials:
            return []
        plan = self.partials[step.reducer]
        self.fragments[step.destination] = plan and plan.owners
        return [step.destination]

    def _run_reduce(self, step: ReduceStep) -> list[Buffer]:
        if step.source.storage not in self.fragments:
            return []
        source, destination = self.fragments[step.source.storage], step.destination.storage
        try:
            result = source and pushed(source, step.kept, destination)
        except Skewed:
            if source and not source.origin and self.has_whole_use(step.source.storage):
                raise SkewedRows(step.statement, step.source) from None
            result = None
        if destination not in self.fragments:
            self.fragments[destination] = result
            return [destination]
        if result and (held := self.fragments[destination]) and not held.within(result):
            raise Clash(step.statement, step.destination, held, result)
        return []

    def _run_loop(self, step: LoopStep, free: bool, widest: int | None) -> list[Buffer]:
        is_new = step not in self.loops
        if not is_new and not free:
            return []
        known = known_uses(step, self.fragments)
        if is_new and not self._choose(step, known, free, widest):
            return []
        loop = self.loops[step]
        if loop and (clash := first_clash(step, loop, known)):
            raise clash
        return self._lay_out_the_rest(step, loop) if is_new else []

    def _choose(self, step: LoopStep, known: Known, free: bool, widest: int | None) -> bool:
        try:
            if isinstance(given := step.statement.options.get("loop_layout"), Layout):
                self.loops[step] = given if given.threads else None
            elif source := deciding_use(step, known):
                self.loops[step] = following(step, *source)
            elif len(known) < len([use for use in step.uses if use.buffer.storage in self.fragments]):
                self.loops[step] = None
            elif free:
                self.loops[step] = freely_chosen(self.program, step, known, widest)
        except Irregular:
            self.loops[step] = None
        return step in self.loops

    def _lay_out_the_rest(self, step: LoopStep, loop: Layout | None) -> list[Buffer]:
        decided = []
        for use in step.uses:
            buffer = use.buffer.storage
            if buffer not in self.fragments and buffer not in self.reserved:
                if not use.is_whole and starts_inside_rows(step, use) and self.has_whole_use(buffer):
                    raise ShiftedIndex(step.statement, use.buffer)  # the rest of each row would run into the next
                is_plain = use.indices == tuple(reversed(step.variables))  # so it takes the loop's shape
                is_part = 0 < step.iterations < element_count(use.buffer.shape)
                if is_plain and is_part and self._has_other_name(use.buffer):
                    raise PartOfViewed(step.statement, use.buffer)
                try:
                    self.fragments[buffer] = loop and laid_out(step, use, loop)
                except Irregular:
                    self.fragments[buffer] = None
                self.authors[buffer] = step
                decided.append(buffer)
        for update in step.updates:
            try:
                plan = partials_of(step, update, loop) if loop else None
            except Skewed:
                if loop and not loop.origin:
                    raise SkewedRows(step.statement, update.buffer) from None
                plan = None
            if self.partials.setdefault(update.buffer, plan) != plan:
                self.partials[update.buffer] = plan and block_wide(update.buffer, step.threads)
            decided.append(update.buffer)
        return decided


def solve(program: Program) -> Solution:
    """Raises a `Failure` if the compiler finds no layouts."""
    program.fix_layouts()
    finals = frozenset([step.destination for step in program.steps if type(step) is FinalizeStep])
    solution = Solution(program, program.fixed.copy(), reserved=finals)
    solution.spread(program.steps, free=False)
    solution.forced = frozenset(solution.loops)
    if finals or any(type(step) is LoopStep and step not in solution.loops for step in program.steps):
        for group in _groups(program):
            solution = _search(solution, group)
    program.check_reductions_and_fills(solution.fragments)
    return solution


def _groups(program: Program) -> Iterable[list[Step]]:
    """The steps that share fragments, directly or through others. Groups and their steps are in program order."""
    group_of = {step: frozenset([step]) for step in program.steps}
    for users in program.users.values():
        merged = frozenset[Step]().union(*{group_of[step] for step in users})
        group_of.update(dict.fromkeys(merged, merged))
    ordered: dict[frozenset[Step], list[Step]] = {}
    for step, group in group_of.items():
        ordered.setdefault(group, []).append(step)
    return ordered.values()


def _search(start: Solution, group: list[Step]) -> Solution:
    undecided = [step for step in group if type(step) is LoopStep and step not in start.loops][:MAX_FIRST_CHOOSERS]
    if not undecided:
        return _attempt(start, group, group[0])
    attempts, failures = [], []
    for first in undecided:
        for widest in (None, 1) if first.updates and "coalesced_width" not in first.statement.options else (None,):
            try:
                attempts.append(_attempt(start.fork(), group, first, widest))
            except StridedIndex:  # the compiler does not catch this one
                raise
            except Failure as failure:
                failures.append(failure)
    if attempts:
        return min(attempts, key=lambda attempt: attempt.cost(group)) if len(attempts) > 1 else attempts[0]
    finals = [step for step in group if type(step) is FinalizeStep]
    if not finals:
        raise failures[0]
    for final in finals:
        start.fragments.setdefault(final.destination, block_wide(final.destination, final.threads).owners)
    return _attempt(start, group, group[0])


def _attempt(solution: Solution, group: list[Step], first: Step, widest: int | None = None) -> Solution:
    solution.spread([first], free=True, widest=widest)
    for step in group:
        if step is not first:
            solution.spread([step], free=True)
    return solution
