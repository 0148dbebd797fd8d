"""All of a block's shared memory: the arena, which the launch asks for, and what is declared statically beside it."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from operator import itemgetter
from typing import NamedTuple

from tilemodel.backends.cuda.lifetimes import Timeline
from tilemodel.backends.cuda.lowered import Lowering
from tilemodel.backends.cuda.tiles import FREE
from tilemodel.backends.report import PlacedBuffer
from tilemodel.core.sizes import ceil_div, round_up
from tilemodel.ir.buffers import STATIC_SHARED, TMEM, Buffer
from tilemodel.ir.tree import BARRIERS, Node
from tilemodel.models.footprint.rules import MIN_ALIGNMENT_BYTES, BufferInterval, arena_bytes, pack, pack_without_reuse

BARRIER_BYTES = 8
TMEM_ADDRESS_BYTES = 4
ARENA_ALIGNMENT_BYTES = 1024  # the arena follows the static part, which is padded up to this


class Placement(NamedTuple):
    buffers: tuple[PlacedBuffer, ...]
    dynamic_bytes: int
    static_bytes: int
    barriers: int


def _version_bytes(buffer: Buffer, state: Lowering) -> int:
    if elements := state.tiles.get(buffer, FREE).elements:
        return ceil_div(elements * buffer.bits, 8)
    if (size_bytes := buffer.size_bytes) is None:
        state.give_up(f"{buffer.name}, a shared buffer whose size is known only at run time,", buffer.line)
    return size_bytes or 0


def _in_arena(timeline: Timeline, state: Lowering) -> tuple[list[PlacedBuffer], int]:
    intervals = []
    for buffer, (first, last) in timeline.spans.items():
        size_bytes = _version_bytes(buffer, state) * state.versions.get(buffer, 1)
        intervals.append(
            BufferInterval(buffer.name, size_bytes, state.alignments.get(buffer, MIN_ALIGNMENT_BYTES), first, last)
        )
    offsets = (pack_without_reuse if state.config("tl.disable_shared_memory_reuse") else pack)(intervals)
    declared = set(state.kernel.buffers)
    namesakes: dict[str, int] = {}
    placed = []
    for offset, interval, buffer in sorted(zip(offsets, intervals, timeline.spans, strict=True), key=itemgetter(0, 1)):
        earlier = namesakes[buffer.name] = namesakes.get(buffer.name, -1) + 1
        name = f"{buffer.name}_{earlier}" if earlier else buffer.name
        versions, kind = state.versions.get(buffer, 1), "dynamic" if buffer in declared else "scratch"
        living = interval.alignment_bytes, max(interval.first, 0), interval.last
        placed.append(PlacedBuffer(name, interval.size_bytes // versions, versions, offset, *living, kind, buffer.line))
    return placed, arena_bytes(intervals, offsets)


def place_buffers(nodes: Sequence[Node], timeline: Timeline, state: Lowering) -> Placement:
    placed, dynamic_bytes = _in_arena(timeline, state)
    barriers, static_bytes = state.barriers, 0
    for buffer in state.kernel.buffers:
        versions = state.versions.get(buffer, 1)
        if buffer.scope in BARRIERS:
            barriers += versions * prod(side for side in buffer.shape if isinstance(side, int))
        elif buffer.scope == TMEM:
            static_bytes += TMEM_ADDRESS_BYTES
        elif buffer.scope == STATIC_SHARED and any(buffer in node.tiles for node in nodes):
            size_bytes = _version_bytes(buffer, state)
            placed.append(PlacedBuffer(buffer.name, size_bytes, versions, kind="static", line=buffer.line))
            static_bytes += round_up(size_bytes * versions, MIN_ALIGNMENT_BYTES)
    static_bytes += BARRIER_BYTES * barriers
    if dynamic_bytes:
        static_bytes = round_up(static_bytes, ARENA_ALIGNMENT_BYTES)
    return Placement(tuple(placed), dynamic_bytes, static_bytes, barriers)
