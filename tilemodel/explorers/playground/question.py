"""What the playground's knobs ask, as a call of `explain`."""

import json
import re
from collections.abc import Mapping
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


def _keywords(settings: Mapping[str, str], options: dict[str, Any]) -> dict[str, Any]:
    values = {name: parse_value(text) for name, text in settings.items()}
    return options | ({"settings": values} if values else {})


@lru_cache(maxsize=2)
def _explain(file: PastedFile, asked: str, advice: bool) -> Explanation:
    """Kept, since unfolding a picture or pasting an error changes nothing in it. `asked` is JSON, to be hashable."""
    with as_flags():
        return file.explain(**_keywords(*json.loads(asked)), advice=advice)


@dataclass(frozen=True)
class Question:
    """`options` are keywords of `explain`, and flags of the command."""

    file: PastedFile
    arguments: Arguments
    options: dict[str, Any]

    def explain(self, *, advice: bool = True) -> Explanation:
        return _explain(self.file, json.dumps([self.arguments.settings, self.options]), advice)

    def python(self) -> str:
        return kit.python_call("explain", FILENAME, **_keywords(self.arguments.settings, self.options))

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
