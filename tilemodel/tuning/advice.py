"""`advise`: the configurations that should be fastest for a GEMM, beside the one that carver picks."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tilemodel.api.carver.carve import carve
from tilemodel.api.gemm.lowering import lower_gemm
from tilemodel.core.errors import InputError
from tilemodel.core.files import PathLike
from tilemodel.core.report import EXIT_FINE, EXIT_REFUSED, Record, Report, Table
from tilemodel.core.sizes import parse_size
from tilemodel.hardware import DType, Gpu
from tilemodel.hardware.versions import DEFAULT_VERSION, Version, get_version
from tilemodel.models.speed.calibration import CalibratedGpu, machine_for
from tilemodel.tuning.estimate import TimeEstimate, estimate
from tilemodel.tuning.search import fastest
from tilemodel.tuning.work import Config, Matmul, read_problem

_WITHOUT_TENSOR_CORES = ("refused", "miscompiled", "fma")
_PLAIN_TILE: dict[str, Any] = {"m": 128, "n": 128, "k": 64}


@dataclass(frozen=True)
class AdvisedConfig(TimeEstimate):
    """A configuration that lowers, fits and does not spill heavily, with the instruction that its T.gemm gets."""

    instruction: str


@dataclass(frozen=True)
class CarverPick:
    """Carver's first hint. `estimate` is None unless T.gemm gives it tensor cores; `config`, if it has no hint."""

    config: dict[str, int] | None
    instruction: str | None
    estimate: TimeEstimate | None
    reason: str


@dataclass(frozen=True)
class Advice(Record):
    """The best configurations for one GEMM on one GPU, fastest first."""

    configs: tuple[AdvisedConfig, ...]
    _problem: Matmul
    _machine: CalibratedGpu = field(repr=False)
    _version: Version = field(repr=False)

    _derived = ("problem", "device", "calibrated", "carver", "reason", "notes")

    @property
    def problem(self) -> dict[str, Any]:
        """m, n, k, dtype, trans_a and trans_b."""
        return self._problem._asdict() | {"dtype": self._problem.dtype.name}

    @property
    def device(self) -> str:
        return self._machine.gpu.name

    @property
    def calibrated(self) -> bool:
        return self._machine.is_calibrated

    @cached_property
    def carver(self) -> CarverPick:
        """Worked out when first asked for, because carver's search takes longer than the adviser's."""
        try:
            ranking = carve(**self.problem, device=self._machine.gpu, topk=1, tilelang_version=self._version.name)
        except InputError as error:  # carver knows fewer dtypes
            return CarverPick(None, None, None, str(error))
        if not ranking.hints or (config := ranking.hints[0].config) is None:
            return CarverPick(None, None, None, ranking.reason)
        instruction = ranking.hints[0].gemm
        is_timed = instruction not in _WITHOUT_TENSOR_CORES
        time = estimate(self._problem, Config(**config), self._machine) if is_timed else None
        return CarverPick(dict(config), instruction, time, ranking.reason)

    @property
    def reason(self) -> str:
        if self.configs:
            best = self.configs[0]
            digits = 0 if best.tflops >= 100 else 1 if best.tflops >= 1 else 3
            return f"The first is bound by {best.bound}, at about {best.tflops:,.{digits}f} TFLOPS."
        plain = lower_gemm(**self.problem | _PLAIN_TILE, device=self._machine.gpu, tilelang_version=self._version.name)
        cause = " ".join(map(str, plain.findings)) or plain.reason
        return f"No tile both fits and gets tensor cores that work. For a plain one: {cause}"

    @property
    def notes(self) -> tuple[str, ...]:
        """How far to trust the times."""
        notes = list(self._machine.notes)
        if any(each.extrapolated for each in self.configs):
            side = self._machine.calibration.longest_side
            notes.append(
                f"* marks advice outside what was timed: a tile side above {side}, or elements not of 16 bits."
            )
        if self._machine.gpu.target.has_tmem:
            notes.append(
                "The accumulator is taken to be a fragment, which gets mma; explain times a kernel that uses tcgen05."
            )
        return tuple(notes)

    @property
    def exit_status(self) -> int:
        return EXIT_FINE if self.configs else EXIT_REFUSED

    def table(self) -> Table:
        rows = [_row(str(rank), each.config, each.instruction, each) for rank, each in enumerate(self.configs, start=1)]
        if self.carver.config:
            rows.append(_row("carver", self.carver.config, self.carver.instruction, self.carver.estimate))
        return Table(("pick", *Config._fields, "T.gemm", "time (us)", "bound by"), rows)

    def report(self, *, with_notes: bool = True) -> Report:
        no_pick = "" if self.carver.config else f"Carver has no pick. {self.carver.reason}"
        notes = " ".join(self.notes) if with_notes else ""
        return Report(f"{self._problem} on {self.device}", [self.table(), f"{self.reason} {no_pick}".strip(), notes])


def _row(label: str, config: dict[str, int], instruction: str | None, time: TimeEstimate | None) -> list[object]:
    figures = (f"{time.time_us:,.1f}", time.bound) if time else (None, None)
    return [label + "*" * bool(time and time.extrapolated), *config.values(), instruction, *figures]


def advise_on(problem: Matmul, machine: CalibratedGpu, version: Version, count: int) -> Advice:
    configs = tuple(
        AdvisedConfig(time_us, problem, config, work, machine, instruction)
        for (time_us, config, work), instruction in fastest(problem, machine, version, count)
    )
    return Advice(configs, problem, machine, version)


def advise(
    *,
    m: int | str,
    n: int | str,
    k: int | str,
    dtype: str | DType = "float16",
    trans_a: bool = False,
    trans_b: bool = False,
    device: str | Gpu = "H100",
    top: int | str = 5,
    calibration: PathLike | None = None,
    tilelang_version: str = DEFAULT_VERSION.name,
) -> Advice:
    """The `top` configurations for C[m, n] = A[m, k] @ B[k, n]. `calibration` is a file of constants of your own."""
    problem = read_problem(m, n, k, dtype, trans_a, trans_b)
    return advise_on(problem, machine_for(device, calibration), get_version(tilelang_version), parse_size(top, "top"))
