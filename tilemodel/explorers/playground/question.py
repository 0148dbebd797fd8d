"""What the playground's knobs ask, as a call of `explain`."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from tilemodel.api.explanation import Explanation
from tilemodel.core.options import as_flags
from tilemodel.explorers import kit
from tilemodel.explorers.playground.arguments import Arguments, read_arguments
from tilemodel.explorers.playground.pasted import PastedFile
from tilemodel.frontend.settings import parse_value

FILENAME = "my_kernel.py"

pasted_file = lru_cache(maxsize=2)(PastedFile)


@dataclass(frozen=True)
class Question:
    """`options` are keywords of `explain`, and flags of the command."""

    file: PastedFile
    arguments: Arguments
    options: dict[str, Any]

    @property
    def _keywords(self) -> dict[str, Any]:
        settings = {name: parse_value(text) for name, text in self.arguments.settings.items()}
        return self.options | ({"settings": settings} if settings else {})

    def explain(self) -> Explanation:
        with as_flags():
            return self.file.explain(**self._keywords)

    def python(self) -> str:
        return kit.python_call("explain", FILENAME, **self._keywords)

    def command(self) -> str:
        settings = [f"{name}={text}" for name, text in self.arguments.settings.items()]
        return kit.command_line("explain", FILENAME, **self.options, set=settings)


def chosen_function(file: PastedFile, name: str) -> str:
    """The first kernel stands in for a name that is empty, or left over from another text."""
    name = name.strip()
    is_there = name and set(name.split(".")) <= set(re.findall(r"\w+", file.text))
    return name if is_there else next(iter(file.functions), "")


def question_of(
    source: str, arguments: str, function: str, device: str, compare: str, tilelang_version: str, **_: object
) -> Question:
    file, given = pasted_file(source), read_arguments(arguments, source)
    options: dict[str, Any] = {"device": device, "tilelang_version": tilelang_version}
    if (function := chosen_function(file, function)) and file.functions != (function,):
        options = {"function": function} | options
    options |= given.options
    if "target" in options:
        del options["device"]
    elif compare not in ("", options["device"]):
        options["device"] = [options["device"], compare]
    return Question(file, given, options)
