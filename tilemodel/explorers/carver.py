"""Which tile carver picks for a matmul: a map of the tiles that it scored, and the waves of the best few."""

from collections.abc import Iterator, Sequence
from math import inf, log

from tilemodel.api.carver.carve import carve
from tilemodel.api.carver.ranking import CarverHint, CarverRanking, TileScore
from tilemodel.core.markup import Markup, join, tag
from tilemodel.core.report import Table
from tilemodel.core.sizes import KIB, format_bytes, format_shape
from tilemodel.explorers import kit
from tilemodel.explorers.kit import Choice, Explorer, Number, Slider, palette, svg
from tilemodel.models.carver.problem import Sides, restore_unit_axes

_HINTS_SHOWN = 5
_MOST_SIDES = 10  # along each axis of the map, so that a cell has room for its number
_MAP_LEFT, _MAP_TOP, _CELL_HEIGHT = 62, 36, 23
_MOST_WAVES_DRAWN = 40
_WAVE_HEIGHT, _WAVE_PITCH = 24, 50
_PREFIXES = ("", *"kMGTPEZYRQ")
_TINT = 0.45  # the opacity of all but the hints, at most
_LEGEND = {
    "ranked later: priority ÷ the first hint's": palette.SKY,
    "dropped: no warps divide it": palette.PURPLE,
    "no tensor-core shape": palette.GREY,
    "over a cap": palette.RED,
}


def _block(ranking: CarverRanking, sides: Sides) -> Sides:
    """(block_M, block_N), even where carver has dropped an axis of extent 1."""
    extents = ranking.problem.extents("S")
    return sides if len(sides) == len(extents) else restore_unit_axes(sides, extents)


def _cells(ranking: CarverRanking) -> dict[Sides, TileScore]:
    """One score for each output tile: the textbook model has one for each block_K, of which the first is the best."""
    return {_block(ranking, sides): tile for sides, tile in {t.block: t for t in reversed(ranking.tiles)}.items()}


def _nearest_sides(sides: set[int], wanted: Sequence[int]) -> list[int]:
    nearest = sorted(sides, key=lambda side: (side not in wanted, abs(log(side / wanted[0])), side))
    return sorted(nearest[:_MOST_SIDES])


def _cell(
    tile: TileScore, rank: int | None, best_priority: float, reached_priority: float
) -> tuple[str, float, str, str]:
    """Its colour, opacity, text and tooltip."""
    if tile.priority is None:
        return palette.RED, _TINT, "×", "over the cap on " + ("shared memory" if tile.limit == "smem" else "registers")
    tip = f"{tile.traffic_bytes:,.0f} bytes x {tile.waves:,} waves"
    if rank:
        return palette.ORANGE, 1, f"#{rank}", tip
    if not tile.shape_valid:
        return palette.GREY, 0.25, "", tip
    if tile.priority < reached_priority:  # carver came to it, and made no hint
        return palette.PURPLE, _TINT, "–", f"{tip}, but no number of warps divides it"
    ratio = tile.priority / best_priority
    text = f"{ratio:.1f}" if ratio < 9.95 else f"{ratio:.0f}" if ratio < 99.5 else "99+"
    return palette.SKY, round(0.1 + (_TINT - 0.1) / max(ratio, 1), 2), text, tip


def tile_map(ranking: CarverRanking) -> Markup:
    """The tiles that were scored around the first hint, block_M down and block_N across."""
    if not (cells := _cells(ranking)):
        return Markup()
    ranks: dict[Sides, int] = {}
    for rank, hint in enumerate(ranking.hints, start=1):
        ranks.setdefault(_block(ranking, hint.block), rank)
    priorities = [hint.score.priority or 1 for hint in ranking.hints]
    reached = priorities[-1] if len(priorities) >= _HINTS_SHOWN else inf
    centres = list(ranks) or [(32, 32)]
    rows, columns = (_nearest_sides({b[axis] for b in cells}, [b[axis] for b in centres]) for axis in (0, 1))
    width, height = (svg.WIDTH - _MAP_LEFT) / len(columns), len(rows) * _CELL_HEIGHT
    parts = [
        svg.label((_MAP_LEFT + svg.WIDTH) / 2, 8, "block_N", anchor="middle"),
        svg.label(
            0, 0, "block_M", anchor="middle", transform=f"translate(8 {_MAP_TOP + max(height, 50) / 2}) rotate(-90)"
        ),
    ]
    for across, n in enumerate(columns):
        parts.append(svg.label(_MAP_LEFT + (across + 0.5) * width, _MAP_TOP - 10, n, anchor="middle", font_size=11))
    for down, m in enumerate(rows):
        y = _MAP_TOP + down * _CELL_HEIGHT
        parts.append(svg.label(_MAP_LEFT - 5, y + _CELL_HEIGHT / 2, m, anchor="end", font_size=11))
        for across, n in enumerate(columns):
            if tile := cells.get((m, n)):
                colour, opacity, text, tip = _cell(tile, ranks.get((m, n)), min(priorities, default=1), reached)
                x, ink = _MAP_LEFT + across * width, "#000000" if (m, n) in ranks else None
                parts.append(
                    svg.box(x, y, width - 1.5, _CELL_HEIGHT - 1.5, colour, tip=f"{m}x{n}: {tip}", opacity=opacity)
                )
                parts.append(
                    svg.label(x + width / 2, y + _CELL_HEIGHT / 2, text, anchor="middle", fill=ink, font_size=11)
                )
    alt = f"A map of the tiles that were scored. {ranking.reason}"
    tints = {label: f"{colour}{round(255 * _TINT):x}" for label, colour in _LEGEND.items()}
    legend = kit.legend({"a hint, with its rank": palette.ORANGE} | tints)
    return join(svg.picture(_MAP_TOP + max(height, 50), parts, alt=alt), legend)


