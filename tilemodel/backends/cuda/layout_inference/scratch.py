"""Shared memory that the compiler allocates without being asked (src/backend/common/op/reduce.h, gemm_fma.py)."""

from __future__ import annotations

from tilemodel.backends.cuda.layout_inference.failures import (
    ColumnReduction,
    Failure,
    NarrowReduction,
    OddBatch,
    OddReduction,
    RowReduction,
    WideReducer,
)
from tilemodel.backends.cuda.layout_inference.program import Program
from tilemodel.backends.cuda.layout_inference.reducers import Partials, block_wide, is_butterfly
from tilemodel.backends.cuda.layout_inference.solver import Solution
from tilemodel.backends.cuda.layout_inference.steps import FinalizeStep, ReduceStep, pushed
from tilemodel.hardware.targets import WARP_THREADS
from tilemodel.ir.buffers import FRAGMENT, SHARED, Buffer
from tilemodel.ir.index_map import Irregular, compose
from tilemodel.ir.layout import Layout
from tilemodel.ir.statements import Gemm

_ROW_LANES = (1, 8, 4)  # eight rows of an accumulator lie four lanes apart
_MOST_WIDE_RESULTS = 256  # src/transform/reducer_plan_materialize.cc:1016


def workspaces(step: ReduceStep | FinalizeStep, solution: Solution) -> tuple[Buffer, ...]:
    """Threads of one warp exchange values by shuffles. Each exchange that crosses warps gets a slot for every thread.

    Raises `Irregular` if the layout that decides this cannot be told.
    """
    source = step.source if isinstance(step, ReduceStep) else step.reducer
    try:
        if isinstance(step, ReduceStep):
            results, exchanges = _reduce_plan(step, solution)
        else:
            results, exchanges = _final_plan(step, solution)
    except Irregular:
        if step.threads <= WARP_THREADS:
            return ()
        raise
    if not is_butterfly(exchanges):
        raise OddReduction(step.statement, source)
    batch = getattr(step.statement, "options", {}).get("batch") or 1
    if results.size % batch:
        raise OddBatch(step.statement, step.destination)
    if isinstance(step, FinalizeStep) and not results.thread and results.size > _MOST_WIDE_RESULTS:
        raise WideReducer(step.statement, source)
    crossings = [extent for _, extent, stride in exchanges if extent * stride > WARP_THREADS]
    is_narrow = isinstance(step, ReduceStep) and results.threads > step.threads
    if crossings and is_narrow and solution.program.target.has_named_barriers:
        raise NarrowReduction(step.statement, source)
    return tuple(
        Buffer("workspace", (step.threads * batch,), step.destination.dtype, SHARED, step.statement.line)
        for _ in crossings
    )


def _reduce_plan(step: ReduceStep, solution: Solution) -> Partials:
    layout = solution.fragments.get(step.source.storage)
    if layout is None:
        raise Irregular
    if failure := _failed_proof(step, layout, solution.program):
        raise failure(step.statement, step.source)
    return Partials(pushed(layout, step.kept, step.destination), compose(step.reduced, layout.thread))


def _failed_proof(step: ReduceStep, layout: Layout, program: Program) -> type[Failure] | None:
    """The check at reduce.h:544 is true of every accumulator, but its proof runs out on these (found by trial).

    Where the outcome follows no pattern, this raises `Irregular`.
    """
    if layout.origin is None or not program.version.fails_on_column_reduction:
        return None
    plan = program.plans[layout.origin]
    rows, columns, (m_warp, n_warp) = plan.request.m, plan.request.n, plan.warp_partition or (1, 1)
    warp_rows, warp_columns = rows // m_warp, columns // n_warp
    stacks_wgmmas = plan.selected == "wgmma" and warp_rows > 16
    if step.source.shape == (rows,) and layout.thread[:1] == (_ROW_LANES,):  # one value for each row
        return ColumnReduction if stacks_wgmmas else None
    if program.role(layout) != "accumulator":
        return None
    is_by_column, is_by_row = step.reduced == ((1, rows, columns),), step.reduced == ((1, columns, 1),)
    if m_warp == 1 and ((is_by_column and rows >= 128 and warp_columns > 32) or (is_by_row and rows >= 256)):
        raise Irregular("Where one warp holds this much of an accumulator, 0.1.15 refuses some reductions.")
    if is_by_row and n_warp == 4 and 64 < warp_columns < 128:
        raise Irregular("Where four warps share rows of this length, 0.1.15 refuses some reductions.")
    if is_by_row:
        return RowReduction if n_warp >= 4 and warp_columns > (64 if n_warp == 4 else 8) else None
    if m_warp == 1:
        is_too_tall = rows >= 128 and warp_columns >= 32
    else:
        is_too_tall = m_warp >= 8 or stacks_wgmmas or (warp_columns > 8 and (rows >= 128 or warp_rows >= 32))
    return ColumnReduction if is_by_column and is_too_tall else None


def _final_plan(step: FinalizeStep, solution: Solution) -> Partials:
    wide = block_wide(step.reducer, step.threads)
    plan = solution.partials.get(step.reducer, wide)
    if solution.program.pass_configs.get("tl.reducer_force_baseline"):
        return wide
    if plan is None:
        raise Irregular
    result = solution.fragments.get(step.destination)
    return wide if result and not result.within(plan.owners) else plan


def fma_stages(gemm: Gemm) -> tuple[Buffer, ...]:
    """Without tensor cores, a thread needs whole rows and columns, so an operand in registers goes through memory."""
    return tuple(
        Buffer(name, region.extents[-2:], region.buffer.dtype, SHARED, gemm.line)
        for name, region in (("A_stage", gemm.a), ("B_stage", gemm.b))
        if region.buffer.scope == FRAGMENT
    )
