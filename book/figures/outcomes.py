"""A grid of what the compiler does as two settings vary."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from tilemodel.explorers.kit import palette

Cell = tuple[str, str]  # the outcome, which gives the colour, and the text written on it


def draw_outcomes(
    axes: Any, rows: Mapping[str, Sequence[Cell]], columns: Sequence[object], colours: Mapping[str, str]
) -> None:
    """One coloured box for each cell, with the rows named down the left and the columns along the bottom."""
    for y, cells in enumerate(rows.values()):
        for x, (outcome, text) in enumerate(cells):
            colour = colours[outcome]
            axes.add_patch(Rectangle((x - 0.47, y - 0.45), 0.94, 0.9, facecolor=colour, linewidth=0))
            axes.text(x, y, text, ha="center", va="center", fontsize=9, color=palette.text_colour_on(colour))
    axes.set(xlim=(-0.5, len(columns) - 0.5), ylim=(len(rows) - 0.5, -0.5))
    axes.set_xticks(range(len(columns)), [str(column) for column in columns])
    axes.set_yticks(range(len(rows)), list(rows))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def add_key(drawn: Figure, colours: Mapping[str, str]) -> None:
    """What each colour stands for, under the figure."""
    patches = [Patch(facecolor=colour, linewidth=0, label=name) for name, colour in colours.items()]
    drawn.legend(handles=patches, loc="outside lower center", ncols=len(patches), handlelength=1, columnspacing=1.2)
