"""The accesses that cost far more than their bytes need."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from tilemodel.backends.cuda.accesses import Request
from tilemodel.hardware.targets import VECTOR_BYTES
from tilemodel.ir.buffers import Load

LEAST_WASTE = 4  # times what the same bytes need
_MOST_FAULTS = 4
BANK_CONFLICT, UNCOALESCED, NARROW = "bank-conflict", "uncoalesced-access", "narrow-access"


class Fault(NamedTuple):
    code: str
    request: Request

    def waste(self, request: Request) -> float:
        """Of this kind, in the request before or after a fix."""
        cost = request.cost
        return VECTOR_BYTES / request.vector_bytes if self.code == NARROW else cost.units / cost.fewest_units


def faults_in(requests: Sequence[Request]) -> list[Fault]:
    """The most urgent few, and at most one for each statement and each tile."""
    faults: list[Fault] = []
    for fault in sorted(filter(None, map(_fault_of, requests)), key=_urgency):
        if len(faults) < _MOST_FAULTS and not any(_overlap(fault, other) for other in faults):
            faults.append(fault)
    return faults


def _fault_of(request: Request) -> Fault | None:
    is_wasteful = request.cost.units >= LEAST_WASTE * request.cost.fewest_units
    if request.buffer.is_shared:
        return Fault(BANK_CONFLICT, request) if is_wasteful else None
    if is_wasteful and gap_bytes(request) > VECTOR_BYTES:  # closer lanes are a vector that has been cut up
        return Fault(UNCOALESCED, request)
    reason, subject = request.limit
    if reason in ("scalar", "broadcast", "threads") or request.vector_bytes * LEAST_WASTE > VECTOR_BYTES:
        return None
    # A word a thread is what an accumulator or a transposed tile usually gives, and it fills its sectors.
    is_usual = reason == "fragment" or (isinstance(subject, Load) and subject.buffer.is_shared)
    return None if is_usual and request.vector_bytes * LEAST_WASTE == VECTOR_BYTES else Fault(NARROW, request)


def gap_bytes(request: Request) -> int:
    """The usual distance from one lane's address to the next."""
    addresses = sorted({address for _, address in request.cost.addresses})
    gaps = sorted(second - first for first, second in pairwise(addresses)) or [0]
    return gaps[(len(gaps) - 1) // 2]


def _urgency(fault: Fault) -> tuple[bool, float]:
    """A narrow vector is often only a symptom of one of the other two."""
    return fault.code == NARROW, -fault.waste(fault.request) * fault.request.count


def _overlap(first: Fault, second: Fault) -> bool:
    is_same_tile = first.code == BANK_CONFLICT and first.request.buffer is second.request.buffer
    return is_same_tile or first.request.statement is second.request.statement
