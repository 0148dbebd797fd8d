"""`Layout`: where each element of a buffer lies, or which thread runs each iteration of a loop.

An element is named by its row-major flat index, so a reshaped view has the layout of its buffer.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, cast

from tilemodel.ir.analysis import bounds
from tilemodel.ir.expressions import Index, Op, Var, affine_parts
from tilemodel.ir.index_map import (
    Digit,
    IndexMap,
    Irregular,
    Skewed,
    complement,
    compose,
    count,
    element_count,
    evaluate,
    has,
    identity,
    index_map_of,
    invert,
    joined,
    overlaps,
)


@dataclass(frozen=True, slots=True)
class Layout:
    """Sends an element to an offset and, in a fragment, to a thread.

    In shared memory an offset is an address, counted in elements. In a fragment it is a register of the thread, and
    whatever `thread` leaves open of the `threads` holds copies. In a loop it is the order of a thread's iterations.
    """

    size: int  # the offsets that it takes up, gaps included
    offset: IndexMap | None  # None if the model cannot tell
    thread: IndexMap = ()
    threads: int = 0  # 0 in shared memory, and if the model cannot tell
    swizzle: IndexMap = ()  # each of these digits of the element is XORed onto its offset
    swizzle_bytes: int = 0  # 32, 64 or 128 if it is one of the swizzles that TMA and the tensor cores know
    is_written: bool = field(default=False, compare=False)  # as a function, so it may be a standard one in disguise
    keeps_neighbours: bool = field(default=True, compare=False)  # of such a one: its first two elements stay together
    origin: Any = field(default=None, compare=False, repr=False)  # the GEMM that it has spread from
    shape: tuple[Index, ...] | None = field(default=None, compare=False, repr=False)  # that a `T.Fragment` is given

    @property
    def replicas(self) -> int:
        """How many threads hold each element."""
        return self.threads // count(self.thread)

    def offset_of(self, element: int) -> int | None:
        if self.offset is None:
            return None
        offset = evaluate(self.offset, element)
        for digit in self.swizzle:
            offset ^= evaluate((digit,), element)
        return offset

    def threads_of(self, element: int) -> list[int]:
        first, copies = evaluate(self.thread, element), invert(complement(invert(self.thread), self.threads))
        return [first + evaluate(copies, replica) for replica in range(self.replicas)]

    def after(self, access: IndexMap) -> Layout:
        """Return the layout that sends `x` wherever this one sends `access(x)`. Raises `Skewed` if there is none."""
        thread = compose(access, self.thread)
        if overlaps(access) or count(thread) != count(self.thread):  # or else idle threads would seem to hold copies
            raise Skewed
        offset = self.offset and compose(access, self.offset)
        return Layout(self.size, offset, thread, self.threads, compose(access, self.swizzle))

    def within(self, other: Layout) -> bool:
        """Whether each thread that holds an element here holds it in `other` too."""
        return not other.thread or (self.threads <= other.threads and all(has(self.thread, d) for d in other.thread))


def row_major(elements: int) -> Layout:
    return Layout(elements, identity(elements))


def fragment(shape: tuple[Index, ...], thread: IndexMap, threads: int, origin: Any = None) -> Layout:
    """Return the layout in which each thread keeps its elements in their order, as the compiler's does by default.

    Where the threads cut across the rows, the compiler's order is an accident of its simplifier, and is not told.
    """
    registers = complement(thread, element_count(shape))
    rows = [element_count(shape[axis:]) or 1 for axis in range(1, len(shape))]
    edges = [edge for place, extent, _ in thread for edge in (place, place * extent)]
    cut_rows = [row for row in rows for edge in edges if edge % row and row % edge]
    return Layout(count(registers), None if cut_rows else registers, thread, threads, origin=origin)


def replicated(shape: tuple[Index, ...], threads: int) -> Layout:
    """Return the layout in which every thread holds every element."""
    return fragment(shape, (), threads)


def gives_each_a_place(layout: Layout, elements: int) -> bool:
    """Tell whether it is a `T.Fragment` of this many elements that, as far as can be told, has a register for each."""
    is_fragment = layout.shape is not None and element_count(layout.shape) == elements
    return is_fragment and (not layout.size or layout.size * count(layout.thread) >= elements)


def round_robin(elements: int, width: int, threads: int) -> Layout:
    """Return the layout that deals `width` elements to each thread in turn; spare threads hold copies."""
    owners = max(min(threads, elements // width), 1)
    return fragment((elements,), joined([(width, owners, 1)]), threads // owners * owners)


def from_indices(indices: Sequence[Index], variables: Mapping[Var, Digit]) -> Layout:
    """Return the layout that sends `variables` to `indices`, in the box that their bounds span."""
    offset: Index = 0
    size, xors = 1, []
    for index in reversed(indices):
        last = bounds(index)[1]
        for term, factor in affine_parts(index)[0].items():
            if type(term) is Op and term.name == "bitwise_xor":
                base, mask = cast("list[Index]", sorted(term.args, key=lambda arg: -bounds(arg)[1]))
                index += (base - term) * factor
                xors.append((base * factor * size, mask * factor * size))
        if not isinstance(last, int):
            return Layout(0, None)
        offset, size = offset + index * size, size * (last + 1)
    try:
        digits = _exact(offset, variables)
        masks = [_bit_field(_exact(mask, variables), _exact(base, variables), digits) for base, mask in xors]
    except Irregular:
        return Layout(size, None)
    return Layout(size, digits, swizzle=joined(masks))


def _exact(value: Index, variables: Mapping[Var, Digit]) -> IndexMap:
    if affine_parts(value)[1]:
        raise Irregular
    return index_map_of(value, variables)


def _bit_field(mask: IndexMap, base: IndexMap, offset: IndexMap) -> Digit:
    """`base ^ mask` can be moved out of the sum `offset` only if it flips whole bits that come from `base` alone."""
    if len(mask) == 1 and not overlaps(offset) and (mask[0][1] * mask[0][2]).bit_count() == 1:
        flipped = invert(mask)
        if compose(offset, flipped) == compose(base, flipped) and count(compose(base, flipped)) == count(mask):
            return mask[0]
    raise Irregular


def recast(layout: Layout, bits: int, new_bits: int) -> Layout:
    """Return the layout of the same shared memory, seen as elements of `new_bits`."""
    if bits == new_bits:
        return layout

    def scaled(digits: IndexMap, lowest: IndexMap = ()) -> IndexMap:
        found = []
        for place, extent, step in joined([*lowest, *((place * bits, n, step * bits) for place, n, step in digits)]):
            if place == step == 1 and extent % new_bits == 0:
                found.append((1, extent // new_bits, 1))
            elif place % new_bits or step % new_bits:
                raise Skewed  # it would tear a new element apart
            else:
                found.append((place // new_bits, extent, step // new_bits))
        return joined(found)

    resized = replace(layout, size=layout.size * bits // new_bits, offset=None)
    if layout.offset is not None:
        with suppress(Skewed):
            return replace(resized, offset=scaled(layout.offset, identity(bits)), swizzle=scaled(layout.swizzle))
    return resized
