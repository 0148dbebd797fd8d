"""The places where statements load and store global or shared memory, each with what surrounds it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from tilemodel.backends.cuda.accesses.warp import Condition
from tilemodel.ir.analysis import accesses
from tilemodel.ir.buffers import GLOBAL, Buffer, Load, Pointer
from tilemodel.ir.expressions import Affine, Expr, Op
from tilemodel.ir.statements import If, Loop, Statement, Store
from tilemodel.ir.tree import is_atomic

Kind = Literal["load", "store"]


class Site(NamedTuple):
    element: Load
    kind: Kind
    statement: Statement
    conditions: tuple[Condition, ...]  # of the `if`s around it
    choices: tuple[Condition, ...]  # of the `T.if_then_else`s around it
    loops: tuple[Loop, ...]  # outermost first


def sites_in(
    body: Iterable[Statement], conditions: tuple[Condition, ...] = (), loops: tuple[Loop, ...] = ()
) -> Iterator[Site]:
    for statement in body:
        yield from own_sites(statement, conditions, loops)
        if type(statement) is If:
            yield from sites_in(statement.body, (*conditions, (statement.condition, True)), loops)
            yield from sites_in(statement.orelse, (*conditions, (statement.condition, False)), loops)
            continue
        for inner in statement.bodies:
            yield from sites_in(inner, conditions, (*loops, statement) if type(statement) is Loop else loops)


def own_sites(statement: Statement, conditions: tuple[Condition, ...] = (), loops: tuple[Loop, ...] = ()) -> list[Site]:
    """Those of a statement's first line. Of a tile operation, only the loads that say where its tiles start."""
    found: dict[tuple[Load, Kind], tuple[Condition, ...]] = {}
    for value in statement.values():
        for load, choices in _loads(value, ()):
            found.setdefault((load, "load"), choices)
    if type(statement) is Store:
        found[Load(statement.buffer, statement.indices), "store"] = ()
    elif is_atomic(statement) and type(cell := statement.values()[0]) is Pointer:
        found[Load(cell.buffer, cell.region.starts), "store"] = ()
    return [
        Site(element, kind, statement, conditions, choices, loops)
        for (element, kind), choices in found.items()
        if is_memory(element.buffer)
    ]


def touches_memory(statement: Statement) -> bool:
    """A quick test that must pass for a statement's first line, or its tile operation, to have any site."""
    reads, writes = statement.accesses()
    regions = reads + writes
    in_extents = [load for region in regions for extent in region.extents for load in accesses(extent)]
    return any(is_memory(each.buffer) for each in (*regions, *in_extents))


def is_memory(buffer: Buffer) -> bool:
    return buffer.is_shared or buffer.scope == GLOBAL


def _loads(value: object, choices: tuple[Condition, ...]) -> Iterator[tuple[Load, tuple[Condition, ...]]]:
    if not isinstance(value, Expr) or not value.accesses:
        return
    if type(value) is Op and value.name == "if_then_else":
        test, then, otherwise = value.args
        yield from _loads(test, choices)
        yield from _loads(then, (*choices, (test, True)))
        yield from _loads(otherwise, (*choices, (test, False)))
    elif type(value) is Load:
        for index in value.indices:
            yield from _loads(index, choices)
        yield value, choices
    elif type(value) is Pointer:
        for index in value.region.starts:
            yield from _loads(index, choices)
    elif type(value) is Op or type(value) is Affine:
        for part in value.args if isinstance(value, Op) else value.terms:
            yield from _loads(part, choices)
