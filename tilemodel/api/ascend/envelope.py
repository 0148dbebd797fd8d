"""The back-of-the-envelope model of a GEMM's loop: three pipes, of which the busiest sets the pace.

It uses the compiler's rates but no schedule, so it knows nothing of waiting, of capacities or of refusals.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from tilemodel.api.ascend.arguments import DEFAULT_DEVICE, modelled_dtype, modelled_npu, parse_tile
from tilemodel.core.report import Record, Report, Table
from tilemodel.core.sizes import ceil_div, format_shape
from tilemodel.hardware import Device, DType
from tilemodel.models.ascend.rules import CUBE_RATES, PATHS, VECTOR_OPS_PER_CYCLE, gemm_cost

OPERANDS = 2
SQUARE_TILES = tuple((side, side, 16) for side in (64, 128, 192, 256, 320, 384, 512))
# The tile of TileLang's Ascend guide, a tile that suits a GPU, and the same made deep.
EXAMPLE_TILES = ((256, 224, 128), (128, 128, 32), (128, 128, 512))
SWEEP_TILES = tuple(product((64, 128, 256, 512), (64, 128, 256, 512), (32, 128)))

_LOAD, _FEED = PATHS["GM", "L1"], PATHS["L1", "L0A"]


@dataclass(frozen=True)
class AscendEnvelope(Record):
    """One step of the K loop: for how long each pipe is busy, and how long until its result is ready."""

    tile: tuple[int, ...]
    dtype: DType
    ii_cycles: Mapping[str, int]
    latency_cycles: Mapping[str, int]

    _derived = ("binding_pipe", "period_cycles", "latency_ratio", "versions", "reason")

    @property
    def binding_pipe(self) -> str:
        return max(self.ii_cycles, key=self.ii_cycles.__getitem__)

    @property
    def period_cycles(self) -> int:
        return self.ii_cycles[self.binding_pipe]

    @property
    def latency_ratio(self) -> float:
        """The binding pipe's latency, in periods."""
        return self.latency_cycles[self.binding_pipe] / self.period_cycles

    @property
    def versions(self) -> int:
        """The rule of thumb: one version of a buffer in use, and one for each period that a result is on its way."""
        return 1 + ceil_div(self.latency_cycles[self.binding_pipe], self.period_cycles)

    @property
    def reason(self) -> str:
        return (
            f"{self.binding_pipe} is the busiest pipe, at {self.period_cycles:,} cycles a step. Its latency is "
            f"{self.latency_ratio:.3f} periods, so the rule of thumb asks for {self.versions} versions of each buffer."
        )

    def report(self) -> Report:
        rows = [(pipe, cycles, self.latency_cycles[pipe]) for pipe, cycles in self.ii_cycles.items()]
        return Report(
            f"Envelope of a {format_shape(self.tile)} {self.dtype} tile: {self.binding_pipe} binds",
            [Table(("pipe", "II (cycles)", "latency (cycles)"), rows), self.reason],
        )


@dataclass(frozen=True)
class AscendSurvey(Record):
    """The envelope over many tiles of one dtype: where the Cube takes over from the loads, and the vector rates."""

    dtype: DType
    crossover_ratio: float  # the Cube binds when M * N / (M + N) is at least this, and the loads are above their floor
    issue_floor_cycles: int
    squares: tuple[AscendEnvelope, ...]
    examples: tuple[AscendEnvelope, ...]
    sweep: tuple[AscendEnvelope, ...]
    vector_ops_per_cycle: Mapping[str, int]

    _derived = ("crossover_side", "special_function_ratio", "reason")

    @property
    def crossover_side(self) -> float:
        """The side from which a square tile is bound by the Cube."""
        return 2 * self.crossover_ratio

    @property
    def special_function_ratio(self) -> float:
        """What the table charges for exp or tanh, in multiplies. The compiler's pass never applies that rate."""
        return self.vector_ops_per_cycle["mul"] / self.vector_ops_per_cycle["special_func"]

    @property
    def reason(self) -> str:
        return (
            f"The Cube binds when M*N / (M+N) >= {self.crossover_ratio:.2f}, which for a square tile is M = N >= "
            f"{self.crossover_side:.1f}, whatever K is. Smaller tiles wait for MTE2, and two copies never take it "
            f"fewer than {self.issue_floor_cycles} cycles."
        )

    def report(self) -> Report:
        return Report(
            f"Envelope for {self.dtype} on Ascend 950, in cycles",
            [
                _square_table(self.squares),
                self.reason,
                _tile_table(self.examples, "Three examples"),
                _tile_table(self.sweep, "Sweep"),
                Table(("operation", "per cycle"), list(self.vector_ops_per_cycle.items()), "Vector pipe"),
                f"By this table exp or tanh costs {self.special_function_ratio:.2f}x a multiply. The compiler's pass "
                "never applies that rate, and charges such a call one cycle for the whole loop.",
            ],
        )


