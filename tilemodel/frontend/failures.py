"""The ways in which reading stops short of a value."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from tilemodel.core.errors import InputError
from tilemodel.core.options import settings_option
from tilemodel.ir.errors import Rejected

_RUN_TIME_TYPES = re.compile(r"(?<=not )'?(Var|Load|Affine|Op)\b'?$|'(Var|Load|Affine|Op)'(?= object cannot)")
_Result = TypeVar("_Result")


class Unknown(Exception):
    """The reader cannot tell what this does. Reading goes on with the next statement."""


class TooMuch(Unknown):
    """One of the reader's limits was reached."""


class Raised(Exception):
    """The user's program raises. `kinds` names the exception's class and then its bases."""

    def __init__(self, kinds: tuple[str, ...], message: str) -> None:
        super().__init__(f"{kinds[0]}: {message}" if message else kinds[0])
        self.kinds = kinds


class Misuse(Raised):
    """Python refuses an operation on the user's values. These only stand in for the real ones, so it proves little."""

    def __init__(self, error: Exception) -> None:
        message, count = _RUN_TIME_TYPES.subn("a run-time value", str(error))
        super().__init__(tuple(kind.__name__ for kind in type(error).__mro__), message)
        # Python can do no more with TVM's expressions than with the reader's.
        is_of_expression = count > 0 and isinstance(error, TypeError) and "iterate" not in message
        self.is_certain = is_of_expression or isinstance(error, ZeroDivisionError)


class Refused(Raised):
    """TileLang lacks this name or argument, so Python raises. The fix is worked out only if nothing catches that."""

    def __init__(self, kind: str, message: str, fix: str | Callable[[], str]) -> None:
        super().__init__((kind, "ImportError") if kind == "ModuleNotFoundError" else (kind,), message)
        self._fix = fix

    @property
    def fix(self) -> str:
        return self._fix if isinstance(self._fix, str) else self._fix()

    def within(self, file: str) -> Refused:
        return Refused(self.kinds[0], f"{str(self).partition(': ')[2]} (in {file})", self._fix)


class Fault(Exception):
    """A crash in the reader itself, wrapped so that nothing further out takes it for a `Misuse`."""


class MissingArguments(InputError):
    """Arguments or `T.const` sizes that have no value."""

    def __init__(self, owner: str, names: list[str]) -> None:
        self.names = names
        super().__init__(f"{owner} needs a value for {', '.join(names)}: add {settings_option(names)}")


FAILURES = (Unknown, Raised, InputError, RecursionError)  # anything else is the reader's own fault
PYTHON_ERRORS = (TypeError, ValueError, LookupError, AttributeError, ArithmeticError, StopIteration)


def invoke(function: Any, args: Iterable[Any] = (), keywords: Mapping[Any, Any] | None = None) -> Any:
    """Call `function` on the user's values.

    An error is the user's if it comes before any of the reader's code has run: the value is no function, the arguments
    do not bind, or the function is Python's own.
    """
    try:
        return function(*args, **keywords or {})
    except PYTHON_ERRORS as error:
        if error.__traceback__ and error.__traceback__.tb_next:
            raise
        raise Misuse(error) from None


def guarded(operation: Callable[..., _Result]) -> Callable[..., _Result]:
    """For a thin cover over one of Python's own operations, which is left to find what is wrong with its operands."""

    def attempt(*args: Any, **keywords: Any) -> _Result:
        try:
            return operation(*args, **keywords)
        except PYTHON_ERRORS as error:
            if isinstance(error, InputError):
                raise
            raise Misuse(error) from None

    return attempt


def is_certain(failure: BaseException) -> bool:
    """Tell whether the real program is sure to fail in the same way."""
    if isinstance(failure, Misuse):
        return failure.is_certain
    return isinstance(failure, Raised | Rejected)


def is_limit(failure: BaseException) -> bool:
    return isinstance(failure, TooMuch | RecursionError)


def describe(failure: BaseException) -> str:
    return "the code is nested too deeply" if isinstance(failure, RecursionError) else str(failure)[:300]
