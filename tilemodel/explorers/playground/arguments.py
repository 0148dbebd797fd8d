"""The playground's line of arguments. It takes them as any message words them: as flags, as Python, or bare."""

import json
import re
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

from tilemodel.core.errors import InputError, choose, quoted
from tilemodel.core.options import flag
from tilemodel.frontend.settings import meaning, parse_value

_OPTIONS = ("function", "device", "target", "registers", "tilelang_version")
_MAX_CHARACTERS = 20_000
_QUOTATION = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'""")
_START = re.compile(r"(?<![^\s,;])(?:(?P<flag>--[\w-]+)=?|(?P<name>[^\W\d][\w.]*)\s*=)")
_COMMAND = re.compile(r"^\s*tilemodel\s+explain\s+[^\s-]\S*")  # as the page shows it under the report
_HOW = "write arguments as block_M=128 num_stages=3"


class Arguments(NamedTuple):
    """The text of each value: of the kernel's own arguments, and of `explain`'s options, which overrule the menus."""

    settings: dict[str, str]
    options: dict[str, str]

    def __str__(self) -> str:
        flags = [f"{flag(name)} {_written(text)}" for name, text in self.options.items()]
        return " ".join([*flags, *(f"{name}={_written(text)}" for name, text in self.settings.items())])


def value_text(value: object) -> str:
    """A text that `parse_value` reads back as `value`."""
    return value if isinstance(value, str) and parse_value(value) == value else repr(value)


def assignments(values: Mapping[str, object]) -> str:
    return str(Arguments({name: value_text(value) for name, value in values.items()}, {}))


def _written(text: str) -> str:
    return text if re.fullmatch(r"[\w.+-]+", text) else json.dumps(text, ensure_ascii=False)


def _unquoted(text: str) -> str:
    text = text.strip().strip(",;").strip()
    if not _QUOTATION.fullmatch(text):
        return text
    with suppress(ValueError):
        return str(json.loads(text))
    return str(shlex.split(text)[0])


def _masked(text: str) -> str:
    """`text` with a dot for each character that is within quotation marks or brackets."""
    masked = _QUOTATION.sub(lambda quotation: "." * len(quotation[0]), text)
    if re.search("[\"']", masked):
        raise InputError(f"the arguments {quoted(text)} leave a quotation open")
    characters, depth = [], 0
    for character in masked:
        depth += (character in "([{") - (character in ")]}")
        characters.append("." if depth else character)
    if depth:
        raise InputError(f"the brackets in {quoted(text)} do not match")
    return "".join(characters)


def _pairs(text: str) -> Iterator[tuple[str, str]]:
    """Each name or flag, with all that stands before the next one."""
    starts = list(_START.finditer(_masked(text)))
    edges = [*(start.start() for start in starts), len(text)]
    if stray := _unquoted(text[: edges[0]]):
        if not _START.match(stray):
            raise InputError(f"{quoted(stray)} is not NAME=VALUE; {_HOW}")
        name, _, value = stray.partition("=")  # a whole word in a shell's quotation marks
        yield name.strip(), value
    for start, end in zip(starts, edges[1:], strict=True):
        name, value = start["flag"] or start["name"], text[start.end() : end]
        if name == "--set":
            yield from _pairs(value)
        elif name == "settings" and isinstance(given := parse_value(_unquoted(value)), dict):
            yield from ((str(key), value_text(each)) for key, each in given.items())
        else:
            yield name, _unquoted(value)


def read_arguments(text: str, source: str) -> Arguments:
    """A later value replaces an earlier one, under any spelling that `source` does not use. An empty one removes it."""
    if len(text) > _MAX_CHARACTERS:
        raise InputError(f"the arguments are longer than the limit of {_MAX_CHARACTERS:,} characters")
    settings: dict[str, str] = {}
    options: dict[str, str] = {}
    words = set(re.findall(r"\w+", source))
    for name, value in _pairs(_COMMAND.sub("", text)):
        if name.startswith("--"):
            options[choose("option", name[2:], _OPTIONS)] = value
        else:
            kept = (old for old in settings if old in words or meaning(old) != meaning(name))
            settings = {old: settings[old] for old in kept} | {name: value}
    return Arguments(*({name: value for name, value in each.items() if value} for each in (settings, options)))
