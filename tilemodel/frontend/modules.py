"""Modules: the user's file, the files that it imports, and the libraries that the reader supplies."""

from __future__ import annotations

import ast
import builtins
import gc
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext, suppress
from functools import cached_property, partial
from types import FunctionType, MethodType
from typing import Any

from tilemodel.core.reasons import Finding
from tilemodel.core.spans import Span
from tilemodel.frontend.failures import FAILURES, Raised, Refused, TooMuch, describe, is_limit
from tilemodel.frontend.libraries.builtin import BUILTINS
from tilemodel.frontend.libraries.frameworks import AssumedDevice, Frameworks
from tilemodel.frontend.libraries.scripts import SCRIPTS
from tilemodel.frontend.libraries.standard import STANDARD, importing
from tilemodel.frontend.python.attributes import get_attribute
from tilemodel.frontend.python.functions import Code
from tilemodel.frontend.python.statements import PlainCompiler
from tilemodel.frontend.python.values import MISSING, Namespace, Opaque, Scope, unread
from tilemodel.frontend.releases import absent, modules_with
from tilemodel.frontend.run import MAX_STEPS, RUN, Imported, Run, running, spend
from tilemodel.frontend.search_path import candidates, dotted_name, project_folders, source_at
from tilemodel.frontend.source import MAX_SOURCE_BYTES, Source, have_too_many_parts
from tilemodel.frontend.tracer import tracing

_MAX_IMPORTED_BYTES = 2 * MAX_SOURCE_BYTES
_MAX_IMPORTED_FILES = 64
_STEPS_PER_STATEMENT = MAX_STEPS // 3  # so that one endless statement at the top level does not hide the kernels
_STEPS_PER_FOLDER = 25
_CHARACTERS_SEARCHED_PER_STEP = 1000
_Load = Callable[[], Any]


def _resolved(load: _Load) -> Any:
    """Each reading follows an import anew, so that it knows which files it needed, whatever was read before."""
    resolved = RUN.get().resolved
    if load not in resolved:
        resolved[load] = MISSING  # meanwhile, since modules may import each other
        try:
            resolved[load] = load()
        except BaseException:
            del resolved[load]
            raise
    return resolved[load]


class Globals(Scope):
    """A module's names. An import from a package is followed only when its name is used: a package can be vast."""

    def __init__(self, source: Source, names: dict[str, Any]) -> None:
        super().__init__(BUILTINS, names)
        self.source = source
        self.pending: dict[str, _Load] = {}
        self.starred: list[_Load] = []

    def find(self, name: str) -> Any:
        if name in self:
            return self[name]
        if name in self.pending:
            return _resolved(self.pending[name])
        sources, self.starred = self.starred, []  # emptied meanwhile, since modules may import each other
        try:
            modules = map(_resolved, reversed(sources))
            found = (module.find(name) for module in modules if isinstance(module, Namespace))
            return next((value for value in found if value is not MISSING), MISSING)
        finally:
            self.starred = sources

    def __missing__(self, name: str) -> Any:
        value = self.find(name)
        if value is MISSING:
            value = BUILTINS.get(name, MISSING)
        if value is not MISSING:
            return value
        if self._is_undefined(name):
            bound, homes = sorted(self.source.bound_names or ()), modules_with(RUN.get().release, name)
            raise absent("NameError", f"the name {name} is not defined", name, bound, homes)
        return Opaque(f"the name {name} is not defined, or not modelled")

    def _is_undefined(self, name: str) -> bool:
        """Tell whether `import *` should have brought it. Any other may be from a notebook's earlier cell."""
        if name.startswith("_") or name in dir(builtins) or not self.starred:
            return False
        bound = self.source.bound_names
        are_stars_listed = all(getattr(_resolved(load), "absent", None) for load in self.starred)
        return are_stars_listed and bound is not None and name not in bound


