"""Why a vector is no wider, in words."""

from __future__ import annotations

from tilemodel.backends.cuda.accesses import Request
from tilemodel.backends.cuda.accesses.partition import widest_global_bits
from tilemodel.backends.cuda.loop_vectorize import flat_offset
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.hardware.targets import VECTOR_BYTES
from tilemodel.ir.analysis import accesses, known_divisor, variables
from tilemodel.ir.arithmetic import substitute
from tilemodel.ir.buffers import Load
from tilemodel.ir.expressions import Var
from tilemodel.ir.shared_layouts import linear
from tilemodel.ir.statements import Copy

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
    "bounds": "the tensor's edge may fall inside a wider vector",
    "disabled": "tirx.disable_vectorize",
}


def limit_of(request: Request, lowered: LoweredKernel) -> str:
    """What keeps the vector from being wider, as a phrase; nothing if the hardware has none wider."""
    widest_bytes = VECTOR_BYTES if request.buffer.is_shared else widest_global_bits(lowered) // 8
    reason, subject = request.limit
    if request.vector_bytes >= widest_bytes:
        return ""
    if reason == "condition" and type(request.statement) is Copy:
        reason = "bounds"
    if not isinstance(subject, Load) or reason != "element":
        return _LIMITS[reason].format(subject=subject)
    elements, buffer = 8 * request.vector_bytes // request.buffer.bits, subject.buffer
    if elements * buffer.bits >= 8 * VECTOR_BYTES:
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
