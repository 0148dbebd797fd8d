"""Each GEMM of a kernel, put to the GEMM model."""

from __future__ import annotations

from functools import partial

from tilemodel.backends.cuda.lowered import Lowering
from tilemodel.backends.report import GemmDecision
from tilemodel.hardware.dtypes import get_dtype
from tilemodel.ir.buffers import FRAGMENT, SHARED, STATIC_SHARED, TMEM
from tilemodel.ir.statements import Gemm
from tilemodel.models.gemm.advice import findings_for, reason_for
from tilemodel.models.gemm.plan import GemmPlan, plan_gemm
from tilemodel.models.gemm.request import GemmRequest

_SCOPES = {SHARED: "shared", STATIC_SHARED: "shared", FRAGMENT: "fragment", TMEM: "tmem"}


def plan_gemms(state: Lowering) -> dict[Gemm, GemmPlan]:
    plans = {}
    for gemm in state.every(Gemm):
        a, b, c = gemm.a.buffer, gemm.b.buffer, gemm.c.buffer
        a_scope, b_scope, c_scope = _SCOPES.get(a.scope), _SCOPES.get(b.scope), _SCOPES.get(c.scope)
        if "E" in gemm.options or not (a_scope and b_scope and c_scope):
            state.give_up(f"T.{gemm.kind} on these operands", gemm.line)
            state.has_gaps = True
            continue
        family = gemm.kind.partition("_")[0]
        request = GemmRequest(
            *gemm.shape,
            a_dtype=get_dtype(a.dtype),
            b_dtype=get_dtype(b.dtype),
            accum_dtype=get_dtype(c.dtype),
            target=state.target,
            threads=len(state.threads[gemm]),
            a_scope=a_scope,
            b_scope=b_scope,
            c_scope=c_scope,
            trans_a=gemm.transpose_a,
            trans_b=gemm.transpose_b,
            policy=gemm.policy,
            explicit=family if family in ("wgmma", "tcgen05") else None,
            use_2cta=bool(gemm.options.get("use_2cta")),
            block_scaled="blockscaled" in gemm.kind,
            disable_wgmma=state.config("tl.disable_wgmma"),
            has_mbar=gemm.options.get("mbar") is not None,
            version=state.version,
        )
        plans[gemm] = plan_gemm(request)
    return plans


def describe_gemm(gemm: Gemm, plan: GemmPlan, state: Lowering) -> GemmDecision:
    state.is_refused |= plan.refusal is not None
    state.findings += findings_for(plan, gemm.line, search=state.wants_advice)
    return GemmDecision(gemm.line, partial(reason_for, plan), plan.instruction, gemm.shape, plan.warp_partition)
