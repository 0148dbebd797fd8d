"""`explain`: read a kernel from its file, lower it for each device, and say what to change."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from tilemodel.api.destinations import Destination, Devices, destinations
from tilemodel.api.examples import EXAMPLES
from tilemodel.api.finding_arguments import Argument, Attempt, attempts, find_arguments
from tilemodel.api.kernel.report import KernelReport
from tilemodel.api.project import Project, project_of
from tilemodel.core.errors import InputError, choose, nearest, quoted
from tilemodel.core.files import PathLike, read_text
from tilemodel.core.reasons import Finding, pages_note
from tilemodel.core.report import EXIT_FINE, Code, Record, Report, Table
from tilemodel.frontend import MAX_SOURCE_BYTES, Reading, SourceFile, Supply
from tilemodel.frontend.failures import MissingArguments
from tilemodel.hardware import Device, Target
from tilemodel.hardware.versions import DEFAULT_VERSION, Version

if TYPE_CHECKING:  # a kernel that works needs neither, so a cold command does not import them
    from tilemodel.api.listing import Listing
    from tilemodel.api.suggestions import Search

_ORIGIN_MARKS = {"guess": " (guessed)", "call": " (from a call)", "settings": " (from the settings)"}


@dataclass(frozen=True)
class Explanation(Record):
    """One report for each launch in the function and each device. `arguments` are the values that were used.

    `imports` are the other files that were read: the modules that the function needed.
    """

    function: str
    arguments: dict[str, Any]
    kernels: tuple[KernelReport, ...]
    imports: tuple[str, ...] = ()
    origins: dict[str, str] = field(default_factory=dict)  # where each argument came from
    guessed: tuple[str, ...] = ()
    rests_on_guess: bool = False  # every failure does, so none sets the exit status
    arguments_by_device: dict[str, dict[str, Any]] = field(default_factory=dict)  # those that differ between devices

    @property
    def kernel(self) -> KernelReport:
        """The only report, when there is one launch and one device."""
        if len(self.kernels) != 1:
            raise InputError(f"there are {len(self.kernels)} reports, one for each launch and device; use .kernels")
        return self.kernels[0]

    @property
    def exit_status(self) -> int:
        counted = (kernel for kernel in self.kernels if kernel.verdict == "unknown" or not self.rests_on_guess)
        return max((kernel.exit_status for kernel in counted), default=EXIT_FINE)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """What `%%tilemodel` shows in a terminal."""
        printer.text(str(self))

    def report(self) -> Report:
        reports = [_with_suggestions(kernel) for kernel in self.kernels]
        marks = {name: _ORIGIN_MARKS.get(origin, "") for name, origin in self.origins.items()}
        varying = {name for own in self.arguments_by_device.values() for name in own}
        groups = {"With": {name: value for name, value in self.arguments.items() if name not in varying}}
        groups |= {f"On {device}, with": own for device, own in self.arguments_by_device.items()}
        with_arguments = " ".join(
            f"{lead} " + ", ".join(f"{name}={value}{marks.get(name, '')}" for name, value in group.items()) + "."
            for lead, group in groups.items()
            if group
        )
        imports = imports_note(self.imports)
        more = pages_note(each.code for kernel in self.kernels for each in kernel.findings if each.severity == "error")
        if len(reports) == 1:
            return Report(reports[0].title, [with_arguments, *reports[0].blocks, *imports, more])
        return Report(self.function, [with_arguments, *imports, self._side_by_side(), *reports, more])

    def _side_by_side(self) -> Table:
        rows = [
            (
                kernel.name,
                (kernel.device or kernel.target).name,
                kernel.verdict,
                kernel.shared_bytes,
                kernel.shared_limit_bytes,
                kernel.launch_threads,
                ", ".join(sorted({gemm.instruction for gemm in kernel.gemms})) or None,
                kernel.occupancy and kernel.occupancy.blocks_per_sm,
            )
            for kernel in self.kernels
        ]
        return Table(("kernel", "on", "verdict", "shared bytes", "limit", "threads", "gemm", "blocks per SM"), rows)


def imports_note(imports: Sequence[str]) -> list[str]:
    return [f"Also read: {', '.join(map(os.path.relpath, imports))}."] if imports else []


def _with_suggestions(kernel: KernelReport) -> Report:
    """What to change comes straight after what is wrong, before the details."""
    report = kernel.report()
    blocks: list[str | Table | Code | Report] = [block for block in report.blocks if isinstance(block, str)]
    if kernel.suggestions:
        from tilemodel.api.suggestions import suggestion_table

        blocks.append(suggestion_table(kernel.suggestions))
        if diff := kernel.suggestions[0].diff:
            blocks.append(Code(diff.rstrip(), "diff"))
    return Report(report.title, [*blocks, *(block for block in report.blocks if not isinstance(block, str))])


class KernelFile:
    """A kernel file, parsed once, so that each further configuration costs a few milliseconds.

    Give its `path`, or its `text`. Only a file that has a path can import the modules beside it.
    """

    def __init__(self, path: PathLike | None = None, *, text: str | None = None) -> None:
        if isinstance(text, str) and path is None:
            self._source = SourceFile(text)
        elif isinstance(path, str) and path.startswith("example:") and text is None:
            self._source = SourceFile(EXAMPLES[choose("example", path, EXAMPLES)])
        elif isinstance(path, str | os.PathLike) and text is None:
            if os.fspath(path).casefold().endswith(".ipynb"):
                raise InputError(
                    f"{path} is a notebook; give it to `tilemodel check`, or start its cell with %%tilemodel"
                )
            self._source = SourceFile(read_text(path, MAX_SOURCE_BYTES), path)
        else:
            raise InputError("give a kernel file's path or its text, and not both")

    @property
    def functions(self) -> tuple[str, ...]:
        """The names that `function` can take."""
        return tuple(self._source.kernel_names)

    @property
    def files(self) -> tuple[str, ...]:
        """Every file that has been read so far: this one, and the modules that any configuration needed."""
        return self._source.files

    @cached_property
    def _project(self) -> Project:
        return project_of(self._source.path) if self._source.path else Project()

    def _settle(self, function: str | None, given: Mapping[str, Any], where: Destination, advice: bool) -> Attempt:
        """Settings that make a whole call, with the defaults, are taken as that call."""
        name = self._source.choose(function)
        if given:
            with suppress(MissingArguments):
                return attempts(self._source, name, given, self._project, where, advice)(Supply())
        return find_arguments(self._source, name, given, self._project, where, advice=advice)

    def arguments(
        self, function: str | None = None, *, target: str | Target | None = None, device: str | Device | None = None
    ) -> tuple[Argument, ...]:
        """The arguments that `explain` finds when it is given none, or else those for which it finds nothing."""
        try:
            return self._settle(function, {}, destinations(target, device, DEFAULT_VERSION)[0], False).arguments
        except MissingArguments as error:
            return tuple(Argument(name, None, "missing") for name in error.names)

    def explain(
        self,
        *,
        function: str | None = None,
        settings: Mapping[str, Any] | None = None,
        target: str | Target | None = None,
        device: Devices | None = None,
        registers: int | None = None,
        tilelang_version: str | Version = DEFAULT_VERSION.name,
        advice: bool = True,
    ) -> Explanation:
        """As `explain`, on this file."""
        given = checked_settings(settings)
        reports: list[KernelReport] = []
        imports: list[str] = []
        doubts: list[bool] = []
        used: dict[str, dict[str, Any]] = {}
        everywhere = destinations(target, device, tilelang_version, registers)
        for where in everywhere:
            found = self._settle(function, given, where, advice)
            reading, lowered = found.reading, found.reports
            doubts += [bool(found.doubt)] * found.fails
            imports += reading.imports
            used |= {where.device.name: reading.plain_arguments} if where.device and len(everywhere) > 1 else {}
            notes = (*reading.notes, *unused_settings(reading), *self._source.comments.faults, *found.notes)
            if advice and any(report.fails for report in lowered):
                others = [other for other in everywhere if other is not where]
                fixes = self._search(found, given, [where, *others])
                if others and not fixes.found:  # nothing suits them all
                    fixes = self._search(found, given, [where])
                lowered = fixes.advise(lowered)
            reports += [replace(report, findings=report.findings + notes) if notes else report for report in lowered]
        return Explanation(
            reading.name,
            reading.plain_arguments,
            tuple(reports),
            tuple(dict.fromkeys(imports)),
            origins={argument.name: argument.origin for argument in found.arguments},
            guessed=tuple(reading.choices),
            rests_on_guess=bool(doubts) and all(doubts),
            arguments_by_device=_differing(used),
        )

    def listing(
        self,
        after: str,
        *,
        function: str | None = None,
        settings: Mapping[str, Any] | None = None,
        target: str | Target | None = None,
        device: Devices | None = None,
        tilelang_version: str | Version = DEFAULT_VERSION.name,
    ) -> Listing:
        """The kernel as text, as it stands after one of the compiler's passes, such as "InjectSoftwarePipeline"."""
        from tilemodel.api.listing import list_kernels

        where, *others = destinations(target, device, tilelang_version)
        if others:
            raise InputError("a listing is for one device")
        reading = self._settle(function, checked_settings(settings), where, False).reading
        unused_settings(reading)
        if reading.failure:
            raise InputError(f"{reading.name} does not reach the compiler's passes: {reading.failure}")
        return list_kernels(reading.name, reading.kernels, after, where.assumed.target, where.version)

    def _search(self, failed: Attempt, given: Mapping[str, Any], everywhere: Sequence[Destination]) -> Search:
        from tilemodel.api.suggestions import Search, search

        reading = failed.reading
        if failed.lacks_tmem:
            message = f"The kernel uses tensor memory, which {failed.worst.target} lacks, so no setting can help."
            return Search((), message, "Ask about sm_100a, or a card such as the B200.")

        def attempt(
            source: SourceFile, changes: Mapping[str, Any], in_full: bool
        ) -> Iterator[tuple[Reading, list[KernelReport]]]:
            for where in everywhere:
                changed = reading.with_changes(given, changes)
                tried = attempts(source, reading.name, changed, self._project, where, in_full)(failed.supply)
                yield tried.reading, tried.reports

        return search(self._source, reading, attempt)

    def __repr__(self) -> str:
        return f"<KernelFile {self._source.name}: {', '.join(self.functions)}>"


