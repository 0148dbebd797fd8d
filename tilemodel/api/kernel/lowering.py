"""`lower_kernel`: read the arguments, pick the back end, and report on what it decides."""

from tilemodel.api.arguments import DEFAULT_TARGET, refuse_both
from tilemodel.api.kernel.describe import describe
from tilemodel.api.kernel.report import KernelReport
from tilemodel.backends.cuda.pipeline import lower
from tilemodel.backends.cuda.soundness import check_soundness
from tilemodel.core.errors import InputError, quoted
from tilemodel.core.sizes import parse_size
from tilemodel.hardware import Device, Target, get_device, get_target
from tilemodel.hardware.versions import DEFAULT_VERSION, Version, get_version
from tilemodel.ir.statements import Kernel

_DEFAULT_TARGETS = {"cuda": DEFAULT_TARGET, "ascend": "ascend"}


def lower_kernel(
    kernel: Kernel,
    *,
    target: str | Target | None = None,
    device: str | Device | None = None,
    registers: int | None = None,
    tilelang_version: str | Version = DEFAULT_VERSION.name,
    advice: bool = True,
    hazards: bool = True,
) -> KernelReport:
    """What the compiler does with `kernel` for a `target` or a `device` (sm_90a if neither is given).

    `registers` is the count a thread that ptxas reports; without it, blocks per SM is an upper bound. `advice=False`
    skips the search for fixes to a GEMM, which takes longer than all the rest, and `hazards=False` the analyses that
    only warn. A refusal is a result.
    """
    if not isinstance(kernel, Kernel):
        raise InputError(f"{quoted(kernel)} is not a kernel; make one with KernelBuilder, or give a file to explain")
    refuse_both(target, device)
    card = None if device is None else get_device(device)
    chosen = get_target(card or (_DEFAULT_TARGETS[kernel.dialect] if target is None else target))
    version = get_version(tilelang_version)
    if "ascend" in (kernel.dialect, chosen.kind):
        from tilemodel.api.kernel.ascend import lower_ascend

        return lower_ascend(kernel, target=chosen, device=card, version=version)
    count = None if registers is None else parse_size(registers, "registers")
    lowered = check_soundness(lower(kernel, chosen, version), hazards=hazards)
    return describe(lowered, card, count, searches_fixes=advice)
