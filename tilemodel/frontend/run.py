"""The state of one reading, and the limits that keep any file within two seconds and 200 MB.

Work is counted, not timed, so that a file gets the same answer on every machine.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from tilemodel.core.reasons import Finding
from tilemodel.frontend.failures import TooMuch, invoke
from tilemodel.ir.expressions import Expr

MAX_STEPS = 600_000  # a step is about one syntax node, or one item of a collection
MAX_CALL_DEPTH = 40
MAX_NESTING = 60
MAX_ITEMS = 100_000
MAX_INTEGER_BITS = 4096
MAX_EXPRESSION_NODES = 600
_CHARACTERS_PER_STEP = 16


@dataclass(slots=True, eq=False, repr=False)
class Imported:
    """The objects that importing a file has left, by id. If a reading changes one, the next imports the file anew."""

    objects: dict[int, Any] = field(default_factory=dict)
    is_changed: bool = False


@dataclass(slots=True, eq=False, repr=False)
class Run:
    """One reading of a function, or of a module's top level."""

    count_sms: Callable[[], Any]
    release: str
    imported: Imported
    steps: int = MAX_STEPS  # that are left
    depth: int = 0  # of calls
    line: int = 0  # the last reached in the user's own file, with the span of the statement that is being read
    caller: int | None = None  # the line of the statement that called the function that is being read
    defined: dict[str, Any] = field(default_factory=dict)  # the last function of each name, and the last one compiled
    modules: dict[Any, None] = field(default_factory=dict)  # the files that it has needed
    resolved: dict[Any, Any] = field(default_factory=dict)  # the imports that it has followed
    notes: dict[Finding, None] = field(default_factory=dict)
    unread_statements: int = 0
    is_import: bool = False
    dialect: Any = None  # the compiler that reads each function that is called, if not the one that defined it


RUN: ContextVar[Run] = ContextVar("run")


@contextmanager
def running(run: Run) -> Iterator[None]:
    token = RUN.set(run)
    try:
        yield
    finally:
        RUN.reset(token)


def changing(value: Any) -> Any:
    """Return `value`, which is about to be changed in place."""
    imported = RUN.get().imported
    if id(value) in imported.objects:
        imported.is_changed = True
    return value


def assume(value: Any, message: str, fix: str = "") -> Any:
    """Return `value`, and note that it is a guess."""
    run = RUN.get()
    run.notes[Finding("note", "assumption", message, fix, run.line)] = None
    return value


def spend(steps: int) -> None:
    run = RUN.get()
    run.steps -= steps
    if run.steps < 0:
        raise TooMuch(f"the code takes more than {MAX_STEPS:,} steps to evaluate; is a loop endless?")


def reserve(count: int) -> None:
    """Pay for a string or collection of this length, before it is made."""
    if count > MAX_ITEMS:
        raise TooMuch(f"a string or collection would have more than {MAX_ITEMS:,} items")
    spend(max(count, 0))


def check_bits(bits: float) -> None:
    if bits > MAX_INTEGER_BITS:
        raise TooMuch(f"a number would have more than {MAX_INTEGER_BITS:,} bits")


def checked(value: Any) -> Any:
    """Return a value that was just computed, unless it has outgrown the limits."""
    if isinstance(value, Expr):
        if value.size > MAX_EXPRESSION_NODES:
            raise TooMuch(f"an expression has more than {MAX_EXPRESSION_NODES} terms")
        RUN.get().steps -= value.size  # the next block of statements checks what is left
    elif isinstance(value, int):
        check_bits(value.bit_length())
    return value


def as_key(value: Any) -> Any:
    """Return `value`, if it can be a key of a dict or a member of a set."""
    invoke(hash, [weigh(value)])
    return value


def weigh(value: Any, depth: int = 0) -> Any:
    """Pay for visiting all of `value`, as hashing, comparing or printing it does. Shared parts count each time."""
    if isinstance(value, str):
        spend(len(value) // _CHARACTERS_PER_STEP)
    elif isinstance(value, Expr):
        spend(value.size)
    elif isinstance(value, (tuple, list, set, frozenset, dict, slice)):
        if depth > MAX_NESTING:
            raise TooMuch("a collection is nested too deeply")
        parts = (value.start, value.stop, value.step) if isinstance(value, slice) else value
        spend(2 + len(parts))
        for part in (*parts, *parts.values()) if isinstance(parts, dict) else parts:
            if type(part) is not int or part.bit_length() > 64:
                weigh(part, depth + 1)
    elif isinstance(value, int):
        spend(value.bit_length() // 64)
    return value
