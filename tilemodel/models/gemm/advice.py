"""A plan in words: why it came out so, what is wrong with it, and what to change."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from tilemodel.core.reasons import Finding, Severity
from tilemodel.core.sizes import format_shape
from tilemodel.models.gemm.faults import lacks_hardware, lacks_template, shortens_mma
from tilemodel.models.gemm.fixes import Fix, find_fixes
from tilemodel.models.gemm.plan import GemmPlan
from tilemodel.models.gemm.request import GemmRequest, Rule, first_unmet
from tilemodel.models.gemm.selection import TCGEN05, native_family
from tilemodel.models.gemm.tiling import full_mma_k

_SCOPE_WORDS = {"shared": "shared memory", "fragment": "a fragment", "tmem": "tensor memory"}
_FIELD_WORDS = {
    "m": "M = {}",
    "n": "N = {}",
    "k": "K = {}",
    "threads": "{} threads",
    "target": "{}",
    "a_dtype": "{} A",
    "b_dtype": "{} B",
    "accum_dtype": "{} C",
    "a_scope": "A in {}",
    "b_scope": "B in {}",
    "c_scope": "C in {}",
    "trans_a": "transpose_A={}",
    "trans_b": "transpose_B={}",
    "use_2cta": "use_2cta={}",
    "disable_wgmma": "tl.disable_wgmma={}",
}
_VALUE_WORDS = {
    ("explicit", None): "T.gemm",
    ("explicit", "wgmma"): "T.wgmma_gemm",
    ("explicit", "tcgen05"): "T.tcgen05_gemm",
    ("has_mbar", True): "mbar=T.alloc_barrier(1)",
    ("has_mbar", False): "no mbar",
    ("block_scaled", False): "operands scaled beforehand, without block scaling",
}


class Problem(NamedTuple):
    severity: Severity
    code: str
    message: str


def _in_words(field: str, value: Any) -> str:
    if field in _FIELD_WORDS and (field, value) not in _VALUE_WORDS:
        return _FIELD_WORDS[field].format(_SCOPE_WORDS.get(value, value))
    return _VALUE_WORDS[field, value]


def _requirement(rule: Rule[Any], gemm: GemmRequest) -> str:
    facts = ", ".join(_in_words(field, getattr(gemm, field)) for field in sorted(rule.fields.split(), key=_position))
    return f"requires that {rule.text} (here: {facts})"


def _position(field: str) -> int:
    return GemmRequest._fields.index(field)


def selection_reason(gemm: GemmRequest, selected: str | None) -> str:
    """Why selection came out as it did, in one sentence."""
    family = native_family(gemm)
    unmet = first_unmet(family.conditions, gemm)
    if unmet is None:
        why = "the call asks for it" if gemm.explicit or gemm.use_2cta else f"it is the fastest that {gemm.target} has"
        return f"{selected} is selected: {why}{', and its conditions hold' if family.conditions else ''}."
    if selected is None:
        return f"{family.instruction} {_requirement(unmet, gemm)}, and this call has nothing to fall back on."
    return f"{selected} is selected, because {family.instruction} {_requirement(unmet, gemm)}."


def _refusal_message(plan: GemmPlan, refusal: Rule[Any]) -> str:
    gemm = plan.request
    if plan.selected is None:
        return selection_reason(gemm, None)
    if refusal.code == "tmem-without-tcgen05" and (unmet := first_unmet(TCGEN05.conditions, gemm)):
        return f"Only tcgen05 can use tensor memory, and it {_requirement(unmet, gemm)}."
    return f"{plan.selected} is selected, and then refused: it {_requirement(refusal, gemm)}."


def _fault(plan: GemmPlan) -> Problem | None:
    gemm = plan.request
    if plan.refusal:
        return Problem("error", plan.refusal.code, _refusal_message(plan, plan.refusal))
    if plan.dropped_columns:
        lost = "any MMA" if plan.dropped_columns == gemm.n else f"MMAs for the last {plan.dropped_columns} columns of C"
        cause = f"{gemm.warps} warps do not divide N = {gemm.n}"
        return Problem("error", "mma-dropped", f"tcgen05 lowers with no error, but without {lost}: {cause}.")
    if plan.ignores_pair:
        message = (
            "No 2cta atom divides the tile, so a one-block atom is emitted, which reads past this block's half of B."
        )
        return Problem("error", "2cta-ignored", message)
    if lacks_template(plan):
        call = f"{format_shape(plan.shape or ())} mma from {gemm.a_dtype} into {gemm.accum_dtype}"
        return Problem("warning", "nvcc-refuses", f"It lowers, but nvcc will refuse it: TileLang defines no {call}.")
    if lacks_hardware(plan):
        message = f"It lowers and compiles, but {gemm.target} has no 8-bit float mma, so it will trap at launch."
        return Problem("warning", "mma-traps", message)
    if shortens_mma(plan):
        message = f"K = {gemm.k} gets a short mma, on operands laid out for K = {full_mma_k(gemm)}; 0.1.16 refuses it."
        return Problem("warning", "short-mma", message)
    return None


def _missed_chance(plan: GemmPlan) -> Problem | None:
    gemm = plan.request
    native = native_family(gemm).instruction
    if plan.refusal or native == plan.selected:
        return None
    code = "tensor-cores-missed" if native == "mma" else f"{native}-missed"
    # Leaving C in registers, or turning wgmma off, is a choice. The other ways of losing an instruction are accidents.
    is_choice = native == "tcgen05" or (native == "wgmma" and gemm.disable_wgmma)
    return Problem("note" if is_choice else "warning", code, selection_reason(gemm, plan.selected))


def describe_fix(fix: Fix) -> str:
    changes = " and ".join(_in_words(field, value) for field, value in fix.changes.items())
    return f"{changes} (gives {fix.plan.instruction})"


def diagnose(plan: GemmPlan, line: int | None = None, *, search: bool = True) -> Iterator[tuple[Finding, list[Fix]]]:
    """Each finding, with the fixes that its text lists; none unless `search`."""
    problems = [(fault, False)] if (fault := _fault(plan)) else []
    if missed := _missed_chance(plan):
        problems.append((missed, True))
    for problem, wants_native in problems:
        fixes = find_fixes(plan, wants_native=wants_native) if search else []
        advice = f"Use {'; or '.join(map(describe_fix, fixes))}." if fixes else ""
        if search and not fixes and problem.severity == "error":
            advice = "Several things stand in the way. Change what this message names, and ask again."
        yield Finding(*problem, advice, line), fixes


def findings_for(plan: GemmPlan, line: int | None = None, *, search: bool = True) -> tuple[Finding, ...]:
    return tuple(finding for finding, _ in diagnose(plan, line, search=search))


def reason_for(plan: GemmPlan) -> str:
    """One sentence on why the plan's `instruction` is what it is."""
    fault = None if plan.works else _fault(plan)
    return fault.message if fault else selection_reason(plan.request, plan.selected)
