"""Configurations in JSON, each with the span of text that it came from, so that the rest can be written untouched.

The forms are a list, JSON Lines, one flat object (best_config.json), an object that maps each M to a configuration
(vLLM and SGLang), and an object that holds a list under "configs".
"""

import json
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from tilemodel.core.errors import InputError, quoted
from tilemodel.core.files import BYTE_ORDER_MARK, decode_exactly, plain_name
from tilemodel.core.values import unique_keys
from tilemodel.formats.sources import JSON_LINES_ENDINGS, MAX_ROWS, Source, too_many_rows

_SPACE = re.compile(rf"(?:[\s{BYTE_ORDER_MARK}]|(?://|#|```).*)*+")  # and comments, between configurations
_CLOSERS = {"[": "]", "{": "}"}


class Entry(NamedTuple):
    config: dict[str, Any]
    place: str
    batch: int | None = None  # the M that a vLLM or SGLang file keeps it under


class _Member(NamedTuple):
    """One item of a list, an object or a file of lines. `start` is at its key, if it has one."""

    key: str | None
    value: Any
    start: int
    value_start: int
    end: int


@dataclass(frozen=True)
class Document:
    entries: list[Entry]
    without: Callable[[Collection[int]], bytes]


class _Scanner:
    def __init__(self, text: str, name: str) -> None:
        self.text = text
        self.name = name
        self._decode = json.JSONDecoder(object_pairs_hook=unique_keys).raw_decode
        self._counted = (0, 1)

    def skip(self, position: int) -> int:
        return _SPACE.match(self.text, position).end()  # type: ignore[union-attr]

    def line(self, position: int) -> int:
        """Counted on from the last position asked for, so that a whole file takes linear time."""
        start, line = self._counted if position >= self._counted[0] else (0, 1)
        self._counted = position, line + self.text.count("\n", start, position)
        return self._counted[1]

    def error(self, position: int, cause: object) -> InputError:
        return InputError(f"{self.name}, line {self.line(position)}: {cause}")

    def value(self, position: int) -> tuple[Any, int]:
        try:
            return self._decode(self.text, position)
        except json.JSONDecodeError as error:
            raise self.error(error.pos, f"this is not JSON: {error.msg.removesuffix(' at')}") from None
        except (ValueError, RecursionError) as error:
            raise self.error(position, error) from None

    def members(self, opener: int) -> tuple[list[_Member], int]:
        """Return what the list or object at `opener` holds, and where it ends."""
        closer, members = _CLOSERS[self.text[opener]], list[_Member]()
        start = self.skip(opener + 1)
        while not self.text.startswith(closer, start):
            key, value_start = None, start
            if closer == "}":
                key, end = self.value(start)
                if not isinstance(key, str) or not self.text.startswith(":", self.skip(end)):
                    raise self.error(start, "this is not JSON: a quoted name and a colon are expected")
                value_start = self.skip(self.skip(end) + 1)
            value, end = self.value(value_start)
            self.add(members, _Member(key, value, start, value_start, end))
            start = self.skip(end)
            if self.text.startswith(",", start):
                start = self.skip(start + 1)
            elif not self.text.startswith(closer, start):
                raise self.error(start, f"this is not JSON: a comma or {closer} is expected")
        return members, start + 1

    def lines(self, start: int) -> list[_Member]:
        members: list[_Member] = []
        while start < len(self.text):
            value, end = self.value(start)
            self.add(members, _Member(None, value, start, start, end))
            start = self.skip(end)
        return members

    def add(self, members: list[_Member], member: _Member) -> None:
        if len(members) == MAX_ROWS:
            raise too_many_rows(self.name, MAX_ROWS, "configurations")
        members.append(member)
        if member.key is None:  # at once, before a long list of something else has filled the memory
            self.place_of_config(member, len(members))

    def place_of_config(self, member: _Member, number: int) -> str:
        place = f"line {self.line(member.start)} (configuration {number})"
        if not isinstance(member.value, dict):
            raise InputError(f"{self.name}, {place}: {quoted(member.value)} is not an object of names and values")
        return place


def _find_members(scanner: _Scanner) -> tuple[list[_Member], str]:
    """Return the members of whatever holds the configurations, and the text that stands for none of them."""
    first = scanner.skip(0)
    members, end = scanner.members(first)
    if scanner.text[first] == "[":
        if scanner.skip(end) < len(scanner.text):
            raise scanner.error(scanner.skip(end), "there is more text after the list ends")
        return members, ""
    if scanner.skip(end) < len(scanner.text):
        return scanner.lines(first), ""
    for member in members:
        if member.key == "configs" and isinstance(member.value, list):
            return scanner.members(member.value_start)[0], ""
    if any(_batch(member) is not None for member in members):
        return members, ""
    is_lines = plain_name(scanner.name).endswith(JSON_LINES_ENDINGS)
    return scanner.lines(first) if members else [], "" if is_lines else "{}"


def _batch(member: _Member) -> int | None:
    key = (member.key or "").strip()
    return int(key) if key.isascii() and key.isdigit() and len(key) < 20 else None


def _entries(scanner: _Scanner, members: list[_Member]) -> Iterator[tuple[int, Entry]]:
    number = 0
    for position, member in enumerate(members):
        config, batch = member.value, _batch(member)
        if member.key is not None and batch is None:
            continue  # such as triton_version
        number += 1
        place = scanner.place_of_config(member, number)
        # A record of a tuning run, such as `prune --json` prints, holds its configuration under "config".
        yield position, Entry(config["config"] if isinstance(config.get("config"), dict) else config, place, batch)


def read_json(source: Source) -> Document:
    text, encoding = decode_exactly(source.data, source.name)
    scanner = _Scanner(text, source.name)
    if text[scanner.skip(0) : scanner.skip(0) + 1] not in _CLOSERS:
        raise scanner.error(scanner.skip(0), "this is not JSON: [ or { is expected")
    members, nothing = _find_members(scanner)
    numbered = list(_entries(scanner, members))

    def without(indices: Collection[int]) -> bytes:
        dropped = {numbered[index][0] for index in indices}
        kept = [position for position in range(len(members)) if position not in dropped]
        # Each member that stays brings the separator that followed it, but for the last.
        parts = [text[members[position].start : members[position + 1].start] for position in kept[:-1]]
        parts.append(text[members[kept[-1]].start : members[kept[-1]].end] if kept else nothing)
        return (text[: members[0].start] + "".join(parts) + text[members[-1].end :]).encode(encoding)

    return Document([entry for _, entry in numbered], without)
