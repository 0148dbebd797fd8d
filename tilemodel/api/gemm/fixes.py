"""Fixes are found, not guessed: vary what the failing rule depends on, plan again, and keep what works."""

from collections.abc import Iterator
from math import log2
from typing import Any, NamedTuple

from tilemodel.core.sizes import round_up
from tilemodel.hardware.dtypes import DType, get_dtype
from tilemodel.models.gemm.plan import GemmPlan, native_family, plan_gemm
from tilemodel.models.gemm.refusals import FULL_DEPTH, MMA_FAULTS, NO_TMEM
from tilemodel.models.gemm.request import GemmRequest, usual_accumulator

Changes = dict[str, Any]

_MAX_FIXES = 3
_MAX_STEPS = 8
_BEAM_WIDTH = 12  # unfinished fixes kept at each step
_SIDES = (16, 32, 64, 128, 256)
_THREADS = (32, 64, 128, 256)
_OTHER_VALUES: dict[str, tuple[object, ...]] = {
    "a_scope": ("shared",),
    "b_scope": ("shared",),
    "c_scope": ("fragment", "tmem"),
    "trans_a": (False,),
    "trans_b": (True,),
    "explicit": ("tcgen05",),
    "use_2cta": (False,),
    "disable_wgmma": (False,),
    "has_mbar": (True,),
}


class Fix(NamedTuple):
    """Changes to a request, and what the compiler then does."""

    changes: Changes
    plan: GemmPlan


def _nearest_first(value: int, others: set[int]) -> list[int]:
    return sorted(others - {value}, key=lambda other: (abs(log2(other / max(value, 1))), -other))


def _other_dtypes(gemm: GemmRequest) -> list[DType]:
    if gemm.block_scaled:
        return [get_dtype("float4_e2m1fn" if gemm.target.has_scaled_mma else "float8_e4m3fn")]
    close = "tfloat32" if gemm.a_dtype.name == "float32" else "float16" if gemm.a_dtype.kind == "float" else "int8"
    return [get_dtype(name) for name in dict.fromkeys((close, "float16"))]


def _alternatives(gemm: GemmRequest, field: str) -> list[Changes]:
    """Ways to change one field of `gemm`, the smallest change first."""
    if field in ("m", "n", "k"):
        side = getattr(gemm, field)
        others = {*_SIDES, min(round_up(side, 32), _SIDES[-1])}
        return [{field: other} for other in _nearest_first(side, others)]
    if field == "threads":
        return [{field: other} for other in _nearest_first(gemm.threads, set(_THREADS))]
    if field == "a_dtype":
        return [{"a_dtype": d, "b_dtype": d, "accum_dtype": usual_accumulator(d)} for d in _other_dtypes(gemm)]
    if field in ("b_dtype", "accum_dtype"):
        return [{field: gemm.a_dtype if field == "b_dtype" else usual_accumulator(gemm.a_dtype)}]
    if field == "target":  # the card is a given, so stop insisting on an instruction that it lacks
        return [{"explicit": None, "use_2cta": False}, {"block_scaled": False}]
    return [{field: other} for other in _OTHER_VALUES[field]]


def _obstacle(plan: GemmPlan, wants_native: bool) -> list[str]:
    """The fields that stand between `plan` and a sound kernel; none if it is one."""
    fault, (_, unmet) = plan.fault, native_family(plan.request)
    if fault in MMA_FAULTS and not FULL_DEPTH.holds(plan.request):
        fault = FULL_DEPTH  # which is why the header has no such mma
    rules = (unmet,) if wants_native and unmet else (unmet, fault) if fault is NO_TMEM else (fault,)
    return [field for rule in rules if rule for field in rule.fields.split()]


def _neighbours(gemm: GemmRequest, fields: list[str]) -> Iterator[tuple[str, GemmRequest]]:
    return ((field, gemm._replace(**changes)) for field in fields for changes in _alternatives(gemm, field))


def find_fixes(plan: GemmPlan, *, wants_native: bool = False) -> list[Fix]:
    """The fewest steps that make `plan` sound, or with `wants_native`, get it the target's fastest instruction.

    The search is breadth-first, and gives at most one fix for each field that the last step changes.
    """
    start = plan.request
    seen, frontier = {start}, [plan]
    found: dict[str, GemmPlan] = {}
    for _ in range(_MAX_STEPS):
        parents, frontier = frontier, []
        for parent in parents:
            for field, request in _neighbours(parent.request, _obstacle(parent, wants_native)):
                if field in found or request in seen:
                    continue
                seen.add(request)
                candidate = plan_gemm(request)
                if not _obstacle(candidate, wants_native):
                    found[field] = candidate
                elif len(frontier) < _BEAM_WIDTH:
                    frontier.append(candidate)
            if found:
                if len(found) > 1:
                    found.pop("a_dtype", None)  # it changes the numbers computed, so it is the last resort
                return [Fix(_differences(start, fixed.request), fixed) for fixed in found.values()][:_MAX_FIXES]
    return []


def _differences(old: GemmRequest, new: GemmRequest) -> Changes:
    return {field: value for field, value in new._asdict().items() if value != getattr(old, field)}
