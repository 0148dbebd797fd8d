"""Records of how a kernel meets memory: its loads and stores, and the layouts of its tiles and fragments."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import lt
from typing import Literal

from tilemodel.core.errors import InputError
from tilemodel.core.report import Table
from tilemodel.core.sizes import counted
from tilemodel.ir.index_map import evaluate
from tilemodel.ir.layout import Layout


@dataclass(frozen=True)
class Access:
    """One load or store, as the first warp to make it does so, in block 0 and on the first trip of every loop.

    It costs `sectors` of global memory or `wavefronts` of shared, where its bytes need only `fewest`. These are None
    if the index comes from memory or cannot be followed. `addresses` pairs each active lane with its first byte.
    """

    line: int
    buffer: str
    kind: Literal["load", "store"]
    scope: Literal["global", "shared"]
    instruction: str  # Normal, CPAsync, LDSM, STSM or Atomic
    vector_bytes: int
    sectors: int | None
    wavefronts: int | None
    fewest: int | None
    limit: str  # why the vector is no wider; empty if the hardware has none wider
    _addresses: tuple[tuple[int, int], ...] = field(default=(), repr=False)

    @property
    def addresses(self) -> dict[int, int]:
        return dict(self._addresses)

    @property
    def is_wasteful(self) -> bool:
        """Whether it is known to cost more than its bytes need."""
        return (self.sectors or self.wavefronts or 0) > (self.fewest or 0)

    @property
    def cost(self) -> str:
        """Such as "32 wavefronts"."""
        count = self.sectors or self.wavefronts
        return counted(count, "wavefront" if self.scope == "shared" else "sector") if count else "not known"


@dataclass(frozen=True)
class BufferLayout:
    """Where the elements of a shared tile or a fragment lie. A formula is Python, in the indices i, j, k and so on.

    `offset` gives the address in a tile, in elements, or the place among a thread's own elements of a fragment. There
    are `size` of those. `thread` gives the first of the `replicas` threads that hold the element. None is not known.
    """

    buffer: str
    scope: Literal["shared", "fragment"]
    shape: tuple[int, ...]
    dtype: str
    line: int
    summary: str
    size: int | None = None
    offset: str | None = None
    thread: str | None = None
    replicas: int | None = None
    _layout: Layout | None = field(default=None, repr=False)

    def offset_of(self, *index: int) -> int | None:
        return self._layout.offset_of(self._flat(index)) if self._layout else None

    def thread_of(self, *index: int) -> int | None:
        return evaluate(self._layout.thread, self._flat(index)) if self._layout and self.thread else None

    def threads_of(self, *index: int) -> list[int]:
        """All that hold this element of a fragment, counted from the first thread that works on it."""
        return self._layout.threads_of(self._flat(index)) if self._layout and self.thread else []

    def _flat(self, index: Sequence[int]) -> int:
        if len(index) != len(self.shape) or min(index, default=0) < 0 or not all(map(lt, index, self.shape)):
            raise InputError(f"{self.buffer} has shape {self.shape}, so it has no element {tuple(index)}")
        flat = 0
        for at, size in zip(index, self.shape, strict=True):
            flat = flat * size + at
        return flat


def access_table(accesses: Sequence[Access]) -> Table:
    rows = [
        (a.line, f"{a.kind} {a.buffer}", a.instruction, a.vector_bytes, a.cost, a.fewest, a.limit or None)
        for a in accesses
    ]
    columns = ("line", "what", "by", "bytes a thread", "a warp's request", "fewest", "no wider, because")
    return Table(columns, rows, "Memory accesses")


def layout_table(layouts: Sequence[BufferLayout]) -> Table:
    rows = [(each.buffer, " x ".join(map(str, each.shape)), each.summary, each.thread) for each in layouts]
    return Table(("buffer", "shape", "layout", "thread of [i, j]"), rows, "Layouts")
