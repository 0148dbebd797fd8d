"""Where a reducer's partial results lie, and which threads must then combine them (src/op/reducer.cc)."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from tilemodel.backends.cuda.layout_inference.steps import LoopStep, Use, pushed
from tilemodel.ir.buffers import Buffer
from tilemodel.ir.index_map import IndexMap, compose, identity, joined
from tilemodel.ir.layout import Layout, replicated


class Partials(NamedTuple):
    """The threads that hold a share of each result, and the digits of a thread's index along which shares are added."""

    owners: Layout
    exchanges: IndexMap


def block_wide(reducer: Buffer, threads: int) -> Partials:
    """Return the plan that always works: every thread holds a share of every result."""
    return Partials(replicated(reducer.shape, threads), identity(threads))


def is_butterfly(exchanges: IndexMap) -> bool:
    """Whether threads can pair off by flipping one bit of their index at a time."""
    return all((extent * stride).bit_count() == 1 for _, extent, stride in exchanges)


def partials_of(step: LoopStep, update: Use, loop: Layout) -> Partials:
    """Return the plan in which a thread holds only the results that it contributes to, if the loop allows it."""
    axes = list(zip(update.indices, update.buffer.shape, strict=True))
    is_plain = all(size == 1 or (index in step.variables and step.variables[index][1] == size) for index, size in axes)
    has_idle_threads = loop.threads != step.threads or (loop.replicas > 1 and not step.uses)  # only fragments repeat
    if not is_plain or update.access is None or update.is_private or has_idle_threads or _is_fused(step):
        return block_wide(update.buffer, step.threads)
    summed = [
        (place, extent, place)
        for variable, (place, extent, _) in step.variables.items()
        if variable not in update.indices
    ]
    exchanges = compose(joined(summed), loop.thread)
    if not is_butterfly(exchanges):
        return block_wide(update.buffer, step.threads)
    return Partials(replace(pushed(loop, update.access, update.buffer), origin=None), exchanges)


def _is_fused(step: LoopStep) -> bool:
    """A nest of powers of two that touches no fragment becomes one loop, whose variable names no axis any more."""
    indexed = any(update.access for update in step.updates)
    axes = sum(extent > 1 for _, extent, _ in step.variables.values())
    return indexed and not step.uses and axes > 1 and step.iterations.bit_count() == 1
