"""The figures of "Choosing a tile"."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from tilemodel.explorers.kit import palette
from tilemodel.notebook.plots import INK, figure
from tilemodel.tuning.estimate import TimeEstimate

_LINE_STYLES = ("-", "--", "-.", ":")


def costs_along(
    values: Sequence[int], estimates: Sequence[TimeEstimate], costs: Sequence[str], *, label: str, log: bool = False
) -> Figure:
    """The time, and some of the costs that make it up, as one setting varies."""
    drawn, axes = figure(2.9)
    marker = "o" if len(values) < 10 else ""
    axes.plot(values, [each.time_us for each in estimates], color=INK, linewidth=2.2, marker=marker, label="the time")
    for cost, style in zip(costs, _LINE_STYLES, strict=False):
        axes.plot(values, [each.costs_us[cost] for each in estimates], style, linewidth=1.6, label=f"{cost} alone")
    axes.set(xlabel=label, ylabel="estimate (µs)")
    if log:
        axes.set_xscale("log", base=4)
        axes.set_yscale("log")
        axes.minorticks_off()
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_formatter("{x:,.0f}")
    else:
        axes.set_ylim(bottom=0)
    if marker:
        axes.set_xticks(values)
    axes.grid(axis="y")
    drawn.legend(loc="outside upper center", ncols=2)
    return drawn


def regret_bars(gpus: Mapping[str, Any], rules: Mapping[str, str]) -> Figure:
    """How much slower each rule's first pick is than the best configuration. `rules` gives each key's label."""
    drawn, axes = figure(3.1)
    for index, (name, summary) in enumerate(gpus.items()):
        percents = [100 * (summary["regret"][rule]["first_pick"] - 1) for rule in rules]
        places = [row + 0.38 * index - 0.19 for row in range(len(rules))]
        bars = axes.barh(places, percents, 0.36, label=name, color=palette.series_colour(index))
        axes.bar_label(bars, fmt="{:.0f}%", padding=3, fontsize=8)
    axes.set_yticks(range(len(rules)), list(rules.values()))
    axes.set(xlabel="first pick slower than the best (%)")
    axes.margins(x=0.1)
    axes.invert_yaxis()
    axes.legend(loc="lower right")
    return drawn
