"""The two sides of a copy: a whole tile on the chip, and a window on a tensor that may overhang its edge."""

from math import inf
from typing import NamedTuple

from tilemodel.backends.ascend.outline import NotCovered
from tilemodel.core.errors import InputError
from tilemodel.hardware import DType, get_dtype
from tilemodel.ir.analysis import bounds
from tilemodel.ir.buffers import GLOBAL, SHARED, STATIC_SHARED, Region
from tilemodel.ir.expressions import Index, affine_parts

STORAGES = {
    GLOBAL: "GM",
    SHARED: "UB",
    STATIC_SHARED: "UB",
    "shared.l1": "L1",
    "shared.l0a": "L0A",
    "shared.l0b": "L0B",
    "shared.l0c": "L0C",
}


class OnChipTile(NamedTuple):
    storage: str
    shape: tuple[int, ...]
    dtype: DType


class Span(NamedTuple):
    """How much of a window's side lies inside the tensor, at the least and at the most."""

    side: int
    least: int
    most: int
    all_or_nothing: bool = False


def on_chip(region: Region, line: int) -> OnChipTile:
    buffer = region.buffer
    storage = STORAGES.get(buffer.scope, "GM")
    shape = tuple(side for side in buffer.shape if isinstance(side, int) and side > 0)
    if storage == "GM":
        raise NotCovered(f"{buffer.name} is in the scope {buffer.scope}, not in the UB, L1 or L0", line)
    if buffer.base or not region.is_whole:
        raise NotCovered(f"Only a part or a view of {buffer.name} is used", line)
    if shape != buffer.shape or len(shape) not in ((1, 2) if storage == "UB" else (2,)):
        raise NotCovered(f"{buffer.name} is not a matrix of constant size", line)
    try:
        return OnChipTile(storage, shape, get_dtype(buffer.dtype))
    except InputError:
        raise NotCovered(f"{buffer.name} holds {buffer.dtype}", line) from None


def _span(start: Index, side: int, size: Index, line: int) -> Span:
    """The compiler cuts a copy off at the tensor's edge unless it can prove that there is no need (oob_padding.cc)."""
    low, high = bounds(start)
    terms, constant = affine_parts(start)
    aligned = isinstance(size, int) and all(count % side == 0 for count in (size, constant, *terms.values()))
    if not isinstance(size, int) or high == inf:
        return Span(side, 0, side, all_or_nothing=aligned)
    if high + side <= size or aligned:
        return Span(side, side, side)
    if low < 0 or high >= size:  # as under T.Persistent, whose guards the compiler sees through only at times
        raise NotCovered("The tile does not divide its tensor, and its overhang depends on a guard", line)
    return Span(side, int(size - high), int(min(side, size - low)))


def spans(window: Region, rank: int, line: int) -> list[Span]:
    """Along the last `rank` axes of a window on a tensor, which must be the only ones longer than 1."""
    tensor, sides = window.buffer, [side for side in window.extents[-rank:] if isinstance(side, int) and side > 0]
    if len(sides) != rank or any(side != 1 for side in window.extents[:-rank]) or tensor.strides:
        raise NotCovered(f"The copy does not take a constant tile from the last, packed axes of {tensor.name}", line)
    axes = zip(window.starts[-rank:], sides, tensor.shape[-rank:], strict=True)
    return [_span(start, side, size, line) for start, side, size in axes]
