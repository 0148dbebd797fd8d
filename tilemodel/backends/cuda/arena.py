"""Where each buffer goes in dynamic shared memory (src/transform/merge_shared_memory_allocations.cc:864-1040)."""

from bisect import insort
from collections.abc import Sequence
from typing import NamedTuple

from tilemodel.core.sizes import round_up

MIN_ALIGNMENT_BYTES = 16


class Tenant(NamedTuple):
    """A buffer that needs room from step `first` to step `last`, both included."""

    name: str
    size_bytes: int
    alignment_bytes: int
    first: int
    last: int


def pack(tenants: Sequence[Tenant]) -> list[int]:
    """The offset of each tenant. They move in by first use, the larger first, each into the tightest gap that fits."""
    offsets, top = [0] * len(tenants), 0
    taken: list[tuple[int, int, int]] = []  # start, end and last step, by address
    queue = [(tenant.first, -tenant.size_bytes, tenant.name, index) for index, tenant in enumerate(tenants)]
    for _, _, _, index in sorted(queue):
        tenant = tenants[index]
        taken = [room for room in taken if room[2] >= tenant.first]
        offset = offsets[index] = _find_room(tenant, taken, top)
        top = max(top, offset + tenant.size_bytes)
        insort(taken, (offset, offset + tenant.size_bytes, tenant.last))
    return offsets


def _find_room(tenant: Tenant, taken: list[tuple[int, int, int]], top: int) -> int:
    gaps, gap_start, offset = [], 0, 0
    for start, end, _ in (*taken, (top, top, 0)):
        offset = round_up(gap_start, tenant.alignment_bytes)
        if offset + tenant.size_bytes <= start:
            gaps.append((start - gap_start, offset))
        gap_start = end
    # With no gap large enough, the arena grows: from the start of its last gap, which may be empty.
    return min(gaps)[1] if gaps else offset


def line_up(tenants: Sequence[Tenant]) -> list[int]:
    """The offsets when nothing is reused: end to end, in the order of the names."""
    offsets, top = [0] * len(tenants), 0
    for index in sorted(range(len(tenants)), key=lambda i: tenants[i].name):
        offsets[index] = round_up(top, tenants[index].alignment_bytes)
        top = offsets[index] + tenants[index].size_bytes
    return offsets


def arena_bytes(tenants: Sequence[Tenant], offsets: Sequence[int]) -> int:
    """What the launch asks for. A lone buffer is not merged, and so not rounded."""
    top = max((offset + tenant.size_bytes for tenant, offset in zip(tenants, offsets, strict=True)), default=0)
    return round_up(top, MIN_ALIGNMENT_BYTES) if len(tenants) > 1 else top
