"""The copy chapter's sketches: who waits for a load, and how threads share a tile."""

from collections.abc import Iterable, Mapping

from matplotlib.figure import Figure

from tilemodel import CopyLowering
from tilemodel.core.markup import Markup, join
from tilemodel.explorers.copy import row_alignment
from tilemodel.explorers.kit import palette, svg
from tilemodel.notebook.plots import figure

from .outcomes import add_key

_STEPS = 4
# Lengths in a sketch, not measurements: a load takes as long as the work, and asking for it a fifth of that.
_LOAD = _WORK = 1.0
_ASK = 0.2
_COLOURS = {"load": palette.ORANGE, "ask for a load": palette.PURPLE, "compute": palette.BLUE}

Span = tuple[str, int, float, float]  # what is done, for which step, from when, and for how long


def _lanes() -> dict[str, dict[str, list[Span]]]:
    steps, period = range(_STEPS), _WORK + _ASK

    def each(kind: str, first: float, every: float, length: float) -> list[Span]:
        return [(kind, step, first + step * every, length) for step in steps]

    return {
        "Normal": {
            "your threads": each("load", 0, _LOAD + _WORK, _LOAD) + each("compute", _LOAD, _LOAD + _WORK, _WORK)
        },
        "CPAsync": {
            "in flight": each("load", _ASK, period, _LOAD),
            "your threads": each("ask for a load", 0, period, _ASK) + each("compute", period + _ASK, period, _WORK),
        },
        "BulkLoad": {
            "producer": each("ask for a load", 0, _LOAD, _ASK / 2),
            "TMA": each("load", _ASK / 2, _LOAD, _LOAD),
            "your threads": each("compute", _ASK / 2 + _LOAD, _WORK, _WORK),
        },
    }


def who_waits() -> Figure:
    """Four steps of a loop under each of the three kinds of load."""
    sketches = _lanes()
    drawn, panels = figure(3.3, len(sketches), sharex=True, height_ratios=[len(lanes) for lanes in sketches.values()])
    for axes, (title, lanes) in zip(panels, sketches.items(), strict=True):
        for y, spans in enumerate(lanes.values()):
            for kind, step, start, length in spans:
                axes.barh(y, length - 0.03, left=start, height=0.8, color=_COLOURS[kind])
                if length > _ASK:
                    ink = palette.text_colour_on(_COLOURS[kind])
                    axes.text(start + length / 2, y, f"k={step}", ha="center", va="center", fontsize=9, color=ink)
        axes.set(title=title, xticks=[], ylim=(len(lanes) - 0.5, -0.5))
        axes.set_yticks(range(len(lanes)), list(lanes))
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
    panels[-1].set_xlabel("time (a sketch, not to scale) →")
    add_key(drawn, _COLOURS)
    return drawn


def stacked_rows(by_width: Mapping[int, CopyLowering]) -> Markup:
    """Where a tile's first rows start, for tensors of each width."""
    return join(row_alignment(copy, 4, f"{width:,} columns: {copy.instruction}") for width, copy in by_width.items())


def idle_threads(elements: int, threads: int, widths: Iterable[int]) -> Markup:
    """For each vector width, the rounds in which the threads copy a tile, and the threads that the last leaves idle."""
    rows = {}
    for width in widths:
        rounds, busy = divmod(elements // width, threads)
        segments = [svg.Segment(f"{threads} busy", threads, palette.BLUE)] * rounds
        if busy:
            segments.append(svg.Segment(f"{busy} busy", busy, palette.BLUE))
            segments.append(svg.Segment(f"{threads - busy} idle", threads - busy, palette.GREY))
        rows[f"width {width}"] = segments
    return svg.bars(
        rows,
        alt=f"How {threads} threads share {elements} elements at each vector width.",
        describe=lambda turns: f"{turns / threads:g} round{'s' * (turns > threads)}",
    )
