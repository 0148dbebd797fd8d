"""When each shared buffer is first and last touched (src/transform/merge_shared_memory_allocations.cc:111-350).

The compiler's clock ticks once for each outermost statement, so a whole loop is one step. With
tl.enable_aggressive_shared_memory_merge it ticks for each innermost statement instead.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tilemodel.kernel.buffers import SHARED, Buffer
from tilemodel.kernel.ir import Copy, Gemm, If, Let, Loop, Parallel, Reduce, Statement, While
from tilemodel.kernel.lowering.report import Step
from tilemodel.kernel.lowering.tree import Node, Phase, descend
from tilemodel.models.gemm.plan import GemmPlan

Scratch = Mapping[Statement, Sequence[Buffer]]


class Touch(NamedTuple):
    """One step. `depth` counts the loops around it that hold several statements."""

    node: Node
    phase: str
    buffers: list[Buffer]
    depth: int = 0

    def describe(self) -> Step:
        return Step(_label(self.node), self.node.line, self.phase)


class Timeline(NamedTuple):
    touches: list[Touch]
    spans: dict[Buffer, tuple[int, int]]  # the first and last step of each buffer


def _label(node: Node) -> str:
    statement = node.statement
    if type(statement) is Copy:
        return f"{statement.source.buffer.name} -> {statement.destination.buffer.name}"
    if type(statement) is Reduce:
        return statement.kind
    if len(node.body) == 1 and type(statement) not in (Loop, Parallel, While):
        return _label(node.body[0])
    return "loop" if type(statement) in (Loop, While) else type(statement).__name__.lower()


def _own_copy(buffer: Buffer) -> Buffer:
    """Each copy that pipelining makes of a statement gets scratch of its own."""
    return Buffer(buffer.name, buffer.shape, buffer.dtype, buffer.scope, buffer.line)


def _touched(node: Node, scratch: Scratch) -> list[Buffer]:
    found = [region.buffer.storage for region in (*node.reads, *node.writes) if region.buffer.scope == SHARED]
    if scratch:
        found += [_own_copy(buffer) for inner in descend((node,)) for buffer in scratch.get(inner.statement, ())]
    return found


def _runs_once(node: Node) -> bool:
    return type(node.statement) is Loop and node.statement.extent == 1


def _outermost(nodes: Sequence[Node], phase: str, scratch: Scratch) -> Iterator[Touch]:
    for node in nodes:
        if type(node.statement) is Phase:
            yield from _outermost(node.body, node.statement.name or phase, scratch)
        elif _runs_once(node):
            yield from _outermost(node.body, phase, scratch)
        elif buffers := _touched(node, scratch):
            yield Touch(node, phase, buffers)


def _holds_several(nodes: Sequence[Node]) -> bool:
    """Whether these lower to a sequence of statements, and not to one loop nest."""
    if len(nodes) != 1:
        return True
    (node,) = nodes
    if type(node.statement) is Phase or type(node.statement) is If:
        return _holds_several(node.body) or (bool(node.orelse) and _holds_several(node.orelse))
    return type(node.statement) is Gemm


def _innermost(
    nodes: Sequence[Node], phase: str, depth: int, scratch: Scratch, plans: Mapping[Gemm, GemmPlan]
) -> Iterator[Touch]:
    for node in nodes:
        statement = node.statement
        if node.body or node.orelse:
            is_loop = type(statement) in (Loop, Parallel) and not _runs_once(node)
            inner_phase = statement.name or phase if type(statement) is Phase else phase
            inner_depth = depth + (is_loop and _holds_several(node.body))
            yield from _innermost((*node.body, *node.orelse), inner_phase, inner_depth, scratch, plans)
        elif buffers := _touched(node, scratch):
            plan = plans.get(statement) if type(statement) is Gemm else None
            steps_through_k = plan and plan.selected == "mma" and plan.shape and plan.shape[2] < plan.request.k
            for buffer in dict.fromkeys(buffers) if plan else ():
                yield Touch(node, phase, [buffer], depth + bool(steps_through_k))
            if not plan:
                yield Touch(node, phase, buffers, depth)


def _spans(touches: Sequence[Touch]) -> dict[Buffer, tuple[int, int]]:
    spans: dict[Buffer, tuple[int, int]] = {}
    for step, touch in enumerate(touches):
        for buffer in touch.buffers:
            spans[buffer] = spans.get(buffer, (step,))[0], step
        if type(touch.node.statement) is Let and not touch.depth:  # it belongs to the launch itself, not to a step
            spans.update(dict.fromkeys(touch.buffers, (0, len(touches) - 1)))
    return spans


def _outlast_loops(touches: Sequence[Touch], spans: dict[Buffer, tuple[int, int]]) -> None:
    """A buffer last used deeper than it was first is kept until just before the next birth or death at that depth."""
    events = sorted({step for span in spans.values() for step in span})
    for buffer, (first, last) in spans.items():
        depth = touches[first].depth
        if touches[last].depth > depth:
            later = (step for step in events if step > last and touches[step].depth == depth)
            end = next(later, len(touches))
            spans[buffer] = first, max(step for step in events if step < end)


def find_lifetimes(
    nodes: Sequence[Node], scratch: Scratch, plans: Mapping[Gemm, GemmPlan], *, is_aggressive: bool
) -> Timeline:
    touches = list(_innermost(nodes, "", 0, scratch, plans) if is_aggressive else _outermost(nodes, "", scratch))
    spans = _spans(touches)
    if is_aggressive:
        _outlast_loops(touches, spans)
    return Timeline(touches, spans)
