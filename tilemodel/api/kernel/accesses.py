"""A lowered kernel's loads and stores as records, each with what limits its width."""

from __future__ import annotations

from dataclasses import replace

from tilemodel.api.kernel.access_faults import faults_in
from tilemodel.api.kernel.layouts import describe_layouts
from tilemodel.api.kernel.memory import Access
from tilemodel.api.kernel.report import KernelReport
from tilemodel.api.kernel.width_limits import limit_of
from tilemodel.backends.cuda.accesses import Request, all_requests
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.core.reasons import gravest_first


def with_accesses(report: KernelReport, lowered: LoweredKernel) -> KernelReport:
    requests, findings = all_requests(lowered), list(report.findings)
    if report.verdict == "works" and (faults := faults_in(requests)):
        from tilemodel.api.kernel.slow_accesses import slow_accesses  # and the speed model, which few kernels need

        findings += slow_accesses(faults, requests, lowered, report.device)
    accesses, layouts = describe_accesses(requests, lowered), describe_layouts(lowered)
    return replace(report, accesses=accesses, layouts=layouts, findings=gravest_first(findings))


def describe_accesses(requests: list[Request], lowered: LoweredKernel) -> tuple[Access, ...]:
    """In line order. The repeats of a statement give one record, unless they differ."""
    found: dict[tuple[object, ...], Access] = {}
    reached = {(request.line, request.buffer, request.kind) for request in requests if request.is_reached}
    for request in requests:
        if request.is_reached or (request.line, request.buffer, request.kind) not in reached:
            access = _access(request, lowered)
            place = access.line, access.buffer, access.kind, access.instruction
            found.setdefault((*place, access.vector_bytes, access.sectors, access.wavefronts), access)
    return tuple(sorted(found.values(), key=lambda access: access.line))


def _access(request: Request, lowered: LoweredKernel) -> Access:
    cost, is_shared, is_known = request.cost, request.buffer.is_shared, request.is_exact and request.is_reached
    return Access(
        line=request.line,
        buffer=request.buffer.name,
        kind=request.kind,
        scope="shared" if is_shared else "global",
        instruction=request.instruction,
        vector_bytes=request.vector_bytes,
        sectors=cost.units if is_known and not is_shared else None,
        wavefronts=cost.units if is_known and is_shared else None,
        fewest=cost.fewest_units if is_known else None,
        limit=limit_of(request, lowered),
        _addresses=cost.addresses if is_known else (),
    )
