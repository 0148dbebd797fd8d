"""A check of a model's traffic against the formula for a tiled matmul, which shares no code with it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import prod

from tilemodel.core.errors import InputError
from tilemodel.core.reasons import Finding
from tilemodel.core.report import Table
from tilemodel.core.sizes import ceil_div, format_shape
from tilemodel.models.carver import rules, textbook
from tilemodel.models.carver.problem import Sides, drop_unit_axes

_TILES = ((64, 64, 64), (128, 128, 32), (128, 256, 64), (256, 128, 64))
_TOLERANCE = 1e-9


@dataclass(frozen=True, slots=True)
class ClosedFormCheck:
    """The grid's traffic for one tile (block_M, block_N, block_K), as the model counts it and by the formula."""

    tile: Sides
    model_bytes: float
    closed_form_bytes: float

    _derived = ("relative_error", "passed")

    @property
    def relative_error(self) -> float:
        return abs(self.model_bytes - self.closed_form_bytes) / self.closed_form_bytes

    @property
    def passed(self) -> bool:
        return self.relative_error <= _TOLERANCE


def _grid_traffic_bytes(question: rules.Question, block: Sides) -> float:
    problem, gpu, policy = question
    if policy == "textbook":
        return textbook.score(problem, gpu, block, (rules.MMA_SIDE,)).traffic_bytes
    costing, sides = rules.choose_policy(question), drop_unit_axes(block, problem.extents("S")) or (1,)
    return rules.traffic_bytes(costing, sides) * prod(map(ceil_div, costing.loops.space, sides))


def check_closed_form(question: rules.Question) -> Iterator[ClosedFormCheck]:
    problem = question.problem
    if problem.op != "matmul":
        raise InputError(f"the self-test checks a matmul's traffic, so it needs op matmul, not {problem.op}")
    m, n, k = problem.shape
    for tile in _TILES:
        closed_form = problem.input_bytes * m * n * k * (1 / tile[0] + 1 / tile[1]) + problem.output_bytes * m * n
        yield ClosedFormCheck(tile, _grid_traffic_bytes(question, tile[:2]), closed_form)


def closed_form_findings(checks: Sequence[ClosedFormCheck]) -> list[Finding]:
    failed = [check for check in checks if not check.passed]
    if not failed:
        return []
    worst = max(failed, key=lambda check: check.relative_error)
    message = (
        f"The traffic of {len(failed)} of {len(checks)} tiles departs from the closed form, "
        f"by {worst.relative_error:.2%} for {format_shape(worst.tile)}."
    )
    fix = (
        "The closed form assumes that the tile divides M and N, and that every row fills its transactions. "
        "Where both hold, as at 4096x4096x4096 in float16, a failure is a fault in the model."
    )
    return [Finding("error", "self-test-failed", message, fix)]


def closed_form_table(checks: Sequence[ClosedFormCheck]) -> Table:
    def row(check: ClosedFormCheck) -> tuple[object, ...]:
        megabytes = (f"{count / 1e6:,.1f}" for count in (check.model_bytes, check.closed_form_bytes))
        return format_shape(check.tile), *megabytes, f"{check.relative_error:.2e}", check.passed

    title = "Self-test: the grid's traffic beside b*M*N*K*(1/block_M + 1/block_N) + b*M*N"
    return Table(("tile", "model MB", "closed form MB", "relative error", "passed"), [*map(row, checks)], title)
