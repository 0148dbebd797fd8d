"""Where the statements around a warp-specialized loop go (src/cuda/transform/producer_consumer_ws.cc:2190-2400).

Those after it go to the consumers. One before it follows the registers that it sets, or else stays with all threads.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tilemodel.ir.buffers import IN_REGISTERS, Buffer, Region
from tilemodel.ir.expressions import Var
from tilemodel.ir.statements import Atomic, Copy, Fill, Gemm, Let, Reduce
from tilemodel.ir.tree import Node, Phase, descend, lets_used

_OVERLOOKED = frozenset((Reduce, Atomic))
_OVERWRITING = frozenset((Copy, Fill, Gemm))
Private = set[Buffer | Var]


def _private(regions: Sequence[Region]) -> Private:
    return {region.buffer for region in regions if region.buffer.scope in IN_REGISTERS}


def _defs(node: Node) -> Private:
    """The registers and lets that `node` sets. The pass overlooks the result of a reduction."""
    found: Private = set()
    for inner in (node, *node.below):
        if type(inner.statement) is Let:
            found.add(inner.statement.variable)
        elif not inner.body and type(inner.statement) not in _OVERLOOKED:
            found |= _private(inner.writes)
    return found


def _uses(nodes: Sequence[Node], with_lets: bool) -> Private:
    found: Private = set()
    for node in descend(nodes):
        reads = node.own_reads
        found |= _private(reads[: len(reads) - len(node.writes)] if type(node.statement) in _OVERWRITING else reads)
    return found.union(*map(lets_used, nodes)) if with_lets else found


@dataclass(slots=True, eq=False, repr=False)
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
        self._for_producer = _uses(self.producer, self.has_lets)
        self._for_consumer = _uses(self.consumer, self.has_lets)
        kept = []
        for depth, (siblings, place) in enumerate(reversed(path)):
            before = {node: _defs(node) for node in siblings[:place]}
            self._trace(before, siblings[place + 1 :])
            setups = self._setup_for(self._for_producer, before), self._setup_for(self._for_consumer, before)
            moved = {*setups[0], *setups[1]}
            staying = [node for node in before if node not in moved]
            self.shared += staying
            if self.keeps_nesting and depth > 0:
                kept.append(list(before))
            else:
                kept.append(staying)
                self.producer[-1:-1], self.consumer[-1:-1] = setups
        siblings, place = path[-1]
        line = siblings[place].line
        consumer = Node(Phase("consumer", line), [*self.consumer, *siblings[place + 1 :]])
        body = [*kept[0], Node(Phase("", line), [Node(Phase("producer", line), self.producer), consumer])]
        for depth in range(1, len(path)):
            (siblings, place), inner = path[-1 - depth], path[-depth][0]
            outer = siblings[place]
            rebuilt = outer.around(body, outer.orelse) if inner is outer.body else outer.around(outer.body, body)
            self.shared += outer.orelse if inner is outer.body else outer.body  # the other branch gets no guard
            body = [*kept[depth], rebuilt, *siblings[place + 1 :]]
        return body

    def _trace(self, before: dict[Node, Private], after: Sequence[Node]) -> None:
        for used in _uses(after, self.has_lets):
            (self._for_all if type(used) is Var else self._for_consumer).add(used)
        for node in reversed(before):
            uses, is_needed = _uses((node,), self.has_lets), False
            for live in (self._for_all, self._for_producer, self._for_consumer):
                if not before[node].isdisjoint(live):
                    live |= uses
                    is_needed = True
            if not is_needed:
                self._for_all |= uses

    def _setup_for(self, live: Private, before: dict[Node, Private]) -> list[Node]:
        """The statements that set what one side uses, and nothing that all threads do."""
        return [node for node, defs in before.items() if defs.isdisjoint(self._for_all) and not defs.isdisjoint(live)]
