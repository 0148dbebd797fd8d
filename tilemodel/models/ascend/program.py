"""A kernel as Ascend's scheduler sees it: tasks that occupy pipes, and the on-chip buffers between them."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tilemodel.hardware import DType

FRACTAL_ROWS = 16  # the Cube works on, and its buffers are stored in, blocks of 16 rows ...
FRACTAL_ROW_BITS = 256  # ... of 32 bytes each


class Cost(NamedTuple):
    """A task holds its pipe for `ii_cycles`, and its result is ready `latency_cycles` after it starts."""

    pipe: str
    latency_cycles: int
    ii_cycles: int
    basis: str
    uses_vector_port: bool = False  # the vector cores' loads and stores exclude each other, though their pipes differ
    caveats: tuple[str, ...] = ()  # codes of the findings that go with this task

    @property
    def resource(self) -> str:
        return "MTE2+MTE3" if self.uses_vector_port else self.pipe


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

    @property
    def fractal_k(self) -> int:
        return FRACTAL_ROW_BITS // self.dtype.bits


class Halving(NamedTuple):
    """A `T.dual_copy`, which should give each vector core `half` of the `whole` tile."""

    whole: tuple[Any, ...]
    half: tuple[Any, ...]
    line: int | None = None


class Transfer(NamedTuple):
    """A copy that has no hardware to convert with."""

    kind: str
    origin: str
    source_dtype: str
    destination_dtype: str
    line: int | None = None


class MathCall(NamedTuple):
    name: str
    dtype: str
    line: int | None = None


class Transposes(NamedTuple):
    """Of a GEMM that reads L1."""

    a: bool
    b: bool
    line: int | None = None


Operation = Halving | Transfer | MathCall | Transposes


class Task(NamedTuple):
    """One statement. `reads` and `writes` name on-chip buffers."""

    name: str
    cost: Cost
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    line: int | None = None
    pads: bool = False  # it writes only what the copy before it leaves out, so neither waits for the other
    operations: tuple[Operation, ...] = ()  # what the compiler checks of it


class Program(NamedTuple):
    """One pipelined loop and the tasks after it. If `persistent`, an outer loop repeats both, once per output tile."""

    title: str
    allocations: Sequence[Allocation]
    loop: Sequence[Task]
    num_stages: int
    epilogue: Sequence[Task] = ()
    product: Product | None = None
    persistent: bool = False
    repeats: bool = True  # if the loop has a single step, no task waits for the step before

    @property
    def tasks(self) -> tuple[Task, ...]:
        return (*self.loop, *self.epilogue)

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
