"""A parallel loop as one thread runs it: its variables in terms of a thread and a step (loop_partition.cc)."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import prod

from tilemodel.backends.cuda.accesses.warp import TYPICAL_SIZE, Condition
from tilemodel.backends.cuda.loop_vectorize import ANY_WIDTH, Limits, copy_as_loop, element_of, flat_offset
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.core.sizes import ceil_div
from tilemodel.hardware.targets import VECTOR_BITS
from tilemodel.ir.analysis import bounds
from tilemodel.ir.arithmetic import binary, floordiv, floormod, substitute
from tilemodel.ir.buffers import FRAGMENT, Buffer, Pointer, Region, element_region
from tilemodel.ir.expressions import Index, Op, Var, affine, affine_parts
from tilemodel.ir.index_map import IndexMap, Irregular, complement, compose, identity, index_map_of, invert, overlaps
from tilemodel.ir.layout import Layout
from tilemodel.ir.operations import counter
from tilemodel.ir.statements import Atomic, Call, Copy, Fill, Loop, Parallel, Statement, Store
from tilemodel.ir.tree import flattened


def as_loop(statement: Parallel | Loop | Copy | Fill | Atomic) -> Parallel:
    """The one `T.Parallel` that a statement stands for."""
    if isinstance(statement, Parallel):
        return flattened(statement)
    if isinstance(statement, Loop):
        return Parallel((statement.variable,), (statement.extent,), statement.body)
    if isinstance(statement, Copy) and statement.kind != "transpose":
        return copy_as_loop(statement)
    destination, line = statement.destination, statement.line
    source = statement.value if isinstance(statement, Fill) else statement.source
    extents = (source if isinstance(source, Region) and type(statement) is Copy else destination).extents
    variables = tuple(counter("i", "parallel", extent) for extent in extents if extent != 1)

    value = element_of(source, variables) if isinstance(source, Region) else source
    is_turned = type(statement) is Copy and 1 not in extents[-2:]
    cell = element_of(destination, (*variables[:-2], *variables[:-3:-1]) if is_turned else variables)
    body: Statement = Store(cell.buffer, cell.indices, value, line)
    if isinstance(statement, Atomic):
        body = Call(f"atomic_{statement.kind}", (Pointer(element_region(cell), "rw"), value), line=line)
    return Parallel(variables, tuple(extent for extent in extents if extent != 1), (body,), line=line)


def widest_global_bits(lowered: LoweredKernel) -> int:
    return 256 if lowered.target.has_256_bit_vectors and not lowered.config("tl.disable_vectorize_256") else VECTOR_BITS


def sizes_of(extents: Sequence[Index]) -> list[int]:
    """Each extent, or for one that is known only at run time, its bound or else a typical size."""
    return [max(n if isinstance(n, int) else int(min(bounds(n)[1], TYPICAL_SIZE)), 1) for n in extents]


def dealt(iterations: int, width: int, threads: int) -> Layout:
    """`width` iterations to each thread in turn. In the last round some threads may have none."""
    rounds = ceil_div(iterations, width * threads)
    return Layout(rounds * width, ((1, width, 1), (width * threads, rounds, width)), ((width, threads, 1),), threads)


def by_rows(iterations: int, row: int) -> Layout:
    """Each `row` iterations to a thread. Its steps are then the innermost loop, which is what the planner looks at."""
    return Layout(row, identity(row), ((row, iterations // row, 1),), iterations // row)


class Partition:
    """`values` gives each of the loop's variables for a `thread` and a `step`. `guards` switch off idle threads."""

    def __init__(self, loop: Parallel, layout: Layout, lowered: LoweredKernel, outer: Mapping[Var, Index]) -> None:
        self.loop, self.layout, self.lowered = loop, layout, lowered
        self.thread, self.step = counter("thread", "thread", layout.threads), counter("step", "loop", layout.size)
        self._places = {self.step: (1, layout.size, 1), self.thread: (layout.size, layout.threads, 1)}
        self._addresses: dict[tuple[Buffer, tuple[Index, ...]], Index] = {}
        sizes = sizes_of(loop.extents)
        iterations = prod(sizes)
        order = complement(layout.thread, iterations) if layout.offset is None else layout.offset
        flat = _digits(invert(layout.thread), self.thread) + _digits(invert(order), self.step)
        self.guards: list[Condition] = [(binary("lt", flat, iterations), True)]
        self.values = dict(outer)
        for axis, variable in enumerate(loop.variables):
            extent = sizes[axis] if axis else layout.size * layout.threads  # the guard bounds the first
            self.values[variable] = self._mapped(((prod(sizes[axis + 1 :]), extent, 1),), flat)

    @property
    def first_replica(self) -> Condition:
        """Where several threads have the same iteration, this picks one."""
        return binary("eq", _digits(complement(invert(self.layout.thread), self.layout.threads), self.thread), 0), True

    def limits(self) -> Limits:
        """What the vectoriser finds along the steps, or along a serial loop inside them."""
        lowered = self.lowered
        loop = Parallel((self.step,), (self.layout.size,), self.loop.body)
        limits = _PartitionedLimits(loop, VECTOR_BITS, self)
        if limits.is_global_only and (bits := widest_global_bits(lowered)) > limits.bits:
            return _PartitionedLimits(loop, bits, self)
        return limits

    def address(self, buffer: Buffer, indices: tuple[Index, ...]) -> Index:
        """An element's place, in terms of the thread and the step, for judging vectors.

        A swizzle's XOR is shown as a sum, which is constant and aligned across the same vectors.
        """
        if (found := self._addresses.get((buffer, indices))) is None:
            element = substitute(flat_offset(buffer, indices), self.values)
            layout = self.lowered.layout_of(buffer) if buffer.is_shared or buffer.scope == FRAGMENT else None
            if layout is None or layout.offset is None:
                found = self._rejoined(element)
            else:
                found = self._rejoined(self._mapped(layout.offset, element))
                for place, extent, chunk in layout.swizzle:
                    found += Op("swizzle", (self._mapped(((place, extent, 1),), element),)) * chunk
            self._addresses[buffer, indices] = found
        return found

    def _mapped(self, digits: IndexMap, value: Index) -> Index:
        """`digits` of `value`, if possible as digits of the thread and the step, which is the simplest form."""
        if not digits:
            return 0
        try:
            own, rest = self._split(value)
            if rest == 0 and not overlaps(own):
                return self._spelled(compose(own, digits))
        except Irregular:
            pass
        return _digits(digits, value)

    def _rejoined(self, value: Index) -> Index:
        try:
            own, rest = self._split(value)
            return self._spelled(own) + rest
        except Irregular:
            return value

    def _split(self, value: Index) -> tuple[IndexMap, Index]:
        """The digits of the step and the thread in `value`, and what is left."""
        terms, constant = affine_parts(value)
        own = {term: factor for term, factor in terms.items() if factor > 0 and _root(term) in self._places}
        rest = {term: factor for term, factor in terms.items() if term not in own}
        return index_map_of(affine(own, 0), self._places), affine(rest, constant)

    def _spelled(self, digits: IndexMap) -> Index:
        steps, threads = self.layout.size, self.layout.threads
        on_step, on_thread = compose(identity(steps), digits), compose(((1, threads, steps),), digits)
        return _digits(on_step, self.step) + _digits(on_thread, self.thread)


