"""How each shared tile is arranged, which sets its size and alignment (src/layout/gemm_layouts.cc:780-900)."""

from __future__ import annotations

from collections.abc import Mapping
from math import prod
from typing import NamedTuple

from tilemodel.ir import buffers
from tilemodel.ir.analysis import bounds
from tilemodel.ir.arithmetic import substitute
from tilemodel.ir.buffers import Buffer
from tilemodel.ir.statements import Gemm, Kernel
from tilemodel.models.copy.facts import Layout
from tilemodel.models.copy.tma import SWIZZLE_ROWS, SWIZZLE_SPANS_BYTES
from tilemodel.models.gemm.plan import GemmPlan

_NAMED_SWIZZLES_BYTES = {
    "make_full_bank_swizzled_layout": 128,
    "make_half_bank_swizzled_layout": 64,
    "make_quarter_bank_swizzled_layout": 32,
}
_FOR_DESCRIPTORS = ("make_wgmma_swizzled_layout", "make_tcgen05mma_swizzled_layout")


class Arrangement(NamedTuple):
    layout: Layout = Layout.FREE
    swizzle_bytes: int = 0
    elements: int | None = None  # if gaps make it more than the shape holds
    is_certain: bool = True  # a layout written as a function may be a standard one in disguise
    keeps_neighbours: bool = True  # the first two elements of a row stay side by side


FREE, LINEAR, CUSTOM = Arrangement(), Arrangement(Layout.LINEAR), Arrangement(Layout.CUSTOM)


def annotated_tiles(kernel: Kernel) -> dict[Buffer, Arrangement]:
    """The arrangements that the author asked for with `T.annotate_layout`."""
    return {tile.storage: _annotated(tile, layout) for tile, layout in kernel.layouts.items() if tile.is_shared}


def arrange_operands(tiles: dict[Buffer, Arrangement], plans: Mapping[Gemm, GemmPlan]) -> list[tuple[Gemm, Buffer]]:
    """Add the operands of GEMMs, and return those that are already arranged in a way that their GEMM cannot read.

    mma takes a tile as it finds it. wgmma and tcgen05 settle on the narrower of two swizzles, and on nothing else.
    """
    clashes = []
    for gemm, plan in plans.items():
        for tile, is_a in ((gemm.a.buffer, True), (gemm.b.buffer, False)):
            if not tile.is_shared or plan.selected == "fma" or tile.size_bytes is None:
                continue
            is_k_major = not gemm.transpose_a if is_a else gemm.transpose_b
            earlier = tiles.get(tile.storage)
            if plan.selected in ("wgmma", "tcgen05"):
                wanted = _swizzled(_run_elements(tile, plan, is_a, is_k_major) * tile.bits)
                if earlier is None or 0 < wanted.swizzle_bytes < earlier.swizzle_bytes:
                    tiles[tile.storage] = wanted
                elif earlier.layout != wanted.layout:
                    clashes.append((gemm, tile.storage))
            elif earlier is None:
                on_volta = plan.request.target.is_volta
                tiles[tile.storage] = _for_volta(tile, is_k_major) if on_volta else _for_mma(tile, is_k_major=True)
    return clashes


def _run_elements(tile: Buffer, plan: GemmPlan, is_a: bool, is_k_major: bool) -> int:
    """The elements that one instruction reads side by side."""
    gemm = plan.request
    if is_k_major:
        return _sides(tile)[1] if tile.bits < 8 else gemm.k
    if plan.selected == "wgmma" and plan.shape:
        return plan.shape[0 if is_a else 1]
    return gemm.m if is_a else _sides(tile)[1]


def _sides(tile: Buffer) -> tuple[int, int]:
    rows, columns = (side if isinstance(side, int) else 1 for side in (1, 1, *tile.shape)[-2:])
    return rows, columns


def _swizzled(run_bits: int) -> Arrangement:
    span = next((span for span in SWIZZLE_SPANS_BYTES if run_bits % (8 * span) == 0), 0)
    return Arrangement(Layout.SWIZZLED, span) if span else LINEAR


def _padded(tile: Buffer, bits: int) -> Arrangement:
    """A row that is a multiple of 32 bytes gets 16 more, so that a column falls on different banks."""
    rows, columns = _sides(tile)
    if columns * bits % 256:
        return LINEAR
    layers = prod(side for side in tile.shape[:-2] if isinstance(side, int))
    return Arrangement(Layout.CUSTOM, 0, layers * (rows * columns + (rows - 1) * 128 // bits))


def _for_mma(tile: Buffer, *, is_k_major: bool) -> Arrangement:
    columns = _sides(tile)[1]
    if tile.bits == 64:
        return _padded(tile, 64) if columns % 16 else CUSTOM
    return _padded(tile, 8) if tile.bits == 8 and not is_k_major else _swizzled(columns * tile.bits)


def _for_volta(tile: Buffer, is_k_major: bool) -> Arrangement:
    rows, columns = _sides(tile)
    is_shuffled = (is_k_major and rows % 32 == columns % 32 == 0) or rows % 4 == columns % 64 == 0
    return CUSTOM if is_shuffled else _padded(tile, 16)


def _annotated(tile: Buffer, layout: buffers.Layout) -> Arrangement:
    kind, options = layout.kind, layout.options
    rows, columns = _sides(tile)
    if kind in _NAMED_SWIZZLES_BYTES:
        return Arrangement(Layout.SWIZZLED, _NAMED_SWIZZLES_BYTES[kind])
    if kind == "make_swizzled_layout" and options.get("allow_pad", True):
        return _for_mma(tile, is_k_major=options.get("k_major", True))
    if kind == "make_swizzled_layout" or kind in _FOR_DESCRIPTORS:
        return LINEAR if rows % SWIZZLE_ROWS else _swizzled(columns * tile.bits)
    if kind == "make_volta_swizzled_layout":
        return _for_volta(tile, options.get("k_inner", True))
    if kind == "make_mma_swizzle_layout" and not options.get("is_smooth") and columns * tile.bits % 512 == 0:
        return _swizzled(columns * tile.bits) if columns * tile.bits <= 1024 else CUSTOM
    if kind in ("make_linear_layout", "make_mma_swizzle_layout"):
        return LINEAR
    return _written_out(tile, layout) if kind == "Layout" else CUSTOM


def _written_out(tile: Buffer, layout: buffers.Layout) -> Arrangement:
    """A layout given as a function takes the box that holds all of its results."""
    if layout.indices == layout.variables:
        return LINEAR
    highest = [bounds(index)[1] for index in layout.indices]
    elements = prod(high + 1 for high in highest)
    declared = buffers.product(tile.shape)
    if isinstance(elements, int) and isinstance(declared, int) and elements > declared:
        return Arrangement(Layout.CUSTOM, 0, elements)
    origin = dict.fromkeys(layout.variables, 0)
    first, second = ([substitute(i, origin | {layout.variables[-1]: j}) for i in layout.indices] for j in (0, 1))
    return CUSTOM._replace(is_certain=False, keeps_neighbours=second == [*first[:-1], first[-1] + 1])
