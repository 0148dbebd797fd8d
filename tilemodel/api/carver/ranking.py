"""The answers of `carve` and `score_tile`, and how they are shown."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tilemodel.api.carver.self_test import ClosedFormCheck, closed_form_table
from tilemodel.core.reasons import Check, Finding, check_table
from tilemodel.core.report import EXIT_FINE, EXIT_REFUSED, Record, Report, Table
from tilemodel.core.sizes import KIB, counted, format_shape
from tilemodel.models.carver.hints import Hint
from tilemodel.models.carver.problem import CarverGpu, Operator
from tilemodel.models.carver.rules import REGISTERS_PER_SM, SM_PARTITIONS, SMEM_CAPS_PER_SM, Score, Walk

LIMITS = {"smem": "shared memory", "regs": "registers", "partition": f"the {SM_PARTITIONS} partitions of an SM"}


@dataclass(frozen=True)
class TileScore(Score, Record):
    """One tile's cost, with its reason."""

    _derived = ("valid", "reason")

    @property
    def valid(self) -> bool:
        """Whether the tile is within the caps on shared memory and registers."""
        return self.priority is not None

    @property
    def exit_status(self) -> int:
        return EXIT_FINE if self.shape_valid else EXIT_REFUSED

    @property
    def reason(self) -> str:
        if not self.valid:
            return f"Rejected: over the cap on {LIMITS[self.limit]}."
        if not self.shape_valid:
            return "Within the caps, but no hint: tensor cores need sides of at least 16 that divide M and N."
        return f"Blocks per SM are limited by {LIMITS[self.limit]}."

    def report(self) -> Report:
        columns = ("traffic bytes", "smem bytes", "registers", "blocks", "blocks/SM", "waves", "priority")
        costs = (self.smem_bytes, self.registers, self.grid_blocks, self.blocks_per_sm, self.waves)
        row = (round(self.traffic_bytes), *costs, self.priority and round(self.priority))
        step = f", rstep {format_shape(self.rstep)}" if self.rstep else ""
        return Report(f"Tile {format_shape(self.block)}{step}", [Table(columns, [row]), self.reason])


@dataclass(frozen=True)
class CarverHint(Hint):
    """A matmul's hint also has `config`, the same choice as a kernel's arguments, and `gemm`, what T.gemm does.

    The textbook model stops at the tile, so its hints have no `threads` and no layout.
    """

    score: TileScore
    config: Mapping[str, int] = field(default_factory=dict, hash=False)
    gemm: str | None = None


@dataclass(frozen=True, slots=True)
class Rejection:
    """How many tiles one cap rejected, and the one of them with the most shared memory."""

    limit: str
    count: int
    largest: TileScore


