"""MergeSharedMemoryAllocations: the arena, which the launch asks for, and what is declared statically beside it."""

from collections.abc import Iterator, Mapping
from math import prod
from operator import itemgetter

from tilemodel.backends.cuda.decisions import Diagnostic, PlacedBuffer, Placement, not_modelled, refusal
from tilemodel.backends.cuda.inject_pipeline import overrun
from tilemodel.backends.cuda.lifetimes import find_lifetimes
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.core.sizes import MAX_SIZE, ceil_div, round_up
from tilemodel.ir.buffers import STATIC_SHARED, TMEM, Buffer
from tilemodel.ir.tree import BARRIERS
from tilemodel.models.footprint.rules import MIN_ALIGNMENT_BYTES, BufferInterval, arena_bytes, pack, pack_without_reuse

BARRIER_BYTES = 8
TMEM_ADDRESS_BYTES = 4
ARENA_ALIGNMENT_BYTES = 1024  # the arena follows the static part, which is padded up to this


def merge_shared_memory(lowered: LoweredKernel) -> LoweredKernel:
    lowered = _without_lost_versions(lowered)
    steps, lifetimes = find_lifetimes(lowered)
    placed, dynamic_bytes = _in_arena(lifetimes, lowered)
    barriers, static_bytes = lowered.added_barriers, 0
    for buffer in lowered.kernel.buffers:
        versions = lowered.versions.get(buffer, 1)
        if buffer.scope in BARRIERS:
            barriers += versions * prod(side for side in buffer.shape if isinstance(side, int))
        elif buffer.scope == TMEM:
            static_bytes += TMEM_ADDRESS_BYTES
        elif buffer.scope == STATIC_SHARED and any(buffer in node.tiles for node in lowered.body):
            size_bytes = _version_bytes(buffer, lowered)
            placed[buffer] = PlacedBuffer(buffer.name, size_bytes, versions, kind="static", line=buffer.line)
            static_bytes += round_up(size_bytes * versions, MIN_ALIGNMENT_BYTES)
    static_bytes += BARRIER_BYTES * barriers
    if dynamic_bytes:
        static_bytes = round_up(static_bytes, ARENA_ALIGNMENT_BYTES)
    lowered = lowered._replace(placement=Placement(placed, steps, dynamic_bytes, static_bytes, barriers))
    return lowered.with_diagnostics(_check_sizes(lowered))


def _without_lost_versions(lowered: LoweredKernel) -> LoweredKernel:
    """A use that warp specialisation left with the old shape decides the allocation, as in a software pipeline."""
    lost = lowered.version_mismatches
    if not lost or lowered.status == "refused" or any(loop.kind == "pipelined" for loop in lowered.loops.values()):
        return lowered
    found = [overrun(buffer, lowered.versions[buffer], 1, line) for buffer, line in lost.items()]
    return lowered._replace(versions={**lowered.versions, **dict.fromkeys(lost, 1)}).with_diagnostics(found)


def _version_bytes(buffer: Buffer, lowered: LoweredKernel) -> int:
    layout = lowered.tiles.get(buffer)
    return ceil_div(layout.size * buffer.bits, 8) if layout and buffer.size_bytes else buffer.size_bytes or 0


def _in_arena(
    lifetimes: Mapping[Buffer, tuple[int, int]], lowered: LoweredKernel
) -> tuple[dict[Buffer, PlacedBuffer], int]:
    """The buffers by offset, and the arena's bytes."""
    intervals = []
    for buffer, (first, last) in lifetimes.items():
        size_bytes = _version_bytes(buffer, lowered) * lowered.versions.get(buffer, 1)
        alignment_bytes = lowered.alignment_bytes.get(buffer, MIN_ALIGNMENT_BYTES)
        intervals.append(BufferInterval(buffer.name, size_bytes, alignment_bytes, first, last))
    offsets = (pack_without_reuse if lowered.config("tl.disable_shared_memory_reuse") else pack)(intervals)
    declared = set(lowered.kernel.buffers)
    namesakes: dict[str, int] = {}
    placed = {}
    for offset, interval, buffer in sorted(zip(offsets, intervals, lifetimes, strict=True), key=itemgetter(0, 1)):
        earlier = namesakes[buffer.name] = namesakes.get(buffer.name, -1) + 1
        name = f"{buffer.name}_{earlier}" if earlier else buffer.name
        versions, kind = lowered.versions.get(buffer, 1), "dynamic" if buffer in declared else "scratch"
        living = interval.alignment_bytes, max(interval.first, 0), interval.last
        placed[buffer] = PlacedBuffer(
            name, interval.size_bytes // versions, versions, offset, *living, kind, buffer.line
        )
    return placed, arena_bytes(intervals, offsets)


def _check_sizes(lowered: LoweredKernel) -> Iterator[Diagnostic]:
    for buffer, placed in lowered.placement.buffers.items():
        if not placed.bytes and buffer.size_bytes is None:
            yield not_modelled(f"{buffer.name}, a shared buffer whose size is known only at run time,", buffer.line)
    if lowered.placement.dynamic_bytes >= MAX_SIZE and len(lowered.placement.buffers) > 1:
        message = "The arena's size does not fit in 32 bits, which stops the pass that merges its buffers."
        yield refusal("shared-memory-overflow", message, "Use far smaller tiles.", lowered.kernel.line)
