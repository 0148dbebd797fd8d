"""A live function, or a notebook's cell, as a file that stands alone: its source, and the values that it refers to.

Nothing is called. A value that cannot be written down is left out, so whatever needs it is "unknown".
"""

import ast
import dataclasses
import inspect
import math
import symtable
import sys
import textwrap
from collections.abc import Mapping
from contextlib import suppress
from enum import Enum
from types import ModuleType
from typing import Any, NamedTuple

from tilemodel.core.errors import InputError, quoted
from tilemodel.core.values import plain_value

_LIBRARIES = {"tilelang", "tvm", "tvm_ffi", "torch", "numpy", *sys.stdlib_module_names}
_USUAL_HOMES = ("tilelang.language", "tilelang", "tilelang.layout", "tilelang.autotuner", "torch")
_OWN_IMPORTS = "import tilelang as _tilelang, tilelang.language as _T, torch as _torch, types as _types"
_ASSUMED_IMPORTS = {"T": "tilelang.language", "tilelang": "tilelang", "torch": "torch", "math": "math"}
_MAX_ITEMS = 1000


class _Unwritable(Exception):
    pass


class _Definition(NamedTuple):
    file: str
    line: int
    text: str


def python_function(decorated: Any) -> Any:
    """The `def` under TileLang's decorators (autotune, jit, macro), and under any that use `functools.wraps`."""
    for attribute in ("jit_impl", "func", "orig_func"):
        if _package(type(decorated)) == "tilelang":
            decorated = getattr(decorated, attribute, decorated)
    return inspect.unwrap(decorated)


def _package(value: Any) -> str:
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
    return str(module).partition(".")[0]


def _definition(value: Any) -> _Definition:
    try:
        lines, line = inspect.getsourcelines(value)
        text = textwrap.dedent("".join(lines))
        compile(text, "<source>", "exec", dont_inherit=True)  # a `nonlocal` cannot stand alone
        (node,) = ast.parse(text).body
    except (OSError, TypeError, SyntaxError, ValueError):
        raise _Unwritable from None
    if not isinstance(node, ast.FunctionDef | ast.ClassDef):
        raise _Unwritable
    return _Definition(inspect.getfile(value), line, text)


def _namespace(value: Any) -> Mapping[str, Any]:
    if inspect.isclass(value):
        return vars(sys.modules[value.__module__])
    names = dict(value.__globals__)
    for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
        with suppress(ValueError):  # not yet filled
            names[name] = cell.cell_contents
    return names


def _global_names(scope: symtable.SymbolTable) -> set[str]:
    own = {symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global()}
    return own.union(*map(_global_names, scope.get_children()))


class _Gathering:
    """Definitions keep their own lines where they can. Imports and plain values share the first line."""

    def __init__(self) -> None:
        self.first = [_OWN_IMPORTS]
        self.definitions: list[_Definition] = []
        self.last: list[str] = []  # what needs the definitions
        self._values: dict[str, Any] = {}
        self._references = 0  # to definitions, so far

    def gather(self, text: str, namespace: Mapping[str, Any]) -> None:
        """Bind each name that `text` reads, and that `namespace` has."""
        nodes = list(ast.walk(ast.parse(text)))
        attributes = {id(node.value): node.attr for node in nodes if isinstance(node, ast.Attribute)}
        wanted = _global_names(symtable.symtable(text, "<source>", "exec")) & namespace.keys()
        uses: dict[str, set[str | None]] = {}
        for node in nodes:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id in wanted:
                uses.setdefault(node.id, set()).add(attributes.get(id(node)))
        for name, used in uses.items():
            with suppress(_Unwritable):
                self._bind(name, namespace[name], used)

    def _bind(self, name: str, value: Any, attributes: set[str | None]) -> None:
        if name in self._values:
            if self._values[name] is not value:  # two modules use the name, so neither value is safe
                self.last.append(f"{name} = _ambiguous_{name}")
            return
        self._values[name] = value
        if statement := _import_of(name, value):
            self.first.append(statement)
            return
        references = self._references
        try:
            expression = self.expression(value)
        except _Unwritable:
            del self._values[name]  # another function may read other attributes of it
            if None in attributes:
                raise
            self.last.append(f"{name} = {self._with_attributes(name, value, attributes)}")
        else:
            is_plain = self._references == references
            if expression != name:
                (self.first if is_plain else self.last).append(f"{name} = {expression}")

    def _with_attributes(self, name: str, value: Any, attributes: set[Any]) -> str:
        """Of a module or another object, only what is read from it."""
        if any(line.startswith(f"{name} = ") for line in self.last):
            return f"_ambiguous_{name}"
        found = {key: inspect.getattr_static(value, key, object()) for key in sorted(attributes)}
        if not isinstance(value, ModuleType) and any(map(callable, found.values())):
            raise _Unwritable
        return f"_types.SimpleNamespace({self._keywords(found)})"

    def _keywords(self, values: Mapping[str, Any]) -> str:
        return ", ".join(f"{key}={self.expression(item)}" for key, item in values.items())

    def expression(self, value: Any) -> str:
        kind = type(value)
        if isinstance(value, Enum):
            if _package(kind) != "tilelang":
                return f"{self._defined(kind)}.{value.name}"
            return repr(value.value) if isinstance(value, str) else f"_T.{kind.__name__}.{value.name}"
        if kind.__name__ == "dtype" and _package(kind) != "numpy":
            return f"_{value}" if _package(kind) == "torch" else f"_T.dtype({str(value)!r})"
        if _package(kind) == "numpy":
            value = plain_value(value)
            kind = type(value)
        if kind is float and not math.isfinite(value):
            return f"float('{value}')"
        if value is None or kind in (bool, int, float, str, range):
            return repr(value)
        if kind in (list, tuple, set, dict) and len(value) <= _MAX_ITEMS:
            items = value.items() if kind is dict else value
            return f"{kind.__name__}([{', '.join(map(self.expression, items))}])"
        if dataclasses.is_dataclass(kind) and _package(kind) not in _LIBRARIES:
            fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
            return f"{self._defined(kind)}({self._keywords(fields)})"
        return self._defined(python_function(value) if callable(value) else None)

    def _defined(self, value: Any) -> str:
        if not (inspect.isfunction(value) or inspect.isclass(value)) or _package(value) in _LIBRARIES:
            raise _Unwritable
        if (definition := _definition(value)) not in self.definitions:
            self.definitions.append(definition)
            self.gather(definition.text, _namespace(value))
        self._references += 1
        return str(value.__name__)

    def text(self, main: _Definition) -> str:
        near = sorted({main, *(each for each in self.definitions if each.file == main.file)})
        others = [each._replace(line=0) for each in reversed(self.definitions) if each.file != main.file]
        lines = ["; ".join(self.first)]
        for definition in (*near, *others):
            own = definition.text.splitlines()
            if definition.line == 1 and not own[0]:
                own.pop(0)
            lines += [""] * (definition.line - 1 - len(lines)) + own
        return "\n".join([*lines, *self.last, ""])


