"""A kernel for Ascend, put to the Ascend model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from tilemodel.api.ascend.arguments import DEFAULT_DEVICE
from tilemodel.api.ascend.schedule import schedule_program
from tilemodel.api.kernel.report import KernelReport
from tilemodel.backends.ascend.outline import NotCovered
from tilemodel.backends.ascend.tasks import allocations_of, program_of
from tilemodel.core.reasons import Finding
from tilemodel.core.sizes import format_bytes
from tilemodel.hardware import Device, Npu, Target, get_npu
from tilemodel.hardware.versions import Version
from tilemodel.ir.statements import Block, Kernel, walk
from tilemodel.models.ascend import limits

_WHAT_IS_COVERED = (
    "The Ascend model covers one loop that loads tiles for a T.gemm, with an epilogue after it, or one that loads "
    "tiles, computes in T.SimtVF and stores."
)


def lower_ascend(kernel: Kernel, *, target: Target, device: Device | None, version: Version) -> KernelReport:
    """The kernel's schedule, the compiler's refusal, or why the model cannot tell."""
    report = partial(KernelReport, name=kernel.name, target=target, device=device, tilelang_version=version.name)
    npu = device or (get_npu(DEFAULT_DEVICE) if target.kind == "ascend" else None)
    if not isinstance(npu, Npu) or not npu.has_pipe_model:
        subject = "a kernel that is written for Ascend" if kernel.dialect == "ascend" else "kernels"
        message = f"There is no model of {subject} on {device.name if device else target}."
        finding = Finding("note", "ascend-device", message, f'Ask about the device "{DEFAULT_DEVICE}".', kernel.line)
        return report(status="unknown", findings=(finding, *(_budget(kernel, npu) if isinstance(npu, Npu) else ())))
    try:
        schedule = schedule_program(program_of(kernel, version), npu, version)
    except NotCovered as gap:
        finding = Finding("note", "ascend-not-modelled", f"{gap.cause}.", _WHAT_IS_COVERED, gap.line or kernel.line)
        return report(status="unknown", findings=(finding, *_budget(kernel, npu)))
    if schedule.status == "refused":
        return report(status="refused", findings=schedule.findings)
    return report(status="ok", fits=schedule.fits, findings=schedule.findings, schedule=replace(schedule, findings=()))


def _budget(kernel: Kernel, npu: Npu) -> Iterator[Finding]:
    """With no schedule the versions are not known, but the buffers can still be added up."""
    if kernel.dialect != "ascend":
        return
    has_simt = any(isinstance(each, Block) and each.name == "SimtVF" for each in walk(kernel.body))
    uses = list(limits.storage_uses(list(allocations_of(kernel)), limits.capacities_of(npu, has_simt)))
    for use in (use for use in uses if not limits.FITS.holds(use)):
        names, excess_bytes = ", ".join(buffer.name for buffer in use.buffers), use.least_bytes - use.capacity_bytes
        message = f"{use.storage} holds {format_bytes(use.capacity_bytes)}, and is asked for "
        message += f"{format_bytes(use.least_bytes)} ({names}) before any reuse of space or further versions."
        yield Finding(
            "warning", f"{use.storage.lower()}-overflow", message, f"Save {format_bytes(excess_bytes)}.", use.line
        )
    if uses:
        amounts = (
            f"{use.storage} {format_bytes(use.least_bytes)} of {format_bytes(use.capacity_bytes)}" for use in uses
        )
        yield Finding("note", "ascend-budget", f"Before multi-buffering, the buffers take {', '.join(amounts)}.")
