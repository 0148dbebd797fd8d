"""Which instruction a copy becomes: the way that the tile takes, and how its rows lie in memory."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from tilemodel.api.copy.lowering import CopyLowering, lower_copy
from tilemodel.core.markup import Markup, join, tag
from tilemodel.core.sizes import format_shape
from tilemodel.explorers import kit
from tilemodel.explorers.kit import Choice, Explorer, Number, Slider, Toggle, palette, svg
from tilemodel.hardware import get_dtype
from tilemodel.models.copy.rules import ROUTES

_MEMORIES = {
    "global": "global memory",
    "shared": "shared memory",
    "fragment": "fragment (registers)",
    "tmem": "tensor memory",
}
_BOX_HEIGHT = 24
_GAP = 52
_MUTED_TEXT = 0.7  # the least opacity that keeps a contrast of 4.5
_SHOWN_ROWS = 5
_SHOWN_BYTES = 64
_ROW_PITCH = 17
_ROWS_LEFT = 48
_DASHES = "4 3"


class _Arrow(NamedTuple):
    """A way between the memory `upper` and the next one down."""

    upper: str
    x: int
    heads: str  # "down", "up" or "both"
    names: tuple[str, ...]
    needs: str


_ARROWS = (
    _Arrow("global", 12, "both", ("Normal",), "any GPU"),
    _Arrow("global", 96, "down", ("CPAsync",), "sm_80 on"),
    _Arrow("global", 186, "down", ("BulkLoad", "BulkLoad1D"), "sm_90 on"),
    _Arrow("global", 296, "up", ("BulkStore", "BulkStore1D"), "sm_90 on"),
    _Arrow("shared", 12, "both", ("Normal",), "any GPU"),
    _Arrow("shared", 186, "down", ("LDSM",), "sm_75 on"),
    _Arrow("shared", 296, "up", ("STSM",), "sm_90 on"),
    _Arrow("fragment", 186, "down", ("TMemStore",), "sm_100 to 110"),
    _Arrow("fragment", 296, "up", ("TMemLoad",), "sm_100 to 110"),
)


def _draw_arrow(arrow: _Arrow, top: float, copy: CopyLowering | None) -> Markup:
    """Green if it is emitted, red and dashed if it is only selected, and faint if it has no part in the copy."""
    is_here = copy is not None and arrow.upper == min(
        (copy.arguments["src"], copy.arguments["dst"]), key=list(_MEMORIES).index
    )
    emitted = copy is not None and is_here and copy.instruction in arrow.names
    lost = copy is not None and is_here and not emitted and copy.selected in arrow.names
    colour = palette.GREEN if emitted else palette.RED if lost else "currentColor"
    x, high, low = arrow.x, top + 3, top + _GAP - 3
    width, dashes = 3 if emitted or lost else 1.5, _DASHES if lost else None
    parts = [svg.line(x, high + 4, x, low - 4, colour=colour, stroke_width=width, stroke_dasharray=dashes)]
    for heads, tip, base in (("down", low, low - 9), ("up", high, high + 9)):
        if arrow.heads in (heads, "both"):
            parts.append(tag("path", d=f"M{x} {tip}L{x - 5} {base}H{x + 5}z", fill=colour))
    is_faint = not (copy is None or emitted or lost)
    first, labels = top + _GAP / 2 - 7 * len(arrow.names), []
    for index, name in enumerate((*arrow.names, arrow.needs)):
        weight = 700 if copy and emitted and name == copy.instruction else None
        opacity = _MUTED_TEXT if is_faint or name == arrow.needs else None
        labels.append(svg.label(x + 9, first + 14 * index, name, font_weight=weight, opacity=opacity))
    return join(tag("g", parts, opacity=0.3 if is_faint else None), labels)


def route_map(copy: CopyLowering | None = None) -> Markup:
    """The four memories and the ten instructions between them, with the one that `copy` takes lit."""
    tops = {scope: index * (_BOX_HEIGHT + _GAP) for index, scope in enumerate(_MEMORIES)}
    ends = (copy.arguments["src"], copy.arguments["dst"]) if copy else tuple(_MEMORIES)
    boxes = (
        svg.box(1, tops[scope] + 1, svg.WIDTH - 2, _BOX_HEIGHT - 2, palette.SKY if scope in ends else None, name, rx=4)
        for scope, name in _MEMORIES.items()
    )
    arrows = (_draw_arrow(arrow, tops[arrow.upper] + _BOX_HEIGHT, copy) for arrow in _ARROWS)
    alt = "Four memories, with an arrow for each copy instruction." + (
        f" This copy: {copy.instruction}." if copy else ""
    )
    return svg.picture(tops["tmem"] + _BOX_HEIGHT, boxes, arrows, alt=alt)


def _pieces(copy: CopyLowering, element_bytes: int, row_bytes: int) -> tuple[int, str]:
    """The bytes that one instruction moves, as far as the picture shows, and their colour."""
    if copy.cp_async_bytes:
        return copy.cp_async_bytes, palette.ORANGE
    if copy.instruction.startswith("Bulk"):
        return row_bytes, palette.GREEN
    return element_bytes if copy.selected == "CPAsync" else row_bytes, palette.GREY


def _draw_rows(copy: CopyLowering, rows: int) -> Iterator[Markup]:
    given = copy.arguments
    element_bytes = get_dtype(given["dtype" if given["src"] == "global" else "dst_dtype"]).bytes_for(1)
    row_bytes, scale = given["tile"][-1] * element_bytes, (svg.WIDTH - _ROWS_LEFT - 2) / _SHOWN_BYTES
    piece, colour = _pieces(copy, element_bytes, row_bytes)
    for row in range(rows):
        start, top = (row * given["strides"][0] + given["col_offset"]) * element_bytes % 16, 2 + row * _ROW_PITCH
        end = min(start + row_bytes, _SHOWN_BYTES)
        yield svg.label(_ROWS_LEFT - 6, top + 7, f"row {row}", anchor="end")
        for first in range(start, end, piece):
            yield svg.box(_ROWS_LEFT + first * scale + 0.7, top, min(piece, end - first) * scale - 1.4, 14, colour)
    for boundary in range(0, _SHOWN_BYTES + 1, 16):
        x, bottom = _ROWS_LEFT + boundary * scale, rows * _ROW_PITCH + 4
        yield svg.line(x, 0, x, bottom, stroke_dasharray=_DASHES)
        is_last = boundary == _SHOWN_BYTES
        yield svg.label(
            x, bottom + 9, f"{boundary} bytes" if is_last else boundary, anchor="end" if is_last else "middle"
        )


def row_alignment(copy: CopyLowering, rows: int = _SHOWN_ROWS, title: str = "") -> Markup:
    """Where the tile's first rows start against the 16-byte boundaries of global memory, cut as they are moved."""
    rows, top = min(rows, copy.arguments["tile"][0]), _ROW_PITCH if title else 0
    return svg.picture(
        top + rows * _ROW_PITCH + 22,
        title and svg.label(_ROWS_LEFT, 7, title, font_weight=600),
        tag("g", _draw_rows(copy, rows), transform=f"translate(0 {top})"),
        alt=f"The start of the tile's first {rows} rows against 16-byte boundaries. {copy.reason}",
    )


