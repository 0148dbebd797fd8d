"""A parsed file, from which any of its kernels can be read with any settings."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from tilemodel.core.errors import InputError, quoted, unknown_name
from tilemodel.core.faults import model_fault
from tilemodel.core.files import PathLike
from tilemodel.core.options import option
from tilemodel.core.reasons import Finding
from tilemodel.frontend.arguments.comments import Comments
from tilemodel.frontend.arguments.supply import CallSite, Supply
from tilemodel.frontend.arguments.uses import Uses, uses_in
from tilemodel.frontend.discovery import (
    Definition,
    argument_names,
    definitions_of,
    kernel_names,
    line_of_compile_options,
)
from tilemodel.frontend.entry import Entry
from tilemodel.frontend.failures import FAILURES, Raised, Refused, describe, is_certain, is_limit
from tilemodel.frontend.libraries.frameworks import AssumedDevice
from tilemodel.frontend.modules import Importer
from tilemodel.frontend.python.values import MISSING
from tilemodel.frontend.reading import Reading
from tilemodel.frontend.retuning import Retuner
from tilemodel.frontend.run import running
from tilemodel.frontend.settings import Settings
from tilemodel.frontend.source import Source, parse, read_source
from tilemodel.ir.errors import Rejected

if TYPE_CHECKING:
    from tilemodel.frontend.arguments.neighbours import Neighbours

_LISTED_KERNELS = 20
_FIRST_CONFIGURATION = "the autotuner's first configuration"


class LimitReached(InputError):
    """The file needs more work or memory than the reader allows."""


class SourceFile:
    def __init__(self, text: str, path: PathLike | None = None, neighbours: Neighbours | None = None) -> None:
        self.neighbours = neighbours
        self.path = None if path is None else str(path)
        self.name = self.path or "the source"
        self.tree = parse(text, self.name)
        self.kernel_names = kernel_names(self.tree)
        self._compile_line = (
            line_of_compile_options(self.tree) if "compile(" in text and "pass_configs" in text else None
        )
        self.comments = Comments(text)
        self._sites: dict[tuple[object, ...], list[CallSite]] = {}
        self._argument_names: dict[str, set[str]] = {}
        self._source = Source(self.path, text, self.tree)
        self._imported: dict[str, Source | None] = {}
        self._idle: dict[tuple[object, ...], list[Importer]] = {}
        self._retuner = Retuner()

    @property
    def files(self) -> tuple[str, ...]:
        return (self.path, *self._imported) if self.path else ()

    @property
    def text(self) -> str:
        return self._source.text

    def with_text(self, text: str) -> SourceFile:
        """The file after an edit. The modules that it imports are not parsed again."""
        edited = SourceFile(text, self.path)
        edited._imported = self._imported
        return edited

    def _read_source(self, path: str, has_room: Callable[[str], bool]) -> Source | None:
        if source := self._imported.get(path):
            return source if has_room(source.text) else None
        self._imported[path] = source = read_source(path, has_room)
        return source

    def choose(self, function: str | None) -> str:
        """Return the name of the kernel that `function` means; with None, of the only one."""
        if function is not None:
            inner = [name for name in self.kernel_names if name.endswith(f".{function}")]
            return inner[0] if len(inner) == 1 and function not in self.kernel_names else function
        if len(self.kernel_names) == 1:
            return self.kernel_names[0]
        if not self.kernel_names:
            raise InputError(f"{self.name} has no kernel: no @tilelang.jit, @T.prim_func or `with T.Kernel(...)`")
        listed = ", ".join(self.kernel_names[:_LISTED_KERNELS]) + ", ..." * (len(self.kernel_names) > _LISTED_KERNELS)
        choice = f"choose one with {option('function')}: {listed}"
        every = f"; or see them all with: tilemodel check {shlex.quote(self.path)}" if self.path else ""
        raise InputError(f"{self.name} has {len(self.kernel_names)} kernels; {choice}{every}")

    def definition(self, function: str) -> Definition:
        nodes = definitions_of(self.tree, function)
        return Definition.of(nodes[-1]) if nodes else Definition(1, 1, range(0))

    def uses(self, function: str) -> Uses:
        return uses_in(next(iter(definitions_of(self.tree, function)), self.tree))

    def calls(self, function: str, assumed: AssumedDevice) -> list[CallSite]:
        """The different ways in which the file itself and its `neighbours` call `function`."""
        name = re.escape(function.partition(".")[0])
        is_named_again = len(re.findall(rf"{name}\b(?<!\w{name})", self._source.text)) > 1
        if not (is_named_again or self.neighbours):
            return []
        from tilemodel.frontend.arguments.callers import Callers, calls_of

        key = _key(assumed)
        if key not in self._sites:
            (importer, idle), callers = self._importer(assumed), Callers(self._source, self.kernel_names)
            self._sites[key] = callers.sites(importer)
            if not importer.imported.is_changed:
                idle.append(importer)
            self._sites[key] += self.neighbours.calls(self._source, callers, assumed) if self.neighbours else ()
        return calls_of(function, [site for site in self._sites[key] if is_named_again or site.file])

    def argument_names(self, function: str) -> set[str]:
        if function not in self._argument_names:
            self._argument_names[function] = argument_names(self.tree, function)
        return self._argument_names[function]

    def read(
        self,
        function: str | None,
        settings: Mapping[str, Any],
        assumed: AssumedDevice,
        implied: Mapping[str, Any] | None = None,
        supply: Supply | None = None,
    ) -> Reading:
        """Read one function. `implied` settings are used only where it has such an argument, and none is given."""
        name, supply = self.choose(function), supply or Supply()
        question = name, _key(assumed), implied
        if supply.is_empty and (reading := self._retuner.retuned(question, settings)):
            return reading
        entry = Entry(name, Settings(settings, implied or {}, lambda: self.argument_names(name)), supply)
        reading = self._trace(entry, assumed)
        if supply.is_empty:
            self._retuner.keep(question, settings, reading, entry)
        return reading

    def _trace(self, entry: Entry, assumed: AssumedDevice) -> Reading:
        name, settings, binding, reading = entry.name, entry.settings, entry.binding, Reading(entry.name)
        importer, idle = self._importer(assumed)
        run = importer.new_run()
        steps = run.steps
        try:
            with running(run):
                if importer.main.use(run).find(name.partition(".")[0]) is MISSING:
                    raise self._no_such_function(name)
                reading.kernels = entry.kernels(importer.main.names)
        except FAILURES as failure:
            if is_limit(failure):
                place = f"{self.name}, line {run.line}" if run.line else self.name
                raise LimitReached(f"{place}: {describe(failure)}") from None
            if isinstance(failure, InputError) and not isinstance(failure, Rejected):
                raise
            reading.lacks_name = isinstance(failure, Refused)
            reading.failure = _finding(failure, run.line, settings.parameters)
        except Exception as error:
            reading.failure = model_fault(error, run.line)
        else:
            reading.unused = list(settings.unused)
        finally:
            if not importer.imported.is_changed:
                idle.append(importer)
        reading.imports = [module.path for module in run.modules if not module.is_main]
        reading.arguments, reading.constants = settings.parameters, settings.constants
        reading.spellings, reading.implied = settings.spellings, settings.implied_taken
        reading.origins, reading.choices = binding.origins, binding.choices
        reading.configurations = binding.configurations
        reading.is_eager, reading.steps = entry.is_eager, steps - run.steps
        reading.notes = [*run.notes, *self._notes(reading, binding.supply)]
        return reading

    def _notes(self, reading: Reading, supply: Supply) -> Iterator[Finding]:
        if self._compile_line and reading.kernels and not reading.kernels[0].pass_configs:
            message = "The pass configs in this call are not applied: it is outside the function that was explained."
            fix = "If they are for this kernel, give them with --set pass_configs={...}."
            yield Finding("note", "pass-configs-elsewhere", message, fix, self._compile_line)
        if reading.configurations:
            plain = reading.plain_arguments
            taken = ", ".join(f"{name}={plain[name]}" for name in plain if reading.origins.get(name) == "autotuner")
            which = "one of the autotuner's configurations" if supply.configuration else _FIRST_CONFIGURATION
            yield Finding("note", "autotune-default", f"Taken from {which}: {taken}.", "Choose others with --set.")

    def _importer(self, assumed: AssumedDevice) -> tuple[Importer, list[Importer]]:
        """Return the file as freshly imported, for one reading alone, and where to put it back if that changes nothing.

        The top level is evaluated once for each GPU and release, since a file may ask what it runs on.
        """
        idle = self._idle.setdefault(_key(assumed), [])
        try:
            return idle.pop(), idle
        except IndexError:
            return Importer(self._source, assumed, self._read_source), idle

    def _no_such_function(self, name: str) -> InputError:
        if self.kernel_names and name not in self.kernel_names:
            return unknown_name("function", name, self.kernel_names)
        return InputError(f"{self.name} does not define {quoted(name)} when it is imported")


def _key(assumed: AssumedDevice) -> tuple[object, ...]:
    card = assumed.gpu and (assumed.gpu.name, assumed.gpu.sms)
    return assumed.target.name, card, assumed.version.name, assumed.forgives_imports


def _finding(failure: Exception, line: int, arguments: Mapping[str, Any]) -> Finding:
    if not is_certain(failure):
        unset = [name for name, value in arguments.items() if value is None]
        fix = (
            f"Give {', '.join(unset)} a value with --set." if unset else "Make what it needs an argument, and --set it."
        )
        return Finding("warning", "unresolved", f"This could not be read: {describe(failure).rstrip('.')}.", fix, line)
    if isinstance(failure, Raised) and not isinstance(failure, Refused):
        message = f"The file's own code raises {describe(failure)}"
        return Finding("error", "kernel-raises", message.rstrip(".") + ".", "Choose arguments that it accepts.", line)
    message = f"TileLang raises: {describe(failure)}."
    return Finding("error", "front-end-refusal", message, getattr(failure, "fix", ""), line)
