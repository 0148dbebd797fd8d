"""`check`: find the kernels under some paths, find their arguments, and lower each for every card."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

from tilemodel.api.check.files import Script, files_in, read_scripts
from tilemodel.api.check.releases import other_releases, requirements_of
from tilemodel.api.check.results import UNREADABLE, CheckedKernel, PlacedFinding, ProjectCheck
from tilemodel.api.destinations import Destination, Devices, destinations
from tilemodel.api.explanation import checked_settings
from tilemodel.api.finding_arguments import Attempt, find_arguments
from tilemodel.api.kernel.report import UNKNOWN_CODES
from tilemodel.api.project import Project, project_of
from tilemodel.api.why import causes
from tilemodel.core.errors import InputError, nearest, quoted
from tilemodel.core.faults import model_fault
from tilemodel.core.files import PathLike
from tilemodel.core.reasons import Finding
from tilemodel.core.values import listed
from tilemodel.frontend import SourceFile
from tilemodel.frontend.arguments.comments import EVERY_CODE
from tilemodel.frontend.arguments.neighbours import Neighbours
from tilemodel.frontend.failures import MissingArguments
from tilemodel.frontend.source import MAX_SOURCE_BYTES, parse
from tilemodel.hardware import Target, get_target
from tilemodel.hardware.versions import DEFAULT_VERSION, Version, get_version

_MAY_HAVE_KERNELS = re.compile(r"tilelang|prim_func|\bT\.\w*Kernel\(")
_NEWER_TARGETS = ("sm_100a", "sm_120a")
_LONGEST_STATEMENT = 8  # in lines; a longer span is a block, inside which a comment is about something else


def _codes(ignore: Iterable[str]) -> set[str]:
    return {code for text in ignore for code in re.findall(r"[^\s,]+", text)}


def _kept(findings: Iterable[PlacedFinding], ignored: Collection[str]) -> tuple[PlacedFinding, ...]:
    return () if EVERY_CODE in ignored else tuple(finding for finding in findings if finding.code not in ignored)


@dataclass
class _Checker:
    """What one run asks of every file, and what it has learnt of the `given` settings."""

    given: Mapping[str, Any]
    cards: list[Destination]
    ignored: set[str]
    neighbours: Neighbours
    taken: set[str] = field(default_factory=set)
    arguments: set[str] = field(default_factory=set)

    def check_file(self, path: str, project: Project) -> Iterator[CheckedKernel | PlacedFinding]:
        ignored = self.ignored | _codes(project.ignore)
        matters = True
        try:
            for script in read_scripts(path):
                matters = bool(_MAY_HAVE_KERNELS.search(script.text))
                faults = [PlacedFinding("warning", UNREADABLE, why, "", path, cell=cell) for cell, why in script.faults]
                yield from _kept(faults, ignored)
                if matters:
                    yield from self._check_script(script, path, project, ignored)
                elif len(script.text) <= MAX_SOURCE_BYTES:
                    parse(script.text, path)
        except InputError as error:
            line = re.search(r", line (\d+): ", str(error))
            finding = PlacedFinding("error" if matters else "warning", UNREADABLE, f"{error}.", file=path)
            yield from _kept([replace(finding, line=int(line[1]) if line else 1)], ignored)

    def _check_script(
        self, script: Script, path: str, project: Project, ignored: set[str]
    ) -> Iterator[CheckedKernel | PlacedFinding]:
        source = SourceFile(script.text, path, None if script.cells else self.neighbours)
        yield from _kept((_placed(fault, script, path, 1) for fault in source.comments.faults), ignored)
        for function in source.kernel_names if script.only is None else script.only:
            for card in self.cards:
                yield self._check_kernel(source, script, function, card, project, ignored)

    def _settle(self, source: SourceFile, function: str, project: Project, card: Destination) -> Attempt:
        """A project that allows an older TileLang may use names that have gone since. Its kernels are still checked."""
        found = self._on_its_target(source, function, project, card)
        required = requirements_of(source.name) if found.reading.lacks_name else []
        if not (required and all(each.allows_older_than(card.version) for each in required)):
            return found
        older = f"the project allows an older TileLang ({required[0].specifier}), which may have that name"
        forgiven = self._on_its_target(source, function, project, card._replace(forgives_imports=True))
        if forgiven.reading.lacks_name or not (refusal := found.reading.failure):
            return replace(forgiven, doubt=older)
        message = f"{refusal.message} The kernel is checked as if the import worked, since {older}."
        forgiven.reading.notes.append(Finding("warning", "older-import", message, refusal.fix, refusal.line))
        return forgiven

    def _on_its_target(self, source: SourceFile, function: str, project: Project, card: Destination) -> Attempt:
        """If no card was named, a kernel that is written for a newer one is checked there."""
        found = find_arguments(source, function, self.given, project, card, advice=False)
        for name in _NEWER_TARGETS if found.needs_another_target and not (card.target or card.device) else ():
            newer = card._replace(target=get_target(name))
            other = find_arguments(source, function, self.given, project, newer, advice=False)
            if not other.needs_another_target:
                return other
        return found

    def _check_kernel(
        self, source: SourceFile, script: Script, function: str, card: Destination, project: Project, ignored: set[str]
    ) -> CheckedKernel:
        path, definition = source.name, source.definition(function)
        cell, line = script.place(definition.line)
        kernel = CheckedKernel(
            file=path,
            line=line,
            cell=cell,
            function=function,
            target=card.assumed.target.name,
            device=card.device.name if card.device else None,
            verdict="unknown",
            arguments={},
            origins={},
        )
        try:
            found = self._settle(source, function, project, card)
        except Exception as error:
            findings = [_unchecked(error, definition.line)]
            self.taken.update(self.given.keys() & source.argument_names(function))
        else:
            reading, worst, call = found.reading, found.worst, found.supply.call
            self.taken.update(reading.spellings.values())
            self.arguments.update(reading.arguments)
            findings = [*(f for report in found.reports for f in report.findings), *reading.notes, *found.notes]
            kernel = replace(
                kernel,
                target=worst.target.name,
                verdict=worst.verdict,
                arguments={argument.name: argument.value for argument in found.arguments},
                origins={argument.name: argument.origin for argument in found.arguments},
                guessed=tuple(reading.choices),
                call_line=script.place(call.line)[1] if call and call.line else None,
                call_file=call.file if call else None,
                rests_on_guess=bool(found.doubt),
                shared_bytes=worst.shared_bytes,
                shared_limit_bytes=worst.shared_limit_bytes,
            )
        ignored = ignored | source.comments.ignored(*definition.header_lines)
        kept = [
            placed
            for finding in dict.fromkeys(findings)
            for placed in _kept(
                [_placed(finding, script, path, definition.line, definition.column)],
                ignored | source.comments.ignored(*_lines(finding, path)),
            )
        ]
        deciding = _deciding(findings, kernel.verdict)
        is_ignored = bool(deciding) and not deciding & {finding.code for finding in kept}
        kept = [finding for finding in kept if not (is_ignored and finding.code == "rests-on-guess")]
        return replace(
            kernel, findings=tuple(kept), ignored=is_ignored, _shows_guesses=not ignored & {"guessed", EVERY_CODE}
        )


def _deciding(findings: Sequence[Finding], verdict: str) -> set[str]:
    """The codes that keep a kernel from "works"."""
    if verdict == "unknown":
        return {finding.code for finding in findings if finding.code in UNKNOWN_CODES}
    return {finding.code for finding in findings if finding.severity == "error"}


def _unchecked(error: Exception, line: int) -> Finding:
    if isinstance(error, MissingArguments):
        message = f"Nothing gives or suggests a value for {', '.join(error.names)}."
        fix = (
            f"Add `# <typecheck> {', '.join(f'{name}=...' for name in error.names)}` above it, or a call in this file."
        )
        return Finding("warning", "missing-arguments", message, fix, line)
    if isinstance(error, InputError):
        return Finding("warning", "bad-argument", f"It cannot be read with these arguments: {error}.", "", line)
    return model_fault(error, line)


def _lines(finding: Finding, path: str) -> range:
    span, line = finding.span, finding.line or 0
    is_simple = span and span.file == path and span.line == line and span.end_line - line < _LONGEST_STATEMENT
    return range(line, (span.end_line if span and is_simple else line) + 1)


def _placed(finding: Finding, script: Script, path: str, line: int, column: int = 1) -> PlacedFinding:
    """One with no line of its own is put at `line` and `column`."""
    span = finding.span
    while span and span.file != path:
        span = span.caller
    if finding.line:
        line, column = finding.line, span.column if span and span.line == finding.line else 1
    cell, line = script.place(line)
    return PlacedFinding(finding.severity, finding.code, finding.message, finding.fix, path, line, column, cell)


def _misspelt(ignored: set[str]) -> Iterator[PlacedFinding]:
    known = {cause.code for cause in causes()} if ignored else set()
    return (_unused("No finding has the code", code, known) for code in sorted(ignored - known))


def _unused(lead: str, name: str, known: Collection[str]) -> PlacedFinding:
    close = ", ".join(nearest(name, known))
    message = f"{lead} {quoted(name)}" + f"; the nearest are {close}" * bool(close)
    return PlacedFinding("warning", "unused-setting", f"{message}.", "Check the spelling, or leave it out.")


def check(
    paths: PathLike | Sequence[PathLike] = ".",
    *,
    settings: Mapping[str, Any] | None = None,
    target: str | Target | Sequence[str | Target] | None = None,
    device: Devices | None = None,
    tilelang_version: str | Version | None = None,
    ignore: str | Sequence[str] = (),
    allow_unknown: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> ProjectCheck:
    """Check every kernel in some files, folders and notebooks, on each `target` and `device`. Nothing is run.

    Each of the `settings` goes to every kernel that has such an argument. What is not given comes from the
    `[tool.tilemodel]` nearest to the first path. `progress` is told how many files are done, and how many there are.
    """
    named = listed(paths)
    if not named or not all(isinstance(path, str | os.PathLike) for path in named):
        raise InputError(f"give the path of a file or a folder, or a list of them, not {quoted(paths)}")
    if len(named) == 1 and not os.path.lexists(named[0]):
        raise InputError(f"cannot read {named[0]}: there is no such file or folder")
    project_in = cache(project_of)
    project = project_in(named[0])
    version = get_version(tilelang_version or project.tilelang_version or DEFAULT_VERSION)
    targets, devices = listed(target), listed(device)
    if not targets and not devices:
        targets, devices = list(project.targets), list(project.devices)
    cards = [card for name in targets for card in destinations(name, None, version)]
    cards += destinations(None, devices, version) if devices or not cards else []
    given = checked_settings(settings)

    def project_for(path: str) -> Project:
        return project_in(os.path.dirname(path) or ".")

    files = files_in(named, lambda path: project_for(path).excludes(path))
    checker = _Checker(given, cards, _codes(listed(ignore)), Neighbours(files))
    found: list[CheckedKernel | PlacedFinding] = []
    for done, path in enumerate(files, start=1):
        found += checker.check_file(path, project_for(path))
        if progress:
            progress(done, len(files))
    untaken = (name for name in given if name not in checker.taken)
    found += (_unused("No kernel has an argument", name, checker.arguments) for name in untaken)
    ignored = checker.ignored | _codes(project.ignore)
    kernels = tuple(each for each in found if isinstance(each, CheckedKernel))
    releases = other_releases([*named, *(kernel.file for kernel in kernels)], version)
    found += _kept((*_misspelt(ignored - {EVERY_CODE}), *releases), ignored)
    return ProjectCheck(
        kernels,
        tuple(dict.fromkeys(each for each in found if isinstance(each, PlacedFinding))),
        len(files),
        version.name,
        allow_unknown or project.allow_unknown,
    )
