"""The statements that have a say in fragment layouts, each reduced to what layout inference looks at."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache

from tilemodel.backends.cuda.loop_vectorize import copy_as_loop
from tilemodel.ir.analysis import accesses, all_constant
from tilemodel.ir.buffers import FRAGMENT, LOCAL, REDUCER, VARIABLE, Buffer, Load, Pointer
from tilemodel.ir.expressions import Index, Var, affine_parts
from tilemodel.ir.index_map import (
    Digit,
    IndexMap,
    Irregular,
    compose,
    element_count,
    flat_places,
    identity,
    index_map_of,
    invert,
    joined,
)
from tilemodel.ir.layout import Layout, fragment
from tilemodel.ir.statements import Call, Copy, Loop, Parallel, Statement, Store, walk
from tilemodel.ir.tree import flattened, is_atomic

_HELD = (FRAGMENT, REDUCER)  # once finalised, a reducer is read like any fragment
_ANY_INDEX = Var("i", "parallel")


@dataclass(slots=True, eq=False, repr=False)
class Use:
    """A loop's access to one fragment. `access` sends an iteration to an element; it is None if digits cannot."""

    buffer: Buffer
    indices: tuple[Index, ...]
    access: IndexMap | None = None
    is_whole: bool = False  # iteration n is element n
    writes: bool = False
    is_common: bool = False  # the indices are just the loop's variables, so the two share one layout, registers too
    is_private: bool = False  # a reducer's update that reads each thread's own variables

    @property
    def is_constant(self) -> bool:
        return all_constant(self.indices)


@dataclass(slots=True, eq=False, repr=False)
class LoopStep:
    """A `T.Parallel` nest, or a copy as one. `iterations` is 0 if that is not known until run time."""

    statement: Parallel | Copy
    threads: int
    variables: dict[Var, Digit]
    extents: tuple[Index, ...]
    iterations: int
    uses: list[Use] = field(default_factory=list)
    updates: list[Use] = field(default_factory=list)  # of reducers
    inner_variables: list[Var] = field(default_factory=list)  # of the serial loops inside it
    indexed_twice: Buffer | None = None  # a fragment that it indexes in two ways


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


def reduce_step(statement: Statement, source: Buffer, destination: Buffer, dim: int, threads: int) -> ReduceStep:
    below, length = element_count(source.shape[dim + 1 :]), element_count(source.shape[dim : dim + 1])
    kept = [(1, below, 1), (below * length, element_count(source.shape[:dim]), below)]
    reduced = ((1, length, below),)
    return ReduceStep(statement, source, destination, threads, reduced, joined(kept))


def _whole_copy_step(copy: Copy, threads: int) -> LoopStep | None:
    """The usual copy, of whole fragments from a place that no fragment picks, needs no loop to be written out."""
    source, destination = copy.source, copy.destination
    extents = (destination if destination.buffer.scope in _HELD else source).extents
    iterations, starts = element_count(extents), source.starts + destination.starts
    if iterations < 2 or source.buffer is destination.buffer or (any(starts) and any(map(accesses, starts))):
        return None
    indices, access, uses = (_ANY_INDEX,) * len(extents), identity(iterations), []
    for side in (destination, source):
        if side.buffer.scope in _HELD:
            if not side.is_whole or side.extents != extents:
                return None
            uses.append(Use(side.buffer, indices, access, True, side is destination, 1 not in extents))
    return LoopStep(copy, threads, {}, extents, iterations, uses)


@lru_cache(maxsize=64)  # configurations with one tile share their statements
def loop_step(statement: Parallel | Copy, threads: int) -> LoopStep | None:
    """Return None if the loop touches no fragment and no reducer."""
    if isinstance(statement, Parallel):
        loop = flattened(statement)
    elif whole := _whole_copy_step(statement, threads):
        return whole
    else:
        loop = copy_as_loop(statement, guarded=False)
    variables, extents = loop.variables, loop.extents
    step = LoopStep(statement, threads, {}, extents, element_count(extents))
    uses: dict[Buffer, Use] = {}
    for part in walk(loop.body):
        if type(part) is Loop:
            step.inner_variables.append(part.variable)
        updated = _note_update(step, part)
        for buffer, indices, writes in elements_of(part):
            if buffer.scope in _HELD and buffer is not updated:
                use = uses.setdefault(buffer, Use(buffer, indices))
                use.writes |= writes
                if use.indices != indices:
                    step.indexed_twice = buffer
    if not uses and not step.updates:
        return None
    step.uses, step.variables = list(uses.values()), flat_places(variables, extents)
    for use in step.uses + step.updates if step.iterations else ():
        use.is_common = use.indices == variables and use.buffer.shape == extents and 1 not in extents
        use.access = identity(step.iterations) if use.is_common else access_of(use, step.variables)
        use.is_whole = use.access == identity(step.iterations) and element_count(use.buffer.shape) == step.iterations
    return step


def pushed(layout: Layout, access: IndexMap, buffer: Buffer) -> Layout:
    """Return the layout that puts each element of `buffer` in all the threads that reach it through `access`."""
    return fragment(buffer.shape, compose(invert(access), layout.thread), layout.threads, layout.origin)


def access_of(use: Use, variables: dict[Var, Digit]) -> IndexMap | None:
    """Return the map from the flat index of `variables` to the element, or None if it has no form as digits.

    Offsets and mirrors are left out: see `shifts`.
    """
    offset: Index = 0
    for index, size in zip(use.indices, use.buffer.shape, strict=True):
        if type(size) is not int:
            return None
        terms = affine_parts(index)[0].items()
        offset = offset * size + sum((term * abs(factor) for term, factor in terms), 0)
    try:
        return index_map_of(offset, variables)
    except Irregular:
        return None


def elements_of(statement: Statement) -> list[tuple[Buffer, tuple[Index, ...], bool]]:
    """Return the buffer and indices of each element that one statement touches, and whether it writes it."""
    stored = [(statement.buffer, statement.indices, True)] if type(statement) is Store else []
    values = (*statement.indices, statement.value) if type(statement) is Store else statement.values()
    loads = [access for value in values for access in accesses(value) if type(access) is Load]
    if is_atomic(statement) and type(cell := statement.values()[0]) is Pointer:
        loads.insert(0, Load(cell.buffer, cell.region.starts))
    return stored + [(load.buffer, load.indices, False) for load in loads]


def _note_update(step: LoopStep, statement: Statement) -> Buffer | None:
    value: object
    if type(statement) is Store and statement.buffer.is_reducer:
        use, value = Use(statement.buffer, statement.indices), statement.value
    elif type(statement) is Call and statement.name == "reducer_update" and type(cell := statement.args[0]) is Pointer:
        use, value = Use(cell.buffer, cell.region.starts), statement.args[1]
    else:
        return None
    use.is_private = any(load.buffer.scope in (LOCAL, VARIABLE) for load in accesses(value))
    step.updates.append(use)
    return use.buffer
