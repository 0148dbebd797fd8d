"""Where each buffer goes in dynamic shared memory (src/transform/merge_shared_memory_allocations.cc:864-1040)."""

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
    placed: list[int] = []
    for index in sorted(range(len(tenants)), key=lambda i: (tenants[i].first, -tenants[i].size_bytes, tenants[i].name)):
        tenant = tenants[index]
        placed = [other for other in placed if tenants[other].last >= tenant.first]
        taken = sorted((offsets[other], offsets[other] + tenants[other].size_bytes) for other in placed)
        offsets[index] = _find_room(tenant, taken, top)
        top = max(top, offsets[index] + tenant.size_bytes)
        placed.append(index)
    return offsets


def _find_room(tenant: Tenant, taken: list[tuple[int, int]], top: int) -> int:
    starts, ends = [0, *(end for _, end in taken)], [*(start for start, _ in taken), top]
    gaps = [
        (end - start, offset)
        for start, end in zip(starts, ends, strict=True)
        if (offset := round_up(start, tenant.alignment_bytes)) + tenant.size_bytes <= end
    ]
    # With no gap large enough, the arena grows: from the start of its last gap, which may be empty.
    return min(gaps)[1] if gaps else round_up(starts[-1], tenant.alignment_bytes)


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
