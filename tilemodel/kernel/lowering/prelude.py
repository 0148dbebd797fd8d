"""Where the statements around a warp-specialized loop go (src/cuda/transform/producer_consumer_ws.cc:2190-2400).

Those after it go to the consumers. One before it follows the registers that it sets, or else stays with all threads.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from tilemodel.kernel.buffers import FRAGMENT, LOCAL, VARIABLE, Buffer, Region
from tilemodel.kernel.expressions import Var
from tilemodel.kernel.ir import Atomic, Copy, Fill, Gemm, Let, Reduce
from tilemodel.kernel.lowering.tree import Node, Phase, descend, lets_used

PRIVATE_SCOPES = (FRAGMENT, LOCAL, VARIABLE)
Private = set[Buffer | Var]


def private_defs(node: Node) -> Private:
    """The registers and lets that `node` sets. The pass overlooks the result of a reduction."""
    found: Private = set()
    for inner in (node, *node.below):
        if type(inner.statement) is Let:
            found.add(inner.statement.variable)
        elif not inner.body and type(inner.statement) not in (Reduce, Atomic):
            found |= {region.buffer for region in inner.writes if region.buffer.scope in PRIVATE_SCOPES}
    return found


def private_uses(nodes: Sequence[Node], *, with_lets: bool) -> Private:
    reads: list[Region] = []
    for node in descend(nodes):
        overwrites = type(node.statement) in (Copy, Fill, Gemm)
        reads += node.own_reads[: len(node.own_reads) - len(node.writes)] if overwrites else node.own_reads
    found: Private = {region.buffer for region in reads if region.buffer.scope in PRIVATE_SCOPES}
    return found.union(*map(lets_used, nodes)) if with_lets else found


@dataclass
class Split:
    """The kernel around one loop, as it is divided. `shared` collects what runs before it on every thread."""

    producer: list[Node]
    consumer: list[Node]
    keeps_nesting: bool
    has_lets: bool
    shared: list[Node] = field(default_factory=list)
    _for_all: Private = field(default_factory=set)
    _for_producer: Private = field(default_factory=set)
    _for_consumer: Private = field(default_factory=set)

    def rebuild(self, path: Sequence[tuple[Sequence[Node], int]]) -> list[Node]:
        """The kernel's body, given each list of statements on the way down to the loop, and the place in it."""
        self._for_producer = self._uses(self.producer)
        self._for_consumer = self._uses(self.consumer)
        producer_setup: list[Node] = []
        consumer_setup: list[Node] = []
        kept = []
        for depth, (siblings, place) in enumerate(reversed(path)):
            self._trace(siblings[:place], siblings[place + 1 :])
            is_fixed = self.keeps_nesting and depth > 0
            kept.append([n for n in siblings[:place] if not self._move(n, producer_setup, consumer_setup) or is_fixed])
            if depth == 0 or not self.keeps_nesting:
                self.producer[-1:-1], self.consumer[-1:-1] = producer_setup, consumer_setup
            producer_setup, consumer_setup = [], []
        siblings, place = path[-1]
        line = siblings[place].line
        consumer = Node(Phase("consumer", line), [*self.consumer, *siblings[place + 1 :]])
        body = [*kept[0], Node(Phase("", line), [Node(Phase("producer", line), self.producer), consumer])]
        for (siblings, place), before, (inner, _) in zip(path[-2::-1], kept[1:], path[:0:-1], strict=True):
            outer = siblings[place]
            rebuilt = outer.around(body, outer.orelse) if inner is outer.body else outer.around(outer.body, body)
            self.shared += outer.orelse if inner is outer.body else outer.body  # the other branch gets no guard
            body = [*before, rebuilt, *siblings[place + 1 :]]
        return body

    def _uses(self, nodes: Sequence[Node]) -> Private:
        return private_uses(nodes, with_lets=self.has_lets)

    def _trace(self, before: Sequence[Node], after: Sequence[Node]) -> None:
        for used in self._uses(after):
            (self._for_all if type(used) is Var else self._for_consumer).add(used)
        for node in reversed(before):
            defs, uses = private_defs(node), self._uses((node,))
            needers = [live for live in (self._for_all, self._for_producer, self._for_consumer) if defs & live]
            for live in needers or [self._for_all]:
                live |= uses

    def _move(self, node: Node, producer_setup: list[Node], consumer_setup: list[Node]) -> bool:
        defs = private_defs(node)
        branches = ((self._for_producer, producer_setup), (self._for_consumer, consumer_setup))
        homes = [] if defs & self._for_all else [setup for live, setup in branches if defs & live]
        for home in homes or [self.shared]:
            home.append(node)
        return bool(homes)