def _square_table(envelopes: Iterable[AscendEnvelope]) -> Table:
    def row(envelope: AscendEnvelope) -> tuple[object, ...]:
        cube, load = envelope.ii_cycles["Cube"], envelope.ii_cycles["MTE2"]
        return envelope.tile[0], cube, load, cube / load, envelope.binding_pipe

    columns = ("M = N", "Cube II", "MTE2 II", "Cube / MTE2", "binds")
    return Table(columns, [*map(row, envelopes)], "Square tiles with K = 16")


def _tile_table(envelopes: Iterable[AscendEnvelope], title: str) -> Table:
    rows = [
        (format_shape(e.tile), *e.ii_cycles.values(), e.binding_pipe, f"{e.latency_ratio:.3f}", e.versions)
        for e in envelopes
    ]
    return Table(("tile", "Cube II", "MTE2 II", "MTE1 II", "binds", "latency / period", "versions"), rows, title)


def _envelope(tile: tuple[int, ...], dtype: DType) -> AscendEnvelope:
    m, n, k = tile
    operand_bytes = dtype.bytes_for(m * k), dtype.bytes_for(n * k)
    cube = gemm_cost(m, n, k, dtype)
    transfer = ceil_div(sum(operand_bytes), _LOAD.bytes_per_cycle)
    load = max(transfer, OPERANDS * _LOAD.least_ii_cycles)
    # The envelope lets A and B enter L0 side by side. The compiler queues them.
    feed = max(ceil_div(max(operand_bytes), _FEED.bytes_per_cycle), OPERANDS * _FEED.issue_cycles)
    return AscendEnvelope(
        tile,
        dtype,
        ii_cycles={"Cube": cube.ii_cycles, "MTE2": load, "MTE1": feed},
        latency_cycles={"Cube": cube.latency_cycles, "MTE2": _LOAD.overhead_cycles + transfer, "MTE1": feed},
    )


def estimate_ascend_envelope(
    *, tile: str | Sequence[int], dtype: str | DType = "bfloat16", device: str | Device = DEFAULT_DEVICE
) -> AscendEnvelope:
    """The envelope of one tile, given as (block_M, block_N, block_K)."""
    modelled_npu(device)
    return _envelope(parse_tile(tile, "MNK"), modelled_dtype(dtype, CUBE_RATES, "Cube"))


def survey_ascend(
    *, dtype: str | DType = "bfloat16", sweep: bool = False, device: str | Device = DEFAULT_DEVICE
) -> AscendSurvey:
    """The crossover between MTE2 and the Cube, a few tiles (with `sweep`, 32 more), and the vector pipe's rates."""
    modelled_npu(device)
    found = modelled_dtype(dtype, CUBE_RATES, "Cube")
    # 2 * M * N * K / rate >= (M + N) * K * element_bytes / bandwidth
    ratio = CUBE_RATES[found.name].ops_per_cycle * (found.bits / 8) / (2 * _LOAD.bytes_per_cycle)
    squares, examples, swept = (
        tuple(_envelope(tile, found) for tile in tiles)
        for tiles in (SQUARE_TILES, EXAMPLE_TILES, SWEEP_TILES if sweep else ())
    )
    floor_cycles = OPERANDS * _LOAD.least_ii_cycles
    return AscendSurvey(found, ratio, floor_cycles, squares, examples, swept, dict(VECTOR_OPS_PER_CYCLE))
