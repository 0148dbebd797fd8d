"""The tree that the passes rearrange: a kernel's statements, each with all the memory that it and its body touch."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from tilemodel.ir.analysis import Bounds, bounds, variables
from tilemodel.ir.arithmetic import substitute
from tilemodel.ir.buffers import BARRIER, CLUSTER_BARRIER, GLOBAL, Buffer, Region
from tilemodel.ir.expressions import Expr, Index, Op, Var, affine_parts
from tilemodel.ir.statements import COMPOUND, Atomic, Copy, Fill, Gemm, If, Let, Loop, Reduce, Statement

BARRIERS = (BARRIER, CLUSTER_BARRIER)
TILE_OPERATIONS = frozenset((Copy, Gemm, Reduce, Fill, Atomic))
_MOST_UNROLLED_STATEMENTS = 2048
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


class Node:
    """A statement in its place. `reads` and `writes` cover its body; `own_reads` are those of its first line alone.

    The compiler's passes see a tile operation as reading its destination too, and a barrier as only ever read.
    """

    __slots__ = ("below", "body", "line", "orelse", "own_reads", "reads", "statement", "tiles", "writes")
    reads: list[Region]
    writes: list[Region]
    tiles: list[Buffer]  # the allocations in shared memory that are read or written
    below: list[Node]  # every node inside, in program order

    def __init__(
        self,
        statement: Statement,
        body: Sequence[Node] = (),
        orelse: Sequence[Node] = (),
        own_reads: Sequence[Region] = (),
        own_writes: Sequence[Region] = (),
    ) -> None:
        self.statement = statement
        self.line = statement.line
        self.body = body
        self.orelse = orelse
        self.own_reads = own_reads
        self.reads = reads = [*own_reads]
        self.writes = writes = [*own_writes]
        self.tiles = tiles = []
        self.below = below = []
        for region in reads + writes:
            if region.buffer.is_shared:
                tiles.append(region.buffer.storage)
        for inner in (*body, *orelse) if orelse else body:
            reads += inner.reads
            writes += inner.writes
            tiles += inner.tiles
            below.append(inner)
            below += inner.below

    @property
    def is_nested(self) -> bool:
        """Whether some statement of its body has a body too."""
        return len(self.below) > len(self.body) + len(self.orelse)

    def around(self, body: Sequence[Node], orelse: Sequence[Node] = ()) -> Node:
        """The same loop or condition with another body."""
        return Node(self.statement, body, orelse, self.own_reads)

    def reads_scope(self, *scopes: str) -> bool:
        return any(region.buffer.scope in scopes for region in self.reads)

    def fills_shared_from_global(self) -> bool:
        return self.reads_scope(GLOBAL) and any(region.buffer.is_shared for region in self.writes)


def build(statements: Iterable[Statement]) -> list[Node]:
    nodes = []
    for statement in statements:
        reads, writes = statement.accesses()
        if type(statement) in COMPOUND:
            if not (type(statement) is Loop and bounds(statement.extent)[1] <= 0):
                bodies = statement.bodies
                nodes.append(Node(statement, build(bodies[0]), build(bodies[1]) if bodies[1:] else (), reads))
            continue
        if len(writes) != 1 or writes[0].buffer.scope in BARRIERS:
            writes = [region for region in writes if region.buffer.scope not in BARRIERS]
        nodes.append(Node(statement, (), (), reads + writes if type(statement) in TILE_OPERATIONS else reads, writes))
    return nodes


def descend(nodes: Iterable[Node]) -> list[Node]:
    """Every node in program order, each before those inside it."""
    found = []
    for node in nodes:
        found.append(node)
        found += node.below
    return found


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


def lets_used(node: Node) -> set[Var]:
    """The let variables that `node` or its body mentions."""
    found: set[Var] = set()
    for inner in descend((node,)):
        for value in inner.statement.values():
            if isinstance(value, Expr):
                found |= variables(value)
    return {variable for variable in found if variable.kind == "let"}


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
            result.append(Node(statement, body, orelse, moved(node.own_reads), own_writes))
    return result


def normalize(nodes: Sequence[Node]) -> list[Node]:
    """Give each statement under an `if` with no `else` an `if` of its own, and expand explicitly unrolled loops.

    After this a guarded load can run ahead of a guarded GEMM (src/transform/if_stmt_binding.cc, unroll_loop.cc).
    """
    result: list[Node] = []
    for node in nodes:
        statement = node.statement
        if not node.below:
            result.append(node)
        elif type(statement) is If and not node.orelse:
            result += _split_condition(node, normalize(node.body))
        elif type(statement) is Loop and statement.options.get("pragma_unroll_explicit"):
            result += _unroll(node.around(normalize(node.body)), statement)
        elif node.orelse or node.is_nested:
            result.append(node.around(normalize(node.body), normalize(node.orelse)))
        else:
            result.append(node)
    return result


def is_replayable(node: Node, written: set[Buffer]) -> bool:
    """Whether `node` is a let that gives the same value wherever it is repeated among statements that write these."""
    return type(node.statement) is Let and written.isdisjoint(buffers_of(node.reads))


def _split_condition(condition: Node, body: list[Node]) -> list[Node]:
    written, pieces, lets = buffers_of(condition.writes), [], []
    for position, node in enumerate(body):
        if is_replayable(node, written):
            lets.append(node)
            continue
        stays_whole = type(node.statement) is Let
        rest = body[position:] if stays_whole else [node]
        used = set().union(*map(lets_used, rest)) if lets else set()
        inlined = [read for let in lets if let.statement.variable in used for read in let.reads]  # type: ignore[attr-defined]
        pieces.append(Node(condition.statement, rest, (), [*condition.own_reads, *inlined]))
        if stays_whole:
            break
    return pieces


def _unroll(node: Node, loop: Loop) -> list[Node]:
    size = len(node.below)
    if not isinstance(loop.extent, int) or loop.extent * size > _MOST_UNROLLED_STATEMENTS:
        return [node]
    return [copy for step in range(loop.extent) for copy in at_iteration(node.body, {loop.variable: loop.start + step})]
