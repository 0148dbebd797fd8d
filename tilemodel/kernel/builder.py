"""Describe a kernel directly, in TileLang's words, without a source file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from tilemodel.core.errors import choose
from tilemodel.core.sizes import parse_size
from tilemodel.hardware.dtypes import get_dtype
from tilemodel.kernel import buffers
from tilemodel.kernel.buffers import Buffer
from tilemodel.kernel.expressions import Load, Op, Pointer, Value, Var
from tilemodel.kernel.ir import Copy, Fill, Gemm, Kernel, Loop, Parallel, Reduce, Statement, Store
from tilemodel.kernel.operations import Tile, as_region, check_gemm, counter, paired_regions

POLICIES = ("Square", "FullRow", "FullCol")
REDUCTIONS = ("sum", "abssum", "max", "absmax", "min", "bitand", "bitor", "bitxor")
_SCOPES = {
    "global": buffers.GLOBAL,
    "shared": buffers.SHARED,
    "fragment": buffers.FRAGMENT,
    "local": buffers.LOCAL,
    "tmem": buffers.TMEM,
}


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
        self._grid = tuple(parse_size(extent, "grid") for extent in grid)
        self._threads = parse_size(threads, "threads")
        self._pass_configs = dict(pass_configs or {})
        self._buffers: list[Buffer] = []
        self._body: list[Statement] = []
        self._lines = 0
        self.block = tuple(counter(f"b{axis}", "block", size) for axis, size in zip("xyz", self._grid, strict=False))

    def buffer(self, name: str, shape: Sequence[int], dtype: str, *, scope: str = "shared") -> Buffer:
        """Allocate a buffer in global, shared, fragment, local or tmem scope."""
        sizes = tuple(parse_size(size, f"a size of {name}") for size in shape)
        buffer = Buffer(name, sizes, get_dtype(dtype).name, _SCOPES[choose("scope", scope, _SCOPES)])
        self._buffers.append(buffer)
        return buffer

    def barrier(self, name: str) -> Buffer:
        """`T.alloc_barrier(1)`, for a GEMM's `mbar`."""
        self._buffers.append(Buffer(name, (1,), "uint64", buffers.BARRIER))
        return self._buffers[-1]

    @contextmanager
    def pipelined(self, extent: int, *, num_stages: int = 0) -> Iterator[Var]:
        """`for k in T.Pipelined(extent, num_stages)`, as a `with` block that gives k."""
        trips, stages = parse_size(extent, "extent"), parse_size(num_stages, "num_stages", 0)
        variable = counter("k", "loop", trips)
        body: list[Statement] = []
        with self._inside(Loop(variable, 0, trips, body, "pipelined", stages), body):
            yield variable

    @contextmanager
    def parallel(self, *extents: int) -> Iterator[tuple[Var, ...]]:
        """`for i, j in T.Parallel(*extents)`, as a `with` block that gives a tuple of the variables."""
        sizes = tuple(parse_size(extent, "extent") for extent in extents)
        variables = tuple(counter(f"i{axis}", "parallel", size) for axis, size in enumerate(sizes))
        body: list[Statement] = []
        with self._inside(Parallel(variables, sizes, body), body):
            yield variables

    def copy(self, source: Tile, destination: Tile, **hints: Any) -> None:
        """`T.copy`, with its hints (`disable_tma`, `prefer_instruction`, ...)."""
        self._add(Copy(*paired_regions(source, destination), "copy", hints))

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
        options = {} if mbar is None else {"mbar": Pointer(as_region(mbar), "rw")}
        tiles = as_region(a), as_region(b), as_region(c)
        policy = choose("policy", policy, POLICIES)
        self._add(check_gemm(Gemm(*tiles, transpose_A, transpose_B, policy, options=options)))

    def reduce(self, source: Tile, destination: Tile, kind: str, *, dim: int = -1, clear: bool = True) -> None:
        """`T.reduce_<kind>`, from one fragment to another."""
        region, kind = as_region(source), choose("reduction", kind, REDUCTIONS)
        self._add(Reduce(region, as_region(destination), kind, dim % len(region.extents), clear))

    def fill(self, destination: Tile, value: Value = 0) -> None:
        """`T.fill`; with no value, `T.clear`."""
        self._add(Fill(as_region(destination), value))

    def store(self, element: Load, value: Value) -> None:
        """`element = value`."""
        self._add(Store(element.buffer, element.indices, value))

    def compute(self, element: Load, *inputs: Value) -> None:
        """`element = f(*inputs)`. Which element-wise function `f` is changes nothing that is modelled."""
        self.store(element, Op("fma", inputs, element.dtype))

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

    def _add(self, statement: Statement) -> None:
        self._lines += 1
        statement.line = self._lines
        self._body.append(statement)

    @contextmanager
    def _inside(self, statement: Statement, body: list[Statement]) -> Iterator[None]:
        self._add(statement)
        outer, self._body = self._body, body
        try:
            yield
        finally:
            self._body = outer
