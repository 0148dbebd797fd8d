"""`why`: from the words of an error, or a whole log, to its cause, its fix and its page."""

import re
import tomllib
from collections.abc import Iterator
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
_NOISE = re.compile(r"\x1b\[[\d;]*m|\\n|\\(?=[\"'])")  # colours, and what repr() and JSON add


class Cause(NamedTuple):
    """A message's words, with `GAP` for whatever varies. A fallback is given only when nothing else matches."""

    code: str
    message: str
    cause: str
    fix: str
    is_fallback: bool = False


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
    """What `why` recognised, in the order of the text."""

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
    """The messages that have no kernel among the checks."""
    table = tomllib.loads(files("tilemodel.api").joinpath("messages.toml").read_text(encoding="utf-8"))
    return tuple(Cause(message=words, **entry) for entry in table["cause"] for words in entry.pop("messages"))


def causes() -> list[Cause]:
    return [*(Cause(each.code, each.message, each.cause, each.fix) for each in compiler_checks()), *other_causes()]


def _plain(text: str) -> str:
    return " ".join(_NOISE.sub(lambda noise: " " * (noise[0] == "\\n"), text).casefold().split())


def _spans(message: str, text: str) -> Iterator[range]:
    """Where the message's parts stand in `text`, in order and close together."""
    parts = [re.escape(_plain(part)) for part in message.split(GAP) if part.strip()]
    for found in re.finditer(f".{{0,{_LONGEST_GAP}}}?".join(parts), text) if parts else ():
        yield range(*found.span())


def _recognised(text: str) -> list[Cause]:
    first = {cause: span for cause in causes() if (span := next(_spans(cause.message, text), None))}

    def is_overruled(cause: Cause) -> bool:
        """By a message that says the same and more, or by any at all if this is a fallback."""
        span, own = first[cause], len(cause.message)
        rivals = (other for other in first if not other.is_fallback)
        return any(cause.is_fallback or (span.start in first[other] and len(other.message) > own) for other in rivals)

    return sorted((cause for cause in first if not is_overruled(cause)), key=lambda cause: first[cause].start)


def _remembered(text: str) -> list[Cause]:
    """The text is a finding's code, or some words of a message."""
    words = text.strip("\"'`[].: ")
    is_phrase = len(words.split()) >= _LEAST_WORDS
    return [cause for cause in causes() if cause.code == words or (is_phrase and words in _plain(cause.message))]


def why(text: str) -> Diagnosis:
    """The cause and the fix of each known error in `text`: a message of TileLang, nvcc or CUDA, or a whole log."""
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"give the text of an error or a log, not {quoted(text)}")
    if len(text) > MAX_LOG_BYTES:
        raise InputError(f"the text is longer than the limit of {MAX_LOG_BYTES:,} characters; give its end")
    plain = _plain(text)
    found = {(cause.code, cause.cause): cause for cause in _recognised(plain) or _remembered(plain)}.values()
    return Diagnosis(tuple(ErrorMatch(c.code, c.cause, c.fix, page_of(c.code), c.message) for c in found))
