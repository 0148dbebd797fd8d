"""What comes of reading one function with one set of arguments."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tilemodel.core.reasons import Finding
from tilemodel.frontend.arguments.binding import written_down
from tilemodel.frontend.arguments.supply import Origin
from tilemodel.frontend.python.values import MISSING
from tilemodel.ir.statements import Kernel


@dataclass(slots=True, eq=False, repr=False)
class Reading:
    """The kernels that one call launches, or else the `failure` that stopped it short of any."""

    name: str
    kernels: list[Kernel] = field(default_factory=list)
    failure: Finding | None = None  # an error if the real program is sure to raise, else a warning
    notes: list[Finding] = field(default_factory=list)
    arguments: dict[str, Any] = field(default_factory=dict)  # every parameter, with the value that it got
    constants: set[str] = field(default_factory=set)  # the names among those that are T.const sizes
    unused: list[str] = field(default_factory=list)  # the settings that nothing took
    spellings: dict[str, str] = field(default_factory=dict)  # the setting that each parameter took
    implied: list[str] = field(default_factory=list)  # the parameters that took an implied setting
    imports: list[str] = field(default_factory=list)  # the other files that it needed
    origins: dict[str, Origin] = field(default_factory=dict)
    choices: dict[str, list[Any]] = field(default_factory=dict)  # the arguments that were guessed, and what each may be
    configurations: int = 0  # how many the autotuner has, if one of them was used
    lacks_name: bool = False  # the failure is for a module, a name or a keyword that this release of TileLang lacks
    is_eager: bool = False
    varies_block_order: bool = False  # a setting does nothing but turn T.use_swizzle on and off
    steps: int = 0  # the work that it took

    @property
    def plain_arguments(self) -> dict[str, Any]:
        """The arguments that can be written down, in the form that `--set` takes."""
        return {name: plain for name, value in self.arguments.items() if (plain := written_down(value)) is not MISSING}

    def with_changes(self, given: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
        """Return `given` with some parameters changed, however it spelled them."""
        replaced = {self.spellings.get(name) for name in changes}
        return {**{name: value for name, value in given.items() if name not in replaced}, **changes}