def checked_settings(settings: Any) -> Mapping[str, Any]:
    if settings is None:
        return {}
    if not isinstance(settings, Mapping) or not all(isinstance(name, str) for name in settings):
        raise InputError(f"settings map names to values, as in {{'block_M': 128}}; {quoted(settings)} does not")
    return settings


def unused_settings(reading: Reading) -> list[Finding]:
    """A setting that nothing takes is a mistake, except that TileLang lets an eager function be given any keyword."""
    notes = []
    for name in reading.unused:
        close = nearest(name, reading.arguments)
        hint = f"the nearest are {', '.join(close)}" if close else "it takes none"
        message = f"{reading.name} has no argument {quoted(name)}; {hint}"
        if not reading.is_eager:
            raise InputError(message)
        notes.append(Finding("warning", "unused-setting", f"{message}.", "Check the spelling, or leave it out."))
    return notes


def _differing(used: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    """Each device's arguments, less those that all of them share."""
    found = {
        device: {name: value for name, value in own.items() if any(other.get(name) != value for other in used.values())}
        for device, own in used.items()
    }
    return found if any(found.values()) else {}


KernelSource = PathLike | KernelFile | Callable[..., Any]


def open_kernel_file(source: KernelSource, function: str | None) -> tuple[KernelFile, str | None]:
    """The file, and the function in it: a live function brings its own name."""
    if isinstance(source, KernelFile):
        return source, function
    if callable(source):
        from tilemodel.api.live_source import function_source  # with inspect, which a file does not need

        text, name = function_source(source)
        return KernelFile(text=text), function or name
    return KernelFile(text=source) if isinstance(source, str) and "\n" in source else KernelFile(source), function


def source_file(file: KernelFile) -> SourceFile:
    return file._source


def explain(
    source: KernelSource,
    *,
    function: str | None = None,
    settings: Mapping[str, Any] | None = None,
    target: str | Target | None = None,
    device: Devices | None = None,
    registers: int | None = None,
    tilelang_version: str | Version = DEFAULT_VERSION.name,
    advice: bool = True,
) -> Explanation:
    """What the compiler does with a kernel in a TileLang file, which is read and never run.

    `source` is a path, the file's text if it has more than one line, or the decorated function itself. `settings` are
    the function's arguments and `T.const` sizes.
    `device` may be a list. `advice=False` skips the searches for fixes and for settings that work.
    """
    file, function = open_kernel_file(source, function)
    return file.explain(
        function=function,
        settings=settings,
        target=target,
        device=device,
        registers=registers,
        tilelang_version=tilelang_version,
        advice=advice,
    )
