"""A plan in words: why it came out so, what is wrong with it, and what to change."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from tilemodel.api.gemm.fixes import Fix, find_fixes
from tilemodel.core.reasons import Finding
from tilemodel.core.rules import Rule, first_unmet
from tilemodel.core.sizes import format_shape
from tilemodel.models.gemm.plan import GemmPlan, native_family
from tilemodel.models.gemm.refusals import NO_TMEM
from tilemodel.models.gemm.request import GemmRequest
from tilemodel.models.gemm.rules import TCGEN05, full_mma_k

_SCOPE_WORDS = {"shared": "shared memory", "fragment": "a fragment", "tmem": "tensor memory"}
_FIELD_WORDS = {
    "m": "M = {}",
    "n": "N = {}",
    "k": "K = {}",
    "threads": "threads={}",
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
    ("disable_wgmma", False): 'pass_configs={"tl.disable_wgmma": False}',
    ("has_mbar", True): "mbar=T.alloc_barrier(1)",
    ("has_mbar", False): "no mbar",
    ("block_scaled", False): "operands scaled beforehand, without block scaling",
}
_FAULT_WORDS = {
    "mma-dropped": "tcgen05 lowers with no error, but without {lost}: {gemm.warps} warps do not divide N = {gemm.n}.",
    "2cta-ignored": (
        "No 2cta atom divides the tile, so a one-block atom is emitted, which reads past this block's half of B."
    ),
    "nvcc-refuses": (
        "It lowers, but nvcc will refuse it: "
        "TileLang defines no {shape} mma from {gemm.a_dtype} into {gemm.accum_dtype}."
    ),
    "mma-traps": "It lowers and compiles, but {gemm.target} has no 8-bit float mma, so it will trap at launch.",
    "short-mma": "K = {gemm.k} gets a short mma, on operands laid out for K = {full_k}; 0.1.16 refuses it.",
}


def _in_words(field: str, value: Any) -> str:
    return _VALUE_WORDS.get((field, value)) or _FIELD_WORDS[field].format(_SCOPE_WORDS.get(value, value))


def _requirement(rule: Rule[GemmRequest], gemm: GemmRequest) -> str:
    facts = (_in_words(field, value) for field, value in gemm._asdict().items() if field in rule.fields.split())
    return f"requires that {rule.text} (here: {', '.join(facts)})"


def _selection_reason(plan: GemmPlan) -> str:
    gemm, selected = plan.request, plan.selected
    family, unmet = native_family(gemm)
    if unmet is None:
        why = "the call asks for it" if gemm.explicit or gemm.use_2cta else f"it is the fastest that {gemm.target} has"
        return f"{selected} is selected: {why}{', and its conditions hold' if family.conditions else ''}."
    if selected is None:
        return f"{family.instruction} {_requirement(unmet, gemm)}, and this call has nothing to fall back on."
    return f"{selected} is selected, because {family.instruction} {_requirement(unmet, gemm)}."


def _fault_message(plan: GemmPlan, fault: Rule[GemmRequest]) -> str:
    gemm = plan.request
    if plan.selected is None:
        return _selection_reason(plan)
    if fault is NO_TMEM and (unmet := first_unmet(TCGEN05.conditions, gemm)):
        return f"Only tcgen05 can use tensor memory, and it {_requirement(unmet, gemm)}."
    if plan.refusal:
        return f"{plan.selected} is selected, and then refused: it {_requirement(fault, gemm)}."
    lost = "any MMA" if plan.dropped_columns == gemm.n else f"MMAs for the last {plan.dropped_columns} columns of C"
    shape = format_shape(plan.shape or ())
    return _FAULT_WORDS[fault.code].format(gemm=gemm, lost=lost, shape=shape, full_k=full_mma_k(gemm))


def reason_for(plan: GemmPlan) -> str:
    """One sentence on why the plan's `instruction` is what it is."""
    return _fault_message(plan, plan.fault) if plan.fault and not plan.works else _selection_reason(plan)


@lru_cache(maxsize=256)  # the configurations of a sweep share plans
def _problems(plan: GemmPlan) -> Sequence[tuple[Finding, bool]]:
    """Each finding, and whether it is about missing the target's fastest instruction."""
    found = []
    if fault := plan.fault:
        found.append((Finding("warning" if plan.works else "error", fault.code, _fault_message(plan, fault)), False))
    native = native_family(plan.request)[0].instruction
    if not plan.refusal and native != plan.selected:
        code = "tensor-cores-missed" if native == "mma" else f"{native}-missed"
        # Leaving C in registers, or turning wgmma off, is a choice. Other ways of losing an instruction are accidents.
        is_choice = native == "tcgen05" or (native == "wgmma" and plan.request.disable_wgmma)
        found.append((Finding("note" if is_choice else "warning", code, _selection_reason(plan)), True))
    return found


def _describe_fix(fix: Fix) -> str:
    changes = " and ".join(_in_words(field, value) for field, value in fix.changes.items())
    return f"{changes} (gives {fix.plan.instruction})"


def diagnose(plan: GemmPlan, line: int | None = None, *, search: bool = True) -> Iterator[tuple[Finding, list[Fix]]]:
    """Each finding, with the fixes that its text lists; none unless `search`."""
    for finding, wants_native in _problems(plan):
        fixes = find_fixes(plan, wants_native=wants_native) if search else []
        advice = f"Use {'; or '.join(map(_describe_fix, fixes))}." if fixes else ""
        if search and not fixes and finding.severity == "error":
            advice = "Several things stand in the way. Change what this message names, and ask again."
        yield replace(finding, fix=advice, line=line), fixes
    if plan.works and plan.selected != "fma" and plan.request.a_dtype.name == "float32":
        message = "Tensor cores multiply float32 as tf32, which keeps 10 of its 23 fraction bits: about three digits."
        fix = "Compare with a reference that allows tf32, or for full precision multiply in a T.Parallel loop."
        yield Finding("note", "tf32", message, fix, line), []


def findings_for(plan: GemmPlan, line: int | None = None, *, search: bool = True) -> tuple[Finding, ...]:
    return tuple(finding for finding, _ in diagnose(plan, line, search=search))
