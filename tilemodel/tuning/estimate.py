"""`estimate_time`: the speed model's answer for one configuration, with what bounds it."""

from dataclasses import dataclass, field

from tilemodel.api.arguments import read_threads
from tilemodel.core.errors import choose
from tilemodel.core.files import PathLike
from tilemodel.core.report import Record, Report, Table
from tilemodel.core.sizes import format_shape, parse_size
from tilemodel.hardware import DType, Gpu
from tilemodel.models.speed import rules as speed
from tilemodel.models.speed.calibration import TIMED_BITS, CalibratedGpu, machine_for
from tilemodel.models.speed.work import Work
from tilemodel.tuning.work import Config, Matmul, count_work, read_problem


@dataclass(frozen=True)
class TimeEstimate(Record):
    """The time of one GEMM in one configuration. It is for ranking: nothing here says that the configuration lowers."""

    time_us: float
    _problem: Matmul
    _config: Config
    _work: Work = field(repr=False)
    _machine: CalibratedGpu = field(repr=False)

    _derived = ("config", "bound", "costs_us", "tflops", "waves", "blocks_per_sm", "calibrated", "extrapolated")

    @property
    def config(self) -> dict[str, int]:
        """block_M, block_N, block_K, num_stages and threads."""
        return self._config._asdict()

    @property
    def costs_us(self) -> dict[str, float]:
        """What the GEMM would take if each cost were the only one."""
        return speed.costs_us(self._work, self._machine.constants)

    @property
    def bound(self) -> str:
        """The largest cost."""
        costs = self.costs_us
        return max(costs, key=costs.__getitem__)

    @property
    def tflops(self) -> float:
        return 2e-6 * self._problem.m * self._problem.n * self._problem.k / self.time_us

    @property
    def waves(self) -> int:
        return self._work.waves

    @property
    def blocks_per_sm(self) -> float:
        """How many blocks share the busiest SM, averaged over its waves."""
        return self._work.resident

    @property
    def calibrated(self) -> bool:
        return self._machine.is_calibrated

    @property
    def extrapolated(self) -> bool:
        """Whether the tile is larger, or its elements of another width, than any that was timed."""
        return max(self._config[:3]) > self._machine.calibration.longest_side or self._problem.dtype.bits != TIMED_BITS

    def report(self) -> Report:
        *tile, stages, threads = self._config
        return Report(
            f"{self._problem} on {self._machine.gpu.name}: about {self.time_us:,.1f} us, bound by {self.bound}",
            [
                f"Tile {format_shape(tile)}, num_stages {stages}, {threads} threads.",
                Table(("cost", "alone, in us"), list(self.costs_us.items())),
                " ".join([*self._machine.notes, "This is outside the range that was timed." * self.extrapolated]),
            ],
        )


def estimate(problem: Matmul, config: Config, machine: CalibratedGpu, *, triton: bool = False) -> TimeEstimate:
    work = count_work(problem, config, machine.peaks, triton=triton)
    return TimeEstimate(speed.time_us(work, machine.constants), problem, config, work, machine)


def estimate_time(
    *,
    m: int | str,
    n: int | str,
    k: int | str,
    block_M: int | str,
    block_N: int | str,
    block_K: int | str,
    num_stages: int | str = 3,
    threads: int | str = 128,
    dtype: str | DType = "float16",
    trans_a: bool = False,
    trans_b: bool = False,
    device: str | Gpu = "H100",
    calibration: PathLike | None = None,
    compiler: str = "tilelang",
) -> TimeEstimate:
    """How long C[m, n] = A[m, k] @ B[k, n] should take. `compiler="triton"` reads `num_stages` as Triton does."""
    config = Config(
        parse_size(block_M, "block_M"),
        parse_size(block_N, "block_N"),
        parse_size(block_K, "block_K"),
        parse_size(num_stages, "num_stages", minimum=0),
        read_threads(threads),
    )
    triton = choose("compiler", compiler, ("tilelang", "triton")) == "triton"
    problem = read_problem(m, n, k, dtype, trans_a, trans_b)
    return estimate(problem, config, machine_for(device, calibration), triton=triton)
