"""A kernel as data: the statements inside one `T.Kernel`, as the compiler sees them after its first simplification.

Macros are expanded, conditions that are known at compile time are gone, and pure integer lets are inlined. Nothing here
is changed once built, and statements compare by identity. `line` is a line of the user's own file, or 0;
`span` says where exactly the statement is written, and through which macros and helpers it was reached.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from tilemodel.core.reasons import Finding
from tilemodel.core.spans import Span, span_of
from tilemodel.ir.buffers import Buffer, Load, Region, element_region
from tilemodel.ir.expressions import Expr, Index, Value, Var
from tilemodel.ir.layout import Layout

Options = Mapping[str, Any]
_Accesses = tuple[tuple[Region, ...], tuple[Region, ...]]
_Operands = tuple[tuple[Region, ...], tuple[Region, ...], tuple[object, ...]]


class Statement:
    """One step of a kernel. Its reads and writes are its own: use `walk` to reach those of nested statements."""

    __slots__ = ("_accesses",)
    _accesses: _Accesses
    line: int

    @property
    def span(self) -> Span | None:
        return span_of(self.line)

    @property
    def bodies(self) -> tuple[Sequence[Statement], ...]:
        return ()

    def _operands(self) -> _Operands:
        """Return the tiles read, the tiles written, and the scalar values that are evaluated."""
        return (), (), ()

    def values(self) -> list[object]:
        """Return every scalar that is evaluated, the starts and extents of tiles included."""
        read, written, values = self._operands()
        return [*values, *(value for region in read + written for value in (*region.starts, *region.extents))]

    def accesses(self) -> _Accesses:
        """Return the regions read and the regions written, with every element that an index or a value loads."""
        if not hasattr(self, "_accesses"):  # most passes ask
            self._accesses = self._find_accesses()
        return self._accesses

    def _find_accesses(self) -> _Accesses:
        read, written, values = self._operands()
        reads, writes = [*read], [*written]
        for region in read + written:
            values += region.starts
        for value in values:
            if not isinstance(value, Expr):
                continue
            for access in value.accesses:
                if isinstance(access, Load):
                    reads.append(element_region(access))
                    continue
                if "r" in access.mode:
                    reads.append(access.region)
                if "w" in access.mode:
                    writes.append(access.region)
        return tuple(reads), tuple(writes)

    def __repr__(self) -> str:
        parts: tuple[str, ...] = self.__slots__
        return f"{type(self).__name__}({', '.join(f'{part}={getattr(self, part)!r}' for part in parts)})"


class _WithBody(Statement):
    __slots__ = ()
    body: Sequence[Statement]

    @property
    def bodies(self) -> tuple[Sequence[Statement], ...]:
        return (self.body,)


@dataclass(slots=True, eq=False, repr=False)
class Copy(Statement):
    """A tile moved by `T.<kind>`: copy, async_copy, tma_copy, copy_cluster, im2col, transpose, dual_copy, ...

    `options` holds the keywords that were given and the entries of `annotations=`; a barrier there is a `Pointer`.
    """

    source: Region
    destination: Region
    kind: str = "copy"
    options: Options = field(default_factory=dict)
    line: int = 0

    def _operands(self) -> _Operands:
        return (self.source,), (self.destination,), tuple(self.options.values())


@dataclass(slots=True, eq=False, repr=False)
class Gemm(Statement):
    """`T.<kind>`: gemm, wgmma_gemm, tcgen05_gemm, gemm_sp, gemm_blockscaled, ...

    `options` holds the other keywords that were given; mbar, E, SFA and SFB there are `Pointer`s.
    """

    a: Region
    b: Region
    c: Region
    transpose_a: bool = False
    transpose_b: bool = False
    policy: str = "Square"  # or "FullRow", "FullCol"
    clear_accum: Index = False
    kind: str = "gemm"
    options: Options = field(default_factory=dict)
    line: int = 0

    @property
    def shape(self) -> tuple[int, int, int]:
        """M, N and K, which are always constants."""
        return (*self.c.extents[-2:], self.a.extents[-2 if self.transpose_a else -1])  # type: ignore[return-value]

    def _operands(self) -> _Operands:
        reads = (self.a, self.b) if self.clear_accum is True else (self.a, self.b, self.c)
        return reads, (self.c,), (self.clear_accum, *self.options.values())


@dataclass(slots=True, eq=False, repr=False)
class Reduce(Statement):
    """A reduction (sum, abssum, max, absmax, min, bitand, bitor, bitxor) or a scan (cumsum, cummax) along `dim`.

    As in TileLang, a reduction of shared memory goes through fragments, and a scan of a fragment through shared
    memory; those buffers and copies are in the kernel like any others.
    """

    source: Region
    destination: Region
    kind: str
    dim: int
    clear: bool = True
    options: Options = field(default_factory=dict)  # batch, nan_propagate, reverse
    line: int = 0

    def _operands(self) -> _Operands:
        return (self.source,) if self.clear else (self.source, self.destination), (self.destination,), ()


@dataclass(slots=True, eq=False, repr=False)
class Fill(Statement):
    """`T.fill` or `T.clear`."""

    destination: Region
    value: Value = 0
    line: int = 0

    def _operands(self) -> _Operands:
        return (), (self.destination,), (self.value,)


@dataclass(slots=True, eq=False, repr=False)
class Atomic(Statement):
    """`T.atomic_<kind>` (add, max, min) on a whole tile. On one element it is a `Call`."""

    source: Region | Value
    destination: Region
    kind: str = "add"
    options: Options = field(default_factory=dict)  # use_tma, memory_order
    line: int = 0

    def _operands(self) -> _Operands:
        tiles = (self.source, self.destination) if isinstance(self.source, Region) else (self.destination,)
        return tiles, (self.destination,), (self.source,)


@dataclass(slots=True, eq=False, repr=False)
class Store(Statement):
    """`buffer[indices] = value`, converted to the buffer's type if need be. `x[i] += y` is `x[i] = x[i] + y`."""

    buffer: Buffer
    indices: tuple[Index, ...]
    value: Value
    line: int = 0

    def _operands(self) -> _Operands:
        return (), (Region(self.buffer, self.indices, (1,) * len(self.indices)),), (self.value,)


