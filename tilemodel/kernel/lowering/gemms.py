"""Each GEMM of a kernel, put to the GEMM model."""

from __future__ import annotations

from functools import partial

from tilemodel.hardware.dtypes import get_dtype
from tilemodel.kernel.buffers import FRAGMENT, TMEM, Buffer
from tilemodel.kernel.ir import Gemm
from tilemodel.kernel.lowering.report import GemmDecision
from tilemodel.kernel.lowering.state import Lowering
from tilemodel.models.gemm.advice import findings_for, reason_for
from tilemodel.models.gemm.plan import GemmPlan, plan_gemm
from tilemodel.models.gemm.request import GemmRequest


def _scope(buffer: Buffer) -> str | None:
    return "shared" if buffer.is_shared else {FRAGMENT: "fragment", TMEM: "tmem"}.get(buffer.scope)


def plan_gemms(state: Lowering) -> dict[Gemm, GemmPlan]:
    plans = {}
    for gemm, threads in state.threads.items():
        if type(gemm) is not Gemm:
            continue
        a_scope, b_scope, c_scope = map(_scope, (gemm.a.buffer, gemm.b.buffer, gemm.c.buffer))
        if "E" in gemm.options or not (a_scope and b_scope and c_scope):
            state.give_up(f"T.{gemm.kind} on these operands", gemm.line)
            state.has_gaps = True
            continue
        request = GemmRequest(
            *gemm.shape,
            a_dtype=get_dtype(gemm.a.buffer.dtype),
            b_dtype=get_dtype(gemm.b.buffer.dtype),
            accum_dtype=get_dtype(gemm.c.buffer.dtype),
            target=state.target,
            threads=len(threads),
            a_scope=a_scope,
            b_scope=b_scope,
            c_scope=c_scope,
            trans_a=gemm.transpose_a,
            trans_b=gemm.transpose_b,
            policy=gemm.policy,
            explicit=next((family for family in ("wgmma", "tcgen05") if gemm.kind.startswith(family)), None),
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
