"""Which instruction a T.gemm becomes: the tile of C, with the warps and their instructions laid over it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tilemodel.api.gemm.lowering import GemmLowering, lower_gemm
from tilemodel.core.markup import Markup, join, tag
from tilemodel.core.sizes import format_shape
from tilemodel.explorers import kit
from tilemodel.explorers.kit import Choice, Explorer, Slider, Toggle, palette, svg
from tilemodel.models.gemm.rules import WARPS_PER_GROUP

_MARGIN = 18  # for the names of the sides
_MAX_HEIGHT = 200
_MIN_GRID_PITCH = 3


def _shares(gemm: GemmLowering) -> Iterator[tuple[int, int, int, int, str, str]]:
    """Each part of C that has one owner: its first row and column, its rows and columns, its colour and its name."""
    m, n = gemm.arguments["m"], gemm.arguments["n"]
    if gemm.instruction in ("refused", "fma") or gemm.warp_partition is None:
        yield 0, 0, m, n, palette.GREY, "refused" if gemm.instruction == "refused" else "no tensor cores"
    elif gemm.atom:
        covered = n - gemm.dropped_columns
        if covered:
            yield 0, 0, m, covered, palette.SKY, "computed" if gemm.dropped_columns else "whole block"
        if gemm.dropped_columns:
            yield 0, covered, m, gemm.dropped_columns, palette.RED, "no MMA"
    else:
        owner, warps = ("group", WARPS_PER_GROUP) if gemm.instruction == "wgmma" else ("warp", 1)
        down, across = gemm.warp_partition[0] // warps, gemm.warp_partition[1]
        rows, columns = m // down, n // across
        for index in range(down * across):
            chequered = index % down % 3 + 3 * (index // down % 2)  # when colours run out, neighbours still differ
            colour = palette.series_colour(index if down * across <= len(palette.SERIES) else chequered)
            yield index % down * rows, index // down * columns, rows, columns, colour, f"{owner} {index}"


def _instruction_grid(gemm: GemmLowering, left: float, top: float, scale: float) -> Markup | None:
    if gemm.shape is None or gemm.instruction == "refused":
        return None
    m, n = gemm.arguments["m"], gemm.arguments["n"]
    rows, columns = gemm.atom.rows_per_block if gemm.atom else gemm.shape[0], gemm.shape[1]
    if min(rows, columns) * scale < _MIN_GRID_PITCH:
        return None
    across = (f"M{left:.1f} {top + row * scale:.1f}h{n * scale:.1f}" for row in range(rows, m, rows))
    down = (f"M{left + column * scale:.1f} {top:.1f}v{m * scale:.1f}" for column in range(columns, n, columns))
    return tag("path", d="".join((*across, *down)), stroke="#ffffff", stroke_opacity=0.55, stroke_width=0.8)


def _draw_tile(gemm: GemmLowering, left: float, top: float, scale: float) -> Markup:
    boxes, names = [], []
    for row, column, rows, columns, colour, name in _shares(gemm):
        x, y, width, height = left + column * scale, top + row * scale, columns * scale, rows * scale
        boxes.append(svg.box(x + 0.5, y + 0.5, width - 1, height - 1, colour, tip=f"{name}: {rows}x{columns}"))
        text = next((text for text in (name, name.split()[-1]) if svg.text_width(text) < width - 2), "")
        if text and height >= svg.FONT_SIZE:
            ink = palette.text_colour_on(colour)
            across, down, length = x + width / 2, y + height / 2, svg.text_width(text)
            backing = across - length / 2, down - svg.FONT_SIZE / 2, length, svg.FONT_SIZE  # hides the grid there
            names += [svg.boxes([backing], colour), svg.label(across, down, text, anchor="middle", fill=ink)]
    return join(boxes, _instruction_grid(gemm, left, top, scale), names)


def _describe(gemm: GemmLowering) -> str:
    return ", ".join(f"{name} {rows}x{columns}" for _, _, rows, columns, _, name in _shares(gemm))


def tile_picture(gemm: GemmLowering) -> Markup:
    """The tile of C. A colour is what one warp, or one group of four, owns; a cell of the grid is one instruction."""
    m, n = gemm.arguments["m"], gemm.arguments["n"]
    scale = min((svg.WIDTH - 2 * _MARGIN) / n, _MAX_HEIGHT / m, 2.5)
    left, middle = (svg.WIDTH - n * scale) / 2, _MARGIN + m * scale / 2
    return svg.picture(
        _MARGIN + m * scale + 2,
        svg.label(svg.WIDTH / 2, 8, f"N = {n}", anchor="middle"),
        svg.label(left - 9, middle, f"M = {m}", anchor="middle", transform=f"rotate(-90 {left - 9:.1f} {middle:.1f})"),
        _draw_tile(gemm, left, _MARGIN, scale),
        alt=f"A {m}x{n} tile of C under {gemm.instruction}: {_describe(gemm)}.",
    )


def tiles_side_by_side(gemms: dict[str, GemmLowering]) -> Markup:
    """A few tiles on one scale, each under its title."""
    gap = 14
    scale = (svg.WIDTH - gap * (len(gemms) - 1)) / sum(gemm.arguments["n"] for gemm in gemms.values())
    parts, left = [], 0.0
    for title, gemm in gemms.items():
        width = gemm.arguments["n"] * scale
        parts += [
            svg.label(left + width / 2, 8, title, anchor="middle", font_weight=600),
            _draw_tile(gemm, left, _MARGIN, scale),
        ]
        left += width + gap
    height = _MARGIN + max(gemm.arguments["m"] for gemm in gemms.values()) * scale + 2
    return svg.picture(height, parts, alt=" ".join(f"{title}: {_describe(gemm)}." for title, gemm in gemms.items()))


def _headline(gemm: GemmLowering) -> str:
    if gemm.instruction == "refused":
        return "The compiler refuses this GEMM"
    return gemm.instruction if gemm.works else "It lowers, and cannot work"


def _draw(**knobs: Any) -> Markup:
    gemm = lower_gemm(**knobs)
    is_flawed = any(finding.severity == "warning" for finding in gemm.findings)
    is_repeated = any(finding.message == gemm.reason for finding in gemm.findings)
    figures = {
        "selected": gemm.selected,
        "warps, down x across": gemm.warp_partition and format_shape(gemm.warp_partition),
        "one instruction": gemm.shape and format_shape(gemm.shape),
        f"issued per {'block' if gemm.atom else 'warp'}": gemm.issues,
    }
    key = kit.note("A colour is the part of C that one warp, or one group of four, owns. A cell is one instruction.")
    path = (replace(check, source="") for check in gemm.checks)
    tone: kit.Tone = "bad" if not gemm.works else "warn" if is_flawed else "good"
    return join(
        kit.verdict(tone, _headline(gemm), "" if is_repeated else gemm.reason),
        kit.facts(figures),
        kit.finding_list(gemm.findings),
        kit.columns(join(tile_picture(gemm), key), kit.decision_path(path, gemm.instruction)),
    )


EXPLORER = Explorer(
    name="gemm",
    title="Which instruction multiplies this tile?",
    knobs=[
        Choice("target", "target", ("sm_70", "sm_75", "sm_80", "sm_89", "sm_90a", "sm_100a", "sm_120"), "sm_90a"),
        Choice("dtype", "dtype", ("float16", "bfloat16", "float32", "tfloat32", "float8_e4m3fn", "int8"), "float16"),
        Slider("m", "block_M", (8, 16, 32, 48, 64, 96, 128, 192, 256), 128),
        Slider("n", "block_N", (8, 16, 24, 32, 48, 64, 96, 128, 192, 256, 512), 128),
        Slider("k", "block_K", (8, 16, 24, 32, 64, 128), 64),
        Slider("threads", "threads", (32, 64, 96, 128, 192, 256, 384, 512), 256),
        Choice("policy", "policy", ("Square", "FullRow", "FullCol"), "Square"),
        Choice("c_scope", "C is in", {"fragment": "a fragment", "tmem": "tensor memory"}, "fragment"),
        Toggle("trans_b", "transpose_B"),
    ],
    draw=_draw,
    python=lambda **knobs: kit.python_call("lower_gemm", **knobs),
    command=lambda **knobs: kit.command_line("gemm", **knobs),
    presets={
        "The same on an A100": {"target": "sm_80"},
        "96 rows": {"m": 96},
        "fp8 misses wgmma": {"dtype": "float8_e4m3fn"},
        "Blackwell": {"target": "sm_100a", "c_scope": "tmem"},
        "Half of C is lost": {"target": "sm_100a", "c_scope": "tmem", "n": 512, "threads": 384},
    },
)