def _waves(tile: TileScore, sms: int, top: float, width: float) -> Iterator[Markup]:
    waves, slots = tile.waves or 1, (tile.blocks_per_sm or 1) * sms
    last_share = ((tile.grid_blocks or 1) - (waves - 1) * slots) / slots
    if waves > _MOST_WAVES_DRAWN:
        yield svg.box(0, top, width, _WAVE_HEIGHT, palette.BLUE, f"{waves:,} waves")
        return
    pitch = width / waves
    for wave in range(waves):
        share, x = last_share if wave == waves - 1 else 1, wave * pitch
        yield svg.box(x, top, pitch * 0.97 - 0.5, _WAVE_HEIGHT, palette.GREY, opacity=0.3)
        tip = f"wave {wave + 1}: {round(share * slots):,} of {slots:,} places taken"
        yield svg.box(
            x, top + _WAVE_HEIGHT * (1 - share), pitch * 0.97 - 0.5, _WAVE_HEIGHT * share, palette.BLUE, tip=tip
        )


def _short(amount: float, unit: str = "") -> str:
    """Three digits and a decimal prefix, so that the label fits whatever the sizes are."""
    if not unit and amount < 1e6:
        return f"{amount:,}"
    power = min(int(log(max(amount * 1.0006, 1), 1000)), len(_PREFIXES) - 1)
    return f"{amount / 1000**power:.3g} {_PREFIXES[power]}{unit}"


def wave_bars(tiles: Sequence[TileScore], sms: int) -> Markup:
    """Each tile's priority as a bar: one box for each wave, as wide as the traffic and as full as the GPU is."""
    longest, parts = max(tile.priority or 1 for tile in tiles), []
    for index, tile in enumerate(tiles):
        top, name = index * _WAVE_PITCH + 20, tag("tspan", format_shape(tile.block), font_weight=600)
        sums = f": {_short(tile.traffic_bytes, 'B')} × {_short(tile.waves or 1)} = {_short(tile.priority or 0, 'B')}"
        parts.append(svg.label(0, top - 10, join(name, sums)))
        parts += _waves(tile, sms, top, (svg.WIDTH - 2) * (tile.priority or 0) / longest)
    alt = "Waves of each tile: " + "; ".join(f"{format_shape(tile.block)} takes {tile.waves}" for tile in tiles)
    return svg.picture(len(tiles) * _WAVE_PITCH, parts, alt=alt)


def _tile_name(hint: CarverHint) -> str:
    return format_shape(hint.config[side] for side in ("block_M", "block_N", "block_K"))


def _hint_table(hints: Sequence[CarverHint]) -> Table:
    rows = [
        (rank, _tile_name(hint), hint.threads, format_bytes(hint.smem_bytes), hint.gemm)
        for rank, hint in enumerate(hints, start=1)
    ]
    return Table(("#", "tile", "threads", "shared", "T.gemm"), rows)


def _arguments(cap_kib: int, **problem: object) -> dict[str, object]:
    return {**problem, "smem_cap": f"{cap_kib}KiB", "topk": _HINTS_SHOWN}


def _draw(m: int, n: int, k: int, dtype: str, device: str, cap_kib: int, policy: str) -> Markup:
    ranking = carve(m=m, n=n, k=k, dtype=dtype, device=device, smem_cap=cap_kib * KIB, policy=policy, topk=_HINTS_SHOWN)
    if not ranking.hints:
        return join(kit.verdict("bad", "There is no hint"), kit.finding_list(ranking.findings), tile_map(ranking))
    first, warned = ranking.hints[0], any(finding.severity == "warning" for finding in ranking.findings)
    headline = f"First hint: {_tile_name(first)} ({ranking.policy_class})"
    distinct = {(hint.score.traffic_bytes, hint.score.waves): hint.score for hint in reversed(ranking.hints)}
    return join(
        kit.verdict("warn" if warned else "good", headline, ranking.reason),
        tile_map(ranking),
        kit.table_html(_hint_table(ranking.hints), lit_rows=[0]),
        wave_bars(sorted(distinct.values(), key=lambda tile: tile.priority or 0)[:3], ranking.machine.sms),
        kit.note("Each box is a wave: as wide as the traffic, and as full as the GPU is. The shortest bar wins."),
        kit.finding_list(ranking.findings),
    )


EXPLORER = Explorer(
    name="carver",
    title="Which tile does carver pick?",
    knobs=[
        Number("m", "M", 4096),
        Number("n", "N", 4096),
        Number("k", "K", 4096),
        Choice("dtype", "dtype", ("float16", "bfloat16", "int8", "float8_e4m3", "float8_e4m3fn", "float32"), "float16"),
        Choice("device", "device", ("A100", "RTX 4090", "H100", "B200"), "H100"),
        Choice("policy", "search", ("auto", "default", "textbook"), "auto"),
        Slider("cap_kib", "shared cap (KiB)", (8, 16, 32, 48, 64, 99, 163, 227), 48),
    ],
    draw=_draw,
    python=lambda **knobs: kit.python_call("carve", **_arguments(**knobs)),
    command=lambda **knobs: kit.command_line("carver", **_arguments(**knobs)),
    presets={
        "All of an H100's memory": {"cap_kib": 227},
        "A small batch": {"m": 16, "n": 11008},
        "GPT-2's vocabulary": {"n": 50257, "k": 768},
        "No answer": {"m": 1000, "n": 1000, "k": 1000},
        "The textbook rule": {"policy": "textbook", "cap_kib": 227},
    },
)
