"""Matplotlib figures as small inline SVG that is the same on every machine and follows the page's theme."""

import hashlib
import io
import re
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler

from tilemodel.core.markup import Markup, tag
from tilemodel.explorers.kit import palette
from tilemodel.notebook.output import publish

# Whatever is drawn in this colour takes the page's text colour, light or dark.
INK = "#010101"
# Narrow enough for ten-point text to stay readable when a phone scales the figure down.
WIDTH_INCHES = 5.2

_STYLE: dict[Any, Any] = {
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), INK),
    **dict.fromkeys(("grid.color", "hatch.color", "patch.edgecolor", "lines.color"), INK),
    **dict.fromkeys(("axes.spines.top", "axes.spines.right", "legend.frameon"), False),
    "axes.axisbelow": True,
    "axes.linewidth": 0.6,
    "axes.prop_cycle": cycler(color=palette.SERIES),
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "axes.titleweight": "bold",
    "font.family": "DejaVu Sans",  # bundled with matplotlib, so the layout never depends on a machine's fonts
    "font.size": 10,
    "grid.alpha": 0.15,
    "legend.fontsize": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "tilemodel",
    "xtick.labelsize": 9,
    "ytick.labelsize": 9,
}
_ROOT_STYLE = "display:block;width:100%;max-width:560px;margin:auto;overflow:visible;stroke-linejoin:round"
_COORDINATES = re.compile(r'\b(?:d|x|y|width|height)="[^"]*"|\b(?:translate|rotate)\([^)]*\)')
_DECIMAL = re.compile(r"-?\d+\.\d+")


def figure(height_inches: float = 2.8, rows: int = 1, columns: int = 1, **options: Any) -> tuple[Figure, Any]:
    """A figure in the book's style, and its axes. `options` are those of `Figure.subplots`."""
    matplotlib.rcdefaults()
    matplotlib.rcParams.update(_STYLE)
    made = Figure(figsize=(WIDTH_INCHES, height_inches), layout="constrained")
    return made, made.subplots(rows, columns, **options)


def _round_coordinates(match: re.Match[str]) -> str:
    # Rounding twice keeps a value that lies on a tie, give or take a rounding error, on one side of it.
    return _DECIMAL.sub(lambda number: f"{round(round(float(number[0]), 4), 1) + 0.0:g}", match[0])


def _rename_ids(body: str, prefix: str) -> str:
    """Drop the ids that nothing refers to and number the rest, because a page's figures share one namespace."""
    used = dict.fromkeys(re.findall(r'(?:url\(|href=")#([\w-]+)', body))
    names = {old: f"{prefix}{index}" for index, old in enumerate(used)}
    body = re.sub(r' id="([^"]+)"', lambda match: f' id="{names[match[1]]}"' if match[1] in names else "", body)
    return re.sub(r'(url\(|href=")#([\w-]+)', lambda match: f"{match[1]}#{names[match[2]]}", body)


def figure_svg(drawn: Figure, alt: str) -> Markup:
    """The figure as an inline `<svg>` element."""
    buffer = io.StringIO()
    drawn.savefig(buffer, format="svg", transparent=True)
    body = buffer.getvalue().partition("</defs>")[2].rpartition("</svg>")[0]  # past the metadata and global styles
    body = re.sub(r"\s+", " ", body).replace("> <", "><").strip()
    body = re.sub(r"<[^>]*>", lambda element: _COORDINATES.sub(_round_coordinates, element[0]), body)
    body = _rename_ids(body, "f" + hashlib.sha256(alt.encode()).hexdigest()[:6])
    body = body.replace(INK, "currentColor").replace("font-family: 'DejaVu Sans'; ", "").replace("<g>", "\n<g>")
    width_points, height_points = drawn.get_size_inches() * 72
    view = f"0 0 {width_points:.1f} {height_points:.1f}"
    return tag("svg", Markup(body), viewBox=view, role="img", aria_label=alt, style=_ROOT_STYLE)


def show(picture: Figure | Markup, *, alt: str) -> None:
    """Display a matplotlib figure, or markup from the explorers' kit. `alt` says in a sentence what it shows."""
    if isinstance(picture, Figure):
        html = tag("div", figure_svg(picture, alt), class_="tm tm-figure mathjax_ignore")
    else:
        html = tag("div", picture, class_="tm tm-figure mathjax_ignore", role="figure", aria_label=alt)
    publish({"text/html": html, "text/plain": alt})
