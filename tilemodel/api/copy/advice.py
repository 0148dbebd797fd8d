"""A decision in words: the reason, the conditions tested, and what the kernel's author should know."""

from collections.abc import Iterator
from dataclasses import replace

from tilemodel.api.copy.wording import aligned_elements, failure_and_fix
from tilemodel.core.reasons import Check, Finding, Severity
from tilemodel.core.rules import checks_until_unmet
from tilemodel.models.copy import rules, tma
from tilemodel.models.copy.facts import Pipeline
from tilemodel.models.copy.rules import NORMAL, REFUSED, Decision

# For each route: how it starts a sentence about success, and what it is called in one about failure.
_ROUTE_WORDS = {
    "multicast": ("cluster_mask asks TMA to deliver the tile to several blocks", "cluster_mask"),
    "tma_copy": ("T.tma_copy asks for TMA", "T.tma_copy"),
    "async_copy": ("T.async_copy asks for cp.async", "T.async_copy"),
    "producer": ("A pipelined load goes to TMA, issued by a producer warp group", "TMA"),
    "pipeline": ("A pipelined load with no producer warp group goes to cp.async", "cp.async"),
    "prefer_tma": ('prefer_instruction="tma" asks for TMA', 'prefer_instruction="tma"'),
    "prefer_cp_async": ('prefer_instruction="cp_async" asks for cp.async', 'prefer_instruction="cp_async"'),
    "store": ("A store from shared memory goes to TMA", "TMA"),
    "ldmatrix": ("A 16-bit tile going into a GEMM's fragment is loaded by ldmatrix", "ldmatrix"),
    "stmatrix": ("A GEMM's fragment going into a 16-bit tile is stored by stmatrix", "stmatrix"),
    "tmem_load": ("Tensor memory is read by tcgen05.ld", "tcgen05.ld"),
    "tmem_store": ("Tensor memory is written by tcgen05.st", "tcgen05.st"),
    "plain": ("The threads load and store the tile themselves", "The copy"),
}
# Obstacles that the author chose, or that no edit to the kernel removes.
_EXPECTED = (
    *(rules.TMA_ALLOWED, rules.TMA_PASS_ON, rules.SPECIALIZATION_ON, rules.HINTS_ALLOW_PRODUCER, rules.NOT_SYNC),
    *(rules.IS_SPECIALIZED, rules.HAS_TMA, rules.HAS_CP_ASYNC),
)


def _aside(decision: Decision) -> str:
    """Why the routes that were tried first were not taken."""
    copy = decision.facts
    missed: dict[str, list[str]] = {}
    for route, obstacle in decision.passed_over:
        missed.setdefault(failure_and_fix(obstacle, copy)[0], []).append(_ROUTE_WORDS[route.name][1])
    if not missed and decision.selected == NORMAL and copy.is_load:
        return " Only a pipelined loop or a hint makes a load asynchronous."
    return "".join(f" Not {' or '.join(names)}: {failure}." for failure, names in missed.items())


def reason_for(decision: Decision) -> str:
    """Why the copy became what it did, in a sentence or two."""
    success, name = _ROUTE_WORDS[decision.route.name]
    if decision.obstacle is None:
        form = ", as one run of bytes with no descriptor" if decision.instruction.endswith("1D") else ""
        return f"{success}{form}.{_aside(decision)}"
    failure = failure_and_fix(decision.obstacle, decision.facts)[0]
    if decision.selected in (None, NORMAL):
        return f"{name} is refused: {failure}."
    outcome = "cannot be emitted" if decision.instruction == REFUSED else "falls back to Normal"
    lead = "Only loads ahead of the loop are aligned for cp.async. Inside it, " * (decision.instruction == "CPAsync")
    return f"{lead}{decision.selected} is selected but {outcome}: {failure}.{_aside(decision)}"


def checks_for(decision: Decision) -> Iterator[Check]:
    """Every rule that was tested on the way to the decision, in order."""
    taken, copy = decision.route, decision.facts
    for route in rules.ROUTES[: rules.ROUTES.index(taken) + 1]:
        yield from checks_until_unmet(filter(None, (route.asks, *route.needs)), copy)
    if decision.selected and taken.instruction == rules.BULK:
        yield from checks_until_unmet(rules.FLAT, copy)
    yield from checks_until_unmet(rules.EMISSION_NEEDS.get(decision.selected, ()), copy)


