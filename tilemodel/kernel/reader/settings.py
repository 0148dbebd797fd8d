"""The values that a user gives for a kernel's arguments, and the spellings of their names."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from tilemodel.core.errors import InputError, fold, quoted
from tilemodel.core.sizes import parse_size
from tilemodel.hardware.dtypes import get_dtype
from tilemodel.hardware.targets import WARP_THREADS
from tilemodel.kernel.reader.language.dtypes import TORCH_TYPES, DataType, TorchType
from tilemodel.kernel.reader.language.tiles import POLICY
from tilemodel.kernel.reader.python.classes import Instance
from tilemodel.kernel.reader.python.values import MISSING
from tilemodel.models.gemm.request import POLICIES

_MAX_LITERAL_CHARACTERS = 10_000
_SHOWN_ITEMS, _SHOWN_CHARACTERS = 16, 200
_MEANINGS = (
    (re.compile(r"(?:block|blk|tile)(?:size)?([a-z]{1,2})|b([mnk])"), "block_"),
    (re.compile(r"(?:num|n)?threads(?:perblock)?|threadnum"), "threads"),
    (re.compile(r"(?:num|n)?stages?"), "stages"),
    (re.compile(r"enablerasteri?z?ation"), "enable_rasterization"),
)
_WARPS = ("numwarps", "warps")
_WORDS = {"true": True, "false": False, "none": None, "null": None}


@lru_cache(maxsize=1024)
def meaning(name: str) -> str:
    """Return what all spellings of a name share: "block_m" for BLOCK_SIZE_M, "threads" for thread_num."""
    folded = fold(name)
    for pattern, stem in _MEANINGS:
        if match := pattern.fullmatch(folded):
            return stem + "".join(filter(None, match.groups()))
    return folded


def parse_value(text: str) -> Any:
    """Return a Python literal, or else the text itself."""
    if len(text) > _MAX_LITERAL_CHARACTERS:
        raise InputError(f"the value {quoted(text)} is longer than {_MAX_LITERAL_CHARACTERS:,} characters")
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text


def _is_dtype(value: Any) -> bool:
    return isinstance(value, TorchType) or (isinstance(value, str) and value in TORCH_TYPES)


def coerce(name: str, value: Any, default: Any = MISSING) -> Any:
    """Return `value` in the form that the parameter takes, judging by its name and its default."""
    if type(value) is float and value.is_integer() and type(default) is not float and _is_size(name, default):
        value = int(value)
    if isinstance(value, str):
        value = _from_text(name, value, default)
    elif type(value).__name__ == "dtype":  # a real torch or TileLang dtype, given through the Python API
        value = _from_text(name, str(value), default)
    elif meaning(name) == "policy" and type(value) is int and 0 <= value < len(POLICIES):
        value = POLICY.enum_members[value]
    kind = meaning(name)
    if value is not None and not isinstance(value, tuple | list) and kind.startswith(("block_", "threads", "stages")):
        if not isinstance(default, bool | str):
            return parse_size(value, name, 0 if kind == "stages" else 1)
    elif type(default) is int and isinstance(value, str):
        return parse_size(value, name, 0)
    return value


def _is_size(name: str, default: Any) -> bool:
    return type(default) is int or meaning(name) == "policy"


def _from_text(name: str, text: str, default: Any) -> Any:
    prefix, _, last = text.strip().rpartition(".")
    if last in POLICIES and (prefix.endswith("GemmWarpPolicy") or isinstance(default, Instance) or name == "policy"):
        return text if isinstance(default, str) else POLICY.attributes[last]
    if isinstance(default, Instance) and last in default.cls.attributes and default.cls.enum_members:
        return default.cls.attributes[last]
    if text.casefold() in _WORDS and not isinstance(default, str):
        return _WORDS[text.casefold()]
    if (prefix in ("T", "torch") and last in TORCH_TYPES) or (_is_dtype(default) and not _is_dtype(text)):
        dtype = get_dtype(text).name
        is_torch = isinstance(default, TorchType) or (prefix == "torch" and not isinstance(default, str))
        return TORCH_TYPES[dtype] if is_torch else DataType(dtype)
    return text


def as_setting(value: Any, depth: int = 0) -> Any:
    """Return an argument's value as JSON-ready data that `coerce` reads back, or MISSING."""
    if isinstance(value, Instance):
        return value.attributes["name"] if value.cls.enum_members else MISSING
    if isinstance(value, tuple | list) and len(value) <= _SHOWN_ITEMS and depth < 2:
        parts = [as_setting(part, depth + 1) for part in value]
        return MISSING if any(part is MISSING for part in parts) else parts
    if isinstance(value, str | TorchType):
        return str(value)[:_SHOWN_CHARACTERS]
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    return value if value is None or isinstance(value, int | float) else MISSING


class Settings:
    """Hands out the given values by parameter, and remembers which were taken."""

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.given = given
        self.unused = dict.fromkeys(given)
        self.parameters: dict[str, Any] = {}  # every one that was met, with the value that it got
        self.spellings: dict[str, str] = {}
        self.constants: set[str] = set()  # those among them that are T.const sizes

    def take(self, name: str, default: Any, siblings: Iterable[str] = ()) -> Any:
        """Return the value for `name`: under that name, else under another spelling, else `default`."""
        key, scale = (name, 1) if name in self.given else self._other_spelling(name, siblings)
        if key is None:
            value = default
        else:
            self.unused.pop(key, None)
            self.spellings[name] = key
            value = self.given[key] if scale == 1 else parse_size(self.given[key], key) * scale
            value = coerce(name, value, default)
        if value is not MISSING:
            self.parameters[name] = value
        return value

    def _other_spelling(self, name: str, siblings: Iterable[str]) -> tuple[str | None, int]:
        if not self.unused or len(name) == 1:  # K and k are often different sizes
            return None, 1
        wanted = meaning(name)
        free = [key for key in self.unused if key not in siblings]
        keys = [key for key in free if meaning(key) == wanted]
        if len(keys) > 1:
            raise InputError(f"{' and '.join(keys)} both set {name}; give only one")
        if keys and any(other != name and meaning(other) == wanted and other not in self.given for other in siblings):
            raise InputError(f"{keys[0]} could mean more than one of the kernel's arguments; use the kernel's own name")
        if keys or wanted != "threads":
            return next(iter(keys), None), 1
        return next((key for key in free if fold(key) in _WARPS), None), WARP_THREADS