class Importer:
    """One file as it is once imported, with the modules that it needs. It reads `.py` files as text, and nothing else.

    One reading at a time may use it, and none may follow one that has changed `imported`.
    """

    def __init__(self, source: Source, assumed: AssumedDevice, read_source: Callable[..., Source | None]) -> None:
        self.assumed = assumed
        self.imported = Imported()
        self.steps = MAX_STEPS  # that are left for all the top levels together
        self._read_source = read_source
        self._folder = source.path and os.path.dirname(os.path.realpath(source.path))
        self._frameworks = Frameworks(assumed)
        self._standard = STANDARD | SCRIPTS | importing([self._folder or ""], self.import_module, self._frameworks.has)
        self._modules: dict[str, Module | Opaque] = {}
        self._sources: dict[str, str | None] = {}
        self._texts: list[str] = []  # of the modules that were read
        self.main = Module(self, source, is_main=True)
        self._evaluate(self.main, self)
        self._steps_to_read = self.steps

    def new_run(self, steps: int | None = None) -> Run:
        left = self._steps_to_read if steps is None else steps
        return Run(self.assumed.sms, self.assumed.version.name, self.imported, left)

    def _evaluate(self, module: Module, payer: Importer | Run) -> None:
        run = self.new_run(payer.steps)
        run.is_import = True
        with running(run), tracing(None):
            try:
                module.evaluate()
            except Exception as failure:  # it is raised wherever the module is used
                module.failure, module.failure_line = failure, run.line
        payer.steps, module.needs, module.notes = run.steps, list(run.modules), run.notes
        if payer is self:
            loaded = [inner.names for inner in self._modules.values() if isinstance(inner, Module)]
            self._remember([module.names, *loaded, self._standard["sys"].members])

    def _remember(self, values: list[Any]) -> None:
        """Note every object that the user's code can reach from `values`, so that a change to one is noticed."""
        objects, own = self.imported.objects, (type, FunctionType, MethodType, Code, Source, Namespace)
        while values:
            new = {id(v): v for v in values if type(v) not in (int, str, float) and id(v) not in objects}
            objects |= new
            values = gc.get_referents(*(v for v in new.values() if not isinstance(v, own) and v is not BUILTINS))

    def library(self, dotted: str) -> Any:
        """Return the reader's own version of a module, or MISSING."""
        first, *rest = dotted.split(".")
        if self._frameworks.has(first):
            return self._frameworks.module(dotted)
        module = self._standard.get(first, MISSING)
        for part in rest if module is not MISSING else ():
            module = get_attribute(module, part)
        return module

    @property
    def search_path(self) -> tuple[str, ...]:
        """`sys.path`, as the file has left it so far. Python too passes over what is not a string."""
        entries = self._standard["sys"].members["path"]
        spend(len(entries) if isinstance(entries, list) else 0)
        return tuple(entry for entry in entries if type(entry) is str) if isinstance(entries, list) else ()

    def import_module(self, dotted: str, search_path: Iterable[str] | None = None) -> Any:
        if (library := self.library(dotted)) is not MISSING:
            return library
        is_standard = dotted.partition(".")[0] in sys.stdlib_module_names
        if self._folder is None or is_standard:
            return unread(f"the module {dotted}")
        return self.first_of(self.stems(dotted, self.search_path if search_path is None else search_path), dotted)

    def stems(self, dotted: str, search_path: Iterable[str]) -> Iterator[str]:
        """Where a module may be, in the order in which Python looks."""
        return candidates(dotted, search_path, self._folder, self._project_folders) if self._folder else iter(())

    @cached_property
    def _project_folders(self) -> list[tuple[str, bool]]:
        return project_folders(self._folder or "")

    def source_at(self, stem: str) -> str | None:
        spend(_STEPS_PER_FOLDER)
        if stem not in self._sources:
            self._sources[stem] = source_at(stem)
        return self._sources[stem]

    def first_of(self, stems: Iterable[str], name: str, otherwise: Any = None) -> Any:
        """A module or a package wins over folders without `__init__.py`, which together make one package."""
        folders = []
        for stem in stems:
            path = self.source_at(stem)
            if path == stem:
                folders.append(stem)
            elif path:
                return self._use(path)
        if folders:
            return Namespace(name, {}, partial(self.submodule, folders, name))
        return otherwise or Opaque(f"the module {name} is not found on the file's path")

    def submodule(self, folders: list[str], package: str, name: str) -> Any:
        stems = [os.path.join(folder, name) for folder in folders if name.isidentifier()]
        return self.first_of(stems, f"{package}.{name}", MISSING)

    def _use(self, path: str) -> Any:
        run = RUN.get()
        if path not in self._modules:
            self._load(path, run)
        module = self._modules[path]
        return module.use(run) if isinstance(module, Module) else module

    def _has_room(self, text: str) -> bool:
        """Tell whether the text of one more module is within the limits, and if so count it."""
        texts = [*self._texts, text]
        is_small = sum(len(each) + 1 for each in texts) <= _MAX_IMPORTED_BYTES
        if fits := is_small and not have_too_many_parts(self.main.source.text, *texts):
            self._texts = texts
        return fits

    def _load(self, path: str, run: Run) -> None:
        source = self._read_source(path, self._has_room) if len(self._modules) < _MAX_IMPORTED_FILES else None
        if source is None:
            self._modules[path] = Opaque(f"{os.path.basename(path)} is not read: the file imports too much other code")
            return
        self._modules[path] = module = Module(self, source, is_main=False)
        self._evaluate(module, run if run.is_import else self)


