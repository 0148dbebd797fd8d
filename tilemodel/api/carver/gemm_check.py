"""What T.gemm does with a hint. Carver never asks it, so a hint can be a tile that does not compile."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from tilemodel.api.carver.findings import name_hints
from tilemodel.api.carver.ranking import CarverHint
from tilemodel.api.gemm.advice import diagnose
from tilemodel.api.gemm.fixes import Fix
from tilemodel.core.reasons import Finding
from tilemodel.core.sizes import format_shape
from tilemodel.hardware import DType
from tilemodel.hardware.versions import Version
from tilemodel.models.carver.rules import Question
from tilemodel.models.gemm.plan import GemmPlan, plan_gemm
from tilemodel.models.gemm.request import GemmRequest

# A textbook hint names no thread count, so it is refused only if all of these are. The usual ones come first.
_THREAD_COUNTS = (128, 256, 64, 32)
# What a hint's config, or `carve`, calls the fields of a GEMM.
_NAMES = {"m": "block_M", "n": "block_N", "k": "block_K", "a_dtype": "dtype", "b_dtype": "dtype"}


def _plan(hint: CarverHint, question: Question, version: Version) -> GemmPlan:
    m, n, k = (hint.config[key] for key in ("block_M", "block_N", "block_K"))
    problem, gpu, _ = question
    operands = (problem.dtype, problem.dtype, problem.accum_dtype)
    request = GemmRequest(
        m, n, k, *operands, gpu.target, trans_a=problem.trans_a, trans_b=problem.trans_b, version=version
    )
    counts = (hint.threads,) if hint.threads else _THREAD_COUNTS
    plans = [plan_gemm(request._replace(threads=threads)) for threads in counts]
    return next((plan for plan in plans if plan.works), plans[0])


def check_with_gemm(
    hints: Sequence[CarverHint], question: Question, version: Version
) -> tuple[list[CarverHint], list[Finding]]:
    """The hints with their `gemm` filled in, and one warning for each way in which some of them fail."""
    plans = [_plan(hint, question, version) for hint in hints]
    ranks_by_cause: dict[str | None, list[int]] = defaultdict(list)
    for rank, plan in enumerate(plans, start=1):
        if not plan.works:
            ranks_by_cause[plan.refusal.code if plan.refusal else None].append(rank)
    checked = [replace(hint, gemm=_outcome(plan)) for hint, plan in zip(hints, plans, strict=True)]
    return checked, [_warning(ranks, plans[ranks[0] - 1]) for ranks in ranks_by_cause.values()]


def _outcome(plan: GemmPlan) -> str:
    return plan.instruction if plan.works else "refused" if plan.refusal else "miscompiled"


def _describe(fix: Fix) -> str:
    values = {_NAMES.get(field, field): value for field, value in fix.changes.items()}
    typed = (f'{name}="{value}"' if isinstance(value, DType) else f"{name}={value}" for name, value in values.items())
    return f"{', '.join(typed)} (gives {fix.plan.instruction})"


def _warning(ranks: list[int], first: GemmPlan) -> Finding:
    (cause, fixes), request = next(diagnose(first)), first.request
    fix = f"Use {'; or '.join(map(_describe, fixes))}." if fixes else cause.fix
    code, verb = ("gemm-refuses-hint", "refuse") if first.refusal else ("gemm-miscompiles-hint", "miscompile")
    tile = f"{format_shape((request.m, request.n, request.k))} with {request.threads} threads"
    return Finding("warning", code, f"T.gemm would {verb} {name_hints(ranks)}. For {tile}: {cause.message}", fix)
