"""A kernel as Ascend's scheduler sees it: tasks that occupy pipes, and the on-chip buffers between them."""

from collections.abc import Iterable, Sequence
from math import prod
from typing import NamedTuple

from tilemodel.core.reasons import Check, Finding
from tilemodel.core.sizes import round_up
from tilemodel.hardware import DType
from tilemodel.hardware.versions import Version
from tilemodel.models.ascend.costs import FRACTAL_ROW_BITS, FRACTAL_ROWS, Cost

Verdict = tuple[Check, Finding | None]  # a condition, and the refusal if it fails


class Task(NamedTuple):
    """One statement. `reads` and `writes` name on-chip buffers."""

    name: str
    cost: Cost
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    line: int | None = None
    pads: bool = False  # it writes only what the copy before it leaves out, so neither waits for the other


class Allocation(NamedTuple):
    name: str
    storage: str
    size_bytes: int  # of one version
    pinned_versions: int | None = None  # from T.annotate_buffer_versions
    line: int | None = None


class Product(NamedTuple):
    """The GEMM of a loop, for the rules that depend on its shape."""

    m: int
    n: int
    k: int
    dtype: DType
    reads_l1: bool
    line: int | None = None


class Program(NamedTuple):
    """One pipelined loop and the tasks after it. If `persistent`, an outer loop repeats both, once per output tile."""

    title: str
    allocations: Sequence[Allocation]
    loop: Sequence[Task]
    num_stages: int
    epilogue: Sequence[Task] = ()
    product: Product | None = None
    persistent: bool = False
    verdicts: Sequence[Verdict] = ()  # of the front end, which looks at one statement at a time
    repeats: bool = True  # if the loop has a single step, no task waits for the step before

    def buffers_of(self, tasks: Iterable[Task]) -> list[Allocation]:
        touched = {name for task in tasks for name in task.reads + task.writes}
        return [buffer for buffer in self.allocations if buffer.name in touched]


def refilled_by(tasks: Iterable[Task]) -> set[str]:
    """The buffers that a loop can keep several versions of: those that an iteration writes before it reads."""
    read: set[str] = set()
    written: set[str] = set()
    for task in tasks:
        read.update(task.reads)
        written.update(name for name in task.writes if name not in read)
    return written


def stored_bytes(storage: str, shape: Sequence[int], dtype: DType) -> int:
    """The bytes of one version. The Cube's storages hold whole fractals; the UB holds tiles as they are."""
    if storage == "UB":
        return dtype.bytes_for(prod(shape))
    rows, columns = shape
    fractal_columns = FRACTAL_ROWS if storage == "L0C" else FRACTAL_ROW_BITS // dtype.bits
    return dtype.bytes_for(round_up(rows, FRACTAL_ROWS) * round_up(columns, fractal_columns))


def charged_bytes(destination: str, shape: Sequence[int], dtype: DType, version: Version) -> int:
    """The bytes that a copy of a whole tile is charged for."""
    if version.charges_l0_padding and destination in ("L0A", "L0B"):
        return stored_bytes(destination, shape, dtype)
    return dtype.bytes_for(prod(shape))
