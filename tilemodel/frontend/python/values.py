"""What a name can hold besides numbers, strings, collections and the parts of a kernel."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NoReturn

from tilemodel.core.errors import InputError, quoted
from tilemodel.frontend.failures import Misuse, TooMuch, Unknown, describe, invoke, is_limit
from tilemodel.frontend.run import RUN, changing, checked, reserve
from tilemodel.ir.buffers import Load

MISSING: Any = object()
LIST_ITERATOR: Any = type(iter([]))  # every lazy sequence is worked out at once, and handed on as one of these
ANSWERS = dict.fromkeys(("true", "yes", "y", "on"), True) | dict.fromkeys(("false", "no", "n", "off"), False)
_BRACKETS: dict[type, str] = {tuple: "(...)", list: "[...]", set: "{...}", frozenset: "frozenset({...})"}


class Opaque:
    """A value that the reader does not know. It spreads through arithmetic, and fails where a decision needs it."""

    __slots__ = ("cause", "is_limit")

    def __init__(self, cause: str, *, is_limit: bool = False) -> None:
        self.cause = cause
        self.is_limit = is_limit

    def fail(self, *_: object) -> NoReturn:
        raise (TooMuch if self.is_limit else Unknown)(self.cause)

    __bool__ = __iter__ = __len__ = __index__ = __float__ = __call__ = __repr__ = fail


class TypedInt(int):
    """A whole constant of TVM's, such as `T.ceildiv(8, 2)`. The IR gets a plain int."""

    __slots__ = ()


class Folded(TypedInt):
    """Arithmetic on run-time values that comes to one number. To TVM it is still an expression."""

    __slots__ = ()


class Proved(Folded):
    """A comparison of run-time values that their bounds decide. TVM folds it, but not `&` or `|` on it."""

    __slots__ = ()


def plain(value: Any) -> Any:
    """Return `value` as the IR keeps it, without the mark of a constant that is TVM's."""
    return (bool if type(value) is Proved else int)(value) if isinstance(value, TypedInt) else value


class GivenText(str):
    """A setting that was typed as text. To Python `no` and `Flase` are true, so a truth test reads it as a switch.

    That is not so for a word: a value of a parameter that takes text, or one that the file itself spells out.
    """

    name: str
    is_word: bool
    switch: bool | None = None  # what a truth test has read it as

    def __new__(cls, text: str, name: str, *, is_word: bool) -> GivenText:
        made = super().__new__(cls, text)
        made.name, made.is_word = name, is_word
        return made

    def __bool__(self) -> bool:
        run, text = RUN.get(None), str(self)
        if self.is_word or not text or run is None:
            return bool(text)
        self.switch = ANSWERS.get(text.strip().casefold())
        if self.switch is not None:
            return self.switch
        if any(f"{mark}{text}{mark}" in module.source.text for module in run.modules for mark in "'\""):
            return True
        raise InputError(f"{self.name} is used as a switch, so it must be True or False, not {quoted(text)}")


class Scope(dict[str, Any]):
    """One function's names, falling back on those around it. `cells` are the names that assignment stores through."""

    withdrawn: Mapping[str, Callable[[], Any]] = {}

    def __init__(self, parent: Mapping[str, Any], names: Mapping[str, Any] | tuple[()] = ()) -> None:
        self.update(names)
        self.parent = parent
        self.cells: dict[str, Load] = {}

    def __missing__(self, name: str) -> Any:
        return self.withdrawn[name]() if name in self.withdrawn else self.parent[name]

    def withdraw(self, name: str, on_reading: Callable[[], Any]) -> None:
        """Unbind `name`. Until it is bound again, reading it calls `on_reading`."""
        del self[name]
        self.withdrawn = vars(self).get("withdrawn", {})
        self.withdrawn[name] = on_reading


@dataclass(slots=True, eq=False)
class Namespace:
    """A module. `fallback` gives the members that are not listed.

    If all its real names are known, `absent` gives the exception, of a given class, for one that it lacks.
    """

    name: str
    members: dict[str, Any]
    fallback: Callable[[str], Any] | None = None
    absent: Callable[[str, str], Exception] | None = None
    is_writable: bool = False  # or else it is shared by every file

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
    for value in values:
        if isinstance(value, Opaque):
            return value
    return None


def spreading(function: Callable[..., Any]) -> Callable[..., Any]:
    """Make a function without effects give an unknown value when it is given one."""

    def spread(*args: Any, **keywords: Any) -> Any:
        opaque = first_opaque(args)
        return checked(invoke(function, args, keywords)) if opaque is None else opaque

    return spread


def no_effect(*args: Any, **keywords: Any) -> None:
    """Stands for logging, and for whatever else cannot change how a kernel is lowered."""


def items(value: Any) -> list[Any]:
    """Return what iterating over `value` gives."""
    if isinstance(value, (tuple, list, str, range, dict, set, frozenset)):
        reserve(len(value))
        is_salted = isinstance(value, (set, frozenset)) and any(type(member) is not int for member in value)
        return sorted(value, key=steady_repr) if is_salted else list(value)
    if isinstance(value, LIST_ITERATOR):
        return items(list(changing(value)))
    if members := getattr(value, "enum_members", None):
        return items(members)
    raise Misuse(TypeError(f"cannot iterate over {kind_of(known(value))}"))


def steady_repr(value: Any) -> str:
    """Return `repr(value)`, but the same on every run, whatever the hash seed and the addresses."""
    if type(value) is dict:
        return "{" + ", ".join(f"{steady_repr(key)}: {steady_repr(item)}" for key, item in value.items()) + "}"
    if type(value) in _BRACKETS and value:
        inside = ", ".join(map(steady_repr, items(value))) + "," * (type(value) is tuple and len(value) == 1)
        return _BRACKETS[type(value)].replace("...", inside)
    text = repr(value)
    return text if isinstance(value, str) else re.sub(r" at 0x\w+", "", text)


def iterator(values: Any) -> Iterator[Any]:
    return iter(list(values))


def kind_of(value: Any) -> str:
    """What to call a value in a message."""
    return "None" if value is None else f"a value of type {type(value).__name__}"
