"""A picture of shared memory over time and address, and a whole kernel's report as HTML."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import accumulate, count, groupby

from tilemodel.api.kernel.report import KernelReport, Step
from tilemodel.api.suggestions import suggestion_table
from tilemodel.backends.cuda.decisions import PlacedBuffer
from tilemodel.core.markup import Markup, join, tag
from tilemodel.core.sizes import KIB, format_bytes
from tilemodel.explorers import kit
from tilemodel.explorers.access_pictures import request_picture
from tilemodel.explorers.kit import palette, svg
from tilemodel.explorers.layout_pictures import layout_picture

_LEFT, _RIGHT, _TOP, _HEIGHT = 46, svg.WIDTH - 2, 40, 200
_BOTTOM = _TOP + _HEIGHT
_SMALL_FONT = 10
_LABEL_CHARACTERS = 20
_MOST_PICTURES = 24  # of each kind
_LOOP_COLUMNS = 3  # a loop is one step to the compiler, but most of the time to the reader
_PHASE_NAMES = {"epilogue": "drain"}  # the book keeps "epilogue" for writing out a kernel's result
_TONES: dict[str, kit.Tone] = {"works": "good", "unknown": "unknown"}


class _Frame:
    """Where a step and an address fall in the picture."""

    def __init__(self, report: KernelReport) -> None:
        edges = [0, *accumulate(_LOOP_COLUMNS if step.label == "loop" else 1 for step in report.steps)]
        self.edges = [_LEFT + (_RIGHT - _LEFT) * edge / edges[-1] for edge in edges]
        used_bytes, limit_bytes = report.shared_bytes or 1, report.shared_limit_bytes or 0
        self.limit_bytes = limit_bytes if limit_bytes <= 4 * used_bytes else 0  # or it would dwarf the buffers
        self.top_bytes = max(used_bytes, self.limit_bytes)

    def y(self, address: float) -> float:
        return _BOTTOM - _HEIGHT * address / self.top_bytes


def _colours(buffers: Sequence[PlacedBuffer]) -> dict[str, str]:
    """By order of declaration, so that a buffer keeps its colour when the map changes."""
    named = sorted((buffer for buffer in buffers if buffer.kind == "dynamic"), key=lambda b: (b.line, b.name))
    return {buffer.name: palette.series_colour(index) for index, buffer in enumerate(named)}


def _clear_of_limit(top: float, bottom: float, frame: _Frame) -> tuple[float, float]:
    """The taller part of a box that the limit's line crosses, or else all of it."""
    if not top < (y := frame.y(frame.limit_bytes)) < bottom:
        return top, bottom
    return (top, y) if y - top > bottom - y else (y, bottom)


def _buffer(buffer: PlacedBuffer, offset: int, colour: str, frame: _Frame) -> Iterator[Markup]:
    left, right = frame.edges[buffer.first_step], frame.edges[buffer.last_step + 1]
    height = max(frame.y(0) - frame.y(buffer.total_bytes) - 1, 1.5)
    top = frame.y(offset) - height
    times = f" × {buffer.versions}" * (buffer.versions > 1)
    tip = f"{buffer.name}: {format_bytes(buffer.bytes)}{times} at offset {offset:,}"
    texts = (f"{buffer.name}, {format_bytes(buffer.bytes)}{times}", buffer.name)
    text = next((text for text in texts if svg.text_width(text) < right - left - 4), "")
    yield svg.box(left + 0.5, top, right - left - 1, height, colour, tip=tip, data_line=buffer.line or None)
    start, end = _clear_of_limit(top, top + height, frame)
    if text and end - start >= svg.FONT_SIZE:
        yield svg.label(
            (left + right) / 2, (start + end) / 2, text, anchor="middle", fill=palette.text_colour_on(colour)
        )
    if height > 4 * buffer.versions:
        for version in range(1, buffer.versions):
            y = top + height * version / buffer.versions
            yield svg.line(left, y, left + 9, y, colour=palette.text_colour_on(colour))
            yield svg.line(right - 9, y, right, y, colour=palette.text_colour_on(colour))


def _address_axis(frame: _Frame) -> Iterator[Markup]:
    unit_bytes, unit = (KIB, "KiB") if frame.top_bytes >= 4 * KIB else (1, "bytes")
    tick_bytes = next(unit_bytes << power for power in count() if frame.top_bytes < 7 * (unit_bytes << power))
    yield svg.label(0, 8, f"address ({unit})")
    yield svg.line(_LEFT, _TOP, _LEFT, _BOTTOM)
    for address in range(0, frame.top_bytes + 1, tick_bytes):
        y = frame.y(address)
        yield svg.line(_LEFT - 4, y, _LEFT, y)
        yield svg.label(_LEFT - 7, y, f"{address // unit_bytes:,}", anchor="end")


def _step_text(step: Step) -> str:
    text = f"{step.line}: {step.label}".replace("->", "→")
    return text if len(text) <= _LABEL_CHARACTERS else text[: _LABEL_CHARACTERS - 1] + "…"


def _time_axis(steps: Sequence[Step], frame: _Frame) -> Iterator[Markup]:
    yield svg.line(_LEFT, _BOTTOM, _RIGHT, _BOTTOM)
    free_from = 0.0
    for step, left, right in zip(steps, frame.edges, frame.edges[1:], strict=False):
        yield svg.line(right, _BOTTOM, right, _BOTTOM + 4)
        if (x := (left + right) / 2) >= free_from:
            y, free_from = _BOTTOM + 8, x + _SMALL_FONT + 3
            turn = f"rotate(-62 {x:.0f} {y})"
            yield svg.label(
                x, y, _step_text(step), anchor="end", font_size=_SMALL_FONT, transform=turn, data_line=step.line
            )
    first = 0
    for phase, members in groupby(_PHASE_NAMES.get(step.phase, step.phase) for step in steps):
        last = first + len(list(members))
        left, right, first = frame.edges[first], frame.edges[last], last
        if phase:
            yield svg.line(left + 2, _TOP - 10, right - 2, _TOP - 10)
        if phase and svg.text_width(phase, _SMALL_FONT) < right - left + 8:
            yield svg.label((left + right) / 2, _TOP - 18, phase, anchor="middle", font_size=_SMALL_FONT)


