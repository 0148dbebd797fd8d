"""What the compiler knows about one copy when it picks the instruction. Nothing here is parsed or validated."""

from dataclasses import dataclass, field
from enum import StrEnum
from math import gcd
from typing import Literal, NamedTuple

from tilemodel.hardware.dtypes import DType
from tilemodel.hardware.targets import Target
from tilemodel.hardware.versions import DEFAULT_VERSION, Version

Scope = Literal["global", "shared", "fragment", "local", "tmem"]


class RunTime(NamedTuple):
    """A number known only when the kernel runs, such as a `T.dynamic` size or `k * 64`, and what surely divides it."""

    multiple_of: int = 1


Size = int | RunTime


def divisor_of(size: Size) -> int:
    """The largest number that surely divides `size`; 0 for zero, which everything divides."""
    return size if isinstance(size, int) else size.multiple_of


@dataclass(slots=True, eq=False, repr=False)
class Axis:
    """One axis of a region, in elements: `extent` of the buffer's `size` are copied, from `start` on."""

    extent: Size
    size: Size
    stride: Size
    start: Size = 0
    inside: bool = True  # start + extent <= size can be proved from the ranges of loops and block indices

    @property
    def is_whole(self) -> bool:
        return self.start == 0 and self.extent == self.size


class LayoutKind(StrEnum):
    """How something other than this copy has arranged a buffer."""

    FREE = "free"  # nothing has: plain rows, unless TMA chooses otherwise
    LINEAR = "linear"  # shared: plain rows, and fixed so
    SWIZZLED = "swizzled"  # shared: a swizzle that TMA can produce
    CUSTOM = "custom"  # shared: anything else
    MMA = "mma"  # fragment: the 8x8 blocks of an mma or wgmma operand or accumulator


@dataclass(slots=True, eq=False, repr=False)
class Region:
    """One side of a copy. A buffer with several versions has a leading axis of extent 1 for them."""

    scope: Scope
    dtype: DType
    axes: tuple[Axis, ...]
    layout: LayoutKind = LayoutKind.FREE
    follows_loop: bool = False  # `inside` rests on the range of a serial or pipelined loop, not only of the grid
    warp_partition: tuple[int, int] | None = None  # of an MMA fragment, if known; only tensor memory asks
    is_transposed: bool = False  # an MMA fragment whose registers pair up rows; only the 8-bit stmatrix asks
    is_device_bound: bool = False  # a tensor whose address the kernel itself computes or loads
    swizzle_bytes: int = 0  # of a SWIZZLED tile, if known; a GEMM on slices gives a narrower one than the tile admits
    elements: int | None = field(init=False)  # None if an extent is known only at run time
    is_inside: bool = field(init=False)

    def __post_init__(self) -> None:
        count: int | None = 1
        self.is_inside = True
        for axis in self.axes:
            count = count * axis.extent if count is not None and isinstance(axis.extent, int) else None
            self.is_inside = self.is_inside and axis.inside
        self.elements = count

    @property
    def moving_axes(self) -> list[Axis]:
        """The axes along which the copy loops."""
        return [axis for axis in self.axes if axis.extent != 1]

    @property
    def offset_divisor(self) -> int:
        """What surely divides the position of the first element in the buffer."""
        fixed = varying = 0
        for axis in self.axes:
            if isinstance(axis.start, int) and isinstance(axis.stride, int):
                fixed += axis.start * axis.stride
            else:
                varying = gcd(varying, divisor_of(axis.start) * divisor_of(axis.stride))
        return gcd(fixed, varying)


class Hints(NamedTuple):
    """What the kernel's author asked for: on the call, and in `pass_configs`."""

    op: Literal["copy", "tma_copy", "async_copy"] = "copy"  # the annotation force_cp_async is "async_copy" too
    prefer_instruction: str | None = None
    disable_tma: bool = False
    cluster_mask: int = 0
    coalesced_width: int | None = None
    disable_tma_lower: bool = False
    disable_warp_specialized: bool = False
    enable_async_copy: bool = True


class Vectors(NamedTuple):
    """What one thread of a load moves at a time, as the loop vectoriser finds it. Only cp.async asks."""

    bits: int = 0
    widest_bits: int = 0  # what alignment allows, before the tile is shared out among the threads
    planned_bits: int = 0  # what the planner expects, which a later pass may cut
    prologue_bits: int = 0  # the narrowest cp.async among the loads that a pipeline issues ahead of its loop


NO_HINTS, NO_VECTORS = Hints(), Vectors()


class Pipeline(StrEnum):
    """What became of the `T.Pipelined(num_stages >= 1)` loop around a copy."""

    NONE = "none"  # there is none, or the copy is not one that runs ahead
    SPECIALIZED = "specialized"  # split between producer and consumer warps
    SOFTWARE = "software"  # reordered in place; the pipeliner marks the loads that could be cp.async
    MARKED = "marked"  # the copy carries that mark, whether or not it could be


@dataclass(slots=True, eq=False, repr=False)
class CopyFacts:
    """One copy. `threads` are those that run it."""

    source: Region
    destination: Region
    target: Target
    threads: int = 128
    hints: Hints = NO_HINTS
    pipeline: Pipeline = Pipeline.NONE
    version: Version = DEFAULT_VERSION
    has_layout_map: bool = True  # false in the passes before layout inference, which cannot choose the 1D forms
    vectors: Vectors = NO_VECTORS
    is_load: bool = field(init=False)
    is_store: bool = field(init=False)
    tensor: Region = field(init=False)  # the side in global memory
    tile: Region = field(init=False)  # the side in shared memory

    def __post_init__(self) -> None:
        source, destination = self.source, self.destination
        self.is_load = source.scope == "global" and destination.scope == "shared"
        self.is_store = source.scope == "shared" and destination.scope == "global"
        self.tensor, self.tile = self.side("global"), self.side("shared")

    def side(self, scope: Scope) -> Region:
        """The side that is in `scope`; the destination if the source is not."""
        return self.source if self.source.scope == scope else self.destination
