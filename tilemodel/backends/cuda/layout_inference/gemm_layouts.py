"""The layouts that matrix instructions force on their fragments (the emitters in tilelang/cuda/intrinsics/macro)."""

from __future__ import annotations

from functools import lru_cache

from tilemodel.hardware.targets import WARP_GROUP_THREADS, WARP_THREADS
from tilemodel.ir.index_map import count, joined, packed
from tilemodel.ir.layout import Layout, fragment, round_robin
from tilemodel.models.gemm.atoms import TMEM_LANES
from tilemodel.models.gemm.plan import GemmPlan

ROW, COLUMN = 0, 1  # for A and B, the "columns" run along K

# How the rows and columns of an operand are spread: over threads, as (axis, place, extent, stride), and then over a
# thread's registers, as (axis, place, extent) with the fastest first.
_Tiling = tuple[list[tuple[int, int, int, int]], list[tuple[int, int, int]]]


@lru_cache(maxsize=256)
def forced_layout(plan: GemmPlan, operand: str) -> Layout | None:
    """Return the layout of operand "a", "b" or "c", or None if it is not modelled."""
    gemm = plan.request
    rows, columns = gemm.n if operand == "b" else gemm.m, gemm.n if operand == "c" else gemm.k
    if plan.selected == "fma":
        return round_robin(rows * columns, 1, gemm.threads)
    if plan.selected not in ("mma", "wgmma") or not plan.warp_partition or (gemm.target.is_volta and operand == "b"):
        return None
    lanes, registers = {"a": _operand_a, "b": _operand_b, "c": _accumulator}[operand](plan, *plan.warp_partition)
    transposed = gemm.trans_a if operand == "a" else operand == "b" and not gemm.trans_b
    scale = (1, rows) if transposed else (columns, 1)
    offset = packed((place * scale[axis], extent) for axis, place, extent in registers)
    thread = joined([(place * scale[axis], extent, stride) for axis, place, extent, stride in lanes])
    return Layout(count(offset), offset, thread, gemm.warps * WARP_THREADS)


def _atom(plan: GemmPlan) -> tuple[int, int]:
    """The rows and the depth of one warp's share of one instruction."""
    m, _, k = plan.shape or (16, 8, 16)
    return min(m, 16), k


def _accumulator(plan: GemmPlan, m_warp: int, n_warp: int) -> _Tiling:
    rows, columns = plan.request.m // m_warp, plan.request.n // n_warp
    across = (COLUMN, columns, n_warp, WARP_THREADS * m_warp)
    lanes, atom = [(COLUMN, 2, 4, 1), (ROW, 1, 8, 4)], [(COLUMN, 1, 2), (ROW, 8, 2)]
    if plan.selected == "wgmma":  # four warps share each 64 rows, and a group of four takes a band of rows
        down = [(ROW, 16, 4, WARP_THREADS), (ROW, 4 * rows, m_warp // 4, WARP_GROUP_THREADS)]
        return [*lanes, *down, across], [*atom, (COLUMN, 8, columns // 8), (ROW, 64, rows // 16)]
    if plan.request.target.is_volta:
        lanes, atom = [(ROW, 1, 2, 1), (COLUMN, 2, 2, 2)], [(COLUMN, 1, 2), (ROW, 2, 2)]
        if plan.request.accum_dtype.bits == 16:
            lanes, atom = [(ROW, 1, 4, 1)], [(COLUMN, 1, 4)]
        lanes += [(ROW, 4, 2, 16), (ROW, 8, 2, 4), (COLUMN, 4, 2, 8)]
    height = _atom(plan)[0]
    atom = atom[:1] if height == 8 else atom
    repeats = [(COLUMN, 8, columns // 8), (ROW, height, rows // height)]
    return [*lanes, (ROW, rows, m_warp, WARP_THREADS), across], atom + repeats


def _operand_a(plan: GemmPlan, m_warp: int, n_warp: int) -> _Tiling:
    gemm = plan.request
    rows, pack = gemm.m // m_warp, max(32 // gemm.a_dtype.bits, 1)  # elements in one 32-bit register
    lanes, depth = [(COLUMN, pack, 4, 1), (ROW, 1, 8, 4)], _atom(plan)[1]
    atom = [(COLUMN, 1, pack), (ROW, 8, 2), (COLUMN, 4 * pack, depth // (4 * pack))]
    if gemm.target.is_volta:
        lanes, atom = [(ROW, 1, 4, 1), (ROW, 4, 2, 16), (ROW, 8, 2, 4)], [(COLUMN, 1, 4)]
    # Under wgmma all the warps take turns at 16 rows each; under mma each has one band.
    warp_place, band_place = (16, 16 * m_warp) if plan.selected == "wgmma" else (rows, 16)
    repeats = [(ROW, band_place, rows // 16), (COLUMN, depth, max(gemm.k // depth, 1))]
    return [*lanes, (ROW, warp_place, m_warp, WARP_THREADS)], atom + repeats


def _operand_b(plan: GemmPlan, m_warp: int, n_warp: int) -> _Tiling:
    gemm = plan.request
    rows, pack = gemm.n // n_warp, max(32 // gemm.b_dtype.bits, 1)
    depth = _atom(plan)[1]
    atom = [(COLUMN, 1, pack), (COLUMN, 4 * pack, depth // (4 * pack))]
    repeats = [(ROW, 8, rows // 8), (COLUMN, depth, max(gemm.k // depth, 1))]
    return [(COLUMN, pack, 4, 1), (ROW, 1, 8, 4), (ROW, rows, n_warp, WARP_THREADS * m_warp)], atom + repeats


def tmem_layout(shape: tuple[object, ...], threads: int) -> Layout | None:
    """Return the layout of a copy to or from tensor memory: a lane for each thread, and columns split among groups.

    A tile of 64 rows fills the lanes with its left half and then its right.
    """
    groups, rows, columns = threads // WARP_GROUP_THREADS, shape[0], shape[-1]
    if len(shape) != 2 or not isinstance(rows, int) or not isinstance(columns, int) or rows not in (64, TMEM_LANES):
        return None
    halves = TMEM_LANES // rows
    if not groups or columns % (halves * groups):
        return None
    width = columns // halves
    digits = [(columns, rows, 1), (width, halves, rows), (width // groups, groups, WARP_GROUP_THREADS)]
    return fragment((rows, columns), joined(digits), groups * WARP_GROUP_THREADS)