def _limit(report: KernelReport, frame: _Frame) -> Iterator[Markup]:
    if static_bytes := report.static_shared_bytes:
        top = frame.y(report.shared_bytes or 0)
        height = max(frame.y(0) - frame.y(static_bytes), 1.5)
        yield svg.box(_LEFT, top, _RIGHT - _LEFT, height, palette.GREY, tip=f"static: {static_bytes:,} B")
    if frame.limit_bytes:
        y = frame.y(frame.limit_bytes)
        yield svg.line(_LEFT, y, _RIGHT, y, colour=palette.RED, stroke_width=2, stroke_dasharray="6 3")


def memory_map(report: KernelReport) -> Markup:
    """Each buffer as a box: as wide as it lives, as high as it is large. Nothing, if the kernel has no arena."""
    if not report.steps:
        return join()
    frame, colours = _Frame(report), _colours(report.buffers)
    boxes = [
        _buffer(buffer, buffer.offset, colours.get(buffer.name, palette.GREY), frame)
        for buffer in report.buffers
        if buffer.offset is not None
    ]
    bottom = _BOTTOM + 18 + 0.82 * max(svg.text_width(_step_text(step), _SMALL_FONT) for step in report.steps)
    places = "; ".join(f"{b.name} at {b.offset:,}" for b in report.buffers if b.kind == "dynamic")
    picture = svg.picture(
        bottom + 10,
        boxes,
        _limit(report, frame),
        tag("g", _address_axis(frame), _time_axis(report.steps, frame), opacity=0.85),
        svg.label((_LEFT + _RIGHT) / 2, bottom, "statements, in program order (line: statement)", anchor="middle"),
        alt=f"Shared memory of {report.name} over time, {format_bytes(report.shared_bytes or 0)} in all: {places}.",
    )
    if report.static_shared_bytes or any(buffer.kind == "scratch" for buffer in report.buffers):
        colours["static, or the compiler's scratch"] = palette.GREY
    if frame.limit_bytes:
        colours[f"limit: {format_bytes(frame.limit_bytes)}"] = palette.RED
    return join(picture, kit.legend(colours))


def headline_html(report: KernelReport, detail: str = "") -> Markup:
    return kit.verdict(_TONES.get(report.verdict, "bad"), report.headline, detail)


def verdict_html(report: KernelReport) -> Markup:
    """The headline, the main figures, every finding with its fix, and the settings that would work."""
    return join(
        headline_html(report),
        kit.facts(dict(report.summary())),
        kit.finding_list(report.findings),
        kit.table_html(suggestion_table(report.suggestions)) if report.suggestions else None,
    )


def _pictures(report: KernelReport, unfolded: Collection[str] | None) -> Iterator[Markup]:
    """Each request and each layout, folded away unless a finding is about its line."""

    def fold(subject: str, fact: str, line: int, draw: Callable[[], Markup], is_open: bool = False) -> Markup:
        is_open |= subject in (unfolded or ())
        summary = tag("summary", f"{subject}: {fact}", data_line=line, data_subject=subject)
        return tag("details", summary, (is_open or unfolded is None) and draw(), open=is_open)

    cited = {finding.line for finding in report.findings}
    drawn = [access for access in report.accesses if access.addresses][:_MOST_PICTURES]
    if drawn:
        yield kit.heading("One warp's request")
    for access in drawn:
        subject = f"Line {access.line}, {access.kind} {access.buffer}"
        is_open = access.line in cited and access.is_wasteful
        yield fold(subject, access.cost, access.line, partial(request_picture, access), is_open)
    known = [layout for layout in report.layouts if layout.thread or layout.offset][:_MOST_PICTURES]
    if known:
        yield kit.heading("Where each element lies")
    for layout in known:
        yield fold(layout.buffer, layout.summary, layout.line, partial(layout_picture, layout))


def _tables(report: KernelReport) -> Iterator[Markup]:
    declared = {each.buffer: each.line for each in report.layouts} | {each.name: each.line for each in report.buffers}
    for table in report.tables():
        if table.rows:
            yield kit.table_html(table, lines=[declared.get(str(row[0])) or None for row in table.rows])


def details_html(report: KernelReport, unfolded: Collection[str] | None = None) -> Markup:
    """The map, the tables and the pictures. A refused kernel has no map: the compiler never gets as far as that.

    A page that can ask again names the pictures that are `unfolded`, and is spared the drawing of the rest.
    """
    return join(
        report.status != "refused" and memory_map(report),
        _tables(report),
        _pictures(report, unfolded),
        (kit.report_html(part.report()) for part in (report.schedule, report.time) if part),
    )


def kernel_html(report: KernelReport) -> Markup:
    """All of a report."""
    return join(verdict_html(report), details_html(report))


def report_page(reports: Sequence[KernelReport]) -> str:
    """A whole HTML document, which loads nothing."""
    title = ", ".join(dict.fromkeys(report.name for report in reports))
    return kit.standalone_page(title, tag("h1", title), (tag("section", kernel_html(report)) for report in reports))
