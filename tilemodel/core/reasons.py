"""The parts of a reason: a condition that was tested, and something that the user should know."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, get_args

from tilemodel.core.report import Table
from tilemodel.core.spans import Span, span_of

Severity = Literal["error", "warning", "note"]
_SEVERITIES = get_args(Severity)


@dataclass(frozen=True, slots=True)
class Check:
    """One condition that the compiler tests, whether it holds here, and where the compiler has it."""

    condition: str
    holds: bool
    source: str = ""
    compiler_pass: str = ""


@dataclass(frozen=True, slots=True)
class Finding:
    """A refusal, a fault or a missed chance, with what to change. `code` is stable; the wording is not."""

    severity: Severity
    code: str
    message: str
    fix: str = ""
    line: int | None = None
    span: Span | None = field(default=None, init=False, repr=False, compare=False)  # the columns, and the calls to here

    _derived = ("page",)

    def __post_init__(self) -> None:
        object.__setattr__(self, "span", span_of(self.line))

    @property
    def page(self) -> str:
        return page_of(self.code)

    def __str__(self) -> str:
        place = f", line {self.line}" if self.line else ""
        fix = f" Fix: {self.fix}" if self.fix else ""
        return f"{self.severity} [{self.code}]{place}: {self.message}{fix}"


def page_of(code: str) -> str:
    """Where the rendered book explains a finding's code."""
    return f"book/reference/errors.html#{code}"


def pages_note(codes: Iterable[str]) -> str:
    """Where these codes are explained, each once; nothing if there are none."""
    pages = ", ".join(dict.fromkeys(map(page_of, codes)))
    return pages and f"In the book: {pages}"


def check_table(checks: Iterable[Check], title: str = "Conditions, in the order tested") -> Table:
    rows = [(check.condition, "yes" if check.holds else "no", check.source) for check in checks]
    return Table(("condition", "holds", "where"), rows, title)


def gravest_first(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple(sorted(findings, key=lambda finding: _SEVERITIES.index(finding.severity)))