def _losses(decision: Decision, line: int | None) -> Iterator[Finding]:
    copy, stopped = decision.facts, {route.name: obstacle for route, obstacle in decision.passed_over}
    no_tma, no_cp_async = stopped.get("producer") or stopped.get("store"), stopped.get("pipeline")
    if decision.obstacle and decision.selected in ("BulkLoad", "BulkStore"):
        no_tma = decision.obstacle
    elif decision.obstacle and decision.selected == "CPAsync":
        no_cp_async = decision.obstacle
    severity: Severity = "warning" if copy.is_load else "note"
    for obstacle, code, lead in (
        (no_tma, "tma-lost", f"{copy.target} has TMA, but this copy does not get it"),
        (no_cp_async, "cp-async-lost", "This load loses cp.async, so its threads wait for it"),
    ):
        if obstacle and obstacle not in _EXPECTED:
            failure, fix = failure_and_fix(obstacle, copy)
            yield Finding(severity, code, f"{lead}: {failure}.", fix, line)


def _tma_hazards(decision: Decision, line: int | None) -> Iterator[Finding]:
    tensor = decision.facts.tensor
    step = aligned_elements(tensor)
    if decision.instruction.endswith("1D"):
        if tensor.offset_divisor % step:
            message = "TMA needs an address that is a multiple of 16 bytes, and the compiler does not check this one."
            fix = f"Start the tile at a multiple of {step} elements, or pass disable_tma=True."
            yield Finding("warning", "tma-unchecked", message, fix, line)
    elif tma.has_unchecked_stride(tensor):
        message = (
            "TMA was chosen though the tensor's row stride is known only at run time. "
            f"The launch fails unless that stride is a multiple of {step} elements (16 bytes)."
        )
        fix = f"Pad the tensor's rows to a multiple of {step} elements, or pass disable_tma=True."
        yield Finding("warning", "tma-unchecked", message, fix, line)


def _ignored_hints(decision: Decision, line: int | None) -> Iterator[Finding]:
    hints, route = decision.facts.hints, decision.route.name
    if route == "producer" and hints.disable_tma_lower:
        message = "tl.disable_tma_lower does not stop a pipelined load from using TMA."
        yield Finding("note", "hint-ignored", message, "Pass disable_tma=True on the copy.", line)
    if route != "pipeline" or decision.facts.pipeline != Pipeline.SOFTWARE:
        return
    if hints.prefer_instruction in ("tma", "sync"):
        message = f'The pipeline selects cp.async before prefer_instruction="{hints.prefer_instruction}" is read.'
        yield Finding("note", "hint-ignored", message, "Remove the hint, or use num_stages=0.", line)
    if not hints.enable_async_copy:
        message = "tl.enable_async_copy=False does not stop a pipelined load from using cp.async."
        yield Finding("note", "hint-ignored", message, "Use num_stages=0.", line)


def findings_for(decision: Decision, line: int | None = None) -> tuple[Finding, ...]:
    """A refusal with its fix; or else what was lost, left unchecked or ignored."""
    if decision.instruction == REFUSED and decision.obstacle:
        _, fix = failure_and_fix(decision.obstacle, decision.facts)
        return (Finding("error", decision.obstacle.code or "copy-refused", reason_for(decision), fix, line),)
    losses = _losses(decision, line) if decision.obstacle or decision.passed_over else ()
    hazards = _tma_hazards(decision, line) if decision.instruction.startswith("Bulk") else ()
    return (*losses, *hazards, *_ignored_hints(decision, line))


def atomic_findings_for(decision: Decision, line: int) -> tuple[Finding, ...]:
    """The same for `T.atomic_add(use_tma=True)`. It needs what a TMA store needs, but no copy can take its place."""
    fix = "Drop use_tma=True, and the threads add the tile themselves."
    if decision.instruction == REFUSED and decision.obstacle:
        message = f"T.atomic_add cannot use TMA: {failure_and_fix(decision.obstacle, decision.facts)[0]}."
        return (Finding("error", decision.obstacle.code or "copy-refused", message, fix, line),)
    return tuple(replace(finding, fix=fix) for finding in _tma_hazards(decision, line))
