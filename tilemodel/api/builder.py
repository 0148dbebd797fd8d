"""Describe a kernel directly, in TileLang's words, without a source file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from typing import Any

from tilemodel.api.gemm.arguments import read_policy
from tilemodel.core.errors import InputError, choose, quoted
from tilemodel.core.sizes import parse_size
from tilemodel.hardware.dtypes import get_dtype
from tilemodel.ir import buffers
from tilemodel.ir.buffers import Buffer, Load, Pointer, Region
from tilemodel.ir.expressions import Expr, Index, Op, Value, Var
from tilemodel.ir.operations import REDUCTIONS, Tile, as_region, check_gemm, counter, paired_regions
from tilemodel.ir.statements import Copy, Fill, Gemm, Kernel, Loop, Parallel, Reduce, Statement, Store
from tilemodel.models.copy.rules import PREFERENCES


def _extents(values: Sequence[Index], what: str) -> tuple[Index, ...]:
    if not isinstance(values, tuple | list) or not values:
        raise InputError(f"{what} is {quoted(values)}; give a tuple of sizes, such as (128, 64)")
    return tuple(value if isinstance(value, Expr) else parse_size(value, what) for value in values)


def _tile(tile: Tile) -> Tile:
    if not isinstance(tile, Buffer | Region | Load):
        raise InputError(f"{quoted(tile)} is not a tile; give a buffer from the builder, or a slice of one")
    return tile


class KernelBuilder:
    """Collects buffers and statements in order; `build` returns the `Kernel`. Statements count as lines 1, 2, 3..."""

    def __init__(
        self,
        name: str = "kernel",
        *,
        grid: Sequence[int] = (1,),
        threads: int = 128,
        pass_configs: Mapping[str, Any] | None = None,
    ) -> None:
        self._name = name
        self._grid = _extents(grid, "grid")
        if len(self._grid) > 3:
            raise InputError(f"grid is {quoted(grid)}, but a grid has at most three sides")
        self._threads = parse_size(threads, "threads")
        self._pass_configs = dict(pass_configs or {})
        self._buffers: list[Buffer] = []
        self._body: list[Statement] = []
        self._lines = count(1)
        self.block = tuple(counter(f"b{axis}", "block", size) for axis, size in zip("xyz", self._grid, strict=False))

    def dynamic(self, name: str) -> Var:
        """`T.dynamic`: a size that is known only at launch."""
        return Var(name, "runtime", 1)

    def buffer(self, name: str, shape: Sequence[Index], dtype: str, *, scope: str = "shared") -> Buffer:
        """Allocate a buffer in global, shared, fragment, local or tmem scope."""
        sizes = _extents(shape, f"the shape of {name}")
        self._buffers.append(
            Buffer(name, sizes, get_dtype(dtype).name, buffers.SCOPES[choose("scope", scope, buffers.SCOPES)])
        )
        return self._buffers[-1]

    def barrier(self, name: str) -> Buffer:
        """`T.alloc_barrier(1)`, for a GEMM's `mbar`."""
        self._buffers.append(Buffer(name, (1,), "uint64", buffers.BARRIER, options={"arrive_count": (1,)}))
        return self._buffers[-1]

    @contextmanager
    def pipelined(self, extent: Index, *, num_stages: int = 0) -> Iterator[Var]:
        """`for k in T.Pipelined(extent, num_stages)`, as a `with` block that gives k."""
        (trips,), stages = _extents((extent,), "extent"), parse_size(num_stages, "num_stages", 0)
        variable = counter("k", "loop", trips)
        body: list[Statement] = []
        with self._inside(Loop(variable, 0, trips, body, "pipelined", stages, line=next(self._lines)), body):
            yield variable

    @contextmanager
    def parallel(self, *extents: int) -> Iterator[tuple[Var, ...]]:
        """`for i, j in T.Parallel(*extents)`, as a `with` block that gives a tuple of the variables."""
        sizes = _extents(extents, "extent")
        variables = tuple(counter(f"i{axis}", "parallel", size) for axis, size in enumerate(sizes))
        body: list[Statement] = []
        with self._inside(Parallel(variables, sizes, body, line=next(self._lines)), body):
            yield variables

    def copy(
        self, source: Tile, destination: Tile, *, disable_tma: bool = False, prefer_instruction: str | None = None
    ) -> None:
        """`T.copy`. Either side may be given as its first element."""
        preference = prefer_instruction and choose("prefer_instruction", prefer_instruction, PREFERENCES)
        hints = {"disable_tma": disable_tma, "prefer_instruction": preference}
        regions = paired_regions(_tile(source), _tile(destination))
        self._body.append(Copy(*regions, "copy", hints, next(self._lines)))

    def gemm(
        self,
        a: Tile,
        b: Tile,
        c: Tile,
        *,
        transpose_A: bool = False,
        transpose_B: bool = False,
        policy: str = "Square",
        mbar: Tile | None = None,
    ) -> None:
        """`T.gemm`."""
        options = {} if mbar is None else {"mbar": Pointer(as_region(_tile(mbar)), "rw")}
        tiles = as_region(_tile(a)), as_region(_tile(b)), as_region(_tile(c))
        gemm = Gemm(*tiles, transpose_A, transpose_B, read_policy(policy), options=options, line=next(self._lines))
        self._body.append(check_gemm(gemm))

    def reduce(self, source: Buffer, destination: Buffer, kind: str, *, dim: int = -1, clear: bool = True) -> None:
        """`T.reduce_<kind>`, from one fragment to another."""
        whole, reduced = as_region(_tile(source)), as_region(_tile(destination))
        shape, axis = whole.extents, dim % len(whole.extents)
        kept = [(*shape[:axis], *shape[axis + 1 :]), (*shape[:axis], 1, *shape[axis + 1 :])]
        if {whole.buffer.scope, reduced.buffer.scope} != {buffers.FRAGMENT} or reduced.extents not in kept:
            raise InputError(f"cannot reduce {whole} into {reduced}; give two fragments, the second of shape {kept[1]}")
        self._body.append(
            Reduce(whole, reduced, choose("reduction", kind, REDUCTIONS), axis, clear, line=next(self._lines))
        )

    def fill(self, destination: Tile, value: Value = 0) -> None:
        """`T.fill`; with no value, `T.clear`."""
        self._body.append(Fill(as_region(_tile(destination)), value, next(self._lines)))

    def store(self, element: Load, value: Value) -> None:
        """`element = value`, where the value is a number or another element."""
        if not isinstance(element, Load):
            raise InputError(f"{quoted(element)} is not one element; give one such as tile[i, j]")
        self._body.append(Store(element.buffer, element.indices, value, next(self._lines)))

    def compute(self, element: Load, *inputs: Value) -> None:
        """`element = f(*inputs)`. Which element-wise function `f` is changes nothing that is modelled."""
        self.store(element, Op("fma", inputs, getattr(element, "dtype", "")))

    def build(self) -> Kernel:
        return Kernel(
            self._name,
            tuple(self._body),
            tuple(buffer for buffer in self._buffers if buffer.scope != buffers.GLOBAL),
            tuple(buffer for buffer in self._buffers if buffer.scope == buffers.GLOBAL),
            self._grid,
            (self._threads, 1, 1),
            self.block,
            pass_configs=self._pass_configs,
        )

    @contextmanager
    def _inside(self, statement: Statement, body: list[Statement]) -> Iterator[None]:
        self._body.append(statement)
        outer, self._body = self._body, body
        try:
            yield
        finally:
            self._body = outer
