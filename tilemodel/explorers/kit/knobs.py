"""The controls of an explorer.

A control, a link and a widget all hold a knob's value as text. Only `parse` turns that text into a value, so a value
that reaches a model has passed the same check wherever it came from.
"""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

from tilemodel.core.errors import InputError, unknown_name
from tilemodel.core.sizes import parse_size

Value: TypeAlias = str | int | float | bool | None


@dataclass(frozen=True)
class Choice:
    """A menu. `options` lists the values, or maps each value to the words that stand for it."""

    name: str
    label: str
    options: Sequence[Value] | Mapping[Any, str]
    default: Value

    def __post_init__(self) -> None:
        self.parse(str(self.default))

    @property
    def captions(self) -> dict[str, str]:
        """What the reader sees for each option, by the option's text."""
        if isinstance(self.options, Mapping):
            return {str(value): caption for value, caption in self.options.items()}
        return {str(value): str(value) for value in self.options}

    def parse(self, text: str) -> Value:
        values = {str(value): value for value in self.options}
        if text not in values:
            raise unknown_name(self.label, text, list(values))
        return values[text]


@dataclass(frozen=True)
class Slider(Choice):
    """A choice among ordered values."""


@dataclass(frozen=True)
class Toggle:
    """A check box."""

    name: str
    label: str
    default: bool = False

    def parse(self, text: str) -> bool:
        if text not in ("True", "False"):
            raise unknown_name(self.label, text, ["True", "False"])
        return text == "True"


@dataclass(frozen=True)
class Number:
    """A typed whole number, for sizes where any value is of interest."""

    name: str
    label: str
    default: int
    _: KW_ONLY
    minimum: int = 1

    def parse(self, text: str) -> int:
        return parse_size(text, self.label, minimum=self.minimum)


@dataclass(frozen=True)
class Text:
    """Free text. `filename` is the name under which the shown call and command line expect to find it."""

    name: str
    label: str
    default: str = ""
    _: KW_ONLY
    lines: int = 1
    filename: str | None = None

    def parse(self, text: str) -> str:
        if self.lines == 1 and ("\n" in text or "\r" in text):
            raise InputError(f"{self.label} must be one line")
        return text


Knob: TypeAlias = Choice | Toggle | Number | Text
