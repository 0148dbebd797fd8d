"""When each shared buffer is first and last touched (src/transform/merge_shared_memory_allocations.cc:111-350).

The compiler's clock ticks once for each outermost statement, so a whole loop is one step. With
tl.enable_aggressive_shared_memory_merge it ticks for each innermost statement instead.
"""

from collections.abc import Iterator, Sequence

from tilemodel.backends.cuda.decisions import Touch
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.backends.cuda.outline import Part, outline
from tilemodel.ir.buffers import Buffer
from tilemodel.ir.statements import Let


def find_lifetimes(lowered: LoweredKernel) -> tuple[list[Touch], dict[Buffer, tuple[int, int]]]:
    """The steps, and the first and last step of each buffer; -1 is the launch itself."""
    is_aggressive = lowered.config("tl.enable_aggressive_shared_memory_merge")
    touches = list(_touches(outline(lowered), 0, is_aggressive=is_aggressive))
    spans: dict[Buffer, tuple[int, int]] = {}
    for step, touch in enumerate(touches):
        for buffer in touch.buffers:
            spans[buffer] = spans.get(buffer, (step,))[0], step
    _outlast_loops(touches, spans)
    for touch in touches:
        if type(touch.node.statement) is Let and not touch.depth:  # it belongs to the launch itself, not to a step
            spans.update(dict.fromkeys(touch.buffers, (-1, len(touches) - 1)))
    return touches, spans


def _outlast_loops(touches: Sequence[Touch], spans: dict[Buffer, tuple[int, int]]) -> None:
    """A buffer last used deeper than it was first is kept until just before the next birth or death at that depth."""
    events = sorted({step for span in spans.values() for step in span})
    for buffer, (first, last) in spans.items():
        depth = touches[first].depth
        if touches[last].depth > depth:
            end = next((step for step in events if step > last and touches[step].depth == depth), len(touches))
            spans[buffer] = first, max(step for step in events if step < end)


def _touches(parts: Sequence[Part], depth: int, *, is_aggressive: bool) -> Iterator[Touch]:
    """A named value has no step of its own: like a condition, it is read for as long as its loop or branch runs."""
    for part in parts:
        level = depth + part.is_deep
        if part.kind == "scope" or (is_aggressive and part.body):
            held = [*part.tiles, *(tile for inner in part.body if inner.kind == "name" for tile in inner.tiles)]
            ends = [Touch(part.node, part.phase, held, level)] if held else []
            steps = [inner for inner in part.body if inner.kind != "name"]
            yield from (*ends, *_touches(steps, level, is_aggressive=is_aggressive), *ends)
        elif tiles := part.all_tiles():
            yield Touch(part.node, part.phase, tiles, level)
