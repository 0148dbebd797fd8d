"""What a name can hold besides numbers, strings, collections and the parts of a kernel."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

from tilemodel.frontend.failures import Misuse, TooMuch, Unknown, describe, is_limit
from tilemodel.frontend.run import reserve
from tilemodel.ir.buffers import Load

MISSING: Any = object()
LIST_ITERATOR: Any = type(iter([]))  # every lazy sequence is worked out at once, and handed on as one of these


class Opaque:
    """A value that the reader does not know. It spreads through arithmetic, and fails where a decision needs it."""

    __slots__ = ("cause", "is_limit")

    def __init__(self, cause: str, *, is_limit: bool = False) -> None:
        self.cause = cause
        self.is_limit = is_limit

    def fail(self, *_: object) -> NoReturn:
        raise (TooMuch if self.is_limit else Unknown)(self.cause)

    __bool__ = __iter__ = __len__ = __index__ = __float__ = __call__ = __repr__ = fail


class Scope(dict[str, Any]):
    """One function's names, falling back on those around it. `cells` are the names that assignment stores through."""

    def __init__(self, parent: Mapping[str, Any], names: Mapping[str, Any] | tuple[()] = ()) -> None:
        self.update(names)
        self.parent = parent
        self.cells: dict[str, Load] = {}

    def __missing__(self, name: str) -> Any:
        return self.parent[name]


@dataclass(slots=True, eq=False)
class Namespace:
    """A module that the reader has its own version of. `fallback` gives the members that are not listed."""

    name: str
    members: dict[str, Any]
    fallback: Callable[[str], Any] | None = None

    def find(self, name: str) -> Any:
        """Return the member, or MISSING."""
        value = self.members.get(name, MISSING)
        return self.fallback(name) if value is MISSING and self.fallback else value

    def __repr__(self) -> str:
        return self.name


def lost(failure: BaseException, place: str = "") -> Opaque:
    """What stands for a value that could not be worked out. The innermost place is the one that is named."""
    cause = describe(failure)
    return Opaque(cause if not place or " (at " in cause else f"{cause} (at {place})", is_limit=is_limit(failure))


def unread(name: str) -> Opaque:
    return Opaque(f"{name} is not modelled")


def known(value: Any) -> Any:
    return value.fail() if isinstance(value, Opaque) else value


def first_opaque(values: Any) -> Opaque | None:
    return next((value for value in values if isinstance(value, Opaque)), None)


def items(value: Any) -> list[Any]:
    """Return what iterating over `value` gives."""
    if isinstance(value, (tuple, list, str, range, dict, set, frozenset)):
        reserve(len(value))
        return sorted(value, key=repr) if isinstance(value, (set, frozenset)) else list(value)  # the same on every run
    if isinstance(value, LIST_ITERATOR):
        return items(list(value))
    if members := getattr(value, "enum_members", None):
        return items(members)
    raise Misuse(TypeError(f"cannot iterate over {kind_of(known(value))}"))


def iterator(values: Any) -> Iterator[Any]:
    return iter(list(values))


def kind_of(value: Any) -> str:
    """What to call a value in a message."""
    return "None" if value is None else f"a value of type {type(value).__name__}"
