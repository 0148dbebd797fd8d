"""When each shared buffer is first and last touched (src/transform/merge_shared_memory_allocations.cc:111-350).

The compiler's clock ticks once for each outermost statement, so a whole loop is one step. With
tl.enable_aggressive_shared_memory_merge it ticks for each innermost statement instead.
"""

from collections.abc import Iterator, Sequence
from itertools import groupby

from tilemodel.backends.cuda.decisions import Touch
from tilemodel.backends.cuda.loop_partition import partition_loop
from tilemodel.backends.cuda.loop_vectorize import Limits
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.hardware.targets import MAX_THREADS_PER_BLOCK, VECTOR_BITS
from tilemodel.ir.buffers import SHARED, Buffer, Load, product
from tilemodel.ir.expressions import Expr
from tilemodel.ir.statements import Copy, Fill, Gemm, If, Let, Loop, Parallel, Reduce, While
from tilemodel.ir.tree import Guard, Node, Phase, descend, trip_count


def find_lifetimes(lowered: LoweredKernel) -> tuple[list[Touch], dict[Buffer, tuple[int, int]]]:
    """The steps, and the first and last step of each buffer; -1 is the launch itself."""
    touches = list(_Clock(lowered).touches(lowered.body, "", 0))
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


def _is_small(node: Node) -> bool:
    statement = node.statement
    count = product(statement.extents if type(statement) is Parallel else node.writes[0].extents)
    return isinstance(count, int) and count < MAX_THREADS_PER_BLOCK


def _own_copy(scratch: Buffer) -> Buffer:
    """Each copy that pipelining makes of a statement gets scratch of its own."""
    return Buffer(scratch.name, scratch.shape, scratch.dtype, scratch.scope, scratch.line)