def _import_of(name: str, value: Any) -> str | None:
    if isinstance(value, ModuleType):
        return f"import {value.__name__} as {name}" if _package(value) in _LIBRARIES else None
    if _package(value) not in _LIBRARIES or isinstance(value, Enum | str) or not callable(value):
        return None
    parts = value.__module__.split(".")
    for home in (*_USUAL_HOMES, *(".".join(parts[:count]) for count in range(1, len(parts) + 1))):
        for attribute in (getattr(value, "__name__", name), name):
            if getattr(sys.modules.get(home), "__dict__", {}).get(attribute) is value:
                return f"from {home} import {attribute} as {name}"
    return None


def _named_defaults(function: Any, text: str) -> dict[str, Any]:
    """A default such as `dtype=dtype` may name a local of the enclosing function, of which no closure is kept."""
    written = ast.parse(text).body[0].args.defaults  # type: ignore[attr-defined]
    pairs = zip(written, function.__defaults__ or (), strict=False)
    return {node.id: value for node, value in pairs if isinstance(node, ast.Name)}


def function_source(decorated: Any) -> tuple[str, str]:
    """The text of a file that defines the function as it now is, and the function's name."""
    function = python_function(decorated)
    try:
        main = _definition(function if inspect.isfunction(function) else None)
    except _Unwritable:
        cause = "give the function that makes the kernel, defined in a file or a notebook's cell"
        raise InputError(
            f"Python has no source for {quoted(getattr(function, '__name__', function))}; {cause}"
        ) from None
    gathering, name = _Gathering(), function.__name__
    jit, again = getattr(decorated, "jit_impl", decorated), []
    if _package(type(jit)) == "tilelang" and hasattr(jit, "pass_configs"):
        # The decorators' arguments are taken as they are now, and not worked out again.
        skipped = ast.parse(main.text).body[0].lineno - 1
        main = main._replace(text="\n" * skipped + main.text.split("\n", skipped)[-1])
        gathering.definitions.append(main)
        try:
            pass_configs = gathering.expression(jit.pass_configs)
        except _Unwritable:
            pass_configs = "_pass_configs"
        again.append(f"{name} = _tilelang.jit(pass_configs={pass_configs})({name})")
        if isinstance(configs := getattr(decorated, "configs", None), list | tuple):
            with suppress(_Unwritable):
                again.append(f"{name} = _tilelang.autotune(configs={gathering.expression(configs[:1])})({name})")
    namespace = {**_namespace(function), **_named_defaults(function, main.text)}
    gathering.gather(main.text, {key: value for key, value in namespace.items() if key != name})
    gathering.last += again
    return gathering.text(main), name


def cell_source(cell: str, namespace: Mapping[str, Any]) -> str:
    """A cell under a first line that stands for its magic. The usual imports are assumed where they are missing."""
    gathering = _Gathering()
    gathering.first += [f"import {module} as {name}" for name, module in _ASSUMED_IMPORTS.items()]
    with suppress(SyntaxError):  # the reader will say where
        defined = {getattr(node, "name", "") for node in ast.parse(cell).body}
        gathering.gather(cell, {name: value for name, value in namespace.items() if name not in defined})
    return gathering.text(_Definition("<cell>", 2, cell))
