"""The layouts that matrix instructions force on their fragments (the emitters in tilelang/cuda/intrinsics/macro)."""

from __future__ import annotations

from dataclasses import dataclass

from tilemodel.backends.cuda.layout_inference.ownership import Ownership, round_robin
from tilemodel.backends.cuda.threads import WARP_GROUP_THREADS
from tilemodel.hardware.targets import WARP_THREADS
from tilemodel.ir.index_map import IndexMap, joined
from tilemodel.models.gemm.plan import GemmPlan

ROW, COLUMN = 0, 1  # for A and B, the "columns" run along K
_TMEM_LANES = 128


@dataclass(slots=True, eq=False, repr=False)
class Forced:
    """`digits` send an element to one of `threads`. `scale` is the place of a step along each axis."""

    digits: IndexMap
    threads: int
    order: list[tuple[int, int, int]]  # of a thread's registers, as in `_Tiling`
    scale: tuple[int, int]

    @property
    def registers(self) -> IndexMap:
        """An element's number within its thread. Two GEMMs agree on a fragment only if that is the same."""
        digits, stride = [], 1
        for axis, place, extent in self.order:
            digits.append((place * self.scale[axis], extent, stride))
            stride *= extent
        return joined(digits)


@dataclass(slots=True, eq=False, repr=False)
class _Tiling:
    """How the rows and columns of an operand are spread over threads, and over a thread's registers."""

    threads: list[tuple[int, int, int, int]]  # axis, place, extent, stride
    registers: list[tuple[int, int, int]]  # axis, place, extent; the fastest first


def forced_layout(plan: GemmPlan, operand: str) -> Forced | None:
    """Return the layout of operand "a", "b" or "c", or None if it is not modelled."""
    gemm = plan.request
    rows, columns = gemm.n if operand == "b" else gemm.m, gemm.n if operand == "c" else gemm.k
    if plan.selected == "fma":
        shares = round_robin(rows * columns, 1, gemm.threads)
        return Forced(shares.digits, shares.threads, [(COLUMN, gemm.threads, rows * columns)], (columns, 1))
    if plan.selected not in ("mma", "wgmma") or plan.warp_partition is None:
        return None
    if gemm.target.is_volta and operand == "b":
        return None
    tiling = (_accumulator if operand == "c" else _operand_a if operand == "a" else _operand_b)(
        plan, *plan.warp_partition
    )
    transposed = gemm.trans_a if operand == "a" else operand == "b" and not gemm.trans_b
    scale = (1, rows) if transposed else (columns, 1)
    owners = joined([(place * scale[axis], extent, stride) for axis, place, extent, stride in tiling.threads])
    return Forced(owners, gemm.warps * WARP_THREADS, tiling.registers, scale)


def _accumulator(plan: GemmPlan, m_warp: int, n_warp: int) -> _Tiling:
    rows, columns = plan.request.m // m_warp, plan.request.n // n_warp
    across = (COLUMN, columns, n_warp, WARP_THREADS * m_warp)
    lanes = [(COLUMN, 2, 4, 1), (ROW, 1, 8, 4)]
    registers = [(COLUMN, 1, 2), (ROW, 8, 2), (COLUMN, 8, columns // 8)]
    if plan.selected == "wgmma":  # four warps share each 64 rows, and a group of four takes a band of rows
        down = [(ROW, 16, 4, WARP_THREADS), (ROW, 4 * rows, m_warp // 4, WARP_GROUP_THREADS)]
        return _Tiling([*lanes, *down, across], [*registers, (ROW, 64, rows // 16)])
    if plan.request.target.is_volta:
        low = [(ROW, 1, 4, 1)] if plan.request.accum_dtype.bits == 16 else [(ROW, 1, 2, 1), (COLUMN, 2, 2, 2)]
        lanes = [*low, (ROW, 4, 2, 16), (ROW, 8, 2, 4), (COLUMN, 4, 2, 8)]
    return _Tiling([*lanes, (ROW, rows, m_warp, WARP_THREADS), across], [*registers, (ROW, 16, rows // 16)])


def _operand_a(plan: GemmPlan, m_warp: int, n_warp: int) -> _Tiling:
    gemm = plan.request
    rows, packed = gemm.m // m_warp, max(32 // gemm.a_dtype.bits, 1)  # elements in one 32-bit register
    lanes = [(COLUMN, packed, 4, 1), (ROW, 1, 8, 4)]
    if gemm.target.is_volta:
        lanes = [(ROW, 1, 4, 1), (ROW, 4, 2, 16), (ROW, 8, 2, 4)]
    # Under wgmma all the warps take turns at 16 rows each; under mma each has one band.
    warp_place, band_place = (16, 16 * m_warp) if plan.selected == "wgmma" else (rows, 16)
    atom = [(COLUMN, 1, packed), (ROW, 8, 2), (COLUMN, 4 * packed, 2)]
    repeats = [(ROW, band_place, rows // 16), (COLUMN, 8 * packed, max(gemm.k // (8 * packed), 1))]
    return _Tiling([*lanes, (ROW, warp_place, m_warp, WARP_THREADS)], atom + repeats)


def _operand_b(plan: GemmPlan, m_warp: int, n_warp: int) -> _Tiling:
    gemm = plan.request
    rows, packed = gemm.n // n_warp, max(32 // gemm.b_dtype.bits, 1)
    atom = [(COLUMN, 1, packed), (COLUMN, 4 * packed, 2)]
    repeats = [(ROW, 8, rows // 8), (COLUMN, 8 * packed, max(gemm.k // (8 * packed), 1))]
    return _Tiling([(COLUMN, packed, 4, 1), (ROW, 1, 8, 4), (ROW, rows, n_warp, WARP_THREADS * m_warp)], atom + repeats)


def tmem_layout(shape: tuple[object, ...], threads: int) -> Ownership | None:
    """Return the layout of a copy to or from tensor memory: a lane for each thread, and columns split among groups.

    A tile of 64 rows fills the lanes with its left half and then its right.
    """
    groups, rows, columns = threads // WARP_GROUP_THREADS, shape[0], shape[-1]
    if len(shape) != 2 or not isinstance(rows, int) or not isinstance(columns, int) or rows not in (64, _TMEM_LANES):
        return None
    halves = _TMEM_LANES // rows
    if not groups or columns % (halves * groups):
        return None
    width = columns // halves
    digits = [(columns, rows, 1), (width, halves, rows), (width // groups, groups, WARP_GROUP_THREADS)]
    return Ownership(joined(digits), groups * WARP_GROUP_THREADS)