@dataclass(frozen=True)
class CarverRanking(Record):
    """Hints, best first. `policy_class` is "TensorCorePolicy", "DefaultPolicy" or "textbook"; `checks` say why."""

    problem: Operator
    machine: CarverGpu
    policy: str
    policy_class: str
    hints: tuple[CarverHint, ...]
    checks: tuple[Check, ...]
    findings: tuple[Finding, ...]
    _walk: Walk = field(repr=False)
    self_test: tuple[ClosedFormCheck, ...] = ()

    _derived = ("reason", "visited_count", "valid_count", "rejections", "priority_count", "tie_count", "cut_short")

    @property
    def tiles(self) -> tuple[TileScore, ...]:
        """Every tile that was scored, in the order visited."""
        return tuple(TileScore(**vars(tile)) for tile in self._walk.visited)

    @property
    def visited_count(self) -> int:
        return len(self._walk.visited)

    @property
    def valid_count(self) -> int:
        return len(self._walk.ranking())

    @property
    def cut_short(self) -> bool:
        return self._walk.cut_short

    @property
    def rejections(self) -> tuple[Rejection, ...]:
        rejected = [tile for tile in self._walk.visited if tile.priority is None]
        groups = ([tile for tile in rejected if tile.limit == limit] for limit in LIMITS)
        return tuple(
            Rejection(group[0].limit, len(group), TileScore(**vars(max(group, key=lambda tile: tile.smem_bytes))))
            for group in groups
            if group
        )

    @property
    def priority_count(self) -> int:
        """How many different priorities the valid tiles have."""
        return len({round(tile.priority or 0) for tile in self._walk.ranking()})

    @property
    def tie_count(self) -> int:
        """How many tiles of a usable shape have the first hint's priority, itself included."""
        if not self.hints:
            return 0
        best = round(self.hints[0].score.priority or 0)
        return sum(tile.shape_valid and round(tile.priority or 0) == best for tile in self._walk.visited)

    @property
    def reason(self) -> str:
        """Why the first hint is first, or why there is none."""
        if not self.hints:
            return next(finding.message for finding in self.findings if finding.severity == "error")
        best, whose = self.hints[0].score, "the grid" if self.policy == "textbook" else "one tile"
        ties = f" {self.tie_count} tiles tie, and the first one visited wins." if self.tie_count > 1 else ""
        return (
            f"{format_shape(best.block)} has the lowest priority, (traffic + 1) x waves, of the tiles that give a hint:"
            f" {whose} moves {best.traffic_bytes:,.0f} bytes, and the blocks ({best.grid_blocks:,}, at "
            f"{best.blocks_per_sm} per SM) take {counted(best.waves or 0, 'wave')}.{ties}"
        )

    @property
    def exit_status(self) -> int:
        return EXIT_REFUSED if any(finding.severity == "error" for finding in self.findings) else EXIT_FINE

    def report(self) -> Report:
        blocks: list[str | Table] = [
            self.reason if self.hints else "",
            closed_form_table(self.self_test),
            self._hint_table(),
            self._cost_table() if self.policy != "textbook" else "",
            *map(str, self.findings),
            self._search_summary() if self._walk.visited else "",
            self._rejection_table(),
            check_table(self.checks, "Conditions for tensor cores, in the order tested"),
        ]
        return Report(f"{self.problem} on {self.machine}: {self.policy_class}", blocks)

    def _hint_table(self) -> Table:
        rows = [
            _hint_cells(hint) | (_cost_cells(hint.score) if self.policy == "textbook" else _layout_cells(hint))
            for hint in self.hints
        ]
        return _numbered_table(rows, "Hints, best first")

    def _cost_table(self) -> Table:
        rows = [{"block": format_shape(hint.block)} | _cost_cells(hint.score) for hint in self.hints]
        return _numbered_table(rows, "What ranked them (traffic is one tile's)")

    def _search_summary(self) -> str:
        return (
            f"Visited {self.visited_count:,} tiles, of which {self.valid_count:,} are within the caps. Different "
            f"priorities: {self.priority_count:,}. Ties at the top: {self.tie_count:,}. An SM is taken to have "
            f"{SMEM_CAPS_PER_SM * self.machine.smem_cap_bytes:,} bytes of shared memory, {REGISTERS_PER_SM:,} "
            f"registers and room for {SM_PARTITIONS} blocks."
        )

    def _rejection_table(self) -> Table:
        def row(rejection: Rejection) -> tuple[object, ...]:
            tile = rejection.largest
            shape = format_shape((*tile.block, *tile.rstep))
            return LIMITS[rejection.limit], rejection.count, shape, _kib(tile.smem_bytes), tile.registers

        return Table(("rejected on", "tiles", "largest", "smem KiB", "registers"), [*map(row, self.rejections)])


def _kib(size_bytes: int) -> str:
    return f"{size_bytes / KIB:,.1f}"


def _hint_cells(hint: CarverHint) -> dict[str, object]:
    shapes = {"block": format_shape(hint.block), "rstep": format_shape(hint.rstep)}
    return {**shapes, "smem KiB": _kib(hint.smem_bytes), "T.gemm": hint.gemm}


def _layout_cells(hint: CarverHint) -> dict[str, object]:
    return {
        "threads": hint.threads,
        "warp": format_shape(hint.warp),
        "thread": format_shape(hint.thread),
        "reduce_thread": format_shape(hint.reduce_thread),
        "stages": hint.pipeline_stage,
        "vectorize": " ".join(f"{name[0]}:{width}" for name, width in hint.vectorize.items()),
        "panel": hint.raster_panel,
    }


def _cost_cells(score: TileScore) -> dict[str, object]:
    megabytes = score.traffic_bytes / 1e6
    return {
        "traffic MB": f"{megabytes:,.1f}" if megabytes >= 100 else f"{megabytes:.6f}"[:6],
        "blocks/SM": score.blocks_per_sm,
        "limit": score.limit,
        "waves": score.waves,
        "priority": f"{score.priority:.3g}",
    }


def _numbered_table(rows: list[dict[str, object]], title: str) -> Table:
    """Without the columns that are empty all the way down."""
    columns = [name for name in (rows[0] if rows else ()) if any(row[name] for row in rows)]
    cells = [(rank, *(row[name] or None for name in columns)) for rank, row in enumerate(rows, start=1)]
    return Table(("#", *columns), cells, title)
