"""What each TileLang release really has: its modules, names, parameters and pass configs.

`make oracle` lists them from the installed compiler into releases.json, each release as the words that it adds to the
one before and those that it removes. A module's words are `name`, `submodule/`, `function(a,b=,*,c)` and
`alias>module`. `*module` takes in another module's words, and `-name` leaves one out. Private names are not listed.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from tilemodel.core.errors import nearest
from tilemodel.frontend.failures import Refused
from tilemodel.frontend.run import spend

TABLE = Path(__file__).with_suffix(".json")
PASS_CONFIG_KEYS, PASS_CONFIGS = "tilelang.PassConfigKey", "pass configs"
_STEPS_PER_REFUSAL = 50
_WORD = re.compile(r"([^(>]+)(.*)")
# What to write instead, where the nearest spelling would mislead.
_REPLACEMENTS = {
    "DataType": "Use T.dtype.",
    "TL_DISABLE_FAST_MATH": "Leave it out: fast math is off unless TL_ENABLE_FAST_MATH is set.",
    "tl.disable_fast_math": "Leave it out: fast math is off unless tl.enable_fast_math is set.",
    "wg_wait": "Leave it out. To wait by hand, use T.wgmma_gemm and T.wait_wgmma.",
    "k_pack": "Leave it out.",
    "group": "Leave it out, and give order= and stage= one entry for each statement.",
    "tir": "Use tvm.tirx.",
}


@cache
def _table() -> Any:
    return json.loads(TABLE.read_bytes())


def words_of_release(release: str, section: str) -> set[str]:
    words: set[str] = set()
    for name, changes in _table().items():
        words -= set(changes["removed"].get(section, "").split())
        words |= set(changes["added"].get(section, "").split())
        if name == release:
            break
    return words


@lru_cache(maxsize=512)
def listed(release: str, section: str) -> dict[str, str]:
    """Return each name, with what follows it in its word. A module that is not in the table has none."""
    words, names = sorted(words_of_release(release, section)), dict[str, str]()
    for word in words:  # "*" sorts first, and "-" next
        if word[0] == "*":
            names |= listed(release, word[1:])
        elif word[0] == "-":
            del names[word[1:]]
        elif match := _WORD.match(word):
            names[match[1]] = match[2]
    return names


def absent(kind: str, message: str, name: str, choices: Iterable[str], homes: Iterable[str] = ()) -> Refused:
    """The exception of class `kind` for a name that is not among `choices`, though it may be in other modules."""
    spend(_STEPS_PER_REFUSAL)

    def fix() -> str:
        if name in _REPLACEMENTS:
            return _REPLACEMENTS[name]
        if home := min(homes, key=len, default=None):
            return f"Import it from {home}."
        close = nearest(name, (choice.removesuffix("/") for choice in choices))
        return f"The nearest are {', '.join(close)}." if close else "Leave it out."

    return Refused(kind, message, fix)


def lacking(release: str, section: str, kind: str, name: str) -> Refused:
    message = f"{section} has no {name} in TileLang {release}"
    return absent(kind, message, name, listed(release, section), modules_with(release, name))


def modules_with(release: str, name: str) -> Iterable[str]:
    paths = dict.fromkeys(path for changes in _table().values() for path in changes["added"])
    for path in paths:
        if path.startswith("tilelang") and name in listed(release, path):
            yield f"{path}.{name[:-1]}" if name.endswith("/") else path


class Signature(NamedTuple):
    positional: tuple[str, ...]
    keywords: tuple[str, ...]  # all that can be given by name
    required: tuple[str, ...]
    takes_more: bool
    takes_any_keyword: bool

    def check(self, function: str, count: int, keywords: Collection[str]) -> None:
        """Raise what Python does if `count` arguments and these keywords do not bind."""
        if count > len(self.positional) and not self.takes_more:
            message = f"{function} takes {len(self.positional)} positional arguments, and is given {count}"
            raise Refused("TypeError", message, f"It takes {', '.join(self.keywords) or 'none'}.")
        filled = self.positional[:count]
        for name in keywords:
            if name in filled:
                raise Refused("TypeError", f"{function} is given {name} twice", "Give it once.")
            if name not in self.keywords and not self.takes_any_keyword:
                raise absent("TypeError", f"{function} has no argument {name}", name, self.keywords)
        for name in self.required:
            if name not in filled and name not in keywords:
                raise Refused("TypeError", f"{function} is called without {name}", f"Give it {name}.")


@cache
def signature(text: str) -> Signature:
    """Read `(a,b=,*,c)`."""
    parts = [part for part in text[1:-1].split(",") if part not in ("", "/")]
    stars = [place for place, part in enumerate(parts) if part[0] == "*"]
    named = [part for part in parts if part[0] != "*"]
    return Signature(
        tuple(part.removesuffix("=") for part in parts[: min(stars, default=len(parts))]),
        tuple(part.removesuffix("=") for part in named),
        tuple(part for part in named if part[-1] != "="),
        any(re.match(r"\*\w", part) for part in parts),
        any(part.startswith("**") for part in parts),
    )
