"""The statements that have a say in fragment layouts, each reduced to what layout inference looks at."""

from __future__ import annotations

from dataclasses import dataclass, field

from tilemodel.backends.cuda.loop_vectorize import copy_as_loop
from tilemodel.ir.analysis import accesses, all_constant
from tilemodel.ir.buffers import FRAGMENT, LOCAL, REDUCER, VARIABLE, Buffer
from tilemodel.ir.expressions import Expr, Index, Load, Pointer, Var
from tilemodel.ir.index_map import Digit, IndexMap, Irregular, index_map_of
from tilemodel.ir.statements import Call, Copy, Loop, Parallel, Statement, Store, walk

_HELD = (FRAGMENT, REDUCER)  # once finalised, a reducer is read like any fragment
_ANY_INDEX = Var("i", "parallel")


@dataclass(slots=True, eq=False, repr=False)
class Use:
    """A loop's access to one fragment. `access` sends an iteration to an element; it is None if digits cannot."""

    buffer: Buffer
    indices: tuple[Index, ...]
    access: IndexMap | None = None
    is_whole: bool = False  # iteration n is element n
    reads: bool = False
    writes: bool = False

    @property
    def is_constant(self) -> bool:
        return all_constant(self.indices)


@dataclass(slots=True, eq=False, repr=False)
class LoopStep:
    """A `T.Parallel` nest, or a copy as one. `iterations` is 0 if that is not known until run time."""

    statement: Parallel | Copy
    threads: int
    variables: dict[Var, Digit]
    iterations: int
    uses: list[Use] = field(default_factory=list)
    updates: list[Use] = field(default_factory=list)  # of reducers
    inner_variables: list[Var] = field(default_factory=list)  # of the serial loops inside it
    second_use: Use | None = None  # a fragment's use with other indices than its first


@dataclass(slots=True, eq=False, repr=False)
class ReduceStep:
    """A reduction between fragments. `reduced` sends a step along the axis into the source; `kept` omits the axis."""

    statement: Statement
    source: Buffer
    destination: Buffer
    threads: int
    reduced: IndexMap
    kept: IndexMap


@dataclass(slots=True, eq=False, repr=False)
class FinalizeStep:
    """`T.finalize_reducer`. In its older, in-place form the destination is the reducer itself."""

    statement: Statement
    reducer: Buffer
    destination: Buffer
    threads: int


Step = LoopStep | ReduceStep | FinalizeStep


def element_count(extents: tuple[Index, ...]) -> int:
    """Return the product of `extents`, or 0 if it is not a constant."""
    count = 1
    for extent in extents:
        count *= extent if isinstance(extent, int) else 0
    return count


def flat_places(variables: tuple[Var, ...], extents: tuple[Index, ...]) -> dict[Var, Digit]:
    """Return where each variable lies in their row-major flat index."""
    places, place = {}, 1
    for variable, extent in zip(reversed(variables), reversed(extents), strict=True):
        size = extent if isinstance(extent, int) else 1
        places[variable] = (place, size, 1)
        place *= size
    return places


def reduce_step(statement: Statement, source: Buffer, destination: Buffer, dim: int, threads: int) -> ReduceStep:
    below, length = element_count(source.shape[dim + 1 :]), element_count(source.shape[dim : dim + 1])
    kept = [(1, below, 1), (below * length, element_count(source.shape[:dim]), below)]
    reduced = ((1, length, below),)
    return ReduceStep(statement, source, destination, threads, reduced, tuple(digit for digit in kept if digit[1] > 1))


def _whole_copy_step(copy: Copy, threads: int) -> LoopStep | None:
    """The usual copy, of whole fragments from a place that no fragment picks, needs no loop to be written out."""
    source, destination = copy.source, copy.destination
    extents = (destination if destination.buffer.scope in _HELD else source).extents
    iterations, starts = element_count(extents), source.starts + destination.starts
    if iterations < 2 or source.buffer is destination.buffer or (any(starts) and any(map(accesses, starts))):
        return None
    indices, access, uses = (_ANY_INDEX,) * len(extents), ((1, iterations, 1),), []
    for side in (destination, source):
        if side.buffer.scope in _HELD:
            if not side.is_whole or side.extents != extents:
                return None
            uses.append(Use(side.buffer, indices, access, True, side is source, side is destination))
    return LoopStep(copy, threads, {}, iterations, uses)


def loop_step(statement: Parallel | Copy, threads: int) -> LoopStep | None:
    """Return None if the loop touches no fragment and no reducer."""
    if isinstance(statement, Parallel):
        loop = statement
    elif whole := _whole_copy_step(statement, threads):
        return whole
    else:
        loop = copy_as_loop(statement, guarded=False)
    variables, extents, body = loop.variables, loop.extents, loop.body
    while len(body) == 1 and type(inner := body[0]) is Parallel:
        variables, extents, body = variables + inner.variables, extents + inner.extents, inner.body
    step = LoopStep(statement, threads, {}, element_count(extents))
    uses: dict[Buffer, Use] = {}
    for part in walk(body):
        if type(part) is Loop:
            step.inner_variables.append(part.variable)
        updated = _note_update(step, part)
        for buffer, indices, writes in elements_of(part):
            if buffer.scope in _HELD and buffer is not updated:
                if (use := uses.get(buffer)) is None:
                    use = uses[buffer] = Use(buffer, indices)
                elif use.indices != indices:
                    step.second_use = Use(buffer, indices)
                if writes:
                    use.writes = True
                else:
                    use.reads = True
    if not uses and not step.updates:
        return None
    step.uses, step.variables = list(uses.values()), flat_places(variables, extents)
    for use in step.uses + step.updates if step.iterations else ():
        if use.indices == variables and use.buffer.shape == extents:
            use.access, use.is_whole = ((1, step.iterations, 1),), True
        else:
            use.access = access_of(use, step.variables)
            use.is_whole = (
                use.access == ((1, step.iterations, 1),) and element_count(use.buffer.shape) == step.iterations
            )
    return step


def access_of(use: Use, variables: dict[Var, Digit]) -> IndexMap | None:
    """Return the map from the flat index of `variables` to the element, or None if it has no form as digits."""
    offset: Index = 0
    for index, size in zip(use.indices, use.buffer.shape, strict=True):
        if type(size) is not int:
            return None
        offset = offset * size + index if type(offset) is not int or offset else index
    try:
        return index_map_of(offset, variables)
    except Irregular:
        return None


def elements_of(statement: Statement) -> list[tuple[Buffer, tuple[Index, ...], bool]]:
    """Return the buffer and indices of each element that one statement touches, and whether it writes it."""
    values: tuple[object, ...]
    if type(statement) is Store:
        found, values = [(statement.buffer, statement.indices, True)], (*statement.indices, statement.value)
    else:
        found, values = [], statement._operands()[2]
    for value in values:
        for access in accesses(value):
            if type(access) is Load:
                found.append((access.buffer, access.indices, False))
    return found


def _note_update(step: LoopStep, statement: Statement) -> Buffer | None:
    value: object
    if type(statement) is Store and statement.buffer.is_reducer:
        use, value = Use(statement.buffer, statement.indices), statement.value
    elif type(statement) is Call and statement.name == "reducer_update" and type(cell := statement.args[0]) is Pointer:
        use, value = Use(cell.buffer, cell.region.starts), statement.args[1]
    else:
        return None
    # `reads` marks a contribution that differs from thread to thread, because it reads their own variables.
    use.reads = isinstance(value, Expr) and any(load.buffer.scope in (LOCAL, VARIABLE) for load in value.accesses)
    step.updates.append(use)
    return use.buffer
