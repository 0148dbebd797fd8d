"""What is offered for a kernel's arguments besides the user's settings, and the names of the origins."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Origin = Literal["set", "settings", "call", "autotuner", "default", "guess"]


@dataclass(eq=False, repr=False)
class CallSite:
    """One call of a kernel, with the calls of the factories around it."""

    function: str
    line: int
    values: dict[str, Any]
    unknown: set[str]  # what is passed, but depends on something that the file does not say
    hints: dict[str, Any] = field(default_factory=dict)  # what those come to if the caller's own inputs are guessed
    pass_configs: Any = None  # given to `tilelang.compile`
    configs: Any = None  # given to an `AutoTuner`
    is_conditional: bool = False  # under a condition that is not known, or in a `try`
    file: str | None = None  # of the `line`, unless it is the kernel's own


@dataclass(frozen=True, eq=False, repr=False)
class Supply:
    """With none of these, a function has only its defaults, and the autotuner's first configuration where they lack."""

    call: CallSite | None = None
    configuration: int | None = None  # which of the autotuner's is used, in preference to the defaults
    guesses: Mapping[str, Any] | None = None  # None forbids guessing; a name that is not here gets its likeliest value

    @property
    def is_empty(self) -> bool:
        return self.call is None and self.configuration is None and self.guesses is None
