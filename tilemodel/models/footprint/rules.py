"""How much on-chip memory a kernel's tiles take: first as a budget, then as the compiler packs them.

The budget assumes that every tile is alive at once. The packer lets a buffer take the place of one that is dead, as the
pass MergeSharedMemoryAllocations does (src/transform/merge_shared_memory_allocations.cc:864-1040).
"""

from bisect import insort
from collections.abc import Iterable, Sequence
from math import prod
from typing import NamedTuple

from tilemodel.core.sizes import round_up
from tilemodel.hardware import Device, DType, Npu

GPU_STORAGES = ("shared",)
NPU_STORAGES = ("UB", "L1", "L0A", "L0B", "L0C")
MIN_ALIGNMENT_BYTES = 16


# The budget.


class Limit(NamedTuple):
    """One capacity of a device, and the name of its figure there. `capacity_bytes` is None if it has none."""

    name: str
    figure: str
    capacity_bytes: int | None


def version_bytes(shape: Sequence[int], dtype: DType) -> int:
    """One version of a tile. Elements narrower than a byte are packed."""
    return dtype.bytes_for(prod(shape))


def budget(tiles: Iterable[tuple[str, int, int]]) -> dict[str, int]:
    """The bytes in each storage, given each tile's storage, the bytes of one version, and its number of versions."""
    used_bytes: dict[str, int] = {}
    for storage, size_bytes, versions in tiles:
        used_bytes[storage] = used_bytes.get(storage, 0) + size_bytes * versions
    return used_bytes


def limits(device: Device, storage: str) -> list[Limit]:
    """What the bytes in one storage must stay within."""
    if isinstance(device, Npu):
        return [Limit(storage, f"{storage.lower()}_kib", device.capacity_bytes.get(storage))]
    return [
        Limit("shared memory per block", "smem_per_block_kib", device.target.smem_per_block_bytes),
        Limit("shared memory per SM", "smem_per_sm_kib", device.target.smem_per_sm_bytes),
    ]


# The arena: the one block of dynamic shared memory that holds every buffer.


class BufferInterval(NamedTuple):
    """A buffer, with all its versions, that is alive from step `first` to step `last`, both included."""

    name: str
    size_bytes: int
    alignment_bytes: int
    first: int
    last: int


def pack(buffers: Sequence[BufferInterval]) -> list[int]:
    """The offset of each buffer. They are placed by first use, the larger first, each in the tightest gap that fits."""
    offsets, top = [0] * len(buffers), 0
    alive: list[tuple[int, int, int]] = []  # start, end and last step, by address
    queue = [(buffer.first, -buffer.size_bytes, buffer.name, index) for index, buffer in enumerate(buffers)]
    for *_, index in sorted(queue):
        buffer = buffers[index]
        alive = [(start, end, last) for start, end, last in alive if last >= buffer.first]
        offset = offsets[index] = _tightest_gap(buffer, alive, top)
        top = max(top, offset + buffer.size_bytes)
        insort(alive, (offset, offset + buffer.size_bytes, buffer.last))
    return offsets


def _tightest_gap(buffer: BufferInterval, alive: list[tuple[int, int, int]], top: int) -> int:
    gaps, gap_start, offset = [], 0, 0
    for start, end, _ in (*alive, (top, top, 0)):
        offset = round_up(gap_start, buffer.alignment_bytes)
        if offset + buffer.size_bytes <= start:
            gaps.append((start - gap_start, offset))
        gap_start = end
    # With no gap large enough, the arena grows: from the start of its last gap, which may be empty.
    return min(gaps)[1] if gaps else offset


def pack_without_reuse(buffers: Sequence[BufferInterval]) -> list[int]:
    """The offsets under `tl.disable_shared_memory_reuse`: end to end, in the order of the names."""
    offsets, top = [0] * len(buffers), 0
    for index in sorted(range(len(buffers)), key=lambda i: buffers[i].name):
        offsets[index] = round_up(top, buffers[index].alignment_bytes)
        top = offsets[index] + buffers[index].size_bytes
    return offsets


def arena_bytes(buffers: Sequence[BufferInterval], offsets: Sequence[int]) -> int:
    """What the launch asks for. A lone buffer is not merged, and so not rounded."""
    top = max((offset + buffer.size_bytes for buffer, offset in zip(buffers, offsets, strict=True)), default=0)
    return round_up(top, MIN_ALIGNMENT_BYTES) if len(buffers) > 1 else top
