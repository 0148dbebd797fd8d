"""What one block reads and writes of each tensor, and which other blocks touch the same."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import prod

from tilemodel.backends.cuda.work.trips import Sampler, leaves
from tilemodel.ir.buffers import GLOBAL, Buffer, Load
from tilemodel.ir.expressions import Var
from tilemodel.ir.statements import Copy, Loop, Store
from tilemodel.ir.tree import Node, descend
from tilemodel.models.speed.work import Stream


def streams_of(nodes: Sequence[Node], blocks: Sequence[Var], grid: Sequence[int], sampler: Sampler) -> list[Stream]:
    """A tile changes along the axes and loops whose counters lie behind its start. No more is distinct than exists."""
    axis_of = {variable: axis for axis, variable in enumerate(blocks)}
    trips: dict[Var, float] = {}
    kept: dict[Buffer, set[Var]] = defaultdict(set)  # the counters behind the indices that a buffer holds
    found: dict[tuple[Buffer, bool], Stream] = {}

    def counters_behind(values: Iterable[object]) -> set[Var]:
        parts = [part for value in values for part in leaves(value)]
        loaded = [kept[part.buffer] for part in parts if type(part) is Load]
        return {part for part in parts if type(part) is Var and part.kind != "runtime"}.union(*loaded)

    for node in descend(nodes):
        statement = node.statement
        if type(statement) is Loop:
            trips[statement.variable] = sampler.trips(statement)[1]
        writes = [] if node.below else node.writes
        for region in writes:
            if isinstance(statement, Copy | Store) and region.buffer.scope != GLOBAL and "int" in region.buffer.dtype:
                kept[region.buffer] |= {each for each in counters_behind(statement.values()) if each.kind != "parallel"}
        for region in dict.fromkeys((*node.own_reads, *writes)):
            if region.buffer.scope == GLOBAL:
                behind = counters_behind(region.starts)
                repeats = prod(trips.get(each) or sampler.values_of(each) for each in behind if each not in axis_of)
                block_bytes = prod(sampler.extents_inside(region)) * repeats * region.buffer.bits / 8
                if type(statement) is Copy and statement.kind == "im2col":  # each block takes its part of the image
                    behind |= set(blocks)
                earlier = found.get(key := (region.buffer, region in writes), Stream(0, frozenset()))
                axes = earlier.axes.union(axis_of[each] for each in behind if each in axis_of)
                found[key] = Stream(earlier.bytes + block_bytes, axes)
    streams = []
    for (tensor, _), (block_bytes, axes) in found.items():
        tensor_bytes = prod(map(sampler.size, tensor.shape)) * tensor.bits / 8
        streams.append(Stream(min(block_bytes, tensor_bytes / prod(grid[axis] for axis in axes)), axes))
    return streams
