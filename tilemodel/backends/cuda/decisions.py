"""What the passes decide, as records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from tilemodel.core.reasons import Finding
from tilemodel.ir.buffers import Buffer, Region
from tilemodel.ir.statements import Statement
from tilemodel.ir.tree import Node
from tilemodel.models.copy.rules import Decision


class Diagnostic(NamedTuple):
    """A finding, and what follows for the kernel. A "gap" is a statement that is not understood at all."""

    finding: Finding
    effect: Literal["refused", "unknown", "gap", None] = None


def refusal(code: str, message: str, fix: str, line: int) -> Diagnostic:
    return Diagnostic(Finding("error", code, message, fix, line), "refused")


def warning(code: str, message: str, fix: str, line: int) -> Diagnostic:
    return Diagnostic(Finding("warning", code, message, fix, line))


def not_modelled(cause: str, line: int, effect: Literal["unknown", "gap"] = "unknown") -> Diagnostic:
    return Diagnostic(Finding("warning", "not-modelled", f"{cause} is not modelled.", line=line), effect)


class Producer(NamedTuple):
    """The threads that warp specialisation adds."""

    threads: int = 0
    only_issues_tma: bool = False
    early_loads: Sequence[Statement] = ()  # before the specialized loop, and waited for in it


@dataclass(slots=True, eq=False)
class Slot:
    """A statement of a loop's body, and the place that planning gives it. Step i runs iteration i - `stage` of it."""

    node: Node
    reads: Sequence[Region]  # those that the planner sees
    is_load: bool  # it does nothing but copy from global to shared memory
    is_conditional: bool
    feeds_load: bool = False
    last_use: int = -1
    order: int = -1
    stage: int = -1

    @property
    def is_early(self) -> bool:
        return self.is_load or self.feeds_load

    @property
    def runs_ahead(self) -> bool:
        return self.is_early and self.last_use >= 0


@dataclass(frozen=True)
class LoopSchedule:
    """What becomes of a `T.Pipelined` loop. `slots` are in program order; only software pipelining plans any."""

    kind: Literal["warp-specialized", "pipelined", "sequential", "refused"]
    reason: str
    slots: Sequence[Slot] = ()
    # Of a warp-specialized loop: its body as written, and the leading lets and condition that both sides repeat.
    written: Sequence[Node] = ()
    repeated: Sequence[Node] = ()
    # The producer's statements in order, each with the consumer that waits for it.
    waits: Mapping[Node, Node | None] = field(default_factory=dict)

    @cached_property
    def lag(self) -> int:
        """The iterations by which the first stage runs ahead of the last."""
        return max((slot.stage for slot in self.slots), default=0)


class Transfer(NamedTuple):
    """The instruction of a copy, or of whatever acts as one. The reason is `remark`, or else is in `decision`."""

    instruction: str
    source: str
    destination: str
    remark: str = ""
    decision: Decision | None = None  # the copy model's, if it was asked
    tma_tile: Buffer | None = None  # the shared buffer that TMA reads or writes
    is_certain: bool = True


class Touch(NamedTuple):
    """One step of the clock by which lifetimes are measured. `depth` counts the loops that it is, or is inside."""

    node: Node
    phase: str
    buffers: Sequence[Buffer]
    depth: int


@dataclass(frozen=True)
class PlacedBuffer:
    """A buffer in shared memory. `bytes` is of one version; it lives from `first_step` to `last_step` of the report.

    `kind` is "dynamic" (in the arena, at `offset`), "scratch" (the compiler's own, also there) or "static".
    """

    name: str
    bytes: int
    versions: int = 1
    offset: int | None = None
    alignment: int = 16
    first_step: int = 0
    last_step: int = 0
    kind: str = "dynamic"
    line: int = 0

    _derived = ("total_bytes",)

    @property
    def total_bytes(self) -> int:
        return self.bytes * self.versions


class Placement(NamedTuple):
    """All of a block's shared memory. `barriers` counts the author's and the compiler's."""

    buffers: Mapping[Buffer, PlacedBuffer] = {}
    steps: Sequence[Touch] = ()
    dynamic_bytes: int = 0
    static_bytes: int = 0
    barriers: int = 0

    @property
    def total_bytes(self) -> int:
        return self.dynamic_bytes + self.static_bytes
