"""What the compiler's first simplification removes from a traced kernel."""

from __future__ import annotations

from collections.abc import Sequence

from tilemodel.frontend.tracer import is_pure
from tilemodel.ir.analysis import variables
from tilemodel.ir.expressions import Var
from tilemodel.ir.statements import Let, Statement


def drop_unused_lets(body: Sequence[Statement], used: set[Var]) -> None:
    """Remove, in place, the lets that nothing reads. Going backwards lets one removal lead to the next."""
    kept = []
    for statement in reversed(body):
        if type(statement) is Let and statement.variable not in used and is_pure(statement.value):
            continue
        kept.append(statement)
        for inner in reversed(statement.bodies):
            drop_unused_lets(inner, used)
        used |= variables(*statement.values())
    if len(kept) < len(body):
        body[:] = reversed(kept)  # type: ignore[index]
