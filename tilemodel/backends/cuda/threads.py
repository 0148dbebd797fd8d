"""Which of a block's threads run each statement: all, unless `T.ws` or a test of the thread's index narrows them.

These are the threads that the compiler shares a statement among. It knows only bounds on the index itself
(const_int_bound.cc, DetectBoundInfo), so a test that it cannot turn into one leaves it all the threads.
"""

from __future__ import annotations

from collections.abc import Iterable

from tilemodel.hardware.targets import WARP_GROUP_THREADS
from tilemodel.ir.expressions import Expr, Op, Var, add, affine_parts
from tilemodel.ir.statements import Block, If, Kernel, Statement

_NEGATED = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "eq": "ne", "ne": "eq"}
_MIRRORED = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}


def threads_of(kernel: Kernel) -> dict[Statement, range]:
    """Return every statement in program order, with the values of threadIdx.x that reach it."""
    index = kernel.thread_variables[0] if kernel.thread_variables else None
    return _visit(kernel.body, range(kernel.thread_extents[0]), index)


def _visit(body: Iterable[Statement], threads: range, index: Var | None) -> dict[Statement, range]:
    found = {}
    for statement in body:
        found[statement] = threads
        if type(statement) is If and index is not None:
            found |= _visit(statement.body, _narrowed(threads, statement.condition, index, True), index)
            found |= _visit(statement.orelse, _narrowed(threads, statement.condition, index, False), index)
        elif type(statement) is Block and statement.name == "ws":
            first, last = min(statement.args), max(statement.args)
            groups = _overlap(threads, first * WARP_GROUP_THREADS, (last + 1) * WARP_GROUP_THREADS)
            found |= _visit(statement.body, groups, index)
        else:
            for inner in statement.bodies:
                found |= _visit(inner, threads, index)
    return found


def _overlap(threads: range, start: int, stop: int) -> range:
    """A branch that no thread takes keeps them all, so that a count of threads is never zero."""
    return range(max(threads.start, start), min(threads.stop, stop)) or threads


def _narrowed(threads: range, condition: object, index: Var, holds: bool) -> range:
    if type(condition) is not Op:
        return threads
    if condition.name == "not":
        return _narrowed(threads, condition.args[0], index, not holds)
    if condition.name == ("and" if holds else "or"):
        return _narrowed(_narrowed(threads, condition.args[0], index, holds), condition.args[1], index, holds)
    relation = condition.name if holds else _NEGATED.get(condition.name)
    if relation not in _MIRRORED or not all(isinstance(side, int | Expr) for side in condition.args):
        return threads
    terms, constant = affine_parts(add(*condition.args, -1))  # type: ignore[arg-type, call-arg]
    if len(terms) != 1:
        return threads
    ((term, sign),) = terms.items()
    group = _threads_per_value(term, index)
    if not group or abs(sign) != 1:
        return threads
    relation = relation if sign > 0 else _MIRRORED[relation]
    start, stop = -constant * sign * group, (1 - constant * sign) * group  # the threads on which both sides are equal
    is_at_end = start <= threads.start or threads.stop <= stop
    if relation == "ne" and is_at_end:  # the simplifier makes it an inequality
        relation = "gt" if start <= threads.start else "lt"
    elif relation == "eq" and group > 1 and not (condition.name == "ne" and is_at_end):
        return threads
    lowest = {"gt": stop, "ge": start, "eq": start}.get(relation, threads.start)
    return _overlap(threads, lowest, {"lt": start, "le": stop, "eq": stop}.get(relation, threads.stop))


def _threads_per_value(term: object, index: Var) -> int:
    """1 for the thread's index, 32 for its warp's, and 0 for anything that is not such a quotient."""
    if type(term) is Op and term.name == "floordiv" and isinstance(term.args[1], int):
        return term.args[1] * _threads_per_value(term.args[0], index)
    return int(term is index)
