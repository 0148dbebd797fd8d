"""A problem's loops and tensors, and the box of each tensor that one tile touches."""

from collections.abc import Sequence
from typing import NamedTuple

from tilemodel.models.carver.problem import Problem

Sides = tuple[int, ...]


class Operand(NamedTuple):
    """An input tensor. `axes` are the loops that index it, counted through the spatial ones and then the summed."""

    name: str
    shape: Sides
    axes: Sides

    def box(self, sides: Sequence[int]) -> list[int]:
        """What a tile with `sides` along the loops needs of this tensor."""
        return [sides[axis] for axis in self.axes]


class Loops(NamedTuple):
    """Carver's view of a problem, in which loops of extent 1 are gone but tensors keep their whole shapes."""

    space: Sides
    reduce: Sides
    inputs: tuple[Operand, ...]
    output_shape: Sides
    input_bytes: int
    output_bytes: int


def find_loops(problem: Problem) -> Loops:
    extents = problem.shape
    spatial, summed = ([axis for axis, letter in enumerate(problem.structure) if letter == kind] for kind in "SR")
    space = tuple(extents[axis] for axis in spatial if extents[axis] > 1)
    reduce = tuple(extents[axis] for axis in summed if extents[axis] > 1)
    # With no spatial loop left, one of extent 1 stands in, and indexes nothing.
    kept = enumerate((axis for axis in (*spatial, *summed) if extents[axis] > 1), start=0 if space else 1)
    position = {axis: index for index, axis in kept}
    inputs = tuple(
        Operand(name, tuple(extents[axis] for axis in axes), tuple(position[axis] for axis in axes if axis in position))
        for name, axes in input_axes(problem).items()
    )
    return Loops(space or (1,), reduce, inputs, problem.extents("S"), problem.input_bytes, problem.output_bytes)


def drop_unit_axes(sides: Sides, extents: Sides) -> Sides:
    return tuple(side for side, extent in zip(sides, extents, strict=True) if extent > 1)


def restore_unit_axes(sides: Sides, extents: Sides) -> Sides:
    kept = iter(sides)
    return tuple(next(kept) if extent > 1 else 1 for extent in extents)


def input_axes(problem: Problem) -> dict[str, Sides]:
    """Each input's axes in memory order, as positions in the problem's shape."""
    if not problem.is_product:
        return {"A": tuple(range(len(problem.shape)))}
    m, n, k = range(3)
    return {"A": (k, m) if problem.trans_a else (m, k), "B": (n, k) if problem.trans_b else (k, n)}


def clip(box: Sequence[int], shape: Sides) -> list[int]:
    """`box` cut to `shape`, side by side from the first, though a dropped loop puts them out of step (node.py:353)."""
    return list(map(min, box, shape))


def contiguous_run(box: Sequence[int], shape: Sides) -> int:
    """How many elements of `box` lie next to each other in a row-major tensor: whole rows join up."""
    run = 1
    for side, extent in zip(reversed(box), reversed(shape), strict=False):
        run *= side
        if side != extent:
            break
    return run


def crash_cause(problem: Problem, loops: Loops) -> str | None:
    """Why the real carver raises on this problem, if it does."""
    if not loops.output_shape:
        return "its output is a scalar, with no axis to tile"
    for operand in loops.inputs:
        if not operand.axes:
            return f"{operand.name} has a single element, and carver drops every axis of extent 1"
    if loops.space == (1,) and problem.out_dtype != problem.accum_dtype:
        return "it cannot follow a single output element through the cast from accum_dtype to out_dtype"
    return None
