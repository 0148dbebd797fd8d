"""Warnings about accesses that cost far more than their bytes need, each with the best fix that was tried."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from tilemodel.api.kernel.access_faults import BANK_CONFLICT, NARROW, Fault, gap_bytes
from tilemodel.api.kernel.access_fixes import fixes_for
from tilemodel.api.kernel.timing import time_of
from tilemodel.api.kernel.width_limits import limit_of
from tilemodel.backends.cuda.accesses import Request, all_requests
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.backends.cuda.pipeline import lower
from tilemodel.backends.cuda.soundness import check_soundness
from tilemodel.core.reasons import Finding
from tilemodel.core.sizes import counted, format_bytes
from tilemodel.hardware import Device, Gpu, Target, get_gpu
from tilemodel.hardware.targets import VECTOR_BYTES

LEAST_SAVING = 1 / 8  # of the kernel's modelled time
_GROSS_WASTE = 8  # less than this is found in tuned kernels too, so its fix must save twice as much
_WORTH_TRYING = 0.05  # the share of the time that a line's largest cost must have
_NEARLY_AS_FAST = 1.05  # among such fixes, the one that leaves least waste wins, and then the simplest
_MOST_FIXES = 16  # of one fault


class Trial(NamedTuple):
    text: str
    share: float  # of the time before the fix
    cured: Request | None  # None if TMA has taken it over
    waste: float


def slow_accesses(
    faults: Sequence[Fault], requests: Sequence[Request], lowered: LoweredKernel, device: Device | None
) -> Iterator[Finding]:
    """One for each fault whose fix saves a good part of the kernel's time."""
    gpu = _judge(lowered.target, device)
    before = time_of(lowered, gpu)
    costly = {each.line for each in before.lines if each.time_us >= _WORTH_TRYING * before.time_us}
    for fault in (fault for fault in faults if fault.request.statement.line in costly):
        if trials := list(_trials(fault, requests, lowered, gpu, before.time_us)):
            fastest = min(trial.share for trial in trials)
            best = min(trials, key=lambda trial: (trial.share > fastest * _NEARLY_AS_FAST, trial.waste))
            saving = f"the modelled time on the {gpu.name} falls by {1 - best.share:.0%}"
            fix = f"{best.text}. {_outcome(best.cured)}, and {saving}."
            yield Finding("warning", fault.code, _message(fault, lowered), fix, fault.request.line)


def _judge(target: Target, device: Device | None) -> Gpu:
    """The card whose times decide: the one that was asked about, or else the nearer of the two that are calibrated."""
    if isinstance(device, Gpu) and device.memory_gb_per_s and device.fp16_tflops:
        return device
    return get_gpu("H100" if target.has_tma else "A100")


def _trials(
    fault: Fault, requests: Sequence[Request], lowered: LoweredKernel, gpu: Gpu, before_us: float
) -> Iterator[Trial]:
    """The fixes that work: the kernel lowers, fits and is faster, and at least half of the waste is gone."""
    request = fault.request
    least_saving = LEAST_SAVING * (1 if fault.waste(request) >= _GROSS_WASTE else 2)
    neighbours = [other for other in requests if other.statement is request.statement]
    for fix in islice(fixes_for(request, neighbours, lowered), _MOST_FIXES):
        changed = check_soundness(lower(fix.kernel, lowered.target, lowered.version), hazards=False)
        if _works(changed) and (share := time_of(changed, gpu).time_us / before_us) <= 1 - least_saving:
            cured = _counterpart(request, changed)
            if (waste := fault.waste(cured) if cured else 1) <= fault.waste(request) / 2:
                yield Trial(fix.text, share, cured, max(waste, 1))


def _works(lowered: LoweredKernel) -> bool:
    has_errors = any(diagnostic.finding.severity == "error" for diagnostic in lowered.diagnostics)
    fits = lowered.placement.total_bytes <= lowered.target.smem_per_block_bytes
    return lowered.status == "ok" and fits and not has_errors


def _counterpart(request: Request, changed: LoweredKernel) -> Request | None:
    lines, what = (request.line, request.statement.line), (request.buffer.name, request.kind)
    found = (each for each in all_requests(changed) if each.line in lines and (each.buffer.name, each.kind) == what)
    return max(found, key=lambda each: each.cost.units / each.cost.fewest_units, default=None)


def _message(fault: Fault, lowered: LoweredKernel) -> str:
    request, cost = fault.request, fault.request.cost
    what = f"{'load from' if request.kind == 'load' else 'store to'} {request.buffer.name}"
    if fault.code == NARROW:
        size = counted(request.vector_bytes, "byte")
        return f"A thread's {what} moves {size} at a time, and not {VECTOR_BYTES}: {limit_of(request, lowered)}."
    if fault.code == BANK_CONFLICT:
        conflict = f"a {fault.waste(request):.0f}-way bank conflict"
        return f"A warp's {what} has {conflict}: it takes {cost.units} wavefronts where {cost.fewest_units} would do."
    lanes = f"{format_bytes(gap_bytes(request))} apart" if request.is_exact else "far apart"
    return f"A warp's {what} touches {cost.units} sectors where {cost.fewest_units} would do: its lanes are {lanes}."


def _outcome(cured: Request | None) -> str:
    if cured is None:
        return "TMA then moves it"
    cost = counted(cured.cost.units, "wavefront" if cured.buffer.is_shared else "sector")
    return f"A request of {counted(cured.vector_bytes, 'byte')} a thread then takes {cost}"
