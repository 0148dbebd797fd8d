"""The parts of the standard library that kernel files compute sizes and configurations with."""

from __future__ import annotations

import ast
import itertools
import math
import os
from collections.abc import Callable
from functools import partial, reduce
from inspect import isfunction
from typing import Any

from tilemodel.frontend.failures import guarded
from tilemodel.frontend.language.calls import Checked
from tilemodel.frontend.libraries.builtin import ABSTRACT_CLASSES, BUILTINS
from tilemodel.frontend.python.attributes import ATTRIBUTES, method
from tilemodel.frontend.python.classes import AUTO, FIELDS, Class, Decorated, Field, Instance
from tilemodel.frontend.python.functions import Function, Partial
from tilemodel.frontend.python.operators import BINARY
from tilemodel.frontend.python.values import MISSING, Namespace, items, iterator, no_effect, spreading, unread
from tilemodel.frontend.run import changing, reserve, weigh

_MATH = "ceil floor trunc sqrt isqrt log log2 log10 exp exp2 pow gcd fabs sin cos tanh isinf isnan isfinite copysign"
_OPERATORS = {"add": ast.Add, "sub": ast.Sub, "mul": ast.Mult, "mod": ast.Mod}
_OPERATORS |= {"floordiv": ast.FloorDiv, "truediv": ast.Div}
_ENUM = Class("Enum")


def unchanged(function: Any = None, *args: Any, **options: Any) -> Any:
    """A decorator, with or without options, that makes no difference to what a function gives."""
    return function if function is not None and not isinstance(function, int | str) else unchanged