class _PartitionedLimits(Limits):
    has_lowered_reducers = True

    def __init__(self, loop: Parallel, bits: int, partition: Partition) -> None:
        self.partition = partition
        super().__init__(loop, bits, partition.lowered.target, {})

    def rewritten(self, value: object) -> object:
        return substitute(value, self.partition.values)

    def address(self, buffer: Buffer, indices: tuple[Index, ...]) -> Index:
        """The vectoriser checks alignment only at step 0, so a jump between later steps passes for aligned."""
        terms, constant = affine_parts(self.partition.address(buffer, indices))
        step = self.partition.step
        jumps = {term: n * ANY_WIDTH for term, n in terms.items() if _root(term) is step and _is_quotient(term)}
        return affine(terms | jumps, constant)


def _is_quotient(term: object) -> bool:
    return type(term) is Op and (term.name == "floordiv" or _is_quotient(term.args[0]))


def _root(term: object) -> object:
    """The variable that `term` is a digit of."""
    while type(term) is Op and term.name in ("floordiv", "floormod") and type(term.args[1]) is int:
        term = term.args[0]
    return term if type(term) is Var else None


def _digits(digits: IndexMap, value: Index) -> Index:
    parts = (floormod(value if place == 1 else floordiv(value, place), n) * stride for place, n, stride in digits)
    return sum(parts)
