"""The outline of the lowered code: which loops and branches are left around each use of shared memory.

Passes that change no instruction still drop, split, merge and hoist statements, and so change how long a tile lives.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

from tilemodel.backends.cuda.accesses.partition import as_loop
from tilemodel.backends.cuda.accesses.sites import Site, sites_in
from tilemodel.backends.cuda.accesses.widths import Plan, plan_loop, site_widths
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.ir.analysis import accesses, all_constant, variables
from tilemodel.ir.buffers import SHARED, Buffer
from tilemodel.ir.index_map import element_count, invert
from tilemodel.ir.statements import Atomic, Copy, Fill, Gemm, If, Let, Loop, Parallel, Reduce, Statement, Store
from tilemodel.ir.tree import Guard, Node, Phase, buffers_of, descend, is_atomic, is_vectorized, trip_count

_ONE_THREAD = "the elected thread"


class Part(NamedTuple):
    """A statement of the lowered code. `tiles` are those of its first line. A "scope" only holds its own registers.

    Neighbouring branches with equal conditions may be merged; None stands for one that is like no other.
    """

    kind: Literal["step", "name", "branch", "loop", "scope"]
    node: Node
    phase: str
    tiles: Sequence[Buffer] = ()
    body: Sequence[Part] = ()
    condition: object = None
    is_deep: bool = False  # it is a loop over a sequence of statements

    def all_tiles(self) -> list[Buffer]:
        return [*self.tiles, *(tile for part in self.body for tile in part.all_tiles())]


def outline(lowered: LoweredKernel) -> list[Part]:
    return _Outliner(lowered).parts(lowered.body, "")


def _in_arena(buffers: Iterable[Buffer]) -> list[Buffer]:
    return [buffer.storage for buffer in buffers if buffer.scope == SHARED]


def _tiles_at(sites: Iterable[Site]) -> list[Buffer]:
    values = (value for site in sites for value in (site.element, *(test for test, _ in site.conditions)))
    return _in_arena(access.buffer for value in values for access in accesses(value))


def _copies_itself(statement: Statement) -> bool:
    if type(statement) is not Copy or statement.kind == "transpose":
        return False
    source, destination = statement.source, statement.destination
    return source.buffer is destination.buffer and source.starts == destination.starts


def _is_sequence(parts: Sequence[Part]) -> bool:
    if len(parts) == 1 and parts[0].kind == "branch":
        return _is_sequence(parts[0].body)
    return len(parts) > 1


def _is_invariant(condition: object, node: Node, loop: Loop) -> bool:
    reads, used = {access.buffer for access in accesses(condition)}, variables(condition)
    is_plain = condition not in (None, _ONE_THREAD) and loop.variable not in used
    return is_plain and reads.isdisjoint(buffers_of(node.writes))


class _Outliner:
    def __init__(self, lowered: LoweredKernel) -> None:
        self.lowered, self.scratch = lowered, lowered.fragments.scratch
        self.merges = any(transfer.instruction.startswith("Bulk") for transfer in lowered.transfers.values())
        leaves = [node for node in descend(lowered.body) if not node.below and not _copies_itself(node.statement)]
        self.uses = Counter(tile for node in leaves for tile in set(node.tiles))

    def parts(self, nodes: Sequence[Node], phase: str) -> list[Part]:
        """With TMA, neighbours under one condition that reads no memory become one branch (merge_if_stmt.cc)."""
        parts = [part for node in nodes for part in self._parts_of(node, phase)]
        if not self.merges:
            return parts
        merged = []
        for condition, group in groupby(parts, lambda part: None if accesses(part.condition) else part.condition):
            first, *others = run = list(group)
            if others and condition is not None:
                node = Node(Guard(first.node.line), [part.node for part in run])
                run = [first._replace(node=node, body=[inner for part in run for inner in part.body])]
            merged += run
        return merged

    def _parts_of(self, node: Node, phase: str) -> Iterator[Part]:
        statement = node.statement
        if type(statement) is Phase:
            yield from self.parts(node.body, statement.name or phase)
        elif _copies_itself(statement):  # it is dropped
            return
        elif not node.tiles and not self.scratch and type(statement) is not If:
            yield Part("step", node, phase)
        elif isinstance(statement, Parallel | Copy | Fill | Atomic) and self._may_be_reshaped(node, statement):
            yield from self._shared_loop(node, statement, phase)
        elif type(statement) is Loop:
            yield from self._serial_loop(node, statement, phase)
        elif node.below and type(statement) is not Parallel:
            condition = statement.condition if type(statement) is If and not node.orelse else None
            tiles = _in_arena(region.buffer for region in node.own_reads)
            body = [*self.parts(node.body, phase), *self.parts(node.orelse, phase)]
            yield Part("branch", node, phase, tiles, body, condition)
        else:
            yield from self._operation(node, statement, phase)

    def _operation(self, node: Node, statement: Statement, phase: str) -> Iterator[Part]:
        """Each copy that pipelining makes of a statement gets scratch of its own."""
        scratch = [Buffer(b.name, b.shape, b.dtype, b.scope, b.line) for b in self.scratch.get(statement, ())]
        tiles = _in_arena(node.tiles) + scratch
        step = Part("name" if type(statement) is Let else "step", node, phase, tiles, is_deep=self._loops(statement))
        if scratch and type(statement) is Gemm:  # its operands are staged by a simple loop of their own
            yield Part("scope", node, phase, body=[Part("step", node, phase, scratch), step])
        elif type(statement) is Store or is_atomic(statement):
            yield from (*self._declaration(node, phase), step)
        elif not self.lowered.instruction(statement).startswith("Bulk"):
            yield step
        else:  # with its barrier, or its wait
            is_awaited_later = getattr(statement, "kind", "") == "tma_copy" or statement in self.lowered.pipelines
            body = [step, Part("step", node, phase)]
            yield Part("branch", node, phase, (), body, _ONE_THREAD if is_awaited_later else None)

    def _loops(self, statement: Statement) -> bool:
        """Whether a GEMM or a reduction lowers to a loop over a sequence of statements."""
        if type(statement) is Gemm and (plan := self.lowered.gemms.get(statement)):
            steps_through_k = plan.selected == "mma" and plan.shape is not None and plan.shape[2] < plan.request.k
            return steps_through_k or plan.selected == "fma"
        layout = self.lowered.layout_of(statement.destination.buffer) if type(statement) is Reduce else None
        return layout is not None and layout.threads > 0 and layout.size > 1

    def _serial_loop(self, node: Node, loop: Loop, phase: str) -> Iterator[Part]:
        """A single trip or vector leaves no loop. A condition on the whole body moves out (loop_unswitching.cc)."""
        body, tiles = self.parts(node.body, phase), _in_arena(region.buffer for region in node.own_reads)
        has_barriers = loop in self.lowered.loops and self.lowered.loops[loop].kind == "warp-specialized"
        part = Part("loop", node, phase, tiles, body, is_deep=has_barriers or _is_sequence(body))
        first, *others = {inner.condition for inner in body} or {None}
        if trip_count(loop) == 1 or (is_vectorized(loop) and len(node.below) == 1):
            yield from body
        elif not others and not has_barriers and _is_invariant(first, node, loop):
            yield Part("branch", node, phase, body[0].tiles, [part])
        else:
            yield part

    def _declaration(self, node: Node, phase: str) -> list[Part]:
        """A tile that nothing else uses is declared just before its one use, so the loop there holds a sequence."""
        return [Part("step", node, phase)] * any(self.uses[tile] == 1 for tile in node.tiles)

    def _may_be_reshaped(self, node: Node, statement: Parallel | Copy | Fill | Atomic) -> bool:
        """Planning a loop is slow, and a plain one over one tile is a single step however it is planned."""
        tiles = set(_in_arena(node.tiles))
        if type(statement) is Atomic and (statement.options.get("use_tma") or not self._declaration(node, "")):
            return False
        if not tiles or self.lowered.instruction(statement) != "Normal" or getattr(statement, "kind", "") == "im2col":
            return False
        if len(tiles) > 1 or len(node.below) > 1 or self.uses[tiles.pop()] == 1:
            return True
        if layout := self.lowered.fragments.loops.get(statement):
            return self.merges and layout.replicas > 1
        count = element_count(statement.extents if isinstance(statement, Parallel) else node.writes[0].extents)
        return self.merges and count % len(self.lowered.threads[statement]) > 0

    def _shared_loop(self, node: Node, statement: Parallel | Copy | Fill | Atomic, phase: str) -> list[Part]:
        """What is left of it in one thread: a loop, unless one round does it, and a test, unless all threads work."""
        loop = as_loop(statement)
        plan = plan_loop(statement, loop, self.lowered, {})
        sites = list(sites_in(loop.body))
        has_inner_loop = any(site.loops for site in sites)
        is_one_round = plan.partition.layout.size == (1 if has_inner_loop else plan.width.elements)
        is_one_round &= all_constant(loop.extents)
        body = self._decoupled(node, sites, plan, phase) or self._inside(node, phase)
        body = self._declaration(node, phase) + body
        if not is_one_round:
            body = [Part("loop", node, phase, (), body, is_deep=_is_sequence(body))]
        workers = self._workers(statement, plan, is_one_round=is_one_round)
        return [Part("branch", node, phase, (), body, workers)] if workers else body

    def _inside(self, node: Node, phase: str) -> list[Part]:
        while len(node.body) == 1 and type(node.body[0].statement) is Parallel:
            node = node.body[0]
        return (
            self.parts(node.body, phase) if len(node.below) > 1 else [Part("step", node, phase, _in_arena(node.tiles))]
        )

    def _decoupled(self, node: Node, sites: Sequence[Site], plan: Plan, phase: str) -> list[Part]:
        """A vector is converted in registers, so each load and store of it is a step (decouple_type_cast.py)."""
        widths = site_widths(sites, plan, is_vectorized=False)
        lifted = [site for site, (_, is_lifted) in zip(sites, widths, strict=True) if is_lifted]
        if not lifted or any(site.loops or is_atomic(site.statement) for site in sites):
            return []
        loads, stores = ([[site] for site in lifted if site.kind == kind] for kind in ("load", "store"))
        steps = (*loads, [site for site in sites if site not in lifted], *stores)
        return [Part("scope", node, phase, body=[Part("step", node, phase, _tiles_at(step)) for step in steps])]

    def _workers(self, statement: Statement, plan: Plan, *, is_one_round: bool) -> object:
        """A value that says which threads run a loop, or None if all do."""
        layout, threads = plan.partition.layout, self.lowered.threads[statement]
        if plan.partition.first_replica in plan.guards and layout.replicas > 1:
            return threads, *((place, extent) for place, extent, _ in invert(layout.thread))
        return (threads, plan.workers) if plan.is_shared_out and is_one_round and plan.workers < len(threads) else None
