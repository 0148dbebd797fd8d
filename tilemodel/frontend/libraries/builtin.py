"""Python's built-in names. Each pays for what it visits, and none reaches outside the reader."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence, Sized
from functools import partial, reduce
from numbers import Integral, Number, Real
from types import NoneType
from typing import Any

from tilemodel.frontend.failures import Unknown, guarded, invoke
from tilemodel.frontend.language.frames import serial
from tilemodel.frontend.python.attributes import find_attribute, get_attribute, set_attribute, sort_list, update_dict
from tilemodel.frontend.python.classes import BuiltinClass, Class, Decorated, Instance
from tilemodel.frontend.python.operators import BINARY, truth
from tilemodel.frontend.python.text import formatted
from tilemodel.frontend.python.values import (
    MISSING,
    Namespace,
    Opaque,
    first_opaque,
    items,
    iterator,
    known,
    no_effect,
    spreading,
    unread,
)
from tilemodel.frontend.run import changing, check_bits, checked, weigh
from tilemodel.frontend.tracer import TRACER
from tilemodel.ir.errors import Rejected
from tilemodel.ir.expressions import Expr

_EXCEPTIONS = {
    name: Class(kind.__name__, tuple(Class(base.__name__) for base in kind.__mro__[1:-1]))
    for name, kind in vars(builtins).items()
    if isinstance(kind, type) and (issubclass(kind, Exception) or kind is BaseException)
}


def _range(*args: Any) -> Any:
    if not TRACER.get() or all(isinstance(arg, int) for arg in args):
        return spreading(range)(*args)
    return invoke(serial, args)


def _dict(source: Any = (), /, **more: Any) -> dict[Any, Any]:
    result: dict[Any, Any] = {}
    update_dict(result, source, **more)
    return result


def _sorted(values: Any, **options: Any) -> list[Any]:
    result = items(values)
    sort_list(result, **options)
    return result


def _on_constants(name: str, *values: Any) -> Any:
    """Return the first of `values`, which Python's own function `name` is given."""
    if any(isinstance(value, Expr) for value in values):
        raise Rejected(f"Python's own {name} cannot take a run-time value", f"Use T.{name}.")
    return values[0]


def _extreme(name: str, *args: Any, key: Any = None, **default: Any) -> Any:
    values = items(args[0]) if len(args) == 1 else args
    if (opaque := first_opaque(values)) is not None and not key:
        return opaque
    if not key and len(values) > 1:
        _on_constants(name, *values)
    return {"min": min, "max": max}[name](values, key=lambda value: weigh(key(value) if key else value), **default)


# Nothing is known of these classes of the standard library, except which plain values are their instances.
_KINDS = (Sequence, Iterable, Collection, Sized, Mapping, Number, Real, Integral, NoneType)
_PLAIN_INSTANCES: dict[Opaque, type] = {unread(kind.__name__): kind for kind in _KINDS}
ABSTRACT_CLASSES = {kind.__name__: opaque for opaque, kind in _PLAIN_INSTANCES.items()}


def _isinstance(value: Any, kinds: Any) -> bool:
    if isinstance(kinds, tuple):
        return any(_isinstance(value, kind) for kind in weigh(kinds))
    if isinstance(kinds, BuiltinClass):
        return isinstance(known(value), kinds.types)
    if isinstance(kinds, Opaque) and isinstance(value, int | float | str | tuple | list | dict | None):
        return isinstance(value, _PLAIN_INSTANCES.get(kinds, ()))  # no other library's class has such an instance
    if known(kinds) is None:
        return value is None
    if not isinstance(kinds, Class):
        raise Unknown("isinstance is given something that the reader does not know as a class")
    return isinstance(known(value), Instance) and kinds in value.cls.lineage


def _getattr(owner: Any, name: str, default: Any = MISSING) -> Any:
    value = find_attribute(owner, known(name))
    is_complete = not isinstance(owner, Namespace) or owner.absent is not None
    return default if value is MISSING and default is not MISSING and is_complete else get_attribute(owner, name)


def _hasattr(owner: Any, name: str) -> Any:
    value = _getattr(owner, name, _hasattr)
    return value if isinstance(value, Opaque) else value is not _hasattr


def _round(value: Any, digits: int | None = None) -> Any:
    check_bits(abs(digits or 0))
    return round(_on_constants("round", value), digits)


def _type(value: Any) -> Any:
    if value is None:
        return ABSTRACT_CLASSES["NoneType"]
    return value.cls if isinstance(value, Instance) else _CLASSES.get(type(value).__name__, unread("this type"))


def _map(function: Any, *sources: Any) -> Any:
    return iterator(checked(function(*values)) for values in zip(*map(items, sources), strict=False))


_CLASSES = {
    kind.__name__: BuiltinClass(kind.__name__, spreading(guarded(convert)), kind)
    for kind, convert in (
        (int, lambda *args: int(*map(weigh, args))),
        (float, lambda value=0: float(weigh(value))),
        (bool, lambda value=False: truth(value)),
        (str, lambda value="": formatted(value, "", str)),
        (tuple, lambda values=(): tuple(items(values))),
        (list, lambda values=(): items(values)),
        (set, lambda values=(): set(weigh(items(values)))),
        (frozenset, lambda values=(): frozenset(weigh(items(values)))),
        (dict, _dict),
        (slice, slice),
    )
}
_PURE: dict[str, Callable[..., Any]] = {
    "len": lambda value: len(value if isinstance(value, str | tuple | list | dict | set | range) else items(value)),
    "abs": lambda value: abs(_on_constants("abs", value)),
    "min": partial(_extreme, "min"),
    "max": partial(_extreme, "max"),
    "sum": lambda values, start=0: reduce(BINARY[ast.Add], items(values), start),
    "pow": BINARY[ast.Pow],
    "divmod": lambda a, b: (BINARY[ast.FloorDiv](a, b), BINARY[ast.Mod](a, b)),
    "round": _round,
    "all": lambda values: all(map(truth, items(values))),
    "any": lambda values: any(map(truth, items(values))),
    "sorted": _sorted,
    "reversed": lambda values: iterator(reversed(items(values))),
    "enumerate": lambda values, start=0: iterator(enumerate(items(values), start)),
    "zip": lambda *sources, strict=False: iterator(zip(*map(items, sources), strict=strict)),
    "map": _map,
    "filter": lambda test, values: iterator(v for v in items(values) if truth(test(v) if test else v)),
    "iter": lambda values: iterator(items(values)),
    "next": lambda values, *default: next(changing(values), *default),
    "repr": lambda value: formatted(value, "", repr),
    "format": lambda value, spec="": formatted(value, spec),
    "ord": ord,
    "chr": chr,
    "callable": callable,
    "type": _type,
}

BUILTINS: dict[str, Any] = {
    **_CLASSES,
    **{name: spreading(guarded(function)) for name, function in _PURE.items()},
    "range": _range,
    "isinstance": _isinstance,
    "getattr": guarded(_getattr),
    "hasattr": guarded(_hasattr),
    "setattr": guarded(set_attribute),
    "print": no_effect,
    "object": Class("object", (), {"__setattr__": guarded(set_attribute)}),
    **{kind: partial(Decorated, kind) for kind in ("property", "staticmethod", "classmethod")},
    **_EXCEPTIONS,
}
