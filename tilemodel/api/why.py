"""`why`: from the words of an error, or a whole log, to its cause, its fix and its page."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from tilemodel.core.errors import InputError, quoted
from tilemodel.core.reasons import page_of
from tilemodel.core.report import EXIT_FINE, EXIT_UNKNOWN, Record, Report
from tilemodel.core.sizes import MIB
from tilemodel.models.checks import GAP, compiler_checks

MAX_LOG_BYTES = 16 * MIB
_LONGEST_GAP = 400  # characters that may vary between two parts of one message
_LEAST_WORDS = 3  # that someone must remember of a message
# Where a title or a terminal cuts a message off, what is left must have this many characters, and at most these words.
_LEAST_CUT_LENGTH, _MOST_CUT_WORDS = 20, 12
# Colours, which repr() and JSON spell out; and quotation marks, which they escape and people drop or curl.
_NOISE = re.compile(r"(?:\x1b|\\x1b|\\u001b|\\033)\[[\d;]*[mK]|\\*[\"'`\u2018\u2019\u201c\u201d]")
# A traceback may quote the source around the failure, with the messages of checks that passed.
_SOURCE_LINE = re.compile(r"^[ \t>]*(?:assert |raise |f\").*", re.MULTILINE)


class Cause(NamedTuple):
    """A message's words, with `GAP` for whatever varies. A fallback is given only if no other error matches."""

    code: str
    message: str
    cause: str
    fix: str
    is_fallback: bool = False
    is_warning: bool = False  # the compiler prints it and goes on


@dataclass(frozen=True)
class ErrorMatch:
    """One thing that a text says. `message` has the words that were recognised, and `page` is in the rendered book."""

    code: str
    cause: str
    fix: str
    page: str
    message: str


@dataclass(frozen=True)
class Diagnosis(Record):
    """What `why` recognised, in the order of the text, with warnings last."""

    matches: tuple[ErrorMatch, ...]

    @property
    def exit_status(self) -> int:
        return EXIT_FINE if self.matches else EXIT_UNKNOWN

    def report(self) -> Report:
        if not self.matches:
            advice = "Give the last lines of the error, or the whole log. `tilemodel check` reads the kernel itself."
            return Report("No known message", [advice])
        reports = [
            Report(f"[{each.code}] {each.message}".strip(), [each.cause, f"Fix: {each.fix}", f"See {each.page}"])
            for each in self.matches
        ]
        return reports[0] if len(reports) == 1 else Report(f"{len(reports)} possible causes", reports)


@cache
def other_causes() -> tuple[Cause, ...]:
    """The messages and the findings that have no kernel among the checks."""
    table = tomllib.loads(files("tilemodel.api").joinpath("messages.toml").read_text(encoding="utf-8"))
    messages = (Cause(message=words, **entry) for entry in table["cause"] for words in entry.pop("messages"))
    return (*messages, *(Cause(code, "", *words) for code, words in table["findings"].items()))


def causes() -> list[Cause]:
    checks = (Cause(c.code, c.message, c.cause, c.fix, is_warning=c.stage == "silent") for c in compiler_checks())
    return [*checks, *other_causes()]


def _plain(text: str) -> str:
    return " ".join(_NOISE.sub("", text).replace("\\n", " ").casefold().split())


def _span(message: str, text: str) -> range:
    """Where the message's parts first stand in `text`, in order and close together."""
    parts = [re.escape(_plain(part)) for part in message.split(GAP) if part.strip()]
    found = re.search(f".{{0,{_LONGEST_GAP}}}?".join(parts), text)
    return range(*found.span()) if found else range(0)


def _recognised(text: str) -> list[Cause]:
    first = {cause: span for cause in causes() if (span := _span(cause.message, text))}

    def is_overruled(cause: Cause) -> bool:
        """By a message that says the same and more. A fallback, by any error, or by a later one of its own code."""
        start = first[cause].start
        if cause.is_fallback:
            later = (other for other in first if other.code == cause.code and first[other].start > start)
            return any(later) or any(not (other.is_fallback or other.is_warning) for other in first)
        rivals = (other for other in first if not other.is_fallback and start in first[other])
        return any(len(other.message) > len(cause.message) for other in rivals)

    standing = (cause for cause in first if not is_overruled(cause))
    return sorted(standing, key=lambda cause: (cause.is_warning, first[cause].start))


def _remembered(text: str) -> list[Cause]:
    """The text is a finding's code, or some words of a message, or it breaks off in the middle of one."""
    phrase = text.strip("[].…: ")
    words = phrase.rsplit(maxsplit=_MOST_CUT_WORDS)
    cuts = tuple(cut for first in range(len(words)) if len(cut := " ".join(words[first:])) >= _LEAST_CUT_LENGTH)

    def is_meant(cause: Cause) -> bool:
        said = _plain(cause.message)
        return cause.code == phrase or (len(words) >= _LEAST_WORDS and phrase in said) or said.startswith(cuts)

    return list(filter(is_meant, causes()))


def why(text: str) -> Diagnosis:
    """The cause and the fix of each known error in `text`: a message of TileLang, nvcc or CUDA, or a whole log."""
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"give the text of an error or a log, not {quoted(text)}")
    if len(text) > MAX_LOG_BYTES:
        raise InputError(f"the text is longer than the limit of {MAX_LOG_BYTES:,} characters; give its end")
    plain = _plain(_SOURCE_LINE.sub("", text)) or _plain(text)
    found = {(cause.code, cause.cause): cause for cause in _recognised(plain) or _remembered(plain)}.values()
    return Diagnosis(tuple(ErrorMatch(c.code, c.cause, c.fix, page_of(c.code), c.message) for c in found))