@dataclass(slots=True, eq=False, repr=False)
class Let(Statement):
    """A name for a value that cannot be inlined, because it reads memory or is not an integer."""

    variable: Var
    value: Expr
    line: int = 0

    def _operands(self) -> _Operands:
        return (), (), (self.value,)


@dataclass(slots=True, eq=False, repr=False)
class Call(Statement):
    """Any other `T.<name>(...)`: a barrier, a fence, an element's atomic, a reducer's step, loop_break, ...

    Memory among the arguments, a barrier included, is a `Pointer` that says how it is used.
    """

    name: str
    args: tuple[Any, ...] = ()
    options: Options = field(default_factory=dict)
    line: int = 0

    def _operands(self) -> _Operands:
        return (), (), (*self.args, *self.options.values())


@dataclass(slots=True, eq=False, repr=False)
class Unresolved(Statement):
    """A statement that could not be read, and so may do anything."""

    cause: str
    line: int = 0


@dataclass(slots=True, eq=False, repr=False)
class Loop(_WithBody):
    """`variable` takes `extent` values from `start`. `kind` is serial, unroll, vectorized, pipelined or persistent.

    A loop with a step counts from 0 and scales its variable. A persistent loop counts waves, and its body holds the
    guards that TileLang adds. `stages`, `order` and `stage` are `T.Pipelined`'s; `options` are the loop's annotations.
    """

    variable: Var
    start: Index
    extent: Index
    body: Sequence[Statement]
    kind: str = "serial"
    stages: int = 0
    order: tuple[int, ...] = ()
    stage: tuple[int, ...] = ()
    options: Options = field(default_factory=dict)
    line: int = 0

    def _operands(self) -> _Operands:
        return (), (), (self.start, self.extent)


@dataclass(slots=True, eq=False, repr=False)
class Parallel(_WithBody):
    """`T.Parallel`: the block's threads share the iterations. Directly nested ones stay nested."""

    variables: tuple[Var, ...]
    extents: tuple[Index, ...]
    body: Sequence[Statement]
    options: Options = field(default_factory=dict)  # coalesced_width, loop_layout, prefer_async
    line: int = 0

    def _operands(self) -> _Operands:
        return (), (), self.extents


@dataclass(slots=True, eq=False, repr=False)
class While(_WithBody):
    """A loop whose condition is decided at run time."""

    condition: Value
    body: Sequence[Statement]
    line: int = 0

    def _operands(self) -> _Operands:
        return (), (), (self.condition,)


@dataclass(slots=True, eq=False, repr=False)
class If(Statement):
    """A condition that is decided at run time."""

    condition: Expr
    body: Sequence[Statement]
    orelse: Sequence[Statement] = ()
    line: int = 0

    @property
    def bodies(self) -> tuple[Sequence[Statement], ...]:
        return self.body, self.orelse

    def _operands(self) -> _Operands:
        return (), (), (self.condition,)


@dataclass(slots=True, eq=False, repr=False)
class Block(_WithBody):
    """`with T.<name>(*args, **options):`. For "ws", `args` are the warp groups, of 128 threads each, that run it."""

    name: str
    args: tuple[Any, ...]
    body: Sequence[Statement]
    options: Options = field(default_factory=dict)
    line: int = 0


@dataclass(slots=True, eq=False, repr=False)
class Kernel:
    """One launch: what `with T.Kernel(...)` holds, and the settings that it is compiled with."""

    name: str
    body: Sequence[Statement]
    buffers: Sequence[Buffer]  # allocated inside the launch, in order, used or not; views are not listed
    tensors: Sequence[Buffer] = ()  # in global memory
    grid: tuple[Index, ...] = (1,)
    thread_extents: tuple[int, int, int] = (128, 1, 1)
    block_variables: tuple[Var, ...] = ()
    thread_variables: tuple[Var, ...] = ()
    pass_configs: Options = field(default_factory=dict)  # keyed as "tl.disable_warp_specialized"
    layouts: Mapping[Buffer, Layout] = field(default_factory=dict)
    # What does not run as a statement, by TileLang's name: cluster_dims, use_swizzle, annotate_safe_value, ...
    annotations: Options = field(default_factory=dict)
    dialect: str = "cuda"  # or "ascend"
    line: int = 0
    faults: Sequence[Finding] = ()  # where tracing has built something other than was written
    scalars: Sequence[Var] = ()  # the parameters that are not tensors

    @property
    def threads(self) -> int:
        """The threads that the author asked for; warp specialisation may launch more."""
        x, y, z = self.thread_extents
        return x * y * z

    def __repr__(self) -> str:
        return f"<Kernel {self.name}: {self.threads} threads, {len(self.buffers)} buffers>"


def walk(body: Iterable[Statement]) -> list[Statement]:
    """Return every statement in program order, each before those inside it."""
    found = []
    for statement in body:
        found.append(statement)
        for inner in statement.bodies:
            found += walk(inner)
    return found
