"""Figures for the chapter on Ascend."""

from collections.abc import Mapping, Sequence
from math import atan2, degrees

from matplotlib.figure import Figure

from tilemodel import AscendEnvelope, AscendSchedule
from tilemodel.core.markup import Markup, join, tag
from tilemodel.core.sizes import format_bytes
from tilemodel.explorers.ascend import timeline
from tilemodel.explorers.kit import heading, palette, svg
from tilemodel.notebook.plots import INK, figure

_BOX_HEIGHT = 38
# Left, top and width.
_STORAGES = {"L1": (0, 78, 150), "L0A": (0, 156, 72), "L0B": (78, 156, 72), "L0C": (0, 234, 150), "UB": (250, 156, 150)}
# Each pipe's arrow, and where its name stands.
_PIPES = (
    ("MTE2", (75, 38, 75, 78), (83, 58)),
    ("MTE1", (75, 116, 75, 156), (83, 136)),
    ("Cube: T.gemm", (45, 194, 45, 234), (53, 214)),
    ("FixPipe", (150, 258, 300, 194), (228, 240)),
    ("FixPipe", (150, 242, 205, 38), (197, 96)),
    ("MTE2", (290, 38, 290, 156), (296, 70)),
    ("MTE3", (350, 156, 350, 38), (356, 124)),
    ("", (345, 194, 345, 234), (0, 0)),
    ("", (365, 234, 365, 194), (0, 0)),
)


def _arrow(x1: int, y1: int, x2: int, y2: int) -> Markup:
    turn = f"translate({x2} {y2}) rotate({degrees(atan2(y2 - y1, x2 - x1)):.0f})"
    return join(svg.line(x1, y1, x2, y2), tag("path", d="M0 0L-8 -3.5V3.5Z", transform=turn))


def core_diagram(capacity_bytes: Mapping[str, int]) -> Markup:
    """The storages of one core, and the pipes that move tiles between them."""
    parts = [
        svg.box(0, 0, svg.WIDTH, _BOX_HEIGHT, palette.GREY, "global memory (GM)"),
        svg.box(320, 234, 80, _BOX_HEIGHT, None, "Vector"),
    ]
    for name, (left, top, width) in _STORAGES.items():
        middle, colour = left + width / 2, palette.ORANGE if name == "UB" else palette.SKY
        parts += [
            svg.box(left, top, width, _BOX_HEIGHT, colour),
            svg.label(middle, top + 12, name, anchor="middle", fill="#000000", font_weight=600),
            svg.label(middle, top + 27, format_bytes(capacity_bytes[name]), anchor="middle", fill="#000000"),
        ]
    for name, ends, (x, y) in _PIPES:
        parts.append(join(_arrow(*ends), name and svg.label(x, y, name)))
    alt = "Tiles go from global memory through L1 and L0A or L0B to the Cube, and from L0C out, directly or by the UB."
    return svg.picture(234 + _BOX_HEIGHT + 2, parts, alt=alt)


def crossover(envelopes: Sequence[AscendEnvelope], crossover_side: float) -> Figure:
    """The cycles for which the loads and the Cube are busy, against the side of a square tile."""
    made, axes = figure(2.9)
    sides = [envelope.tile[0] for envelope in envelopes]
    for pipe, style, colour in (("MTE2", "--", palette.ORANGE), ("Cube", "-", palette.BLUE)):
        cycles = [envelope.ii_cycles[pipe] for envelope in envelopes]
        axes.plot(sides, cycles, style, lw=2, color=colour)
        axes.text(sides[-1] + 5, cycles[-1], pipe, va="center", fontweight="bold")
    axes.axvline(crossover_side, color=INK, lw=0.6)
    for text, offset, side in (("MTE2 is busier", -6, "right"), ("the Cube is busier", 6, "left")):
        axes.text(crossover_side + offset, 0.93, text, transform=axes.get_xaxis_transform(), ha=side)
    axes.set(xlabel="block_M = block_N", ylabel="cycles a step", xlim=(0, sides[-1] + 45), ylim=(0, None))
    return made


def timelines(schedules: Sequence[AscendSchedule], horizon_cycles: int) -> Markup:
    """Several loops' timelines on one scale, each under its stages and its II."""
    return join(
        join(
            heading(f"`num_stages={schedule.num_stages}`: II = {schedule.ii_cycles}"),
            timeline(schedule, horizon_cycles=horizon_cycles),
        )
        for schedule in schedules
    )


def floors_by_stages(tiles: Mapping[str, Sequence[AscendSchedule]]) -> Figure:
    """For each tile, the loop's II at one stage and up, over the three floors that it is the highest of."""
    made, panels = figure(3.2, columns=len(tiles))
    for axes, (name, schedules) in zip(panels, tiles.items(), strict=True):
        load_a, load_b, gemm = schedules[0].tasks[:3]
        stages = [schedule.num_stages for schedule in schedules]
        round_trip = load_a.ii_cycles + load_b.latency_cycles + gemm.latency_cycles
        axes.bar(stages, [each.ii_cycles for each in schedules], 0.6, color=palette.GREY, alpha=0.4, label="the II")
        axes.plot(stages, [round_trip / n for n in stages], "o-", color=palette.GREEN, label="round trip / versions")
        axes.axhline(load_a.ii_cycles + load_b.ii_cycles, ls="--", lw=2, color=palette.ORANGE, label="MTE2's work")
        axes.axhline(gemm.latency_cycles, lw=2, color=palette.BLUE, label="the GEMM's latency")
        axes.set(title=name, xlabel="num_stages", xticks=stages)
    panels[0].set_ylabel("cycles a step")
    made.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return made
