"""The ways in which reading stops short of a value."""

from __future__ import annotations

from tilemodel.core.errors import InputError
from tilemodel.ir.operations import Rejected


class Unknown(Exception):
    """The reader cannot tell what this does. Reading goes on with the next statement."""


class TooMuch(Unknown):
    """One of the reader's limits was reached."""


class Raised(Exception):
    """The user's program raises. `kinds` names the exception's class and then its bases."""

    def __init__(self, kinds: tuple[str, ...], message: str) -> None:
        super().__init__(f"{kinds[0]}: {message}" if message else kinds[0])
        self.kinds = kinds


class MissingArguments(InputError):
    """Arguments or `T.const` sizes that have no value."""

    def __init__(self, owner: str, names: list[str]) -> None:
        self.names = names
        flags = " ".join(f"--set {name}=VALUE" for name in names)
        super().__init__(f"{owner} needs a value for {', '.join(names)}: add {flags}")


# What Python raises when an operation meets the wrong value. The fault may be the reader's, so it proves nothing.
PYTHON_ERRORS = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, StopIteration)
FAILURES = (Unknown, Raised, RecursionError, *PYTHON_ERRORS)


def is_certain(failure: BaseException) -> bool:
    """Tell whether the real program is sure to fail in the same way."""
    return isinstance(failure, Raised | Rejected | ZeroDivisionError)


def is_limit(failure: BaseException) -> bool:
    return isinstance(failure, TooMuch | RecursionError)


def describe(failure: BaseException) -> str:
    if isinstance(failure, RecursionError):
        return "the code is nested too deeply"
    own = isinstance(failure, Unknown | Raised | InputError)
    return (str(failure) if own else f"{type(failure).__name__}: {failure}")[:300]
