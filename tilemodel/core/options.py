"""How a message names an option: as a Python argument, or as a flag when a command line is being answered."""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tilemodel.core.errors import InputError, quoted

_AS_FLAGS = ContextVar("as_flags", default=False)


@contextmanager
def as_flags() -> Iterator[None]:
    token = _AS_FLAGS.set(True)
    try:
        yield
    finally:
        _AS_FLAGS.reset(token)


def flag(keyword: str) -> str:
    return "--" + keyword.replace("_", "-")


def option(keyword: str, example: str = "") -> str:
    """`device="H100"`, or `--device H100`."""
    if _AS_FLAGS.get():
        return f"{flag(keyword)} {example and shlex.quote(example)}".rstrip()
    return f'{keyword}="{example}"' if example else f"{keyword}="


def settings_option(names: Iterable[str]) -> str:
    """How to give these arguments of a kernel their values."""
    if _AS_FLAGS.get():
        return " ".join(f"--set {name}=VALUE" for name in names)
    return "settings={" + ", ".join(f'"{name}": ...' for name in names) + "}"


def split_assignment(text: str, taker: str, example: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (equals and name.strip()):
        raise InputError(f"{taker} takes KEY=VALUE, as in {taker} {example}, not {quoted(text)}")
    return name.strip(), value