def _product(*sources: Any, repeat: int = 1) -> Any:
    reserve(len(sources) * repeat)
    pools = [items(source) for source in sources] * repeat
    count = 1
    for pool in pools:
        count *= len(pool)
        reserve(count)
    reserve(count * len(pools) // 8)
    return iterator(itertools.product(*pools))


def _dataclass(cls: Any = None, *, eq: bool = True, **options: Any) -> Any:
    if cls is None:
        return partial(_dataclass, eq=eq)
    if cls.is_users:
        changing(cls).has_fields = True
        cls.has_eq |= bool(eq)
    return cls


def _namedtuple(typename: str, field_names: Any, *, defaults: Any = ()) -> Class:
    names = items(field_names.replace(",", " ").split() if isinstance(field_names, str) else field_names)
    given = dict(zip(reversed(weigh(names)), reversed(items(defaults)), strict=False))
    return Class(typename, (Class("NamedTuple"),), {FIELDS: names, **given})


def _simple_namespace(**attributes: Any) -> Instance:
    return Class("SimpleNamespace", (), {FIELDS: list(attributes)}).from_fields(attributes)


def _copy(value: Any, copy_part: Callable[[Any], Any] = lambda part: part) -> Any:
    if type(value) is dict:
        return {key: copy_part(value[key]) for key in items(value)}
    if type(value) is Instance and not value.cls.enum_members:
        return value.cls.instance(_copy(value.attributes, copy_part))
    return type(value)(map(copy_part, items(value))) if type(value) in (list, tuple, set) else value


def _deepcopy(value: Any) -> Any:
    return _copy(value, _deepcopy)


def _lcm(*values: int) -> int:
    return reduce(spreading(math.lcm), values, 1)


def _signature(function: Any) -> Any:
    if not isinstance(function, Checked | Function):
        return unread("this function's signature")
    names = function.signature.keywords if isinstance(function, Checked) else function.code.parameters
    return Namespace("a signature", {"parameters": dict.fromkeys(names, unread("a parameter's details"))})


def _on_paths(function: Callable[..., Any]) -> Any:
    return spreading(guarded(lambda *paths: function(*weigh(paths))))


class _Path(str):
    """`pathlib.Path`, as far as it is used to find the folder of a module."""

    __slots__ = ()

    def __truediv__(self, other: str) -> _Path:
        return _path(self, other)


def _path(*parts: str) -> _Path:
    return _Path(os.path.join(*parts).rstrip(os.sep) or os.sep)


def _parents(path: str) -> list[_Path]:
    reserve(len(path) * path.count(os.sep))
    return [_Path(path[:end] or os.sep) for end in reversed(range(len(path))) if path[end] == os.sep]


ATTRIBUTES[_Path] = {
    "parent": lambda path: _Path(os.path.dirname(path) or os.curdir),
    "parents": _parents,
    "name": os.path.basename,
    "resolve": method(_on_paths(lambda path: _Path(os.path.realpath(path)))),
    "absolute": method(_on_paths(lambda path: _Path(os.path.abspath(path)))),
    "joinpath": method(_on_paths(_path)),
    "with_name": method(_on_paths(lambda path, name: _path(os.path.dirname(path), name))),
    "as_posix": method(str),
}
_PATH_FUNCTIONS = ("join", "dirname", "basename", "split", "abspath", "normpath", "realpath")
_OS_PATH = Namespace("os.path", {name: _on_paths(getattr(os.path, name)) for name in _PATH_FUNCTIONS})
_OS_PATH.members["pardir"] = os.pardir
_LOGGER = Namespace("logger", {}, lambda name: no_effect)
# No variable is set, so that a file gets the same answer everywhere.
_ENVIRONMENT = Namespace(
    "os.environ", {"get": lambda key, default=None: default, "setdefault": lambda key, value: value}
)
_MODULES: dict[str, dict[str, Any]] = {
    "math": {
        **{name: spreading(getattr(math, name)) for name in _MATH.split()},
        **{name: getattr(math, name) for name in ("pi", "e", "inf", "nan", "tau")},
        "lcm": _lcm,
        "prod": lambda values, start=1: reduce(BINARY[ast.Mult], items(values), start),
    },
    "itertools": {
        "product": _product,
        "chain": lambda *sources: iterator(value for source in sources for value in items(source)),
        "accumulate": lambda values, func=BINARY[ast.Add], initial=None: iterator(
            itertools.accumulate(items(values), func, initial=initial)
        ),
    },
    "functools": {
        **dict.fromkeys(("lru_cache", "cache"), unchanged),
        "wraps": lambda wrapped: unchanged,
        "partial": lambda function, /, *args, **keywords: Partial(function, *args, **keywords),
        "cached_property": partial(Decorated, "property"),
        "reduce": lambda function, values, *start: reduce(function, items(values), *start),
    },
    "operator": {name: BINARY[kind] for name, kind in _OPERATORS.items()},
    "dataclasses": {
        "dataclass": _dataclass,
        "field": lambda default=MISSING, default_factory=None, init=True, compare=True, **_: Field(
            default, default_factory, init, compare
        ),
        "replace": lambda record, /, **changes: record.cls.from_fields(record.attributes | changes),
        "asdict": lambda record: {name: record.attributes[name] for name in items(record.cls.fields)},
    },
    "enum": {
        "Enum": _ENUM,
        "IntEnum": Class("IntEnum", (BUILTINS["int"], _ENUM)),
        "StrEnum": Class("StrEnum", (BUILTINS["str"], _ENUM)),
        "auto": lambda: AUTO,
    },
    "typing": {
        "NamedTuple": Class("NamedTuple"),
        "TYPE_CHECKING": False,
        "cast": lambda kind, value: value,
        **ABSTRACT_CLASSES,
    },
    "collections": {
        "namedtuple": _namedtuple,
        "OrderedDict": BUILTINS["dict"],
        "abc": Namespace("collections.abc", dict(ABSTRACT_CLASSES)),
    },
    "numbers": ABSTRACT_CLASSES,
    "types": {"SimpleNamespace": _simple_namespace, "NoneType": ABSTRACT_CLASSES["NoneType"]},
    "copy": {"copy": _copy, "deepcopy": _deepcopy},
    "os": {
        "environ": _ENVIRONMENT,
        "getenv": _ENVIRONMENT.members["get"],
        "path": _OS_PATH,
        "pardir": os.pardir,
        "sep": os.sep,
        "getcwd": lambda: os.curdir,
        "fspath": BUILTINS["str"],
    },
    "pathlib": {"Path": _on_paths(_path)},
    "inspect": {"signature": _signature},
    "logging": {"getLogger": lambda *args: _LOGGER, **dict.fromkeys(("debug", "info", "warning"), no_effect)},
    "warnings": {"warn": no_effect},
    "builtins": BUILTINS,
    "tilemodel": {},  # a file that prunes its own configurations is not read into this package
}
STANDARD = {
    module: Namespace(module, {name: guarded(value) if isfunction(value) else value for name, value in members.items()})
    for module, members in _MODULES.items()
}


def importing(
    search_path: list[str], import_module: Callable[[str], Any], is_installed: Callable[[str], bool]
) -> dict[str, Namespace]:
    """The modules through which one file steers its own imports."""

    def find_spec(name: str) -> Any:
        return Namespace("a module's spec", {}) if is_installed(name) else unread(f"whether {name} is installed")

    def relative(name: str, package: str) -> str:
        rest = name.lstrip(".")
        return ".".join(filter(None, (package.rsplit(".", len(name) - len(rest) - 1)[0], rest)))

    def by_name(name: str, package: str | None = None) -> Any:
        return import_module(relative(name, package or "") if weigh(name).startswith(".") else name)

    members = {
        "import_module": spreading(guarded(by_name)),
        "util": Namespace("importlib.util", {"find_spec": spreading(guarded(find_spec))}),
    }
    return {
        "sys": Namespace("sys", {"path": search_path, "platform": "linux"}, is_writable=True),
        "importlib": Namespace("importlib", members),
    }
