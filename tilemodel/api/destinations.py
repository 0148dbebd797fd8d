"""What a kernel is lowered for, and the reports on a function's launches there."""

from collections.abc import Sequence
from typing import NamedTuple

from tilemodel.api.arguments import DEFAULT_TARGET, refuse_both
from tilemodel.api.kernel.lowering import lower_kernel
from tilemodel.api.kernel.report import KernelReport
from tilemodel.core.faults import model_fault
from tilemodel.core.reasons import Finding
from tilemodel.core.sizes import parse_size
from tilemodel.core.values import listed
from tilemodel.frontend import AssumedDevice, Reading
from tilemodel.hardware import Device, Gpu, Target, get_device, get_target
from tilemodel.hardware.versions import Version, get_version
from tilemodel.ir.statements import Kernel

Devices = str | Device | Sequence[str | Device]


class Destination(NamedTuple):
    """What a kernel is lowered for. With neither a target nor a device, its dialect decides."""

    target: Target | None
    device: Device | None
    version: Version
    registers: int | None = None
    forgives_imports: bool = False

    @property
    def assumed(self) -> AssumedDevice:
        target = self.device.target if self.device else self.target or get_target(DEFAULT_TARGET)
        gpu = self.device if isinstance(self.device, Gpu) else None
        return AssumedDevice(target, gpu, self.version, self.forgives_imports)


def destinations(
    target: str | Target | None, device: Devices | None, version: str | Version, registers: int | None = None
) -> list[Destination]:
    refuse_both(target, device or None)
    common = get_version(version), None if registers is None else parse_size(registers, "registers")
    if not (names := listed(device)):
        return [Destination(None if target is None else get_target(target), None, *common)]
    return [Destination(None, get_device(name), *common) for name in names]


def lower_reading(reading: Reading, where: Destination, *, advice: bool, hazards: bool = True) -> list[KernelReport]:
    if reading.failure:
        return [_stopped(reading.name, reading.failure, where)]
    reports = [_lower(kernel, where, advice, hazards) for kernel in reading.kernels]
    # The compiler lowers a function as a whole, and stops at the first launch that it refuses.
    return [report for report in reports if report.status == "refused"][:1] or reports


def _lower(kernel: Kernel, where: Destination, advice: bool, hazards: bool) -> KernelReport:
    try:
        return lower_kernel(
            kernel,
            target=where.target,
            device=where.device,
            registers=where.registers,
            tilelang_version=where.version,
            advice=advice,
            hazards=hazards,
        )
    except Exception as error:
        return _stopped(kernel.name, model_fault(error, kernel.line), where)


def _stopped(name: str, finding: Finding, where: Destination) -> KernelReport:
    return KernelReport(
        name=name,
        status="refused" if finding.severity == "error" else "unknown",
        target=where.assumed.target,
        device=where.device,
        tilelang_version=where.version.name,
        findings=(finding,),
    )
