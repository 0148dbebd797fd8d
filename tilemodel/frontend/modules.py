"""Modules: the user's file, the files beside it that it imports, and the libraries that the reader supplies."""

from __future__ import annotations

import ast
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

from tilemodel.core.errors import InputError
from tilemodel.core.files import read_text
from tilemodel.core.spans import Span
from tilemodel.frontend.failures import FAILURES, TooMuch, describe, is_limit
from tilemodel.frontend.libraries.builtin import BUILTINS
from tilemodel.frontend.libraries.frameworks import AssumedDevice, frameworks
from tilemodel.frontend.libraries.standard import STANDARD
from tilemodel.frontend.python.attributes import get_attribute
from tilemodel.frontend.python.statements import PlainCompiler
from tilemodel.frontend.python.values import MISSING, Namespace, Opaque, Scope, unread
from tilemodel.frontend.run import MAX_STEPS, RUN
from tilemodel.frontend.source import MAX_SOURCE_BYTES, parse
from tilemodel.frontend.tracer import tracing

_MAX_IMPORTED_BYTES = 2 * MAX_SOURCE_BYTES
_MAX_IMPORTED_FILES = 64
_FOLDERS_ABOVE = 8  # where the root of the file's package may be
_STEPS_PER_STATEMENT = MAX_STEPS // 3  # so that one endless statement at the top level does not hide the kernels


class Globals(Scope):
    """A module's names. An import is followed only when its name is first used."""

    def __init__(self, names: dict[str, Any]) -> None:
        super().__init__(BUILTINS, names)
        self.pending: dict[str, Callable[[], Any]] = {}
        self.starred: list[Callable[[], Any]] = []

    def find(self, name: str) -> Any:
        if name in self:
            return self[name]
        if name in self.pending:
            self[name] = self.pending.pop(name)()
            return self[name]
        sources, self.starred = self.starred, []  # emptied meanwhile, since modules may import each other
        try:
            modules = (source() for source in reversed(sources))
            found = (module.find(name) for module in modules if isinstance(module, Namespace))
            return next((value for value in found if value is not MISSING), MISSING)
        finally:
            self.starred = sources

    def __missing__(self, name: str) -> Any:
        value = self.find(name)
        if value is MISSING:
            value = BUILTINS.get(name, MISSING)
        return Opaque(f"the name {name} is not defined, or not modelled") if value is MISSING else value


class Importer:
    """Finds modules for one file. It reads `.py` files near that one as text, and nothing else."""

    def __init__(self, assumed: AssumedDevice) -> None:
        self.libraries = STANDARD | frameworks(assumed)
        self.paths: list[str] = []
        self.limits: list[str] = []  # top-level statements that were given up
        self._modules: dict[str, Any] = {}
        self._bytes = 0

    def find(self, stem: str, name: str) -> Any:
        """Return the module at the path `stem`, given without its ending, or MISSING."""
        if stem not in self._modules:
            RUN.get().steps -= 50
            path = next(filter(os.path.isfile, (os.path.join(stem, "__init__.py"), stem + ".py")), None)
            if path:
                self._load(stem, name, path)
            else:
                inside = Namespace(name, {}, lambda member: self.find(os.path.join(stem, member), f"{name}.{member}"))
                self._modules[stem] = inside if os.path.isdir(stem) else MISSING
        return self._modules[stem]

    def _load(self, stem: str, name: str, path: str) -> None:
        try:
            text = read_text(path, MAX_SOURCE_BYTES)
            self._bytes += len(text)
            if self._bytes > _MAX_IMPORTED_BYTES or len(self.paths) >= _MAX_IMPORTED_FILES:
                raise InputError(f"{name} is not read, because the file imports too much other code")
            tree = parse(text, os.path.basename(path))
        except InputError as error:
            self._modules[stem] = Opaque(str(error))
            return
        self.paths.append(path)
        module = Module(self, path, is_main=False)

        def member(attribute: str) -> Any:
            value = module.names.find(attribute)
            return self.find(os.path.join(stem, attribute), f"{name}.{attribute}") if value is MISSING else value

        self._modules[stem] = Namespace(name, {}, member)
        run = RUN.get()
        line, caller, run.caller = run.line, run.caller, None
        try:
            with tracing(None):
                module.evaluate(tree)
        finally:
            run.line, run.caller = line, caller


class Module:
    """One source file. Only the main one has line numbers that the user is shown."""

    def __init__(self, importer: Importer, path: str | None, *, is_main: bool) -> None:
        self.importer = importer
        self.file = path  # as the user spelled it
        self.path = path and os.path.abspath(path)
        self.is_main = is_main
        self.names = Globals({"__name__": "kernel"})

    def place(self, line: int) -> str:
        return f"line {line}" if self.is_main else f"{os.path.basename(self.path or '')}, line {line}"

    def span(self, node: ast.stmt | ast.Lambda) -> Span:
        return Span(self.file, node.lineno, node.col_offset + 1, node.end_lineno or 0, (node.end_col_offset or 0) + 1)

    def evaluate(self, tree: ast.Module) -> None:
        """Evaluate each top-level statement. One that fails leaves its names unknown, and the rest go on."""
        run = RUN.get()
        compiler = PlainCompiler(self)
        for node in tree.body:
            held_back = max(run.steps - _STEPS_PER_STATEMENT, 0)
            run.steps -= held_back
            try:
                compiler.block([node])(self.names)
            except FAILURES as failure:
                compiler.forget(self.names, node, failure)
                if is_limit(failure):
                    self.importer.limits.append(f"{self.place(node.lineno)}: {describe(failure)}")
            run.steps += held_back
            if run.steps < 0:
                raise TooMuch(f"the top level takes more than {MAX_STEPS:,} steps to evaluate")

    def run_import(self, node: ast.Import | ast.ImportFrom, scope: Scope) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                name = alias.asname or alias.name.partition(".")[0]
                load = partial(self._import, alias.name if alias.asname else name, 0)
            else:
                name = alias.asname or alias.name
                load = partial(self._import, node.module or "", node.level, None if name == "*" else alias.name)
            if not isinstance(scope, Globals):
                scope[name] = load()
            elif name == "*":
                scope.starred.append(load)
            else:
                scope.pop(name, None)
                scope.pending[name] = load

    def _import(self, dotted: str, level: int, member: str | None = None) -> Any:
        parts = dotted.split(".") if dotted else []
        if not level and parts[0] in self.importer.libraries:
            module: Any = self.importer.libraries[parts[0]]
            for part in parts[1:]:
                inner = module.find(part)
                module = inner if isinstance(inner, Namespace) else module
        elif self.path is None or (not level and parts[0] in sys.stdlib_module_names):
            module = unread(f"the module {'.' * level}{dotted}")
        else:
            module = self._import_file(parts, level)
        return get_attribute(module, member) if member else module

    def _import_file(self, parts: list[str], level: int) -> Any:
        folders = [os.path.dirname(self.path or "")]
        while len(folders) <= max(_FOLDERS_ABOVE, level):
            folders.append(os.path.dirname(folders[-1]))
        name = ".".join(parts)
        for folder in folders[level - 1 : level] if level else folders:
            if (module := self.importer.find(os.path.join(folder, *parts), name)) is not MISSING:
                return module
        return Opaque(f"the module {'.' * level}{name} is not found beside the file")
