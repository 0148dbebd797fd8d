"""A kernel for Ascend, put to the Ascend model."""

from dataclasses import replace
from functools import partial

from tilemodel.api.ascend.arguments import DEFAULT_DEVICE
from tilemodel.api.ascend.schedule import schedule_program
from tilemodel.api.kernel.report import KernelReport
from tilemodel.backends.ascend.outline import NotCovered
from tilemodel.backends.ascend.tasks import program_of
from tilemodel.core.reasons import Finding
from tilemodel.hardware import Device, Npu, Target, get_npu
from tilemodel.hardware.versions import Version
from tilemodel.ir.statements import Kernel

_WHAT_IS_COVERED = (
    "The Ascend model covers one loop that loads tiles for a T.gemm, with an epilogue after it, or one that loads "
    "tiles, computes in T.SimtVF and stores. `tilemodel footprint` can still add up the buffers."
)


def lower_ascend(kernel: Kernel, *, target: Target, device: Device | None, version: Version) -> KernelReport:
    """The kernel's schedule, the compiler's refusal, or why the model cannot tell."""
    report = partial(KernelReport, name=kernel.name, target=target, device=device, tilelang_version=version.name)
    npu = device or get_npu(DEFAULT_DEVICE)
    if target.kind != "ascend" or not isinstance(npu, Npu) or not npu.has_pipe_model:
        message = (
            f"The kernel is written for Ascend, and there is no model of it on {device.name if device else target}."
        )
        finding = Finding("note", "ascend-device", message, f'Ask about the device "{DEFAULT_DEVICE}".', kernel.line)
        return report(status="unknown", findings=(finding,))
    try:
        schedule = schedule_program(program_of(kernel, version), npu, version)
    except NotCovered as gap:
        finding = Finding("note", "ascend-not-modelled", f"{gap.cause}.", _WHAT_IS_COVERED, gap.line or kernel.line)
        return report(status="unknown", findings=(finding,))
    if schedule.status == "refused":
        return report(status="refused", findings=schedule.findings)
    return report(status="ok", fits=schedule.fits, findings=schedule.findings, schedule=replace(schedule, findings=()))
