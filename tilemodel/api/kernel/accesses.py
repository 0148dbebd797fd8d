"""A lowered kernel's loads and stores as records, each with what limits its width."""

from __future__ import annotations

from dataclasses import replace

from tilemodel.api.kernel.layouts import describe_layouts
from tilemodel.api.kernel.memory import Access
from tilemodel.api.kernel.report import KernelReport
from tilemodel.backends.cuda.accesses import Request, all_requests
from tilemodel.backends.cuda.accesses.partition import widest_global_bits
from tilemodel.backends.cuda.loop_vectorize import flat_offset
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.ir.analysis import accesses, known_divisor, variables
from tilemodel.ir.arithmetic import substitute
from tilemodel.ir.buffers import Load
from tilemodel.ir.expressions import Var
from tilemodel.ir.shared_layouts import linear

_WIDEST_SHARED_BYTES = 16
_LIMITS = {
    "scalar": "it is not in a vectorised loop",
    "broadcast": "one element serves the whole vector",
    "condition": "a condition changes within a wider vector",
    "call": "T.{subject} has no wider form",
    "cast": "the loop has several statements, so its widest type counts",
    "extent": "the length of the innermost loop",
    "threads": "wider vectors would leave threads idle",
    "hint": "coalesced_width",
    "fragment": "a thread holds no more neighbouring elements of the fragment",
    "bounds": "a check of bounds changes within a wider vector",
    "disabled": "tirx.disable_vectorize",
}


def with_accesses(report: KernelReport, lowered: LoweredKernel) -> KernelReport:
    requests = all_requests(lowered)
    return replace(report, accesses=_describe(requests, lowered), layouts=describe_layouts(lowered))


def _describe(requests: list[Request], lowered: LoweredKernel) -> tuple[Access, ...]:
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


def limit_of(request: Request, lowered: LoweredKernel) -> str:
    """What keeps the vector from being wider, as a phrase; nothing if the hardware has none wider."""
    widest_bytes = _WIDEST_SHARED_BYTES if request.buffer.is_shared else widest_global_bits(lowered) // 8
    reason, subject = request.limit
    if request.vector_bytes >= widest_bytes:
        return ""
    if not isinstance(subject, Load) or reason != "element":
        return _LIMITS[reason].format(subject=subject)
    elements, buffer = 8 * request.vector_bytes // request.buffer.bits, subject.buffer
    if elements * buffer.bits >= 8 * _WIDEST_SHARED_BYTES:
        return f"{buffer.name} moves {elements * buffer.bits // 8} bytes at a time, which is its most"
    return _obstacle(subject, request.lane, elements, lowered)


def _obstacle(element: Load, lane: Var | None, elements: int, lowered: LoweredKernel) -> str:
    """Why twice `elements` of them are not one aligned run."""
    buffer, offset = element.buffer, flat_offset(element.buffer, element.indices)
    name, bytes_each = buffer.name, buffer.bits / 8
    if any(lane in variables(load) for load in accesses(offset)):
        return f"the index of {name} comes from memory"
    first, second = (substitute(offset, {lane: n} if lane else {}) for n in (0, 1))
    if (gap := second - first) != 1:
        if not isinstance(gap, int):
            return f"neighbouring iterations are not neighbours in {name}"
        if not gap:
            return f"neighbouring iterations share an element of {name}"
        return f"neighbouring iterations are {gap * bytes_each:,g} bytes apart in {name}"
    if buffer.is_shared and lowered.layout_of(buffer) != linear(buffer):
        return f"the layout of {name} keeps no more elements together"
    pitch = (0, *buffer.element_strides)[-2]
    if known_divisor(pitch) % (2 * elements):
        size = f"{pitch * bytes_each:,g} bytes" if isinstance(pitch, int) else "a length known only at run time"
        return f"rows of {name} are {size}, so not all are aligned"
    return f"the first element in {name} is not known to be aligned"
