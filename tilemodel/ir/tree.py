"""The tree that the passes rearrange: a kernel's statements, each with all the memory that it and its body touch."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from tilemodel.ir.analysis import Bounds, bounds, variables
from tilemodel.ir.arithmetic import substitute
from tilemodel.ir.buffers import BARRIER, CLUSTER_BARRIER, GLOBAL, Buffer, Region
from tilemodel.ir.expressions import Expr, Index, Op, Value, Var, affine_parts
from tilemodel.ir.statements import Atomic, Call, Copy, Fill, Gemm, If, Let, Loop, Parallel, Reduce, Statement, walk

BARRIERS = (BARRIER, CLUSTER_BARRIER)
TILE_OPERATIONS = frozenset((Copy, Gemm, Reduce, Fill, Atomic))
_MOST_SPLIT_NODES = 24  # each min or max doubles the cases


@dataclass(slots=True, eq=False, repr=False)
class Phase(Statement):
    """A label on statements that a pass has moved. It is no scope: they stay neighbours of those around it."""

    name: str
    line: int = 0


@dataclass(slots=True, eq=False, repr=False)
class Guard(Statement):
    """A condition that a pass has put around statements."""

    line: int = 0
    condition: Value = True


class Node:
    """A statement in its place. `reads` and `writes` cover its body; `own_reads` are those of its first line alone.

    `tiles` are the allocations in shared memory that it reads or writes.

    The compiler's passes see a tile operation as reading its destination too, and a barrier as only ever read.
    A pass that repeats a statement gives each copy its loop variables' `values`, and a shortened loop its `trips`.
    """

    def __init__(
        self,
        statement: Statement,
        body: Sequence[Node] = (),
        orelse: Sequence[Node] = (),
        own_reads: Sequence[Region] = (),
        own_writes: Sequence[Region] = (),
    ) -> None:
        self.statement = statement
        self.values: Mapping[Var, Index] = {}
        self.trips: Index | None = None
        self.line = statement.line
        self.body = body
        self.orelse = orelse
        self.own_reads = own_reads
        self.reads, self.writes = [*own_reads], [*own_writes]
        self.tiles = [region.buffer.storage for region in self.reads + self.writes if region.buffer.is_shared]
        self.below: list[Node] = []  # every node inside, in program order
        for inner in (*body, *orelse):
            self.reads += inner.reads
            self.writes += inner.writes
            self.tiles += inner.tiles
            self.below += inner, *inner.below

    def around(self, body: Sequence[Node], orelse: Sequence[Node] = (), trips: Index | None = None) -> Node:
        """The same loop or condition with another body."""
        node = Node(self.statement, body, orelse, self.own_reads)
        node.values, node.trips = self.values, self.trips if trips is None else trips
        return node

    def at(self, values: Mapping[Var, Index]) -> Node:
        """The same statement in another iteration. Its regions stay in terms of the variables: see `at_iteration`."""
        node = Node(self.statement, self.body, self.orelse, self.own_reads, () if self.below else self.writes)
        node.values = {**self.values, **values}
        return node

    def reads_scope(self, *scopes: str) -> bool:
        return any(region.buffer.scope in scopes for region in self.reads)

    def fills_shared_from_global(self) -> bool:
        return self.reads_scope(GLOBAL) and any(region.buffer.is_shared for region in self.writes)


def build(statements: Iterable[Statement]) -> list[Node]:
    nodes = []
    for statement in statements:
        reads, writes = statement.accesses()
        if statement.bodies:
            if not (type(statement) is Loop and bounds(statement.extent)[1] <= 0):
                bodies = statement.bodies
                nodes.append(Node(statement, build(bodies[0]), build(bodies[1]) if bodies[1:] else (), reads))
            continue
        if len(writes) != 1 or writes[0].buffer.scope in BARRIERS:
            writes = tuple(region for region in writes if region.buffer.scope not in BARRIERS)
        nodes.append(Node(statement, (), (), reads + writes if type(statement) in TILE_OPERATIONS else reads, writes))
    return nodes


def descend(nodes: Iterable[Node]) -> list[Node]:
    """Every node in program order, each before those inside it."""
    return [inner for node in nodes for inner in (node, *node.below)]


def case_bounds(value: Index) -> Bounds:
    """Bounds that follow each side of a min or max in turn, so that `x + 1 - max(x - 2, 0)` is known to be positive."""
    low, high = bounds(value)
    if isinstance(value, Expr) and value.size <= _MOST_SPLIT_NODES:
        for term, factor in affine_parts(value)[0].items():
            if type(term) is Op and term.name in ("min", "max"):
                cases = [case_bounds(value + (side - term) * factor) for side in cast(tuple[Index, ...], term.args)]
                pick = max if (term.name == "max") == (factor > 0) else min
                return max(low, pick(case[0] for case in cases)), min(high, pick(case[1] for case in cases))
    return low, high


def trip_count(loop: Loop) -> Index:
    """A constant, if the ranges of the variables in it leave only one value."""
    least, most = case_bounds(loop.extent)
    return int(least) if least == most else loop.extent


def buffers_of(regions: Iterable[Region]) -> set[Buffer]:
    return {region.buffer for region in regions}


def storages_of(regions: Iterable[Region]) -> set[Buffer]:
    return {region.buffer.storage for region in regions}


def buffers_in(body: Iterable[Statement]) -> tuple[list[Buffer], list[Buffer]]:
    """The buffers that these statements and all inside them read, and those that they write, in order."""
    inside = [statement.accesses() for statement in walk(body)]
    return [r.buffer for reads, _ in inside for r in reads], [w.buffer for _, writes in inside for w in writes]


def flattened(loop: Parallel) -> Parallel:
    """A perfect nest of parallel loops as one loop."""
    while len(loop.body) == 1 and type(inner := loop.body[0]) is Parallel:
        variables, extents = loop.variables + inner.variables, loop.extents + inner.extents
        loop = Parallel(variables, extents, inner.body, loop.options, loop.line)
    return loop


def is_vectorized(statement: Statement) -> bool:
    return type(statement) is Loop and statement.kind == "vectorized"


def is_atomic(statement: Statement) -> bool:
    """Whether it is an atomic on one element."""
    return type(statement) is Call and statement.name.startswith("atomic_") and bool(statement.args)


def lets_used(node: Node) -> set[Var]:
    """The let variables that `node` or its body mentions."""
    mentioned = variables(*[value for inner in descend((node,)) for value in inner.statement.values()])
    return {variable for variable in mentioned if variable.kind == "let"}


def may_overlap(first: Region, second: Region) -> bool:
    """Whether two regions are of one buffer, with no axis on which they provably lie apart."""
    if first.buffer is not second.buffer:
        return False
    for start, extent, other_start, other_extent in zip(
        first.starts, first.extents, second.starts, second.extents, strict=False
    ):
        for gap in (other_start - start - extent, start - other_start - other_extent):
            if isinstance(gap, int) and gap >= 0:
                return False
    return True


def any_overlap(regions: Iterable[Region], others: Sequence[Region]) -> bool:
    return any(may_overlap(region, other) for region in regions for other in others if region.buffer is other.buffer)


def at_iteration(nodes: Iterable[Node], values: Mapping[Var, Index]) -> list[Node]:
    """`nodes` with loop variables replaced by `values`, and without the branches that these rule out."""

    def moved(regions: Iterable[Region]) -> list[Region]:
        return [Region(r.buffer, tuple(substitute(start, values) for start in r.starts), r.extents) for r in regions]

    result: list[Node] = []
    for node in nodes:
        statement, body, orelse = node.statement, at_iteration(node.body, values), at_iteration(node.orelse, values)
        if type(statement) is If and not isinstance(holds := substitute(statement.condition, values), Expr):
            result += body if holds else orelse
        else:
            own_writes = () if statement.bodies else moved(node.writes)
            result.append(
                Node(statement, body, orelse, moved(node.own_reads), own_writes).at({**node.values, **values})
            )
    return result


def rewrite(nodes: Iterable[Node], rule: Callable[[Node], Iterable[Node]]) -> list[Node]:
    """`nodes` with each one replaced by what `rule` makes of it, from the inside out."""
    rebuilt = (
        node.around(rewrite(node.body, rule), rewrite(node.orelse, rule)) if node.below else node for node in nodes
    )
    return [new for node in rebuilt for new in rule(node)]


def is_replayable(node: Node, written: set[Buffer]) -> bool:
    """Whether `node` is a let that gives the same value wherever it is repeated among statements that write these."""
    return type(node.statement) is Let and written.isdisjoint(buffers_of(node.reads))
