"""The compiler's estimate for one pipelined loop, as a record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import zip_longest
from typing import Literal

from tilemodel.api.ascend import wording
from tilemodel.core.reasons import Check, Finding, check_table
from tilemodel.core.report import EXIT_FINE, EXIT_REFUSED, Record, Report, Table
from tilemodel.core.sizes import format_bytes
from tilemodel.hardware import Npu
from tilemodel.hardware.versions import Version
from tilemodel.models.ascend import limits
from tilemodel.models.ascend.program import Allocation, Program, Task, refilled_by
from tilemodel.models.ascend.rules import highest_floor
from tilemodel.models.ascend.solver import LoopProblem, Solution
from tilemodel.models.footprint.rules import budget


@dataclass(frozen=True)
class ScheduledTask:
    """One statement. Iteration i of a task in the loop starts at `start_cycle + i * II`; any other has None there."""

    name: str
    pipe: str
    latency_cycles: int
    ii_cycles: int
    basis: str
    start_cycle: int | None
    line: int | None


@dataclass(frozen=True)
class VersionedBuffer:
    """An on-chip buffer, with the fewest versions that reach the loop's II. The compiler's solver may take more."""

    name: str
    storage: str
    version_bytes: int
    versions: int
    held_cycles: tuple[int, int] | None  # from and until when the first iteration holds a version, if it refills one
    line: int | None

    _derived = ("total_bytes",)

    @property
    def total_bytes(self) -> int:
        return self.version_bytes * self.versions


@dataclass(frozen=True, kw_only=True)
class AscendSchedule(Record):
    """What the compiler makes of a pipelined loop. If it refuses, there is no II and each buffer has one version."""

    title: str
    device: Npu
    tilelang_version: Version
    num_stages: int
    status: Literal["ok", "refused"]
    ii_cycles: int | None
    bound_by: str | None  # a pipe, "accumulator" or "versions"
    floor_cycles: int | None  # the II with any number of versions and room for them all
    sub_k: int | None
    tasks: tuple[ScheduledTask, ...]
    buffers: tuple[VersionedBuffer, ...]
    capacity_bytes: Mapping[str, int]
    checks: tuple[Check, ...]
    findings: tuple[Finding, ...]
    _program: Program = field(repr=False)
    _solution: Solution | None = field(repr=False)

    _derived = ("storage_bytes", "fits", "reason")

    @property
    def storage_bytes(self) -> dict[str, int]:
        """The least bytes in each storage that the kernel uses."""
        return budget((buffer.storage, buffer.version_bytes, buffer.versions) for buffer in self.buffers)

    @property
    def fits(self) -> bool:
        return all(used <= self.capacity_bytes[storage] for storage, used in self.storage_bytes.items())

    @cached_property
    def reason(self) -> str:
        if not self._solution:
            return self.findings[0].message
        return wording.explain_ii(LoopProblem(self._program, self.capacity_bytes), self._solution, self.num_stages)

    @property
    def exit_status(self) -> int:
        return EXIT_FINE if self.status == "ok" and self.fits else EXIT_REFUSED

    @property
    def headline(self) -> str:
        if self.ii_cycles is None:
            return "the compiler refuses it"
        return f"II = {self.ii_cycles:,} cycles" + ("" if self.fits else ", but it does not fit")

    def task_table(self) -> Table:
        rows = [(t.name, t.pipe, t.latency_cycles, t.ii_cycles, t.start_cycle, t.basis) for t in self.tasks]
        return Table(("task", "pipe", "latency", "II", "starts", "from"), rows, "Tasks, in cycles")

    def storage_table(self) -> Table:
        def row(storage: str, used_bytes: int) -> tuple[str, ...]:
            held = (b for b in self.buffers if b.storage == storage)
            parts = " + ".join(f"{b.versions} x {b.name} ({format_bytes(b.version_bytes)})" for b in held)
            return storage, parts, format_bytes(used_bytes), format_bytes(self.capacity_bytes[storage])

        rows = [row(*use) for use in self.storage_bytes.items()]
        title = "Fewest versions that reach the II (the compiler's solver may take more)"
        return Table(("storage", "buffers", "least", "capacity"), rows, title if self._solution else "Buffers")

    def report(self) -> Report:
        title, findings = f"{self.title}, num_stages={self.num_stages}: {self.headline}", map(str, self.findings)
        if self.status == "refused":
            return Report(title, [*findings, check_table(self.checks), self.storage_table()])
        slices = f"T.gemm moves its operands to L0 in slices {self.sub_k} deep, at no charge." if self.sub_k else ""
        return Report(title, [self.reason, *findings, self.task_table(), self.storage_table(), slices])


def _scheduled(task: Task, start_cycle: int | None) -> ScheduledTask:
    pipe, latency_cycles, ii_cycles, basis, *_ = task.cost
    return ScheduledTask(task.name, pipe, latency_cycles, ii_cycles, basis, start_cycle, task.line)


def _versioned(buffer: Allocation, loop: Sequence[Task], solution: Solution | None) -> VersionedBuffer:
    versions, held_cycles = buffer.pinned_versions or 1, None
    if solution and buffer.name in refilled_by(loop):
        versions, held_cycles = solution.versions[buffer.name], solution.held_cycles(buffer.name, loop)
    return VersionedBuffer(buffer.name, buffer.storage, buffer.size_bytes, versions, held_cycles, buffer.line)


def schedule_program(program: Program, npu: Npu, version: Version) -> AscendSchedule:
    """Check the program as the compiler does and, unless it refuses, find the least II."""
    capacities, num_stages, product = limits.capacities_for(program, npu), max(1, program.num_stages), program.product
    checks, solution, floor = [], None, highest_floor(program)
    for rule, subject in limits.conditions(program, capacities):
        checks.append(rule.check(subject))
        if not checks[-1].holds:
            findings = [wording.refusal(rule, subject)]
            break
    else:
        findings = [*map(wording.overflow, limits.overflows(program, capacities)), *wording.caveats(program)]
        solution = LoopProblem(program, capacities).solve(num_stages)
    floor_name = floor.name if floor.kind == "pipe" else floor.kind
    timed = zip_longest(program.tasks, solution.starts_cycles if solution else ())
    return AscendSchedule(
        title=program.title,
        device=npu,
        tilelang_version=version,
        num_stages=num_stages,
        status="ok" if solution else "refused",
        ii_cycles=solution.ii_cycles if solution else None,
        bound_by=("versions" if solution.ii_cycles > floor.cycles else floor_name) if solution else None,
        floor_cycles=floor.cycles if solution else None,
        sub_k=limits.slice_depth(product) if solution and product and product.reads_l1 else None,
        tasks=tuple(_scheduled(task, start) for task, start in timed),
        buffers=tuple(_versioned(buffer, program.loop, solution) for buffer in program.allocations),
        capacity_bytes=capacities,
        checks=tuple(checks),
        findings=tuple(findings),
        _program=program,
        _solution=solution,
    )
