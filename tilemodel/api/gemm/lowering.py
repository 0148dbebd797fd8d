"""`lower_gemm`: the compiler's answer for one T.gemm, with its reasons."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from tilemodel.api.arguments import also_spelled, read_scope, read_switches, read_target, read_threads
from tilemodel.api.gemm import arguments
from tilemodel.api.gemm.advice import diagnose, reason_for
from tilemodel.api.lowerings import Keywords, Lowering
from tilemodel.core.reasons import Check
from tilemodel.core.report import Report, as_json
from tilemodel.core.rules import checks_until_unmet
from tilemodel.core.sizes import format_shape, parse_size
from tilemodel.hardware import Device, DType, Target
from tilemodel.hardware.versions import DEFAULT_VERSION, get_version
from tilemodel.models.gemm.atoms import Tcgen05Atom
from tilemodel.models.gemm.plan import GemmPlan, plan_gemm
from tilemodel.models.gemm.refusals import requirements
from tilemodel.models.gemm.request import SCOPES, GemmRequest
from tilemodel.models.gemm.rules import Partition, Shape, families_tried, valid_partitions

SPELLINGS = {"M": "m", "N": "n", "K": "k", "transpose_A": "trans_a", "transpose_B": "trans_b"}
SPELLINGS |= {"tl.disable_wgmma": "disable_wgmma"}
_KEYWORD_OF_FIELD = {"a_dtype": "dtype", "version": "tilelang_version"}


@dataclass(frozen=True)
class GemmFix:
    """Arguments of `lower_gemm` to change in answer to the finding `code`, and the instruction that they give."""

    code: str
    changes: Mapping[str, Any]
    instruction: str


@dataclass(frozen=True)
class GemmLowering(Lowering):
    """What the compiler does with one T.gemm."""

    warp_partition: Partition | None
    valid_partitions: tuple[Partition, ...]
    shape: Shape | None
    atom: Tcgen05Atom | None
    issues: int | None
    dropped_columns: int
    fixes: tuple[GemmFix, ...]

    def report(self) -> Report:
        tile = "{m}x{n}x{k} {dtype} into {accum_dtype}, {threads} threads, {target}".format_map(self.arguments)
        form = f" ({self.atom.form})" if self.atom else ""
        decisions = {
            "warps (down M x across N)": self.warp_partition and format_shape(self.warp_partition),
            "one instruction (M x N x K)": self.shape and format_shape(self.shape) + form,
            f"instructions per {'block' if self.atom else 'warp'}": self.issues,
        }
        return self._report(tile, decisions)


def _as_keywords(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    return Keywords({_KEYWORD_OF_FIELD.get(name, name): as_json(value) for name, value in fields.items()})


def _checks(plan: GemmPlan) -> Iterator[Check]:
    """Every rule that was tested on the way to the plan, and whether it held."""
    gemm, steps = plan.request, []
    for family in families_tried(gemm):
        steps.append((f"select {family.instruction}", family.conditions))
        if family.instruction == plan.selected:
            break
    for step, rules in (*steps, (f"lower {plan.selected}", requirements(gemm, plan.selected))):
        yield from (replace(each, condition=f"{step}: {each.condition}") for each in checks_until_unmet(rules, gemm))


def _describe(plan: GemmPlan) -> GemmLowering:
    diagnosis = list(diagnose(plan))
    partitions = valid_partitions(plan.request, plan.selected) if plan.selected in ("mma", "wgmma") else ()
    return GemmLowering(
        arguments=_as_keywords(plan.request._asdict()),
        instruction=plan.instruction,
        selected=plan.selected,
        works=plan.works,
        warp_partition=plan.warp_partition,
        valid_partitions=tuple(partitions),
        shape=plan.shape,
        atom=plan.atom,
        issues=plan.issues,
        dropped_columns=plan.dropped_columns,
        reason=reason_for(plan),
        checks=tuple(_checks(plan)),
        findings=tuple(finding for finding, _ in diagnosis),
        fixes=tuple(
            GemmFix(finding.code, _as_keywords(fix.changes), fix.plan.instruction)
            for finding, fixes in diagnosis
            for fix in fixes
        ),
    )


@also_spelled(SPELLINGS)
def lower_gemm(
    *,
    m: int | str,
    n: int | str,
    k: int | str,
    dtype: str | DType = "float16",
    b_dtype: str | DType | None = None,
    accum_dtype: str | DType | None = None,
    target: str | Target | None = None,
    device: str | Device | None = None,
    threads: int | str = 128,
    policy: str | int = "Square",
    trans_a: bool = False,
    trans_b: bool = False,
    a_scope: str = "shared",
    b_scope: str = "shared",
    c_scope: str = "fragment",
    explicit: str | None = None,
    use_2cta: bool = False,
    block_scaled: bool = False,
    disable_wgmma: bool = False,
    has_mbar: bool = True,
    mbar: object = None,
    tilelang_version: str = DEFAULT_VERSION.name,
) -> GemmLowering:
    """What the compiler emits for T.gemm on one block's tile, C[m, n] += A[m, k] @ B[k, n].

    `b_dtype` defaults to `dtype`, and `accum_dtype` to float32 (int32 for integers, float64 for float64). With
    neither `target` nor `device`, the target is sm_90a. `explicit` is "wgmma" for T.wgmma_gemm and "tcgen05" for
    T.tcgen05_gemm. TileLang's own spellings work too: `transpose_A`, `transpose_B`, `mbar` and `pass_configs`.
    A refusal is a result, with its fixes; only input that means nothing raises InputError.
    """
    switches = read_switches(
        trans_a=trans_a,
        trans_b=trans_b,
        use_2cta=use_2cta,
        block_scaled=block_scaled,
        disable_wgmma=disable_wgmma,
        has_mbar=has_mbar or mbar is not None,
    )
    request = GemmRequest(
        parse_size(m, "m"),
        parse_size(n, "n"),
        parse_size(k, "k"),
        *arguments.read_dtypes(dtype, b_dtype, accum_dtype),
        target=read_target(target, device),
        threads=read_threads(threads),
        a_scope=read_scope(a_scope, "A", SCOPES),
        b_scope=read_scope(b_scope, "B", SCOPES[:2]),  # no instruction reads B from tensor memory
        c_scope=read_scope(c_scope, "C", SCOPES),
        policy=arguments.read_policy(policy),
        explicit=arguments.read_explicit(explicit, use_2cta, block_scaled),
        version=get_version(tilelang_version),
        **switches,
    )
    return _describe(plan_gemm(request))
