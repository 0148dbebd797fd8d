"""The layouts of a lowered kernel's tiles and fragments, in words and as formulas."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache, partial
from math import prod
from typing import Literal, cast

from tilemodel.api.kernel.memory import BufferLayout
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.core.sizes import counted
from tilemodel.ir.analysis import all_constant
from tilemodel.ir.buffers import Buffer
from tilemodel.ir.index_map import IndexMap, Skewed, compose, identity
from tilemodel.ir.layout import Layout
from tilemodel.ir.statements import Gemm

_AXES = "ijklmnopqrstuvw"


def describe_layouts(lowered: LoweredKernel) -> tuple[BufferLayout, ...]:
    """Those of the buffers that the kernel uses, in the order of their allocation."""
    used = lowered.placement.buffers.keys() | lowered.fragments.layouts.keys()
    buffers = [buffer for buffer in lowered.kernel.buffers if buffer in used and all_constant(buffer.shape)]
    return tuple(_describe(buffer, lowered) for buffer in buffers if 0 < len(buffer.shape) <= len(_AXES))


def _describe(buffer: Buffer, lowered: LoweredKernel) -> BufferLayout:
    shape, layout = cast("tuple[int, ...]", buffer.shape), lowered.layout_of(buffer)
    scope: Literal["shared", "fragment"] = "shared" if buffer.is_shared else "fragment"
    record = partial(BufferLayout, buffer.name, scope, shape, buffer.dtype, buffer.line)
    if layout is None:
        return record("not known")
    offset = None if layout.offset is None else formula(layout.offset, shape)
    for digit in layout.swizzle if offset else ():
        offset = f"({offset}) ^ ({formula((digit,), shape)})"
    plain = layout if layout.origin is None else replace(layout, origin=None)
    if buffer.is_shared:
        return record(_tile_summary(layout, shape), layout.size, offset, _layout=plain)
    summary = _fragment_summary(layout, lowered.fragments.roles.get(buffer))
    return record(summary, layout.size, offset, formula(layout.thread, shape), layout.replicas, plain)


@lru_cache(maxsize=1024)
def formula(digits: IndexMap, shape: tuple[int, ...]) -> str:
    """A map of an element's flat index as Python, in terms of its indices."""
    axes = [(name, size, prod(shape[axis + 1 :])) for axis, (name, size) in enumerate(zip(_AXES, shape, strict=False))]
    try:
        parts = [(name, size, compose(((1, size, below),), digits)) for name, size, below in axes]
    except Skewed:  # the digits cut across the rows
        flat = " + ".join(name if below == 1 else f"{name} * {below}" for name, _, below in axes)
        parts = [(f"({flat})", prod(shape), digits)]
    terms = [
        name + f" // {place}" * (place > 1) + f" % {n}" * (place * n < size) + f" * {stride}" * (stride > 1)
        for name, size, own in parts
        for place, n, stride in reversed(own)
    ]
    return " + ".join(terms) or "0"


def _tile_summary(layout: Layout, shape: tuple[int, ...]) -> str:
    if layout.offset is None:
        return "not known"
    if layout.swizzle:
        return f"{layout.swizzle_bytes}-byte swizzle" if layout.swizzle_bytes else "swizzled"
    if layout.offset == identity(prod(shape)):
        return "row by row"
    if layout.offset[0] == (1, shape[-1], 1) and layout.size > prod(shape):
        return f"rows padded to {layout.offset_of(shape[-1])} elements"
    return "rearranged"


def _fragment_summary(layout: Layout, role: str | None) -> str:
    held = f"{counted(layout.size, 'element')} a thread"
    copies = f", each in {layout.replicas} threads" * (layout.replicas > 1)
    if type(layout.origin) is not Gemm:
        return held + copies
    return f"{held}{copies}; {f'{role} of' if role else 'follows'} the GEMM at line {layout.origin.line}"
