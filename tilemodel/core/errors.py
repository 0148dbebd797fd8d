"""The one exception that bad input raises, and messages that name the nearest valid choices."""

from collections.abc import Iterable
from typing import Any

_SHOWN_CHARACTERS = 60
_FEW_CHOICES = 8


class InputError(ValueError):
    """Input that cannot be used. The message is one line that names the value and what would work."""

    def __reduce__(self) -> tuple[Any, ...]:
        # By default unpickling calls __init__ with the message, which a subclass may not take.
        return type(self).__new__, (type(self), *self.args), vars(self)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and (other.args, vars(other)) == (self.args, vars(self))

    def __hash__(self) -> int:
        return hash(self.args)


def quoted(value: object) -> str:
    """`value` as it should appear in a message: on one line, and cut short if it is long."""
    if isinstance(value, int) and value.bit_length() > 128:
        return f"a {value.bit_length()}-bit number"  # repr() itself refuses the largest ones
    text = repr(value)
    return text if len(text) <= _SHOWN_CHARACTERS else text[: _SHOWN_CHARACTERS - 3] + "..."


def nearest(value: object, choices: Iterable[str], count: int = 3) -> list[str]:
    """The `count` choices that look most like `value`, whatever their case."""
    from difflib import get_close_matches

    by_folded = {choice.casefold(): choice for choice in choices}
    typed = (value if isinstance(value, str) else quoted(value))[:_SHOWN_CHARACTERS].casefold()
    return [by_folded[match] for match in get_close_matches(typed, by_folded, n=count, cutoff=0)]


def unknown_name(kind: str, value: object, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among `choices`. It lists them all, or the nearest if they are many."""
    names = list(dict.fromkeys(choices))
    if len(names) <= _FEW_CHOICES:
        return InputError(f"unknown {kind} {quoted(value)}; choose from {', '.join(names)}")
    return InputError(f"unknown {kind} {quoted(value)}; the nearest are {', '.join(nearest(value, names))}")


def fold(name: str) -> str:
    """`name` without the case, spaces, hyphens and underscores that people vary."""
    return "".join(name.casefold().replace("_", " ").replace("-", " ").split())


def choose(kind: str, value: object, choices: Iterable[str]) -> str:
    """The one of `choices` that `value` spells."""
    names = list(choices)
    if isinstance(value, str):
        if value in names:
            return value
        for name in names:
            if fold(name) == fold(value):
                return name
    raise unknown_name(kind, value, names)
