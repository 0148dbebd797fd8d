"""Fragment layouts: which thread holds which element, whether the compiler finds such an assignment, and its cost."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from tilemodel.backends.cuda.layout_inference.doubts import doubt_about
from tilemodel.backends.cuda.layout_inference.failures import Failure, ShiftedIndex, TornView
from tilemodel.backends.cuda.layout_inference.program import Layouts, Program, Question
from tilemodel.backends.cuda.layout_inference.scratch import fma_stages, workspaces
from tilemodel.backends.cuda.layout_inference.shifts import (
    is_torn,
    leaves_holes,
    mixes_mirror,
    moves_threads,
    starts_inside_rows,
)
from tilemodel.backends.cuda.layout_inference.solver import Solution, solve
from tilemodel.backends.cuda.layout_inference.steps import LoopStep, Step
from tilemodel.core.reasons import Finding
from tilemodel.ir.buffers import Buffer
from tilemodel.ir.index_map import Irregular, count, element_count
from tilemodel.ir.layout import Layout
from tilemodel.ir.statements import Statement, Store, Unresolved


@dataclass(frozen=True, eq=False, repr=False)
class Fragments:
    """`scratch` lists the hidden shared buffers of each statement. `unknown` says why that list may be short."""

    layouts: Layouts
    scratch: dict[Statement, tuple[Buffer, ...]] = field(default_factory=dict)
    refusal: Finding | None = None
    unknown: Finding | None = None
    loops: dict[Statement, Layout | None] = field(default_factory=dict)  # and copies, if they touch a fragment
    roles: dict[Buffer, str | None] = field(default_factory=dict)  # as `Program.role` gives them
    forced: frozenset[Statement] = frozenset()  # the loops whose layout followed with no search
    steps: Sequence[Step] = ()
    walks: Sequence[tuple[Store, Buffer]] = ()  # the stores that index a fragment outside T.Parallel


@lru_cache(maxsize=16)  # the configurations of a sweep that share a tile share their statements
def infer_fragments(question: Question) -> Fragments:
    """Lay out the fragments of a kernel as it was written."""
    program = Program(question)
    plans = program.plans
    scratch: dict[Statement, tuple[Buffer, ...]] = {g: fma_stages(g) for g in plans if plans[g].selected == "fma"}
    solution, refusal, unknown = Solution(program, program.fixed), None, None
    try:
        solution = solve(program)
        for step in (*program.steps, *program.partial_fills()):
            try:
                if isinstance(step, LoopStep):
                    unknown = _check_uses(step, solution) or doubt_about(step, solution) or unknown
                elif buffers := workspaces(step, solution):
                    scratch[step.statement] = buffers
            except Irregular as irregular:
                unknown = unknown or _unknown_layout(step.statement, str(irregular))
    except Failure as failure:
        if failure.is_forced or all(type(statement) is not Unresolved for statement, _ in question.threads):
            refusal = failure.finding(plans)
    loops: dict[Statement, Layout | None] = {step.statement: layout for step, layout in solution.loops.items()}
    roles = {buffer: program.role(layout) for buffer, layout in solution.fragments.items()}
    forced = frozenset(step.statement for step in solution.forced)
    return Fragments(solution.fragments, scratch, refusal, unknown, loops, roles, forced, program.steps, program.walks)


def _check_uses(step: LoopStep, solution: Solution) -> Finding | None:
    """Raises a `Failure` over a use that the chosen layouts cannot serve. Returns a finding if that cannot be told."""
    for use in step.uses:
        storage = use.buffer.storage
        if use.is_common and use.buffer is storage:
            continue
        if not (layout := solution.fragments.get(storage)) or not layout.thread:
            continue
        if use.buffer.bits > storage.bits and layout.size * count(layout.thread) == element_count(storage.shape):
            if layout.thread[0][0] % (use.buffer.bits // storage.bits):
                raise TornView(step.statement, use.buffer)
        elif starts_inside_rows(step, use) and solution.authors.get(storage) is not step:
            if is_torn(step, use, layout) or (leaves_holes(use, layout) and solution.has_whole_use(storage)):
                raise ShiftedIndex(step.statement, use.buffer)
        elif moves_threads(step, use, layout):
            is_refused = solution.authors.get(storage) is not step and is_torn(step, use, layout)
            is_refused |= solution.program.is_filled(storage) and mixes_mirror(
                step, use, layout
            )  # the fill must undo it
            stays_in_rows = step.iterations < element_count(use.buffer.shape) or len(use.indices) == 1
            could_lead = stays_in_rows and not step.iterations % step.threads
            if is_refused and (layout.origin or (len(step.uses) == 1 and not could_lead)):
                raise ShiftedIndex(step.statement, use.buffer)
            if not layout.origin and (is_refused or len(step.uses) > 1):
                message = f"Whether some layout of {storage.name} suits this shifted index could not be worked out."
                fix = f"Keep {storage.name} in shared memory."
                return Finding("warning", "unknown-layout", message, fix, step.statement.line)
    return None


def _unknown_layout(statement: Statement, cause: str) -> Finding:
    if cause:
        return Finding("warning", "unknown-layout", cause, "Spread its rows over more warps.", statement.line)
    return Finding(
        "warning",
        "unknown-layout",
        "Which threads hold the values that are reduced here could not be worked out. If they lie in several warps, "
        "the compiler adds a few bytes of shared memory for each thread.",
        "Sizes that are powers of two, and plain loop variables as indices, are understood.",
        statement.line,
    )
