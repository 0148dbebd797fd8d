"""A lowered kernel's time on a GPU: the estimate, what bounds it, the lines that cost most, and what was assumed."""

from collections import defaultdict
from dataclasses import dataclass

from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.backends.cuda.registers import count_registers
from tilemodel.backends.cuda.work import CountedWork, count_work
from tilemodel.core.report import Record, Report, Table
from tilemodel.hardware import Gpu
from tilemodel.models.speed import rules
from tilemodel.models.speed.calibration import TIMED_BITS, CalibratedGpu, machine_for

_LINES_SHOWN = 5
_NEGLIGIBLE = 0.01  # of the time


@dataclass(frozen=True)
class LineCost:
    """What a line's largest cost would take if it were the kernel's only one."""

    line: int
    cost: str
    time_us: float


@dataclass(frozen=True)
class KernelTime(Record):
    """The speed model's estimate. It ranks configurations better than it times them."""

    time_us: float
    bound: str
    costs_us: dict[str, float]
    waves: int
    blocks_per_sm: float
    lines: tuple[LineCost, ...]
    assumptions: tuple[str, ...]
    calibrated: bool
    extrapolated: bool

    @property
    def phrase(self) -> str:
        return f"about {self.time_us:,.1f} us, bound by {self.bound}"

    def report(self) -> Report:
        costs = sorted(self.costs_us.items(), key=lambda item: -item[1])
        shown = [(name, f"{cost_us:,.1f}") for name, cost_us in costs if cost_us >= _NEGLIGIBLE * self.time_us]
        lines = [(each.line, each.cost, f"{each.time_us:,.1f}") for each in self.lines]
        return Report(
            f"Time: {self.phrase}",
            [
                Table(("cost", "alone, in us"), shown),
                Table(("line", "its largest cost", "alone, in us"), lines),
                " ".join(self.assumptions),
            ],
        )


def time_of(lowered: LoweredKernel, gpu: Gpu, registers: int | None = None) -> KernelTime:
    """`registers` is a thread's count from ptxas. Without it, the estimate is used."""
    machine = machine_for(gpu)
    counted = work_of(lowered, machine, registers)
    work, costs = counted.work, rules.costs_us(counted.work, machine.constants)
    return KernelTime(
        time_us=rules.time_us(work, machine.constants),
        bound=max(costs, key=costs.__getitem__),
        costs_us=costs,
        waves=work.waves,
        blocks_per_sm=work.resident,
        lines=_costliest_lines(counted, machine),
        assumptions=(*counted.assumptions, *machine.notes),
        calibrated=machine.is_calibrated,
        extrapolated=is_extrapolated(lowered, machine),
    )


def work_of(lowered: LoweredKernel, machine: CalibratedGpu, registers: int | None = None) -> CountedWork:
    counted = count_registers(lowered)
    return count_work(lowered, counted._replace(estimate=registers or counted.estimate), machine.peaks)


def is_extrapolated(lowered: LoweredKernel, machine: CalibratedGpu) -> bool:
    """What was timed is one GEMM of 16-bit elements, on tiles of a limited size."""
    return len(lowered.gemms) != 1 or any(
        max(gemm.shape) > machine.calibration.longest_side or gemm.a.buffer.bits != TIMED_BITS for gemm in lowered.gemms
    )


def _costliest_lines(counted: CountedWork, machine: CalibratedGpu) -> tuple[LineCost, ...]:
    costs_us: dict[tuple[int, str], float] = defaultdict(float)
    for line, step in counted.by_line:
        for name, cost_us in rules.step_costs_us(step, counted.work, machine.constants).items():
            costs_us[line, name] += cost_us
    largest: dict[int, LineCost] = {}
    for (line, name), cost_us in sorted(costs_us.items(), key=lambda item: -item[1]):
        if cost_us:
            largest.setdefault(line, LineCost(line, name, cost_us))
    return tuple(largest.values())[:_LINES_SHOWN]
