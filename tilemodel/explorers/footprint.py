"""A GEMM's tiles against a GPU's shared memory: the budget, and what the compiler takes once it reuses space."""

from typing import Any

from tilemodel.api.footprint import Tile, estimate_footprint
from tilemodel.api.kernel.report import KernelReport
from tilemodel.core.markup import Markup, join
from tilemodel.core.sizes import format_bytes
from tilemodel.explorers import kit
from tilemodel.explorers.example_question import ExampleQuestion
from tilemodel.explorers.kit import palette, svg
from tilemodel.explorers.memory_map import memory_map
from tilemodel.hardware import Gpu, get_gpu, list_devices


def lower_matmul(device: str, **settings: Any) -> KernelReport:
    """The report on the chapter's kernel, without the search for other settings."""
    return _question(device, **settings).report()


def _question(device: str, **settings: Any) -> ExampleQuestion:
    """A larger tile gets twice the threads, so that its accumulator still has room in their registers."""
    is_large = settings.get("block_M", 128) * settings.get("block_N", 128) > 128 * 128
    return ExampleQuestion("example:staged_gemm", settings | {"threads": 256} if is_large else settings, device=device)


def _tiles(block_M: int, block_N: int, block_K: int, num_stages: int, dtype: str, staged: bool) -> list[Tile]:
    versions = max(num_stages, 1)
    tiles = [
        Tile("A_s", (block_M, block_K), dtype, versions=versions),
        Tile("B_s", (block_N, block_K), dtype, versions=versions),
    ]
    return [*tiles, Tile("C_s", (block_M, block_N), "float16", versions=1)] if staged else tiles


def _budget_bar(tiles: list[Tile]) -> list[svg.Segment]:
    """One segment for each version of each tile."""
    return [
        svg.Segment(tile.name[0], tile.version_bytes, palette.series_colour(index))
        for index, tile in enumerate(tiles)
        for _ in range(tile.versions or 1)
    ]


def _verdict(budget_bytes: int, report: KernelReport, limit_bytes: int) -> Markup:
    if report.status != "ok" or report.shared_bytes is None:
        return join(kit.verdict("bad", report.headline), kit.finding_list(report.findings))
    taken = f"{format_bytes(report.shared_bytes)} of the {format_bytes(limit_bytes)} that a block may have"
    budget = f"The budget, which counts no reuse, is {format_bytes(budget_bytes)}."
    if not report.fits:
        return kit.verdict("bad", f"Too big: {taken}", f"{budget} Use fewer stages or a smaller tile.")
    warnings = [finding for finding in report.findings if finding.severity != "note"]
    return join(kit.verdict("warn" if warnings else "good", f"It fits: {taken}", budget), kit.finding_list(warnings))


def _draw(device: str, **knobs: Any) -> Markup:
    tiles = _tiles(**knobs)
    budget_bytes, limit_bytes = estimate_footprint(tiles).total_bytes, get_gpu(device).target.smem_per_block_bytes
    report = lower_matmul(device, **knobs)
    bar = svg.bars(
        {"The budget": _budget_bar(tiles)},
        alt=f"The tiles end to end take {format_bytes(budget_bytes)}.",
        describe=format_bytes,
        limits={"a block's limit": limit_bytes},
    )
    occupancy = report.occupancy and report.fits and kit.note(f"{report.occupancy.report().title}.")
    return join(_verdict(budget_bytes, report, limit_bytes), bar, memory_map(report), occupancy or None)


EXPLORER = kit.Explorer(
    name="footprint",
    title="Does this GEMM fit?",
    knobs=(
        kit.Slider("block_M", "block_M", (32, 64, 128, 256), 128),
        kit.Slider("block_N", "block_N", (32, 64, 128, 256), 128),
        kit.Slider("block_K", "block_K", (32, 64, 128), 64),
        kit.Slider("num_stages", "num_stages", range(7), 3),
        kit.Choice("dtype", "dtype of A and B", ("float16", "int8", "float32"), "float16"),
        kit.Choice(
            "device", "device", [each.name for each in list_devices().devices if isinstance(each, Gpu)], "RTX 4090"
        ),
        kit.Toggle("staged", "C goes through shared memory", True),
    ),
    draw=_draw,
    python=lambda **knobs: _question(**knobs).python(),
    command=lambda **knobs: _question(**knobs).command(),
    presets={
        "One stage too many": {"num_stages": 4},
        "The same on an H100": {"num_stages": 4, "device": "H100 SXM"},
        "C_s decides": {"block_N": 256, "block_K": 32, "num_stages": 2},
    },
)