class Module:
    """One source file. Only the main one has line numbers that the user is shown."""

    def __init__(self, importer: Importer, source: Source, *, is_main: bool) -> None:
        self.importer = importer
        self.source = source
        self.is_main = is_main
        self.defers_annotations = "from __future__ import annotations" in source.text
        self.needs: list[Module] = []  # what its top level used
        self.notes: dict[Finding, None] = {}
        self.failure: Exception | None = None  # with which importing it ends
        self.failure_line = 0
        self.path = source.path and (os.path.realpath if is_main else os.path.abspath)(source.path)
        self.name, package = dotted_name(self.path) if self.path else ("", "")
        names = {"__name__": "kernel" if is_main else self.name, "__package__": package}
        self.names = Globals(source, names | ({"__file__": os.path.abspath(source.path)} if source.path else {}))

    def use(self, run: Run) -> Any:
        """Return what importing it gives, and count it and what it needs among the files of `run`."""
        pending = [self]
        while pending:
            if (module := pending.pop()) not in run.modules:
                run.modules[module] = None
                run.notes |= module.notes
                pending += reversed(module.needs)
        if isinstance(self.failure, Refused) and not self.is_main:
            raise self.failure.within(os.path.basename(self.path or ""))
        if self.failure and (self.is_main or not is_limit(self.failure)):
            run.line = self.failure_line if self.is_main else run.line
            raise self.failure.with_traceback(None)
        if cause := self.failure or self.source.fault:
            return Opaque(str(cause), is_limit=bool(self.failure))
        return Namespace(self.name, self.names, self._member, is_writable=True)

    def _member(self, name: str) -> Any:
        value = self.names.find(name)
        if value is MISSING and "__getattr__" in self.names:
            try:
                return self.names["__getattr__"](name)
            except Raised as error:
                if "AttributeError" not in error.kinds:
                    raise
        folder, file = os.path.split(self.path or "")
        is_inside = value is MISSING and file == "__init__.py"
        return self.importer.submodule([folder], self.name, name) if is_inside else value

    def place(self, line: int) -> str:
        return f"line {line}" if self.is_main else f"{os.path.basename(self.path or '')}, line {line}"

    def span(self, node: ast.stmt | ast.Lambda) -> Span:
        end = node.end_lineno or 0, (node.end_col_offset or 0) + 1
        return Span(self.source.path, node.lineno, node.col_offset + 1, *end)

    def evaluate(self) -> None:
        """Evaluate each top-level statement. One that fails leaves its names unknown, unless TileLang is the cause."""
        run = RUN.get()
        compiler = PlainCompiler(self)
        self._enter_package()
        for node in self.source.tree.body:
            held_back = max(run.steps - _STEPS_PER_STATEMENT, 0)
            run.steps -= held_back
            try:
                compiler.block([node])(self.names)
            except Refused:
                raise
            except FAILURES as failure:
                compiler.forget(self.names, node, failure)
                if is_limit(failure):
                    message = f"{self.place(node.lineno)}: {describe(failure)}"
                    run.notes[Finding("note", "statement-skipped", message)] = None
            finally:
                run.steps += held_back
            if run.steps < 0:
                raise TooMuch(f"the top level takes more than {MAX_STEPS:,} steps to evaluate")

    def _enter_package(self) -> None:
        """Python runs a package before a module in it, and some packages add names to TileLang."""
        folder, file = os.path.split(self.path or "")
        if "." in self.name:
            with suppress(Refused) if self.is_main else nullcontext():  # a script does not need its package
                self.importer.first_of([os.path.dirname(folder) if file == "__init__.py" else folder], "")

    def run_import(self, node: ast.Import | ast.ImportFrom, scope: Scope) -> None:
        path = self.importer.search_path
        for alias in node.names:
            if isinstance(node, ast.Import):
                dotted, level, name = alias.name, 0, alias.asname or alias.name.partition(".")[0]
                load = partial(self._import, path, dotted if alias.asname else name, 0)
                self.importer.import_module(dotted, path)
                is_now = True
            else:
                dotted, level, name = node.module or "", node.level, alias.asname or alias.name
                load = partial(self._import, path, dotted, level, None if name == "*" else alias.name)
                is_now = self._is_for_effect(name)
            is_now = is_now or (not level and self._stands_alone(dotted, path))
            if name == "*" and isinstance(scope, Globals):
                scope.starred.append(load)
                if is_now:
                    _resolved(load)
            elif is_now or not isinstance(scope, Globals):
                scope[name] = load()
            else:
                scope.pop(name, None)
                scope.pending[name] = load

    def _is_for_effect(self, name: str) -> bool:
        """A name that is never used is imported for what importing it does, unless a package hands it on."""
        is_handed_on = (self.path or "").endswith("__init__.py") and not name.startswith("_")
        spend(len(self.source.text) // _CHARACTERS_SEARCHED_PER_STEP)
        return not is_handed_on and name != "*" and self.source.text.count(name) == 1

    def _stands_alone(self, dotted: str, search_path: tuple[str, ...]) -> bool:
        """Tell whether it is a library of the reader's, or a file outside any package. Those are imported at once."""
        if self.importer.library(dotted) is not MISSING:
            return True
        if "." in dotted or dotted in sys.stdlib_module_names:
            return False
        paths = ((stem, self.importer.source_at(stem)) for stem in self.importer.stems(dotted, search_path))
        return next((path == f"{stem}.py" for stem, path in paths if path), False)

    def _import(self, search_path: tuple[str, ...], dotted: str, level: int, member: str | None = None) -> Any:
        if not level:
            module = self.importer.import_module(dotted, search_path)
        elif self.path:
            stem = os.path.normpath(os.path.join(self.path, *[".."] * level, *dotted.split(".")))
            module = self.importer.first_of([stem], "." * level + dotted)
        else:
            module = unread(f"the module {'.' * level}{dotted}")
        if not member or not isinstance(module, Namespace):
            return module
        value = module.find(member)
        if value is MISSING and module.absent:
            raise module.absent("ImportError", member)
        return unread(f"{module.name}.{member}") if value is MISSING else value
