"""The figures of "Choosing a tile"."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from tilemodel.api.kernel.timing import KernelTime
from tilemodel.explorers.kit import palette
from tilemodel.hardware import Gpu
from tilemodel.notebook.plots import INK, figure
from tilemodel.tuning.estimate import TimeEstimate

_LINE_STYLES = ("-", "--", "-.", ":")
_MARKERS = {"GEMM": "o", "attention": "^"}
_MAIN_COSTS = ("tensor cores", "arithmetic", "special functions", "shared memory", "L2", "DRAM", "latency")


def costs_along(
    values: Sequence[int], estimates: Sequence[TimeEstimate], costs: Sequence[str], *, label: str
) -> Figure:
    """The time, and some of the costs that make it up, as one setting varies."""
    drawn, axes = figure(2.9)
    marker = "o" if len(values) < 10 else ""
    axes.plot(values, [each.time_us for each in estimates], color=INK, linewidth=2.2, marker=marker, label="the time")
    for cost, style in zip(costs, _LINE_STYLES, strict=False):
        axes.plot(values, [each.costs_us[cost] for each in estimates], style, linewidth=1.6, label=f"{cost} alone")
    axes.set(xlabel=label, ylabel="estimate (µs)")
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
        axes.bar_label(bars, fmt="{:.1f}%", padding=3, fontsize=9)
    axes.set_yticks(range(len(rules)), list(rules.values()))
    axes.set(xlabel="first pick slower than the best (%)")
    axes.margins(x=0.1)
    axes.invert_yaxis()
    axes.legend(loc="lower right")
    return drawn


def rooflines(points: Mapping[Gpu, Sequence[tuple[str, float, float]]]) -> Figure:
    """Each GPU's roofline. A point is a kernel's family, its operations for each byte, and its TFLOPS."""
    drawn, axes = figure(3.2)
    for index, (gpu, kernels) in enumerate(points.items()):
        colour, peak, slope = palette.series_colour(index), gpu.fp16_tflops or 0, (gpu.memory_gb_per_s or 0) / 1000
        axes.plot([50, peak / slope, 3000], [50 * slope, peak, peak], color=colour, linewidth=2, label=gpu.name)
        for family, intensity, tflops in kernels:
            axes.plot(intensity, tflops, _MARKERS[family], color=colour)
    for family, marker in _MARKERS.items():
        axes.plot([], [], marker, color=INK, label=family)
    axes.set(xscale="log", yscale="log", xlabel="operations for each byte of DRAM", ylabel="TFLOPS")
    axes.set_xticks([50, 100, 200, 500, 1000, 2000])
    axes.set_yticks([50, 100, 200, 500, 1000])
    axes.minorticks_off()
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter("{x:,.0f}")
    axes.grid()
    drawn.legend(loc="outside upper center", ncols=4)
    return drawn


def cost_bars(times: Mapping[str, KernelTime]) -> Figure:
    """Each kernel's main costs, as shares of its time."""
    drawn, axes = figure(3.1)
    for index, (name, time) in enumerate(times.items()):
        percents = [100 * time.costs_us[cost] / time.time_us for cost in _MAIN_COSTS]
        places = [row + 0.38 * index - 0.19 for row in range(len(_MAIN_COSTS))]
        axes.barh(places, percents, 0.36, label=name, color=palette.series_colour(index))
    axes.set_yticks(range(len(_MAIN_COSTS)), _MAIN_COSTS)
    axes.set(xlabel="the cost alone, as a share of the time (%)", xlim=(0, 100))
    axes.invert_yaxis()
    axes.legend(loc="lower right")
    return drawn
