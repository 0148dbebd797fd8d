"""What may not stand inside a `T.Parallel` (tilelang/analysis, which runs before any pass)."""

from __future__ import annotations

from tilemodel.backends.cuda.layout_inference.steps import elements_of
from tilemodel.backends.cuda.lowered import Lowering
from tilemodel.ir.analysis import all_constant, variables
from tilemodel.ir.buffers import FRAGMENT, LOCAL
from tilemodel.ir.statements import Loop, Parallel, Statement, walk
from tilemodel.ir.tree import TILE_OPERATIONS

_USE_SERIAL = "Make the outer loop a T.serial, or write this part element by element."


def check_parallel(loop: Parallel, state: Lowering, *, has_locals: bool) -> None:
    """Refuse the first statement of the body that breaks a rule."""
    while len(loop.body) == 1 and type(inner := loop.body[0]) is Parallel:  # a perfect nest is one loop
        loop = Parallel(loop.variables + inner.variables, loop.extents + inner.extents, inner.body)
    checks_indices = has_locals or not all_constant(loop.extents)
    for statement in walk(loop.body):
        if fault := _misplaced(statement) or (checks_indices and _misindexed(statement, loop)):
            if not state.config("tl.disable_prelower_semantic_check"):
                state.refuse("parallel-body", *fault, statement.line)
            return


def _misplaced(statement: Statement) -> tuple[str, str] | None:
    if type(statement) is Parallel:
        return "A T.Parallel may be inside another only as its whole body.", _USE_SERIAL
    if type(statement) in TILE_OPERATIONS:
        return "A tile operation is shared among all threads, so it cannot be inside a T.Parallel.", _USE_SERIAL
    if type(statement) is Loop and (statement.stages or statement.order):
        return "A pipelined loop cannot be inside a T.Parallel.", "Swap the two loops, or use T.serial inside."
    return None


def _misindexed(statement: Statement, loop: Parallel) -> tuple[str, str] | None:
    for buffer, indices, _ in elements_of(statement):
        used = set().union(*map(variables, indices)) if buffer.scope in (LOCAL, FRAGMENT) else set()
        for variable, extent in zip(loop.variables, loop.extents, strict=True):
            if variable in used and buffer.scope == LOCAL:
                message = f"Each thread has its own {buffer.name}, so a T.Parallel cannot spread it over threads."
                return message, "Allocate it with T.alloc_fragment, or index it in a T.serial loop."
            if variable in used and type(extent) is not int:
                message = f"The fragment {buffer.name} is indexed by a loop whose extent is known only at run time."
                return message, "Loop over the whole fragment, and test the bound inside the loop."
    return None
