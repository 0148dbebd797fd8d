"""Figures for the chapter on carver."""

from collections.abc import Mapping, Sequence

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from tilemodel.explorers.kit import palette
from tilemodel.notebook.plots import INK, figure

_SIDE, _GAP = 8.0, 0.7
_ROWS, _COLUMNS = 1.0, 2.0  # of the tile that is picked out
_TOP, _LEFT, _STEP = 5.0, 4.0, 0.8


def strips() -> Figure:
    """One tile of C, with the strips of A and B that its block reads, and one step along K."""
    made, axes = figure(3.7)

    def box(x: float, y: float, width: float, height: float, colour: str | None, alpha: float = 1) -> None:
        edge = "none" if colour else INK
        axes.add_patch(
            Rectangle((x, y), width, height, facecolor=colour or "none", edgecolor=edge, alpha=alpha, lw=0.6)
        )

    a_left, b_bottom = -_SIDE - _GAP, _SIDE + _GAP
    for name, x, y in (("A", a_left, 0), ("B", 0, b_bottom), ("C", 0, 0)):
        box(x, y, _SIDE, _SIDE, None)
        axes.text(x + 0.4, y + 0.5, name, fontweight="bold", fontsize=12)
    for row in range(int(_SIDE / _ROWS)):
        for column in range(int(_SIDE / _COLUMNS)):
            box(column * _COLUMNS, row * _ROWS, _COLUMNS, _ROWS, None, 0.15)
    box(a_left, _TOP, _SIDE, _ROWS, palette.BLUE, 0.35)
    box(a_left + 2 * _STEP, _TOP, _STEP, _ROWS, palette.BLUE)
    box(_LEFT, b_bottom, _COLUMNS, _SIDE, palette.ORANGE, 0.35)
    box(_LEFT, b_bottom + _SIDE - 3 * _STEP, _COLUMNS, _STEP, palette.ORANGE)
    box(_LEFT, _TOP, _COLUMNS, _ROWS, palette.GREEN)
    axes.text(a_left + _SIDE / 2, _TOP - 1, "block_M × K", ha="center")
    axes.text(_LEFT - 0.3, b_bottom + 3.5, "K ×\nblock_N", ha="right", va="center")
    axes.text(_SIDE + 0.4, _TOP + _ROWS / 2, "one block's\ntile", va="center")
    axes.text(
        a_left,
        b_bottom + _SIDE / 2,
        "Faint: all that one\nblock reads.\n\nSolid: on chip at one\ntime, block_K deep.",
        va="center",
    )
    axes.set(xlim=(a_left - 0.2, _SIDE + 5.5), ylim=(-0.2, b_bottom + _SIDE + 0.2), aspect="equal")
    axes.set_axis_off()
    return made


def staircases(sm_counts: Sequence[int], priorities: Mapping[str, Sequence[float]], marks: Mapping[str, int]) -> Figure:
    """Each tile's priority in bytes against the number of SMs, with a line at each named GPU."""
    made, axes = figure(3.0)
    for (name, values), style in zip(priorities.items(), ("-", "--", ":"), strict=False):
        axes.step(sm_counts, [value / 1e6 for value in values], style, where="post", label=name, lw=2)
    for name, sms in marks.items():
        axes.axvline(sms, color=INK, lw=0.6, alpha=0.5)
        axes.text(sms, 1.02, name, transform=axes.get_xaxis_transform(), ha="center", fontsize=9)
    axes.set(xlabel="SMs", ylabel="priority (MB), lower wins")
    axes.legend(loc="upper right")
    return made
