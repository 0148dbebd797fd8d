"""One copy in the smallest kernel around it: from shapes and options to what the compiler knows when it decides."""

from collections.abc import Iterator
from dataclasses import replace
from math import gcd
from typing import NamedTuple

from tilemodel.core.sizes import packed_strides
from tilemodel.hardware.dtypes import DType, get_dtype
from tilemodel.hardware.targets import Target
from tilemodel.hardware.versions import Version
from tilemodel.models.copy import tma
from tilemodel.models.copy.decide import specializes_loop
from tilemodel.models.copy.facts import Axis, CopyFacts, Hints, Layout, Pipeline, Region, RunTime, Scope
from tilemodel.models.gemm.plan import GemmPlan, plan_gemm
from tilemodel.models.gemm.request import GemmRequest, usual_accumulator

# The side of the GEMM that the tile does not give: N where the tile is operand A, K where it is the accumulator.
GEMM_COLUMNS = 64
GEMM_DEPTH = 32
_ALIGNMENT_PERIOD = 32  # trips after which the alignment of a tile's start repeats, whatever its dtype


class Setting(NamedTuple):
    """The arguments of `lower_copy`, once they are read. `tensor` and `strides` are None if neither side is global."""

    tile: tuple[int, ...]
    src: Scope
    dst: Scope
    dtype: DType
    dst_dtype: DType
    tensor: tuple[int, ...] | None
    strides: tuple[int, ...] | None
    col_offset: int
    num_stages: int | None
    threads: int
    target: Target
    hints: Hints
    version: Version
    gemm: bool
    filled: bool
    dynamic_width: bool
    pipeline_managed: bool
    has_layout_map: bool

    @property
    def gemm_scope(self) -> Scope:
        """The side that a GEMM uses: it produces what leaves a fragment or tensor memory, and reads any other tile."""
        return self.src if self.src in ("fragment", "tmem") or self.dst == "global" else self.dst


def _plan(setting: Setting, n: int, k: int, dtypes: tuple[DType, DType, DType], a_scope: str, c_scope: str) -> GemmPlan:
    gemm = GemmRequest(setting.tile[0], n, k, *dtypes, setting.target, setting.threads, a_scope, c_scope=c_scope)
    return plan_gemm(gemm._replace(trans_b=True, version=setting.version))


def plan_accumulating(setting: Setting, scope: Scope, dtype: DType) -> GemmPlan:
    """What becomes of a GEMM whose accumulator is the tile."""
    operand = get_dtype({"int32": "int8", "float64": "float64"}.get(dtype.name, "float16"))
    return _plan(setting, setting.tile[1], GEMM_DEPTH, (operand, operand, dtype), "shared", scope)


def plan_neighbour(setting: Setting) -> GemmPlan | None:
    """What becomes of the GEMM that uses the tile, if there is one."""
    if not setting.gemm:
        return None
    if setting.src in ("fragment", "tmem"):
        return plan_accumulating(setting, setting.src, setting.dtype)
    dtype = setting.dtype if setting.dst == "global" else setting.dst_dtype
    dtypes = dtype, dtype, usual_accumulator(dtype)
    return _plan(setting, GEMM_COLUMNS, setting.tile[1], dtypes, setting.gemm_scope, "fragment")


def _in_tensor(setting: Setting, dtype: DType) -> Region:
    """The tile in the global tensor. A loop moves it down the first axis, a tile at a time, to the end."""
    assert setting.tensor and setting.strides
    has_loop, axes = setting.num_stages is not None, []
    for index, (extent, size, stride) in enumerate(zip(setting.tile, setting.tensor, setting.strides, strict=True)):
        first = setting.col_offset if index == len(setting.tile) - 1 else 0
        moves = has_loop and index == 0 and size > extent
        inside = first + extent <= size and not (moves and (size - first) % extent)
        axes.append(Axis(extent, size, stride, RunTime(gcd(extent, first)) if moves else first, inside))
    if setting.dynamic_width:
        outer = [replace(axis, stride=RunTime()) for axis in axes[:-1]]
        axes = [*outer, replace(axes[-1], size=RunTime(), inside=False)]
    return Region("global", dtype, tuple(axes), follows_loop=has_loop)


def _on_chip(setting: Setting, scope: Scope, dtype: DType, neighbour: GemmPlan | None) -> Region:
    axes = tuple(map(Axis, setting.tile, setting.tile, packed_strides(setting.tile)))
    if neighbour is None or scope != setting.gemm_scope or neighbour.selected == "fma":
        return Region(scope, dtype, axes)
    if scope == "shared":
        rows, columns = setting.tile
        return Region(scope, dtype, axes, Layout.SWIZZLED if tma.swizzle_bytes(rows, columns, dtype) else Layout.LINEAR)
    return Region(
        scope, dtype, axes, Layout.MMA if scope == "fragment" else Layout.FREE, warp_partition=neighbour.warp_partition
    )


def facts_of(setting: Setting, neighbour: GemmPlan | None) -> CopyFacts:
    source, destination = (
        _in_tensor(setting, dtype) if scope == "global" else _on_chip(setting, scope, dtype, neighbour)
        for scope, dtype in ((setting.src, setting.dtype), (setting.dst, setting.dst_dtype))
    )
    copy = CopyFacts(
        source,
        destination,
        setting.target,
        setting.threads,
        setting.hints,
        Pipeline.NONE,
        setting.version,
        setting.has_layout_map,
    )
    if setting.pipeline_managed:
        return replace(copy, pipeline=Pipeline.MARKED)
    if setting.num_stages and copy.is_load:
        return replace(copy, pipeline=Pipeline.SPECIALIZED if specializes_loop(copy) else Pipeline.SOFTWARE)
    return copy


def prologue_copies(setting: Setting, copy: CopyFacts) -> Iterator[CopyFacts]:
    """The loads that a software pipeline issues ahead of its loop. Their starts are constants, perhaps aligned."""
    first, *others = copy.source.axes
    if copy.pipeline == Pipeline.SOFTWARE and setting.num_stages and isinstance(first.start, RunTime):
        offset = 0 if others else setting.col_offset
        for trip in range(min(max(setting.num_stages - 1, 1), _ALIGNMENT_PERIOD)):
            axes = (replace(first, start=offset + trip * setting.tile[0]), *others)
            yield replace(copy, source=replace(copy.source, axes=axes))
