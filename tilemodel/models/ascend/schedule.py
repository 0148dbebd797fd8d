"""The compiler's estimate for one pipelined loop, as a record."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from tilemodel.core.reasons import Check, Finding, check_table
from tilemodel.core.report import EXIT_FINE, EXIT_REFUSED, Record, Report, Table
from tilemodel.core.sizes import format_bytes
from tilemodel.hardware import Npu
from tilemodel.hardware.versions import Version
from tilemodel.models.ascend.limits import capacities_for, judge, slice_depth, unchecked_overflows
from tilemodel.models.ascend.program import Allocation, Program, Task
from tilemodel.models.ascend.reasons import caveats, explain_ii
from tilemodel.models.ascend.solver import LoopProblem, Solution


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
    _solved: tuple[LoopProblem, Solution] | None = field(repr=False, compare=False)

    _derived = ("storage_bytes", "fits", "reason")

    @property
    def storage_bytes(self) -> dict[str, int]:
        """The least bytes in each storage that the kernel uses."""
        totals: dict[str, int] = {}
        for buffer in self.buffers:
            totals[buffer.storage] = totals.get(buffer.storage, 0) + buffer.total_bytes
        return totals

    @property
    def fits(self) -> bool:
        return all(used <= self.capacity_bytes[storage] for storage, used in self.storage_bytes.items())

    @cached_property
    def reason(self) -> str:
        return explain_ii(*self._solved, self.num_stages) if self._solved else self.findings[0].message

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
        return Table(("storage", "buffers", "least", "capacity"), rows, title if self._solved else "Buffers")

    def report(self) -> Report:
        title, findings = f"{self.title}, num_stages={self.num_stages}: {self.headline}", map(str, self.findings)
        if self.status == "refused":
            return Report(title, [*findings, check_table(self.checks), self.storage_table()])
        slices = f"T.gemm moves its operands to L0 in slices {self.sub_k} deep, at no charge." if self.sub_k else ""
        return Report(title, [self.reason, *findings, self.task_table(), self.storage_table(), slices])


def _scheduled(task: Task, start_cycle: int | None) -> ScheduledTask:
    pipe, latency_cycles, ii_cycles, basis, *_ = task.cost
    return ScheduledTask(task.name, pipe, latency_cycles, ii_cycles, basis, start_cycle, task.line)


def _versioned(buffer: Allocation, solved: tuple[LoopProblem, Solution] | None) -> VersionedBuffer:
    versions, held_cycles = buffer.pinned_versions or 1, None
    if solved and buffer.name in solved[0].rotating:
        problem, solution = solved
        versions, held_cycles = solution.versions[buffer.name], problem.held_cycles(buffer.name, solution)
    return VersionedBuffer(buffer.name, buffer.storage, buffer.size_bytes, versions, held_cycles, buffer.line)


def _bound_by(problem: LoopProblem, solution: Solution) -> str:
    floor = problem.floors[0]
    if solution.ii_cycles > floor.cycles:
        return "versions"
    return floor.name if floor.kind == "pipe" else floor.kind


def schedule_program(program: Program, npu: Npu, version: Version) -> AscendSchedule:
    """Check the program as the compiler does and, unless it refuses, find the least II."""
    capacities = capacities_for(program, npu)
    checks, refusal = judge(program, capacities)
    num_stages = max(1, program.num_stages)
    solved = None if refusal else (problem := LoopProblem(program, capacities), problem.solve(num_stages))
    starts = dict(enumerate(solved[1].starts_cycles)) if solved else {}
    product = program.product
    return AscendSchedule(
        title=program.title,
        device=npu,
        tilelang_version=version,
        num_stages=num_stages,
        status="ok" if solved else "refused",
        ii_cycles=solved[1].ii_cycles if solved else None,
        bound_by=_bound_by(*solved) if solved else None,
        floor_cycles=solved[0].floors[0].cycles if solved else None,
        sub_k=slice_depth(product) if solved and product and product.reads_l1 else None,
        tasks=tuple(_scheduled(task, starts.get(i)) for i, task in enumerate((*program.loop, *program.epilogue))),
        buffers=tuple(_versioned(buffer, solved) for buffer in program.allocations),
        capacity_bytes=capacities,
        checks=checks,
        findings=(refusal,) if refusal else (*unchecked_overflows(program, capacities), *caveats(program)),
        _solved=solved,
    )
