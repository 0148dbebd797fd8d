"""What `check` finds, as records and as text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from tilemodel.api.kernel.report import UNKNOWN_CODES
from tilemodel.core.reasons import Severity, page_of, pages_note
from tilemodel.core.report import EXIT_BAD_INPUT, EXIT_FINE, EXIT_REFUSED, EXIT_UNKNOWN, Record, Report, Table
from tilemodel.core.sizes import counted

UNREADABLE = "unreadable-file"
_VERDICTS = ("works", "too big", "refused", "miscompiled", "unknown")


@dataclass(frozen=True)
class PlacedFinding:
    """A finding with its place. Lines and columns count from 1, and in a notebook from the top of the `cell`."""

    severity: Severity
    code: str
    message: str
    fix: str = ""
    file: str | None = None
    line: int = 1
    column: int = 1
    cell: int | None = None

    _derived = ("page",)

    @property
    def page(self) -> str:
        return page_of(self.code)

    def __str__(self) -> str:
        cell = f"cell {self.cell}:" if self.cell else ""
        file = f"./{self.file}" if str(self.file).lstrip().startswith("::") else self.file  # or CI would obey the line
        place = f"{file}:{cell}{self.line}:{self.column}: " if self.file else ""
        return f"{place}{self.code} {self.message}" + f" Fix: {self.fix}" * bool(self.fix)


@dataclass(frozen=True, kw_only=True)
class CheckedKernel:
    """One function on one card. `origins` says where each of its `arguments` came from.

    A function with several launches has the verdict of the worst. `findings` leaves out the codes that are ignored.
    """

    file: str
    line: int
    cell: int | None = None
    function: str
    target: str
    device: str | None
    verdict: str
    arguments: dict[str, Any]
    origins: dict[str, str]
    guessed: tuple[str, ...] = ()
    call_line: int | None = None
    call_file: str | None = None  # if it is not `file`
    rests_on_guess: bool = False
    ignored: bool = False  # all that kept it from "works" is ignored
    shared_bytes: int | None = None
    shared_limit_bytes: int | None = None
    findings: tuple[PlacedFinding, ...] = ()
    _shows_guesses: bool = True

    @property
    def card(self) -> str:
        return self.device or self.target

    @property
    def fails(self) -> bool:
        """Whether it sets the exit status to 1."""
        return self.verdict not in ("works", "unknown") and not self.rests_on_guess and not self.ignored


@dataclass(frozen=True)
class ProjectCheck(Record):
    """Every kernel on every card. `findings` are those about a file or the project, and not about one kernel."""

    kernels: tuple[CheckedKernel, ...]
    findings: tuple[PlacedFinding, ...]
    files: int
    tilelang_version: str
    allow_unknown: bool = False

    @property
    def exit_status(self) -> int:
        if any(kernel.fails for kernel in self.kernels):
            return EXIT_REFUSED
        if any(finding.code == UNREADABLE and finding.severity == "error" for finding in self.findings):
            return EXIT_BAD_INPUT
        is_unknown = any(k.verdict == "unknown" and not (k.ignored or k.rests_on_guess) for k in self.kernels)
        return EXIT_UNKNOWN if is_unknown and not self.allow_unknown else EXIT_FINE

    def messages(self) -> list[PlacedFinding]:
        """Each finding once, in the order of the files, with the kernel and the cards that it is about."""
        cards: dict[tuple[str, PlacedFinding], list[str]] = {}
        for kernel in self.kernels:
            for finding in _shown(kernel):
                cards.setdefault((kernel.function, finding), []).append(kernel.card)
        named = [
            replace(finding, message=f"{function} on {', '.join(dict.fromkeys(names))}: {finding.message}")
            for (function, finding), names in cards.items()
        ]
        return sorted((*named, *self.findings), key=lambda f: (f.file is None, f.file, f.cell or 0, f.line, f.column))

    def summary(self) -> Table:
        rows = []
        for card in dict.fromkeys(kernel.card for kernel in self.kernels):
            kernels = [kernel for kernel in self.kernels if kernel.card == card]
            counts = Counter(kernel.verdict for kernel in kernels)
            guessed = sum(bool(kernel.guessed) for kernel in kernels)
            rows.append((card, *(counts[verdict] for verdict in _VERDICTS), guessed, sum(k.fails for k in kernels)))
        return Table(("on", *_VERDICTS, "with guesses", "certain failures"), rows)

    def closing(self) -> list[Table | str]:
        """The summary, and where each kind of error is explained."""
        return [self.summary(), pages_note(each.code for each in self.messages() if each.severity == "error")]

    @property
    def headline(self) -> str:
        count = len({(kernel.file, kernel.cell, kernel.function) for kernel in self.kernels})
        kernels, files = counted(count, "kernel"), counted(self.files, "file")
        return f"Checked {kernels} in {files}, for TileLang {self.tilelang_version}"

    def report(self) -> Report:
        return Report(self.headline, [*map(str, self.messages()), *self.closing()])


def _shown(kernel: CheckedKernel) -> Iterator[PlacedFinding]:
    """Errors, warnings and the guesses. An error that may not be real is a warning, and says so."""
    for finding in kernel.findings:
        if finding.severity == "error" and kernel.rests_on_guess:
            yield replace(finding, severity="warning", message=f"{finding.message} (This rests on a guess.)")
        elif finding.severity == "error" and kernel.call_file:
            called = ", ".join(
                f"{name}={kernel.arguments[name]}" for name, by in kernel.origins.items() if by == "call"
            )
            message = f"{finding.message} (Called at {kernel.call_file}:{kernel.call_line} with {called}.)"
            yield replace(finding, message=message)
        elif finding.severity != "note" or finding.code in ("rests-on-guess", *UNKNOWN_CODES):
            yield finding
    if kernel.guessed and kernel._shows_guesses:
        guesses = ", ".join(f"{name}={kernel.arguments.get(name, '...')}" for name in kernel.guessed)
        yield PlacedFinding("note", "guessed", f"Guessed {guesses}.", "", kernel.file, kernel.line, 1, kernel.cell)