class _Clock:
    def __init__(self, lowered: LoweredKernel) -> None:
        self.lowered, self.scratch = lowered, lowered.fragments.scratch
        self.is_aggressive = lowered.config("tl.enable_aggressive_shared_memory_merge")
        self.has_tma = any(transfer.instruction.startswith("Bulk") for transfer in lowered.transfers.values())

    def touches(self, nodes: Sequence[Node], phase: str, depth: int) -> Iterator[Touch]:
        for node in self._merged(nodes) if self.has_tma and not self.is_aggressive else nodes:
            statement = node.statement
            if type(statement) is Phase:
                yield from self.touches(node.body, statement.name or phase, depth)
            elif not node.tiles and not self.scratch:
                continue
            elif self.is_aggressive and (halves := self._conversion(node, phase, depth)):
                yield from halves
            elif node.body and (self.is_aggressive or self._runs_once(node)) and not self._is_decoupled(node):
                yield from self._inside(node, phase, depth)
            else:
                scratch = self._scratch(node) if self.scratch else []
                if scratch and type(statement) is Gemm:  # its operands are staged by a simple loop of their own
                    yield Touch(node, phase, scratch, depth)
                if buffers := [tile for tile in node.tiles if tile.scope == SHARED] + scratch:
                    yield Touch(node, phase, buffers, depth + self._is_deep(node))

    def _inside(self, node: Node, phase: str, depth: int) -> Iterator[Touch]:
        """A named value has no step of its own: like a condition, it is read for as long as its loop or branch runs."""
        body, held = [*node.body, *node.orelse], []
        if self.is_aggressive and (self._is_deep(node) or type(node.statement) in (If, While)):
            reads = [*node.own_reads, *(r for inner in body if type(inner.statement) is Let for r in inner.reads)]
            held = [region.buffer.storage for region in reads if region.buffer.scope == SHARED]
            body = [inner for inner in body if type(inner.statement) is not Let]
        ends = [Touch(node, phase, held, depth)] if held else []
        yield from (*ends, *self.touches(body, phase, depth + self._is_deep(node)), *ends)

    def _is_decoupled(self, node: Node) -> bool:
        """A vector loop of one store, with a cast, has its names inlined and is split (decouple_type_cast.py)."""
        loop = node.statement
        if type(loop) is not Parallel or {type(inner.statement) for inner in node.body[:-1]} != {Let}:
            return False
        limits = Limits(loop, VECTOR_BITS, self.lowered.target, {})
        return limits.has_cast and limits.touches_memory and partition_loop(loop, self.lowered).width > 1

    def _conversion(self, node: Node, phase: str, depth: int) -> list[Touch]:
        """A vector is converted in registers, so its load and its store are two steps (decouple_type_cast.py)."""
        statement = node.statement
        if not isinstance(statement, Parallel | Copy) or len(node.tiles) < 2:
            return []
        if len(node.body) > 1 and not self._is_decoupled(node):
            return []
        written = [region.buffer.storage for region in node.writes if region.buffer.scope == SHARED]
        starts = (start for region in node.reads + node.writes for start in region.starts if isinstance(start, Expr))
        indices = [access.buffer.storage for start in starts for access in start.accesses if type(access) is Load]
        read = [tile for tile in node.tiles if tile.scope == SHARED and tile not in written + indices]
        if len(written) != 1 or all(tile.dtype == written[0].dtype for tile in read):
            return []
        is_vector = partition_loop(statement, self.lowered).width > 1
        return [Touch(node, phase, tiles, depth) for tiles in (read, written) if is_vector]

    def _runs_once(self, node: Node) -> bool:
        """Such a loop is dropped, and its statements take its place."""
        statement = node.statement
        if type(statement) is Parallel:
            return len(node.body) > 1 and bool(node.tiles) and partition_loop(statement, self.lowered).rounds == 1
        return type(statement) is Loop and trip_count(statement) == 1

    def _merged(self, nodes: Sequence[Node]) -> Iterator[Node]:
        """With TMA, neighbours under one condition that reads no memory become one statement (merge_if_stmt.cc)."""
        for _, group in groupby(nodes, self._condition):
            first, *others = group
            yield Node(Guard(first.line), [first, *others]) if others else first

    def _condition(self, node: Node) -> object:
        statement = node.statement
        if type(statement) is If and not node.orelse and not statement.condition.accesses:
            return statement.condition
        if not node.tiles:
            return node
        instruction = self.lowered.instruction(statement)
        if type(statement) is Copy and instruction.startswith("Bulk"):
            is_awaited_later = statement.kind == "tma_copy" or statement in self.lowered.pipelines
            return "one thread" if is_awaited_later else node
        if instruction == "Normal" and isinstance(statement, (Parallel, Fill, Copy)) and _is_small(node):
            share = partition_loop(statement, self.lowered)
            if share.rounds < 1 and not share.follows_fragment:
                return self.lowered.threads[statement], share.rounds  # the threads that have work
        return node

    def _scratch(self, node: Node) -> list[Buffer]:
        return [_own_copy(buffer) for inner in descend((node,)) for buffer in self.scratch.get(inner.statement, ())]

    def _is_deep(self, node: Node) -> bool:
        """Whether `node` lowers to a loop whose body is a sequence of statements."""
        statement = node.statement
        if type(statement) is Loop:
            has_barriers = statement in self.lowered.loops and self.lowered.loops[statement].kind == "warp-specialized"
            return trip_count(statement) != 1 and (has_barriers or self._is_sequence(node.body))
        if type(statement) is Parallel:
            is_sequence = self._is_sequence(node.body) and not self._is_decoupled(node)
            return is_sequence and partition_loop(statement, self.lowered).rounds > 1
        if type(statement) is Gemm and (plan := self.lowered.gemms.get(statement)):
            steps_through_k = plan.selected == "mma" and plan.shape is not None and plan.shape[2] < plan.request.k
            return steps_through_k or plan.selected == "fma"
        layout = self.lowered.layout_of(statement.destination.buffer) if type(statement) is Reduce else None
        return layout is not None and layout.threads > 0 and layout.size > 1

    def _is_sequence(self, nodes: Sequence[Node]) -> bool:
        if len(nodes) != 1:
            return bool(nodes)
        (node,) = nodes
        if type(node.statement) in (Phase, Guard, If):
            return self._is_sequence(node.body) or self._is_sequence(node.orelse)
        return self.lowered.instruction(node.statement).startswith("Bulk")  # with its barrier or its wait
