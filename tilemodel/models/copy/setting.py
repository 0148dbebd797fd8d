"""One copy in the smallest kernel around it: from shapes and options to what the compiler knows when it decides."""

from math import gcd, prod
from typing import NamedTuple

from tilemodel.hardware.dtypes import DType, get_dtype
from tilemodel.hardware.targets import Target
from tilemodel.models.copy import tma
from tilemodel.models.copy.decide import specializes_loop
from tilemodel.models.copy.facts import Axis, CopyFacts, Hints, Layout, Pipeline, Region, RunTime, Scope, Size
from tilemodel.models.gemm.plan import GemmPlan, plan_gemm
from tilemodel.models.gemm.request import GemmRequest, usual_accumulator
from tilemodel.models.versions import Version

# The side of the GEMM that the tile does not give: N where the tile is operand A, K where it is the accumulator.
GEMM_COLUMNS = 64
GEMM_DEPTH = 32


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
    dynamic_width: bool
    pipeline_managed: bool
    has_layout_map: bool

    @property
    def gemm_scope(self) -> Scope:
        """The side that a GEMM uses: it produces what leaves a fragment or tensor memory, and reads any other tile."""
        return self.src if self.src in ("fragment", "tmem") or self.dst == "global" else self.dst


def packed_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))


def plan_neighbour(setting: Setting) -> GemmPlan | None:
    """What becomes of the GEMM that uses the tile, if there is one."""
    if not setting.gemm:
        return None
    rows, columns = setting.tile
    common = {"target": setting.target, "threads": setting.threads, "trans_b": True, "version": setting.version}
    if setting.src in ("fragment", "tmem"):
        operand = get_dtype({"int32": "int8", "float64": "float64"}.get(setting.dtype.name, "float16"))
        return plan_gemm(
            GemmRequest(rows, columns, GEMM_DEPTH, operand, operand, setting.dtype, c_scope=setting.src, **common)
        )  # type: ignore[arg-type]
    dtype = setting.dtype if setting.dst == "global" else setting.dst_dtype
    return plan_gemm(
        GemmRequest(
            rows, GEMM_COLUMNS, columns, dtype, dtype, usual_accumulator(dtype), a_scope=setting.gemm_scope, **common
        )
    )  # type: ignore[arg-type]


def _in_tensor(setting: Setting, dtype: DType) -> Region:
    """The tile in the global tensor. A loop moves it down the first axis, a tile at a time, to the end."""
    assert setting.tensor and setting.strides
    axes = [Axis(*sides) for sides in zip(setting.tile, setting.tensor, setting.strides, strict=True)]
    axes[-1] = axes[-1]._replace(start=setting.col_offset)
    starts = [0] * (len(axes) - 1) + [setting.col_offset]
    has_loop = setting.num_stages is not None
    for index, (extent, size, first) in enumerate(zip(setting.tile, setting.tensor, starts, strict=True)):
        moves = has_loop and index == 0 and size > extent
        start: Size = RunTime(gcd(extent, first)) if moves else first
        inside = first + extent <= size and not (moves and (size - first) % extent)
        axes[index] = axes[index]._replace(start=start, inside=inside)
    if setting.dynamic_width:
        outer = [axis._replace(stride=RunTime()) for axis in axes[:-1]]
        axes = [*outer, axes[-1]._replace(size=RunTime(), inside=False)]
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
        return copy._replace(pipeline=Pipeline.MARKED)
    if setting.num_stages and copy.is_load:
        return copy._replace(pipeline=Pipeline.SPECIALIZED if specializes_loop(copy) else Pipeline.SOFTWARE)
    return copy