_WAYS = ("global shared", "shared global", "shared fragment", "fragment shared", "tmem fragment", "fragment tmem")
# What each entry of the two menus adds to the call.
_HINTS: dict[str, dict[str, Any]] = {
    "none": {},
    "T.tma_copy": {"op": "tma_copy"},
    "T.async_copy": {"op": "async_copy"},
    "prefer tma": {"prefer_instruction": "tma"},
    "prefer cp_async": {"prefer_instruction": "cp_async"},
    "prefer sync": {"prefer_instruction": "sync"},
    "disable_tma": {"disable_tma": True},
    "cluster_mask": {"cluster_mask": 3},
}
_CONFIGS: dict[str, dict[str, Any]] = {
    "none": {},
    "disable_warp_specialized": {"disable_warp_specialized": True},
    "disable_tma_lower": {"disable_tma_lower": True},
    "enable_async_copy=False": {"enable_async_copy": False},
}
_TENSOR_ROWS = 4096
_OPENINGS = {route.asks.text for route in ROUTES if route.asks}  # one that fails only says that a route is not ours


def _keywords(
    way: str, rows: int, columns: int, width: int, stages: int, hint: str, config: str, **plain: Any
) -> dict[str, Any]:
    src, dst = way.split()
    keywords: dict[str, Any] = {"tile": (rows, columns), "src": src, "dst": dst, **plain}
    if src in ("fragment", "tmem") and plain["gemm"]:  # the tile is an accumulator
        keywords |= {"dtype": "float32"} | ({"dst_dtype": plain["dtype"]} if dst == "shared" else {})
    if "global" in way:
        keywords |= {"tensor": (_TENSOR_ROWS, width), "num_stages": stages}
    return keywords | _HINTS[hint] | _CONFIGS[config]


