"""Loops that the compiler accepts or refuses by the luck of its prover, so that the model gives no answer."""

from __future__ import annotations

from math import inf

from tilemodel.backends.cuda.layout_inference.shifts import starts_inside_rows
from tilemodel.backends.cuda.layout_inference.solver import Solution
from tilemodel.backends.cuda.layout_inference.steps import LoopStep, ReduceStep, Use
from tilemodel.core.reasons import Finding
from tilemodel.ir.analysis import bounds, variables
from tilemodel.ir.expressions import Op, affine_parts
from tilemodel.ir.index_map import count, element_count


def doubt_about(step: LoopStep, solution: Solution) -> Finding | None:
    uses = step.uses + step.updates
    for use in uses if step.variables else ():
        layout = solution.fragments.get(use.buffer.storage)
        if layout and not layout.thread and use.access and _is_filled_serially(step, use, solution):
            message = (
                f"A serial loop fills {use.buffer.name}, which this loop spreads over neighbouring threads. The "
                "compiler often crashes on that, and whether it does here could not be worked out."
            )
            fix = f"Fill {use.buffer.name} with T.copy or a T.Parallel."
            return Finding("warning", "unknown-layout", message, fix, step.statement.line)
        if use in step.uses and _repeats_a_part(step, use) and not any(other.writes for other in step.uses):
            message = (
                f"This loop reads a part of {use.buffer.name} through a divided index. The compiler often crashes on "
                "that, and whether it does here could not be worked out."
            )
            fix = f"Make {use.buffer.name} as large as the part that is read, or keep it in shared memory."
            return Finding("warning", "unknown-layout", message, fix, step.statement.line)
        if use.is_common or (layout and not layout.thread):
            continue
        is_plain = use.indices == tuple(reversed(step.variables)) and not use.buffer.base
        is_alone = is_plain and len(uses) == 1
        # With plain indices, the fragment may take the loop's shape, and a reduction then sees other rows.
        has_other_rows = is_plain and step.extents[1:] != use.buffer.shape[1:] and _is_reduced(use, solution)
        if (has_other_rows or not is_alone) and _overruns(step, use):
            doubt, fix = "runs past the edge of {}", "Keep the loop and its indices within {}."
        elif has_other_rows and not is_alone and not (layout and layout.origin):
            doubt, fix = "uses only a part of each row of {}, which is also reduced", "Loop over all of {}."
        elif use.writes and not (layout and layout.origin) and _is_pieced_together(step, use, solution):
            doubt, fix = "fills only a part of {}", "Gather the parts in shared memory, and copy that to {}."
        elif use.writes and _merges_iterations(step, use):
            doubt, fix = "writes one element of {} in several iterations", "Loop over the elements of {} instead."
        elif len(uses) > 1 and layout and layout.origin and use.access and solution.loops.get(step) is None:
            doubt, fix = "uses only a part of {}, which a GEMM has laid out", "Keep {} in shared memory."
        else:
            continue
        message = f"This loop {doubt}, and whether the compiler then finds a layout could not be worked out."
        name = use.buffer.name
        return Finding("warning", "unknown-layout", message.format(name), fix.format(name), step.statement.line)
    return None


def _is_filled_serially(step: LoopStep, use: Use, solution: Solution) -> bool:
    """The search also tries this loop first, and must then invert the serial store's layout, which has copies."""
    is_stored = any(store.buffer is buffer is use.buffer for store, buffer in solution.program.walks)
    return is_stored and any(step.variables.get(variable, (0,))[0] == 1 for variable in variables(*use.indices))


def _repeats_a_part(step: LoopStep, use: Use) -> bool:
    """As `x[i, j // 2]` does. A loop that follows such a fragment may skip threads, and then has no inverse."""
    is_part = use.access is not None and count(use.access) < element_count(use.buffer.shape)
    divided = [term for index in use.indices for term in affine_parts(index)[0] if type(term) is Op]
    return is_part and not variables(*divided).isdisjoint(step.variables)


def _is_reduced(use: Use, solution: Solution) -> bool:
    users = solution.program.users.get(use.buffer, ())
    return any(type(step) is ReduceStep and step.source is use.buffer for step in users)


def _is_pieced_together(step: LoopStep, use: Use, solution: Solution) -> bool:
    """Whether the layout has to come from parts of rows, or from a part that is too small or moves at run time."""
    is_box = all(step.variables.keys() & variables(index) for index in use.indices) and not step.inner_variables
    is_part = is_box and 0 < step.iterations < element_count(use.buffer.shape)
    if not is_part or solution.has_whole_use(use.buffer.storage, writes=True):
        return False
    is_odd = step.iterations % step.threads > 0 or not variables(*use.indices) <= step.variables.keys()
    return starts_inside_rows(step, use) or (is_odd and _is_reduced(use, solution))


def _overruns(step: LoopStep, use: Use) -> bool:
    axes = zip(use.indices, use.buffer.shape, strict=True)
    spans = [(*bounds(index), size) for index, size in axes if variables(index) <= step.variables.keys()]
    return any(-inf < low < 0 or (isinstance(size, int) and size <= high < inf) for low, high, size in spans)


def _merges_iterations(step: LoopStep, use: Use) -> bool:
    return use.access is not None and count(use.access) < step.iterations and Op in map(type, use.indices)
