"""A kernel's memory: buffers, and rectangular parts of them."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, field
from functools import cache
from typing import Any, cast

from tilemodel.core.sizes import packed_strides
from tilemodel.ir.expressions import Expr, Index

GLOBAL = "global"
SHARED = "shared.dyn"
STATIC_SHARED = "shared"
FRAGMENT = "local.fragment"
LOCAL = "local"
VARIABLE = "local.var"
REDUCER = "local.reducer"
TMEM = "shared.tmem"
BARRIER = "shared.barrier"
CLUSTER_BARRIER = "shared.cluster_barrier"

_CUDA_TYPES = (
    r"bool(x[24])?|handle|tfloat32|float4_e2m1_unpacked|u?int16(x[248])?"
    r"|(u?int(4|8|32|64)|b?float16|float(32|64|8_e4m3(fn)?|8_e5m2|8_e8m0fnu|4_e2m1fn))(x(2|4|8|16|32|64))?"
)
IN_REGISTERS = (FRAGMENT, LOCAL, VARIABLE)
# The scopes by the short names that the models use, and the reverse.
SCOPES: dict[str, str] = {"global": GLOBAL, "shared": SHARED, "fragment": FRAGMENT, "local": LOCAL, "tmem": TMEM}
SHORT_SCOPES = {STATIC_SHARED: "shared", **{scope: name for name, scope in SCOPES.items()}}


@cache
def element_lanes(dtype: str) -> int:
    """Return the 2 of `float16x2`, or 1."""
    return int(lanes[1]) if (lanes := re.search(r"x(\d+)$", dtype)) else 1


@cache
def element_bits(dtype: str) -> int:
    """Return the bits that one element takes, read from TileLang's name for its type; all lanes of a vector count."""
    width = re.match(r"[a-z]+(\d+)", dtype)
    bits = 8 if dtype.startswith("bool") or "unpacked" in dtype else int(width[1]) if width else 64
    return bits * element_lanes(dtype)


@cache
def is_cuda_type(dtype: str) -> bool:
    """Tell whether code generation is sure to have a type and constants for `dtype` (codegen_cuda.cc, PrintType)."""
    return bool(re.fullmatch(_CUDA_TYPES, dtype)) and element_bits(dtype) <= 256


@dataclass(slots=True, eq=False, repr=False)
class Buffer:
    """An array. `name`, `dtype` and `scope` are spelled as the compiler spells them; two buffers may share a name."""

    name: str
    shape: tuple[Index, ...]
    dtype: str
    scope: str = GLOBAL
    line: int = 0
    strides: tuple[Index, ...] | None = None  # in elements; None means packed rows
    base: Buffer | None = None  # for T.view and T.reshape: the allocation whose memory this is
    options: dict[str, Any] | None = None  # a barrier's arrive_count; a reducer's op and replication
    storage: Buffer = field(init=False)  # the allocation that holds this buffer's elements
    is_shared: bool = field(init=False)
    bits: int = field(init=False)  # of one element
    whole: Region = field(init=False)

    def __post_init__(self) -> None:
        self.storage = self.base or self
        self.is_shared = self.scope in (SHARED, STATIC_SHARED)
        self.bits = element_bits(self.dtype)
        self.whole = Region(self, (0,) * len(self.shape), self.shape)

    @property
    def is_reducer(self) -> bool:
        """Whether `T.alloc_reducer` made it. In its older form, with `replication=`, its scope is a fragment's."""
        return self.scope == REDUCER or (self.options is not None and "replication" in self.options)

    @property
    def size_bytes(self) -> int | None:
        """The bytes of one version, or None if the shape is not known until run time."""
        count = product(self.shape)
        return -(-count * self.bits // 8) if isinstance(count, int) else None

    @property
    def element_strides(self) -> tuple[Index, ...]:
        """The elements between neighbours along each axis."""
        return self.strides or packed_strides(self.shape)

    def __getitem__(self, key: Index | slice | tuple[Index | slice, ...]) -> Load | Region:
        """Index as TileLang does: one element, or a region if any index is a slice."""
        indices = key if isinstance(key, tuple) else (key,)
        if len(indices) != len(self.shape):
            raise IndexError(f"{self.name} has {len(self.shape)} dimensions, but is given {len(indices)} indices")
        if slice not in map(type, indices):
            return Load(self, indices)  # type: ignore[arg-type]
        starts, extents = [], []
        for axis, index in enumerate(indices):
            if isinstance(index, slice):
                start = 0 if index.start is None else index.start
                starts.append(start)
                extents.append((self.shape[axis] if index.stop is None else index.stop) - start)
            else:
                starts.append(index)
                extents.append(1)
        return Region(self, tuple(starts), tuple(extents))

    def __repr__(self) -> str:
        return f"Buffer({self.name!r}, {self.shape}, {self.dtype!r}, {self.scope!r})"


@dataclass(slots=True, eq=False, repr=False)
class Region:
    """A box inside a buffer: one start and one extent for each of the buffer's axes."""

    buffer: Buffer
    starts: tuple[Index, ...]
    extents: tuple[Index, ...]

    @property
    def is_whole(self) -> bool:
        whole = self.buffer.whole
        return self is whole or (self.extents == whole.extents and self.starts == whole.starts)

    def __repr__(self) -> str:
        axes = (f"{start}:{start + extent}" for start, extent in zip(self.starts, self.extents, strict=True))
        return f"{self.buffer.name}[{', '.join(axes)}]"


class Load(Expr):
    """One element of a buffer."""

    __slots__ = ("buffer", "indices")

    def __init__(self, buffer: Buffer, indices: tuple[Index, ...]) -> None:
        self.buffer = buffer
        self.indices = indices
        self.dtype = buffer.dtype
        self.size = 1
        inner: tuple[Load | Pointer, ...] = ()
        for index in indices:
            if isinstance(index, Expr):
                self.size += index.size
                inner += index.accesses
        self.accesses = (*inner, self)

    def __eq__(self, other: object) -> bool:
        return type(other) is Load and self.buffer is other.buffer and self.indices == other.indices

    def __hash__(self) -> int:
        return hash((id(self.buffer), self.indices))

    def __repr__(self) -> str:
        return f"{self.buffer.name}[{', '.join(map(str, self.indices))}]"


class Pointer(Expr):
    """Memory handed to an intrinsic, which reads it ("r"), writes it ("w") or does both ("rw")."""

    __slots__ = ("buffer", "mode", "region")

    def __init__(self, region: Region, mode: str) -> None:
        self.region = region
        self.buffer = region.buffer
        self.mode = mode
        self.dtype = "handle"
        symbolic = [start for start in region.starts if isinstance(start, Expr)]
        self.size = 1 + sum(start.size for start in symbolic)
        self.accesses = (*(access for start in symbolic for access in start.accesses), self)

    def __repr__(self) -> str:
        return f"&{self.region}"


def product(extents: tuple[Index, ...]) -> Index:
    """Return the number of elements in a box."""
    return math.prod(cast("tuple[int, ...]", extents))  # an expression multiplies as a number does


def element_region(load: Load) -> Region:
    """Return the region that holds just this element."""
    return Region(load.buffer, load.indices, (1,) * len(load.indices))
