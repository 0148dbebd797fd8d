"""Shared memory that the compiler allocates without being asked (src/backend/common/op/reduce.h, gemm_fma.py)."""

from __future__ import annotations

from tilemodel.hardware.targets import WARP_THREADS
from tilemodel.kernel.buffers import FRAGMENT, SHARED, Buffer
from tilemodel.kernel.fragments.digits import Digits, Irregular, compose
from tilemodel.kernel.fragments.failures import ColumnReduction, OddReduction
from tilemodel.kernel.fragments.ownership import Ownership
from tilemodel.kernel.fragments.reducers import block_wide, is_butterfly
from tilemodel.kernel.fragments.solver import Solution
from tilemodel.kernel.fragments.steps import FinalizeStep, ReduceStep
from tilemodel.kernel.ir import Gemm


def workspaces(step: ReduceStep | FinalizeStep, solution: Solution) -> tuple[Buffer, ...]:
    """Threads of one warp exchange values by shuffles. Each exchange that crosses warps gets a slot for every thread.

    Raises `Irregular` if the layout that decides this cannot be told.
    """
    source = step.source if isinstance(step, ReduceStep) else step.reducer
    try:
        exchanges = (
            _reduce_exchanges(step, solution) if isinstance(step, ReduceStep) else _final_exchanges(step, solution)
        )
    except Irregular:
        if step.threads <= WARP_THREADS:
            return ()
        raise
    if not is_butterfly(exchanges):
        raise OddReduction(step.statement, source)
    batch = getattr(step.statement, "options", {}).get("batch") or 1
    return tuple(
        Buffer("workspace", (step.threads * batch,), step.destination.dtype, SHARED, step.statement.line)
        for _, extent, stride in exchanges
        if extent * stride > WARP_THREADS
    )


def _reduce_exchanges(step: ReduceStep, solution: Solution) -> Digits:
    layout = solution.fragments.get(step.source.storage)
    if layout is None:
        raise Irregular
    if _defeats_prover(step, layout, solution):
        raise ColumnReduction(step.statement, step.source)
    return compose(step.reduced, layout.digits)


def _defeats_prover(step: ReduceStep, layout: Ownership, solution: Solution) -> bool:
    """The check at reduce.h:544 is true of every accumulator, but its proof runs out on these (found by trial)."""
    if layout.role != "accumulator" or layout.origin is None:
        return False
    plan = solution.program.plans[layout.origin]
    rows, columns = plan.request.m, plan.request.n
    is_down_columns = step.reduced == ((1, rows, columns),)
    if not (is_down_columns and plan.warp_partition and solution.program.version.fails_on_column_reduction):
        return False
    m_warp, n_warp = plan.warp_partition
    if m_warp == 1:
        return rows >= 128 and columns // n_warp >= 32
    return columns // n_warp > 8 and (rows >= 128 or rows // m_warp >= 32)


def _final_exchanges(step: FinalizeStep, solution: Solution) -> Digits:
    wide = block_wide(step.threads)
    plan = solution.partials.get(step.reducer, wide)
    if solution.program.pass_configs.get("tl.reducer_force_baseline"):
        return wide.exchanges
    if plan is None:
        raise Irregular
    result = solution.fragments.get(step.destination)
    return wide.exchanges if result and not result.within(plan.owners) else plan.exchanges


def fma_stages(gemm: Gemm) -> tuple[Buffer, ...]:
    """Without tensor cores, a thread needs whole rows and columns, so an operand in registers goes through memory."""
    return tuple(
        Buffer(name, region.extents[-2:], region.buffer.dtype, SHARED, gemm.line)
        for name, region in (("A_stage", gemm.a), ("B_stage", gemm.b))
        if region.buffer.scope == FRAGMENT
    )
