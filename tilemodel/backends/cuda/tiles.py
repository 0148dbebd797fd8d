"""The layout of each shared tile, which sets its size and alignment (`infer_layout` in tilelang/cuda/op/gemm)."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from tilemodel.ir.buffers import Buffer, Region
from tilemodel.ir.index_map import count, identity
from tilemodel.ir.layout import Layout, recast
from tilemodel.ir.shared_layouts import for_mma, for_volta, linear, sides, widest_swizzle
from tilemodel.ir.statements import Gemm, Kernel, Reduce, Statement
from tilemodel.models.copy.facts import LayoutKind
from tilemodel.models.gemm.plan import GemmPlan


def kind_of(layout: Layout | None) -> LayoutKind:
    """Return all that the copy model asks of a tile's layout. None is a tile that nothing has laid out."""
    if layout is None:
        return LayoutKind.FREE
    if layout.swizzle_bytes:
        return LayoutKind.SWIZZLED
    if layout.swizzle or layout.is_written or layout.offset is None or count(layout.offset) < layout.size:
        return LayoutKind.CUSTOM
    return LayoutKind.LINEAR if layout.offset == identity(layout.size) else LayoutKind.SWIZZLED  # strips, with no XOR


def annotated_tiles(kernel: Kernel) -> dict[Buffer, Layout]:
    """The layouts that the author asked for with `T.annotate_layout`."""
    given = kernel.layouts.items()
    return {tile.storage: recast(layout, tile.bits, tile.storage.bits) for tile, layout in given if tile.is_shared}


def arrange_tiles(
    tiles: dict[Buffer, Layout], statements: Iterable[Statement], plans: Mapping[Gemm, GemmPlan]
) -> Iterator[tuple[Gemm | Reduce, Buffer]]:
    """Add the tiles of GEMMs and scans, and yield those that already have a layout that their statement cannot read."""
    for statement in statements:
        if type(statement) is Gemm and statement in plans:
            yield from ((statement, tile) for tile in _arrange_operands(tiles, statement, plans[statement]))
        elif type(statement) is Reduce:  # only a scan works in shared memory, and it takes rows as they lie
            for tile in dict.fromkeys(side.buffer.storage for side in (statement.source, statement.destination)):
                if tile.is_shared and kind_of(tiles.setdefault(tile, linear(tile))) is not LayoutKind.LINEAR:
                    yield statement, tile


def _arrange_operands(tiles: dict[Buffer, Layout], gemm: Gemm, plan: GemmPlan) -> Iterator[Buffer]:
    """mma takes a tile as it finds it. wgmma and tcgen05 settle on the narrower of two swizzles, or on none."""
    for side, is_a, is_k_major in operands_in_shared(gemm, plan):
        tile = side.buffer
        wanted = recast(operand_layout(tile, plan, is_a, is_k_major), tile.bits, tile.storage.bits)
        earlier = tiles.setdefault(tile.storage, wanted)
        if plan.uses_descriptors:
            if 0 < wanted.swizzle_bytes < earlier.swizzle_bytes:
                tiles[tile.storage] = wanted
            elif kind_of(earlier) != kind_of(wanted):
                yield tile.storage


def operands_in_shared(gemm: Gemm, plan: GemmPlan) -> Iterator[tuple[Region, bool, bool]]:
    """Those that tensor cores read there, each with whether it is A and whether K runs along its rows."""
    for side, is_a, is_k_major in ((gemm.a, True, not gemm.transpose_a), (gemm.b, False, gemm.transpose_b)):
        if side.buffer.is_shared and plan.selected != "fma" and side.buffer.size_bytes is not None:
            yield side, is_a, is_k_major


def operand_layout(tile: Buffer, plan: GemmPlan, is_a: bool, is_k_major: bool) -> Layout:
    """A descriptor's swizzle is as wide as the elements that one instruction reads side by side."""
    gemm, columns = plan.request, sides(tile)[1]
    if not plan.uses_descriptors:
        return for_volta(tile, is_a, is_k_major) if gemm.target.is_volta else for_mma(tile)
    if is_k_major:
        return widest_swizzle(tile, columns if tile.bits < 8 else gemm.k)
    if plan.selected == "wgmma" and plan.shape:
        return widest_swizzle(tile, plan.shape[0 if is_a else 1])
    return widest_swizzle(tile, gemm.m if is_a else columns)
