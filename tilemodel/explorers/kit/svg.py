"""SVG parts. A picture is `WIDTH` units wide, which keeps its text readable on a phone; y grows downwards."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from typing import Literal, NamedTuple

from tilemodel.core.markup import Markup, join, tag
from tilemodel.explorers.kit.palette import RED, text_colour_on

WIDTH = 400
FONT_SIZE = 12
_GLYPH_WIDTH = 0.62  # of the font size: an upper estimate for digits and lower case in common sans fonts
_BAR_HEIGHT = 22
_BAR_PITCH = 46
_LIMIT_PITCH = 15

Anchor = Literal["start", "middle", "end"]


class Segment(NamedTuple):
    """One coloured stretch of a bar."""

    label: str
    value: float
    colour: str


def picture(height: float, *children: object, alt: str) -> Markup:
    """A whole picture. `alt` says what it shows to a reader who cannot see it."""
    return tag(
        "svg",
        *children,
        class_="tm-picture",
        viewBox=f"0 0 {WIDTH} {height:.0f}",
        role="img",
        aria_label=alt,
        font_size=FONT_SIZE,
        fill="currentColor",
    )


def text_width(text: str, size: float = FONT_SIZE) -> float:
    return len(text) * size * _GLYPH_WIDTH


def label(x: float, y: float, text: object, *, anchor: Anchor = "start", **attributes: object) -> Markup:
    """Text whose vertical middle is at `y`, in the page's text colour unless `fill` is given."""
    return tag("text", text, x=x, y=y, dy=".35em", text_anchor=None if anchor == "start" else anchor, **attributes)


def line(x1: float, y1: float, x2: float, y2: float, *, colour: str = "currentColor", **attributes: object) -> Markup:
    return tag("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=colour, **attributes)


def box(
    x: float,
    y: float,
    width: float,
    height: float,
    fill: str | None,
    text: str = "",
    *,
    tip: str = "",
    **attributes: object,
) -> Markup:
    """A rectangle in a palette colour, or only outlined. `text` is written in it if it fits; `tip` shows on hover."""
    paint: dict[str, object] = (
        {"fill": fill} if fill else {"fill": "none", "stroke": "currentColor", "stroke_opacity": 0.45}
    )
    tooltip = (tip or text) and tag("title", tip or text)
    shape = tag("rect", tooltip, x=x, y=y, width=max(width, 0), height=max(height, 0), **(paint | attributes))
    if not text or text_width(text) > width - 2 or height < FONT_SIZE:
        return shape
    ink = text_colour_on(fill) if fill else None
    return join(shape, label(x + width / 2, y + height / 2, text, anchor="middle", fill=ink))


def boxes(rectangles: Iterable[tuple[float, float, float, float]], fill: str) -> Markup:
    """Each x, y, width and height, as one element: where there are a thousand, that is much quicker."""
    outlines = (f"M{x:.1f} {y:.1f}h{width:.1f}v{height:.1f}h{-width:.1f}z" for x, y, width, height in rectangles)
    return tag("path", d="".join(outlines), fill=fill)


def _anchor_at(x: float, text: str) -> Anchor:
    """Centre `text` on `x`, unless that would push it out of the picture."""
    half = text_width(text) / 2
    return "start" if x < half else "end" if x > WIDTH - half else "middle"


def axis(left: float, right: float, y: float, maximum: float, unit: str) -> Markup:
    """A horizontal axis from 0 to `maximum`, with round ticks. It takes 36 units below `y`."""
    steps = (digit * 10**power for power in count() for digit in (1, 2, 5))
    step = next(step for step in steps if maximum < step * (6 if maximum < 100_000 else 3))
    parts = [line(left, y, right, y), label((left + right) / 2, y + 28, unit, anchor="middle")]
    for value in range(0, int(maximum) + 1, step):
        x, text = left + (right - left) * value / (maximum or 1), f"{value:,}"
        parts += [line(x, y, x, y + 4), label(x, y + 13, text, anchor=_anchor_at(x, text))]
    return tag("g", parts, opacity=0.8)


def bars(
    rows: Mapping[str, Sequence[Segment]],
    *,
    alt: str,
    describe: Callable[..., str] = "{:,.0f}".format,
    limits: Mapping[str, float] | None = None,
) -> Markup:
    """Labelled bars of stacked segments on one scale, with a dashed line at each of `limits`.

    `describe` writes a value with its unit.
    """
    limits = limits or {}
    totals = {name: sum(segment.value for segment in segments) for name, segments in rows.items()}
    scale = (WIDTH - 2) / (max([*totals.values(), *limits.values()], default=0) or 1)
    bottom = len(rows) * _BAR_PITCH
    parts = []
    for index, (name, segments) in enumerate(rows.items()):
        top, x = index * _BAR_PITCH + 19, 0.0
        parts.append(label(0, top - 10, join(f"{name}: ", tag("tspan", describe(totals[name]), font_weight=600))))
        for text, value, colour in segments:
            width = value * scale
            parts.append(
                box(x, top, max(width - 1, width / 2), _BAR_HEIGHT, colour, text, tip=f"{text} {describe(value)}")
            )
            x += width
        parts += [_limit_mark(value * scale, top - 2, top + _BAR_HEIGHT + 2) for value in limits.values()]
    for index, (name, value) in enumerate(limits.items()):
        x, y, text = value * scale, bottom + 8 + index * _LIMIT_PITCH, f"{name}: {describe(value)}"
        parts += [_limit_mark(x, bottom - 3, y + 6), _label_beside(x, y, text)]
    return picture(bottom + len(limits) * _LIMIT_PITCH + 2, parts, alt=alt)


def _label_beside(x: float, y: float, text: str) -> Markup:
    """Text to the left of `x` where there is room, and else to its right."""
    if x > text_width(text) + 4:
        return label(x - 4, y, text, anchor="end")
    return label(min(x + 4, WIDTH - text_width(text)), y, text)


def _limit_mark(x: float, top: float, bottom: float) -> Markup:
    return line(x, top, x, bottom, colour=RED, stroke_width=2, stroke_dasharray="4 2")
