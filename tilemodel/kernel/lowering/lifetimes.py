"""When each shared buffer is first and last touched (src/transform/merge_shared_memory_allocations.cc:111-350).

The compiler's clock ticks once for each outermost statement, so a whole loop is one step. With
tl.enable_aggressive_shared_memory_merge it ticks for each innermost statement instead.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from tilemodel.kernel.buffers import SHARED, Buffer, product
from tilemodel.kernel.fragments import Fragments
from tilemodel.kernel.ir import Copy, Gemm, If, Let, Loop, Parallel, Reduce, While
from tilemodel.kernel.lowering.report import Step
from tilemodel.kernel.lowering.state import Lowering
from tilemodel.kernel.lowering.transfers import loop_width
from tilemodel.kernel.lowering.tree import Guard, Node, Phase, descend, trip_count
from tilemodel.models.copy.facts import Pipeline


class Touch(NamedTuple):
    """One step. `depth` counts the loops of several statements that it is, or is inside, once it is lowered."""

    node: Node
    phase: str
    buffers: list[Buffer]
    depth: int

    def describe(self) -> Step:
        return Step(_label(self.node), self.node.line, self.phase)


class Timeline(NamedTuple):
    touches: list[Touch]
    spans: dict[Buffer, tuple[int, int]]  # the first and last step of each buffer


def find_lifetimes(nodes: Sequence[Node], fragments: Fragments, state: Lowering) -> Timeline:
    touches = list(_Clock(fragments, state).touches(nodes, "", 0))
    spans: dict[Buffer, tuple[int, int]] = {}
    for step, touch in enumerate(touches):
        for buffer in touch.buffers:
            spans[buffer] = spans.get(buffer, (step,))[0], step
    _outlast_loops(touches, spans)
    for touch in touches:
        if type(touch.node.statement) is Let and not touch.depth:  # it belongs to the launch itself, not to a step
            spans.update(dict.fromkeys(touch.buffers, (0, len(touches) - 1)))
    return Timeline(touches, spans)


def _outlast_loops(touches: Sequence[Touch], spans: dict[Buffer, tuple[int, int]]) -> None:
    """A buffer last used deeper than it was first is kept until just before the next birth or death at that depth."""
    events = sorted({step for span in spans.values() for step in span})
    for buffer, (first, last) in spans.items():
        depth = touches[first].depth
        if touches[last].depth > depth:
            end = next((step for step in events if step > last and touches[step].depth == depth), len(touches))
            spans[buffer] = first, max(step for step in events if step < end)


def _label(node: Node) -> str:
    statement = node.statement
    if type(statement) is Copy:
        return f"{statement.source.buffer.name} -> {statement.destination.buffer.name}"
    if type(statement) is Reduce:
        return statement.kind
    if len(node.body) == 1 and type(statement) not in (Loop, Parallel, While):
        return _label(node.body[0])
    return "loop" if type(statement) in (Loop, While) else type(statement).__name__.lower()


def _own_copy(scratch: Buffer) -> Buffer:
    """Each copy that pipelining makes of a statement gets scratch of its own."""
    return Buffer(scratch.name, scratch.shape, scratch.dtype, scratch.scope, scratch.line)


class _Clock:
    def __init__(self, fragments: Fragments, state: Lowering) -> None:
        self.fragments, self.state = fragments, state
        self.is_aggressive = state.config("tl.enable_aggressive_shared_memory_merge")
        self.has_tma = any(instruction.startswith("Bulk") for instruction in state.instructions.values())

    def touches(self, nodes: Sequence[Node], phase: str, depth: int) -> Iterator[Touch]:
        for node in self._merged(nodes) if self.has_tma and not self.is_aggressive else nodes:
            statement = node.statement
            if type(statement) is Phase:
                yield from self.touches(node.body, statement.name or phase, depth)
            elif (type(statement) is Loop and trip_count(statement) == 1) or (self.is_aggressive and node.body):
                yield from self.touches((*node.body, *node.orelse), phase, depth + self._is_deep(node))
            else:
                scratch = self._scratch(node)
                if scratch and type(statement) is Gemm:  # its operands are staged by a simple loop of their own
                    yield Touch(node, phase, scratch, depth)
                regions = (*node.reads, *node.writes)
                if buffers := [region.buffer.storage for region in regions if region.buffer.scope == SHARED] + scratch:
                    yield Touch(node, phase, buffers, depth + self._is_deep(node))

    def _merged(self, nodes: Sequence[Node]) -> Iterator[Node]:
        """With TMA, neighbours under one condition that reads no memory become one statement (merge_if_stmt.cc)."""
        for _, group in groupby(nodes, self._condition):
            first, *others = group
            yield Node(Guard(first.line), [first, *others]) if others else first

    def _condition(self, node: Node) -> object:
        statement = node.statement
        if type(statement) is If and not node.orelse and not statement.condition.accesses:
            return statement.condition
        is_issued = self.state.pipelines.get(statement) is Pipeline.SPECIALIZED or (
            type(statement) is Copy and statement.kind == "tma_copy"
        )
        return "one thread" if is_issued and self.state.instructions.get(statement, "").startswith("Bulk") else node

    def _scratch(self, node: Node) -> list[Buffer]:
        if not (scratch := self.fragments.scratch):
            return []
        return [_own_copy(buffer) for inner in descend((node,)) for buffer in scratch.get(inner.statement, ())]

    def _is_deep(self, node: Node) -> bool:
        """Whether `node` lowers to a loop whose body is a sequence of statements."""
        statement = node.statement
        if type(statement) is Loop:
            has_barriers = statement in self.state.loops and self.state.loops[statement].schedule == "warp-specialized"
            return trip_count(statement) != 1 and (has_barriers or self._is_sequence(node.body))
        if type(statement) is Parallel:
            iterations, threads = product(statement.extents), len(self.state.threads[statement])
            return self._is_sequence(node.body) and (
                not isinstance(iterations, int) or iterations > threads * loop_width(statement, self.state)
            )
        if type(statement) is Gemm and (plan := self.state.plans.get(statement)):
            steps_through_k = plan.selected == "mma" and plan.shape is not None and plan.shape[2] < plan.request.k
            return steps_through_k or plan.selected == "fma"
        if type(statement) is Reduce and (owners := self.fragments.layouts.get(statement.destination.buffer.storage)):
            elements = product(statement.destination.extents)
            return isinstance(elements, int) and owners.slots(elements) > 1
        return False

    def _is_sequence(self, nodes: Sequence[Node]) -> bool:
        if len(nodes) != 1:
            return bool(nodes)
        (node,) = nodes
        if type(node.statement) in (Phase, Guard, If):
            return self._is_sequence(node.body) or self._is_sequence(node.orelse)
        return self.state.instructions.get(node.statement, "").startswith("Bulk")  # with its barrier or its wait
