"""The adviser's pick for a shape on a device, what bounds it, and how the other tiles compare."""

from dataclasses import replace
from typing import Any

from tilemodel.core.markup import Markup, join
from tilemodel.core.sizes import format_shape
from tilemodel.explorers import kit
from tilemodel.explorers.kit import palette, svg
from tilemodel.hardware import Gpu, list_devices
from tilemodel.tuning.advice import Advice, advise
from tilemodel.tuning.estimate import TimeEstimate
from tilemodel.tuning.search import SIDES

_LISTED, _MAPPED = 5, 16  # to time every tile would take twice as long
_CELL_WIDTH, _CELL_HEIGHT, _LEFT, _TOP = 66, 26, 66, 36
# Each colour, and the slowest time that gets it, as a multiple of the best.
_GRADES = {"within 5%": (palette.BLUE, 1.05), "within 25%": (palette.SKY, 1.25)}


def cost_bars(estimate: TimeEstimate) -> Markup:
    """What the GEMM would take if each cost were the only one."""
    costs = {name: cost_us for name, cost_us in estimate.costs_us.items() if cost_us}
    rows = {
        name: [svg.Segment("", cost_us, palette.ORANGE if name == estimate.bound else palette.BLUE)]
        for name, cost_us in costs.items()
    }
    alt = f"Each cost alone. The largest is {estimate.bound}."
    return svg.bars(rows, alt=alt, describe="{:,.1f} µs".format, limits={"all together": estimate.time_us})


def _tile_grid(advice: Advice) -> Markup:
    """The best time of each block_M and block_N that was advised, over the best of all."""
    ratios: dict[tuple[int, int], float] = {}
    for each in advice.configs:
        ratios.setdefault((each.config["block_M"], each.config["block_N"]), each.time_us / advice.configs[0].time_us)
    rows = sorted({block_m for block_m, _ in ratios})
    parts = [
        svg.label(_LEFT + _CELL_WIDTH * len(SIDES) / 2, 8, "block_N", anchor="middle"),
        svg.label(0, 26, "block_M"),
    ]
    for column, block_n in enumerate(SIDES):
        x = _LEFT + column * _CELL_WIDTH
        parts.append(svg.label(x + _CELL_WIDTH / 2, 26, block_n, anchor="middle"))
        for row, block_m in enumerate(rows):
            if ratio := ratios.get((block_m, block_n)):
                fill = next((colour for colour, most in _GRADES.values() if ratio <= most), None)
                parts.append(
                    svg.box(x, _TOP + row * _CELL_HEIGHT, _CELL_WIDTH - 2, _CELL_HEIGHT - 2, fill, f"{ratio:.2f}")
                )
    parts += [
        svg.label(_LEFT - 10, _TOP + row * _CELL_HEIGHT + 12, side, anchor="end") for row, side in enumerate(rows)
    ]
    picture = svg.picture(_TOP + len(rows) * _CELL_HEIGHT, parts, alt="The best tiles' times, over the first.")
    return join(picture, kit.legend({label: colour for label, (colour, _) in _GRADES.items()}))


def _draw(**knobs: Any) -> Markup:
    mapped = advise(**knobs, top=_MAPPED)
    advice = replace(mapped, configs=mapped.configs[:_LISTED])
    if not advice.configs:
        return kit.verdict("bad", "No tile works", advice.reason)
    best = advice.configs[0]
    *tile, stages, threads = best.config.values()
    return join(
        kit.verdict(
            "good" if advice.calibrated and not best.extrapolated else "warn",
            f"{format_shape(tile)}, {stages} stages, {threads} threads: about {best.time_us:,.1f} µs",
            advice.reason,
        ),
        kit.table_html(advice.table(), lit_rows=[0]),
        kit.columns(
            join(kit.heading("Each cost of the first, alone"), cost_bars(best)),
            join(kit.heading("The best tiles' times, over the first"), _tile_grid(mapped)),
        ),
        kit.note(" ".join(advice.notes)),
    )


EXPLORER = kit.Explorer(
    name="tuning",
    title="Which tile should be fastest?",
    knobs=(
        kit.Number("m", "M", 1000),
        kit.Number("n", "N", 8192),
        kit.Number("k", "K", 8192),
        kit.Choice("dtype", "dtype", ("bfloat16", "float16", "float8_e4m3fn", "int8"), "bfloat16"),
        kit.Choice(
            "device", "device", [each.name for each in list_devices().devices if isinstance(each, Gpu)], "H100 SXM"
        ),
        kit.Toggle("trans_b", "B is stored (N, K)", True),
    ),
    draw=_draw,
    python=lambda **knobs: kit.python_call("advise", **knobs),
    command=lambda **knobs: kit.command_line("advise", **knobs),
    presets={
        "One token": {"m": 1},
        "Too few blocks": {"m": 256, "n": 1024},
        "Odd K": {"k": 8191},
        "RTX 4090": {"device": "RTX 4090"},
    },
    adjustments=("RTX 4090",),
)