def _draw(**knobs: Any) -> Markup:
    copy = lower_copy(**_keywords(**knobs))
    is_flawed = any(finding.severity == "warning" for finding in copy.findings)
    tone: kit.Tone = "bad" if not copy.works else "warn" if is_flawed or copy.selected != copy.instruction else "good"
    figures = {
        "selected": copy.selected,
        "emitted": copy.instruction if copy.works else None,
        "threads launched": copy.launch_threads,
        "bytes per cp.async": copy.cp_async_bytes,
    }
    tested = dict.fromkeys(replace(check, source="", compiler_pass="") for check in copy.checks)
    path = (check for check in tested if check.holds or check.condition not in _OPENINGS)
    rows = copy.arguments["tensor"] and join(
        kit.note("Where the tile's first rows start in the tensor. Dashed lines are 16 bytes apart."),
        row_alignment(copy),
    )
    return join(
        kit.verdict(
            tone, copy.instruction if copy.works else "The compiler refuses this kernel", copy.reason * copy.works
        ),
        kit.facts(figures),
        kit.finding_list(copy.findings),
        kit.columns(join(route_map(copy), rows), kit.decision_path(path, copy.instruction)),
    )


def _command(**knobs: Any) -> str:
    flags = _keywords(**knobs)
    shapes = {name: format_shape(flags[name]) for name in ("tile", "tensor") if name in flags}
    no_async_copy = not flags.pop("enable_async_copy", True)
    return kit.command_line("copy", **flags | shapes, no_async_copy=no_async_copy)


EXPLORER = Explorer(
    name="copy",
    title="Which instruction moves this tile?",
    knobs=[
        Choice("target", "target", ("sm_75", "sm_80", "sm_90a", "sm_100a", "sm_120"), "sm_90a"),
        Choice("way", "copy", {way: way.replace(" ", " to ") for way in _WAYS}, _WAYS[0]),
        Slider("rows", "tile rows", (1, 8, 16, 32, 64, 128, 256), 128),
        Slider("columns", "tile columns", (4, 8, 16, 30, 32, 64, 128, 256, 320), 64),
        Number("width", "tensor columns", 4096),
        Choice("dtype", "dtype", ("float16", "bfloat16", "float32", "int8", "float8_e4m3fn"), "float16"),
        Slider("stages", "num_stages", range(5), 3),
        Toggle("gemm", "a T.gemm uses the tile", True),
        Choice("hint", "asked for on the call", tuple(_HINTS), "none"),
        Choice("config", "pass config", tuple(_CONFIGS), "none"),
    ],
    draw=_draw,
    python=lambda **knobs: kit.python_call("lower_copy", **_keywords(**knobs)),
    command=_command,
    presets={
        "Four columns short": {"width": 4092},
        "An odd stride": {"width": 4095},
        "Whole rows": {"width": 64, "gemm": False},
        "An accumulator leaves": {"way": "fragment shared", "columns": 128},
        "Asking, and refused": {"width": 4092, "hint": "T.tma_copy"},
    },
)
