"""The HTML parts that explorers and reports are made of. Plain strings are always escaped."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import zip_longest
from typing import Literal

from tilemodel.core.markup import Markup, join, tag
from tilemodel.core.reasons import Check, Finding, page_of
from tilemodel.core.report import Code, Report, Table, format_cell

Tone = Literal["good", "warn", "bad", "info", "unknown"]

# Each tone has a sign as well as a colour, so that colour never carries the meaning alone.
_SIGNS: dict[Tone, str] = {"good": "✓", "warn": "!", "bad": "✗", "info": "→", "unknown": "?"}
_SEVERITY_TONES: dict[str, Tone] = {"error": "bad", "warning": "warn", "note": "info"}


def prose(text: str) -> Markup:
    """Text in which `backticks` mark code."""
    if isinstance(text, Markup) or "`" not in text or text.count("`") % 2:
        return join(text)
    return join(tag("code", part) if index % 2 else part for index, part in enumerate(text.split("`")))


def paragraph(text: str) -> Markup:
    return tag("p", prose(text))


def heading(text: str) -> Markup:
    return tag("p", prose(text), class_="tm-heading")


def note(text: str) -> Markup:
    """Small print: a caption or a caveat."""
    return tag("p", prose(text), class_="tm-note")


def verdict(tone: Tone, headline: str, detail: str = "") -> Markup:
    """The answer in one line. Every explorer starts with one."""
    sign = tag("span", _SIGNS[tone], aria_hidden="true")
    line = tag("p", tag("strong", sign, " ", prose(headline)))
    return tag("div", line, detail and paragraph(detail), class_=f"tm-verdict tm-{tone}")


def facts(values: Mapping[str, object]) -> Markup:
    """A row of labelled figures."""
    items = (tag("div", tag("dt", label), tag("dd", format_cell(value))) for label, value in values.items())
    return tag("dl", items, class_="tm-facts")


def columns(*parts: Markup) -> Markup:
    """Parts side by side, or one above the other on a phone."""
    return tag("div", (tag("div", part) for part in parts), class_="tm-columns")


def legend(colours: Mapping[str, str]) -> Markup:
    """What each colour stands for, by label."""

    def entry(label: str, colour: str) -> Markup:
        swatch = tag(
            "svg", tag("rect", width=12, height=12, rx=2, fill=colour), width=12, height=12, aria_hidden="true"
        )
        return tag("span", swatch, label)

    return tag("div", (entry(label, colour) for label, colour in colours.items()), class_="tm-legend")


def decision_path(checks: Iterable[Check], outcome: str = "") -> Markup:
    """The conditions in the order tested, each lit by whether it holds, and where they lead."""

    def step(tone: Tone, meaning: str, *content: object) -> Markup:
        mark = tag("span", _SIGNS[tone], class_="tm-mark", role="img", aria_label=meaning)
        return tag("li", mark, tag("span", content), class_=f"tm-{tone}")

    def tested(check: Check) -> Markup:
        source = check.source and join(" ", tag("span", check.source, class_="tm-source"))
        return step("good" if check.holds else "bad", format_cell(check.holds), prose(check.condition), source)

    end = outcome and step("info", "so", tag("strong", prose(outcome)))
    return tag("ol", map(tested, checks), end, class_="tm-path")


def finding_code(code: str, book_root: str | None) -> Markup:
    """A link to the code's entry in the index of errors, where the way to the rendered book is known."""
    return tag("span", tag("a", code, href=book_root + page_of(code)) if book_root else code, class_="tm-source")


def finding_list(findings: Iterable[Finding], book_root: str | None = None) -> Markup:
    """Each finding, with its fix."""

    def item(finding: Finding) -> Markup:
        place = f", line {finding.line}" if finding.line else ""
        label = tag("strong", f"{finding.severity.capitalize()}{place}: ")
        message = tag("p", label, prose(finding.message), " ", finding_code(finding.code, book_root))
        fix = finding.fix and tag("p", tag("strong", "Fix: "), prose(finding.fix))
        return tag(
            "div", message, fix, class_=f"tm-finding tm-{_SEVERITY_TONES[finding.severity]}", data_line=finding.line
        )

    return join(map(item, findings))


def table_html(table: Table, lit_rows: Collection[int] = (), lines: Sequence[object] = ()) -> Markup:
    """A table that scrolls sideways when it must. The rows whose indices are in `lit_rows` stand out.

    `lines` gives the line of a kernel that each row is about. A table that begins with a column "line" needs none.
    """
    lines = [row[0] for row in table.rows] if table.columns[0] == "line" else lines
    classes = ["tm-number" if numeric else None for numeric in table.numeric_columns()]

    def cells(element: str, texts: Iterable[str]) -> Markup:
        return join(tag(element, prose(text), class_=class_) for text, class_ in zip(texts, classes, strict=True))

    head = tag("thead", tag("tr", cells("th", table.columns)))
    rows = (
        tag("tr", cells("td", row), class_="tm-lit" if index in lit_rows else None, data_line=line)
        for index, (row, line) in enumerate(zip_longest(table.cells(), lines))
    )
    scroller = tag("div", tag("table", head, tag("tbody", rows)), class_="tm-scroll", tabindex=0)
    return join(table.title and heading(table.title), scroller)


def report_html(report: Report) -> Markup:
    """A whole report, as `record.report()` gives it."""

    def part(block: str | Table | Code | Report) -> Markup:
        if isinstance(block, str):
            return paragraph(block)
        if isinstance(block, Code):
            return tag("pre", block.text)
        return table_html(block) if isinstance(block, Table) else report_html(block)

    return join(heading(report.title), map(part, report.parts()))
