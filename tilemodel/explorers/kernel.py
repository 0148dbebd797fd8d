"""Port attention from one card to another."""

from typing import Any

from tilemodel.api.kernel.report import KernelReport
from tilemodel.core.markup import Markup, join
from tilemodel.core.report import Table
from tilemodel.explorers import kit
from tilemodel.explorers.example_question import ExampleQuestion
from tilemodel.explorers.kit import Choice, Explorer, Slider, Toggle
from tilemodel.explorers.memory_map import memory_map, verdict_html
from tilemodel.hardware.versions import DEFAULT_VERSION, VERSIONS


def _question(device: str, tilelang_version: str = DEFAULT_VERSION.name, **settings: Any) -> ExampleQuestion:
    return ExampleQuestion("example:attention", settings, device=device, tilelang_version=tilelang_version)


def lower_attention(device: str, **knobs: Any) -> KernelReport:
    """The report on the chapter's kernel, without the search for other settings."""
    return _question(device, **knobs).report()


def _draw(**knobs: Any) -> Markup:
    report = lower_attention(**knobs)
    if report.status != "ok":
        return verdict_html(report)
    shared = {buffer.name for buffer in report.buffers}
    moves = [copy for copy in report.copies if shared & {copy.source, copy.destination}]
    instructions = [
        *((loop.line, "the loop", loop.schedule) for loop in report.loops),
        *((copy.line, f"{copy.source} → {copy.destination}", copy.instruction) for copy in moves),
        *((gemm.line, "gemm", gemm.instruction) for gemm in report.gemms),
    ]
    table = Table(("line", "what", "becomes"), sorted(instructions))
    return join(verdict_html(report), memory_map(report), kit.table_html(table))


EXPLORER = Explorer(
    name="kernel",
    title="Port attention to another card",
    knobs=[
        Choice("device", "Device", ("A100", "RTX 4090", "H100", "B200", "RTX 5090"), "H100"),
        Slider("block_M", "block_M (queries)", (32, 64, 128, 256), 128),
        Slider("block_N", "block_N (keys)", (16, 32, 64, 128, 256), 128),
        Slider("num_stages", "num_stages", (0, 1, 2, 3, 4), 2),
        Slider("threads", "threads", (64, 128, 256, 512), 256),
        Choice("tilelang_version", "TileLang", [version.name for version in VERSIONS], DEFAULT_VERSION.name),
        Toggle("causal", "causal", True),
    ],
    draw=_draw,
    python=lambda **knobs: _question(**knobs).python(),
    command=lambda **knobs: _question(**knobs).command(),
    presets={
        "Move it as it is": {"device": "RTX 4090"},
        "One stage": {"device": "RTX 4090", "num_stages": 1},
        "Halve the tile": {"device": "RTX 4090", "num_stages": 1, "block_M": 64, "block_N": 64},
        "Halve the threads": {"device": "RTX 4090", "num_stages": 1, "threads": 128},
    },
)
