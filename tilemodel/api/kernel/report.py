"""What lowering makes of one kernel, as records."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tilemodel.api.kernel.memory import Access, BufferLayout, access_table, layout_table
from tilemodel.backends.cuda.decisions import PlacedBuffer
from tilemodel.backends.cuda.lowered import Status
from tilemodel.core.reasons import Finding
from tilemodel.core.report import EXIT_FINE, EXIT_REFUSED, EXIT_UNKNOWN, Record, Report, Table
from tilemodel.core.sizes import format_bytes, format_shape
from tilemodel.hardware import Device, Target
from tilemodel.hardware.versions import DEFAULT_VERSION
from tilemodel.models.gemm.atoms import TMEM_COLUMNS
from tilemodel.models.occupancy import Occupancy

if TYPE_CHECKING:
    from tilemodel.api.kernel.timing import KernelTime

# The findings that leave a kernel unknown.
UNKNOWN_CODES = (
    *("not-modelled", "unresolved", "unknown-layout", "model-fault", "missing-arguments", "bad-argument"),
    *("ascend-not-modelled", "ascend-device"),
)


@dataclass(frozen=True)
class Step:
    """One tick of the clock by which lifetimes are measured: a statement that touches shared memory, or a whole loop.

    `phase` is "", "prologue" or "epilogue" of a pipeline, or the "producer" or "consumer" warps.
    """

    label: str
    line: int
    last_line: int
    phase: str = ""


@dataclass(frozen=True)
class Decision:
    """What the compiler decided about one line, and why."""

    line: int
    reason: str


@dataclass(frozen=True)
class CopyDecision(Decision):
    """A copy, or an element-wise loop that acts as one."""

    instruction: str
    source: str
    destination: str


@dataclass(frozen=True)
class GemmDecision(Decision):
    """A GEMM. `shape` is its M, N and K."""

    instruction: str
    shape: tuple[int, int, int]
    warp_partition: tuple[int, int] | None


@dataclass(frozen=True)
class LoopDecision(Decision):
    """A `T.Pipelined` loop. `schedule` is "warp-specialized", "pipelined" or "sequential"."""

    schedule: str
    stages: int


@dataclass(frozen=True, kw_only=True)
class KernelReport(Record):
    """What the compiler does with a kernel on one target. A figure that is not known is None.

    `status` is about lowering alone: a kernel that lowers and is too big is "ok", with `fits` false.
    """

    name: str
    status: Status
    target: Target
    device: Device | None = None
    tilelang_version: str = DEFAULT_VERSION.name
    fits: bool | None = None
    dynamic_shared_bytes: int | None = None
    static_shared_bytes: int | None = None
    shared_limit_bytes: int | None = None
    static_barriers: int | None = None
    tensor_memory_columns: int | None = None
    launch_threads: int | None = None
    warp_specialized: bool = False
    accumulator_registers: int | None = None
    live_registers: int | None = None
    estimated_registers: int | None = None
    register_limit: int | None = None
    occupancy: Occupancy | None = None
    buffers: tuple[PlacedBuffer, ...] = ()
    steps: tuple[Step, ...] = ()
    loops: tuple[LoopDecision, ...] = ()
    copies: tuple[CopyDecision, ...] = ()
    gemms: tuple[GemmDecision, ...] = ()
    findings: tuple[Finding, ...] = ()
    suggestions: tuple[Any, ...] = ()
    time: KernelTime | None = None  # on a device
    schedule: Record | None = None  # of an Ascend kernel
    accesses: tuple[Access, ...] = ()  # these two are left out by `advice=False`
    layouts: tuple[BufferLayout, ...] = ()

    _derived = ("shared_bytes", "verdict")

    @property
    def shared_bytes(self) -> int | None:
        """Static and dynamic together: what must fit."""
        if self.dynamic_shared_bytes is None:
            return None
        return self.dynamic_shared_bytes + (self.static_shared_bytes or 0)

    @property
    def verdict(self) -> str:
        """One of "works", "too big", "miscompiled", "refused" and "unknown"."""
        if self.status != "ok":
            return self.status
        if self.fits is False:
            return "too big"
        return "miscompiled" if any(finding.severity == "error" for finding in self.findings) else "works"

    @property
    def fails(self) -> bool:
        """Whether it is known not to work."""
        return self.verdict not in ("works", "unknown")

    @property
    def exit_status(self) -> int:
        return {"works": EXIT_FINE, "unknown": EXIT_UNKNOWN}.get(self.verdict, EXIT_REFUSED)

    @property
    def headline(self) -> str:
        place = f"{self.device.name} ({self.target})" if self.device else str(self.target)
        return f"{self.name} on {place}: {_VERDICTS[self.verdict]}"

    def summary(self) -> list[tuple[str, str]]:
        """The main figures that are known, each as a label and a phrase."""
        rows = []
        if self.shared_bytes is not None:
            rows.append(("shared memory", self._describe_shared(self.shared_bytes)))
        if self.tensor_memory_columns:
            rows.append(("tensor memory", f"{self.tensor_memory_columns} of {TMEM_COLUMNS} columns"))
        if self.launch_threads:
            rows.append(("threads", f"{self.launch_threads}" + ", warp-specialised" * self.warp_specialized))
        if self.live_registers:
            rows.append(("fragments", f"{self.live_registers} of {self.register_limit} registers a thread"))
        if self.occupancy and self.occupancy.blocks_per_sm:
            rows.append(("occupancy", self.occupancy.report().title))
        if self.time:
            rows.append(("time", self.time.phrase))
        return rows

    def tables(self) -> list[Table]:
        """The buffers, the decisions and the accesses in line order, and the layouts."""
        buffers = [(b.name, b.bytes, b.versions, b.total_bytes, b.offset, self._lifetime(b)) for b in self.buffers]
        decisions = [
            *((loop.line, "loop", loop.schedule, loop.reason) for loop in self.loops),
            *((c.line, f"{c.source} -> {c.destination}", c.instruction, c.reason) for c in self.copies),
            *((g.line, f"gemm {format_shape(g.shape)}", g.instruction, g.reason) for g in self.gemms),
        ]
        return [
            Table(("buffer", "bytes", "versions", "total", "offset", "lives"), buffers, "Shared memory"),
            Table(("line", "what", "becomes", "why"), sorted(decisions, key=lambda row: row[0]), "Decisions"),
            access_table(self.accesses),
            layout_table(self.layouts),
        ]

    def report(self) -> Report:
        summary = [f"{label.capitalize()}: {phrase}." for label, phrase in self.summary()]
        parts = [part.report() for part in (self.schedule, self.time) if part]
        return Report(self.headline, [" ".join(summary), *map(str, self.findings), *self.tables(), *parts])

    def _describe_shared(self, total_bytes: int) -> str:
        bound = "at least " if self.status == "unknown" else ""
        limit = f" of {format_bytes(self.shared_limit_bytes)}" if self.shared_limit_bytes else ""
        parts = f"{self.dynamic_shared_bytes:,} B dynamic, {self.static_shared_bytes or 0:,} B static"
        return f"{bound}{format_bytes(total_bytes)}{limit} ({parts})"

    def _lifetime(self, buffer: PlacedBuffer) -> str:
        if buffer.kind == "static" or not self.steps:
            return "always"
        steps = self.steps[buffer.first_step : buffer.last_step + 1]
        first, last = min(step.line for step in steps), max(step.last_line for step in steps)
        return f"line {first}" if first >= last else f"lines {first} to {last}"


_VERDICTS = {
    "works": "lowers and fits",
    "too big": "lowers, but does not fit",
    "miscompiled": "lowers, but to wrong code",
    "refused": "the compiler refuses it",
    "unknown": "cannot tell",
}
