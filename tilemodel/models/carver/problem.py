"""What carver is asked: an operator as a nest of loops over tensors, and the few figures that it knows of a GPU."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tilemodel.core.sizes import ceil_div, format_bytes, format_shape
from tilemodel.hardware import DType, Target

Sides = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Operator:
    """An operator as a loop nest. `structure` has an S for each axis of the output and an R for each summed axis."""

    op: str
    shape: Sides
    structure: str
    dtype: DType
    accum_dtype: DType
    out_dtype: DType
    trans_a: bool = False
    trans_b: bool = True

    @property
    def is_product(self) -> bool:
        """Whether this is C = A x B, whose shape is (M, N, K)."""
        return self.op in ("matmul", "gemv")

    @property
    def input_bytes(self) -> int:
        """Of one element. Carver counts a whole byte for a sub-byte type."""
        return ceil_div(self.dtype.bits, 8)

    @property
    def output_bytes(self) -> int:
        return ceil_div(self.out_dtype.bits, 8)

    def extents(self, kind: str) -> Sides:
        """The extents of the "S" axes, or of the "R" axes."""
        return tuple(extent for extent, letter in zip(self.shape, self.structure, strict=True) if letter == kind)

    def __str__(self) -> str:
        name = f"{self.op} {self.structure}" if self.op == "reduction" else self.op
        return f"{name} {format_shape(self.shape)} {self.dtype}{f' into {self.accum_dtype}' * self.is_product}"


@dataclass(frozen=True, slots=True)
class CarverGpu:
    """A GPU as carver sees it."""

    name: str
    target: Target
    sms: int
    smem_cap_bytes: int
    l2_bytes: int | None

    def __str__(self) -> str:
        return f"{self.name} ({self.target.name}, {self.sms} SMs, cap {format_bytes(self.smem_cap_bytes)})"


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

    def one_step(self, block: Sides, rstep: Sides) -> Sides:
        """The sides, along every loop, of one step of the reduction."""
        return (*block, *map(min, rstep, self.reduce))


def find_loops(problem: Operator) -> Loops:
    extents = problem.shape
    spatial, summed = ([axis for axis, letter in enumerate(problem.structure) if letter == kind] for kind in "SR")
    space, reduce = (tuple(extent for extent in problem.extents(kind) if extent > 1) for kind in "SR")
    # With no spatial loop left, one of extent 1 stands in, and indexes nothing.
    kept = enumerate((axis for axis in (*spatial, *summed) if extents[axis] > 1), start=0 if space else 1)
    position = {axis: index for index, axis in kept}
    inputs = tuple(
        Operand(name, tuple(extents[axis] for axis in axes), tuple(position[axis] for axis in axes if axis in position))
        for name, axes in input_axes(problem).items()
    )
    return Loops(space or (1,), reduce, inputs, problem.extents("S"))


def drop_unit_axes(sides: Sides, extents: Sides) -> Sides:
    return tuple(side for side, extent in zip(sides, extents, strict=True) if extent > 1)


def restore_unit_axes(sides: Sides, extents: Sides) -> Sides:
    kept = iter(sides)
    return tuple(next(kept) if extent > 1 else 1 for extent in extents)


def input_axes(problem: Operator) -> dict[str, Sides]:
    """Each input's axes in memory order, as positions in the problem's shape."""
    if not problem.is_product:
        return {"A": tuple(range(len(problem.shape)))}
    m, n, k = range(3)
    return {"A": (k, m) if problem.trans_a else (m, k), "B": (n, k) if problem.trans_b else (k, n)}


def crash_cause(problem: Operator) -> str | None:
    """Why the real carver raises on this problem, if it does."""
    loops = find_loops(problem)
    if not loops.output_shape:
        return "its output is a scalar, with no axis to tile"
    for operand in loops.inputs:
        if not operand.axes:
            return f"{operand.name} has a single element, and carver drops every axis of extent 1"
    if loops.space == (1,) and problem.out_dtype != problem.accum_dtype:
        return "it cannot follow a single output element through the cast from accum_dtype to out_dtype"
    return None
