"""The values that a user gives for a kernel's arguments, and the spellings of their names."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import lru_cache
from typing import Any

from tilemodel.core.errors import InputError, choose, fold, quoted
from tilemodel.core.options import split_assignment
from tilemodel.core.sizes import MAX_SIZE, parse_size
from tilemodel.core.values import plain_value
from tilemodel.frontend.language.dtypes import TORCH_TYPES, DataType, TorchType, spelled_dtype
from tilemodel.frontend.language.tiles import POLICY
from tilemodel.frontend.python.classes import Instance
from tilemodel.frontend.python.values import ANSWERS, MISSING, GivenText
from tilemodel.frontend.run import MAX_INTEGER_BITS
from tilemodel.frontend.source import parse_quietly
from tilemodel.hardware.dtypes import WEIGHT_ONLY_DTYPES, get_operand_dtype
from tilemodel.hardware.targets import WARP_THREADS
from tilemodel.models.gemm.request import POLICIES

_MAX_LITERAL_CHARACTERS = 10_000
_SHOWN_ITEMS, _SHOWN_CHARACTERS, _SHOWN_DEPTH = 16, 200, 2
# Spellings, once folded, and the name that they share.
_MEANINGS = (
    (re.compile(r"(?:block|blk|tile)(?:size)?([a-z]{1,2})|b([mnk])"), "block_"),
    (re.compile(r"(?:num|n)?threads(?:perblock)?|threadnum"), "threads"),
    (re.compile(r"(?:num|n)?warps"), "warps"),
    (re.compile(r"(?:num|n)stages?|stages"), "stages"),
    (re.compile(r"enablerasteri?z?ation"), "enable_rasterization"),
    (re.compile(r"(?:in|input)?dtype"), "dtype"),
)
_LEAST_SIZES = {"block_m": 1, "block_n": 1, "block_k": 1, "threads": 1, "warps": 1, "stages": 0}
_PROBLEM_SIZE = re.compile(r"[MNK]|batch(_size)?|(num_)?heads|head_dim|seq_?len")
_TRUTHS = {"true": True, "false": False}
_JSON_WORDS = _TRUTHS | {"null": None}


@lru_cache(maxsize=1024)
def meaning(name: str) -> str:
    """Return what all spellings of a name share: "block_m" for BLOCK_SIZE_M, "threads" for thread_num."""
    folded = fold(name)
    for pattern, stem in _MEANINGS:
        if match := pattern.fullmatch(folded):
            return stem + "".join(filter(None, match.groups()))
    return folded


def is_size(name: str) -> bool:
    return meaning(name) in _LEAST_SIZES


def check_size(name: str, value: Any) -> Any:
    """Return `value`; as a whole number, if `name` is that of a tile's side, or of the threads or the stages."""
    if not is_size(name) or value is None or (meaning(name) == "threads" and isinstance(value, (tuple, list))):
        return value
    return parse_size(value, name, _LEAST_SIZES[meaning(name)])


def same_setting(key: str, value: Any, name: str) -> Any:
    """Return the value that `key=value` means for the parameter `name`, or MISSING if it is about something else."""
    if key == name:
        return value
    if (meaning(key), meaning(name)) == ("warps", "threads"):
        return parse_size(value, key) * WARP_THREADS
    if (meaning(key), meaning(name)) == ("threads", "warps"):
        return parse_size(value, key) / WARP_THREADS
    return value if meaning(key) == meaning(name) else MISSING


class _JsonWords(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(_JSON_WORDS[node.id]) if node.id in _JSON_WORDS else node


def parse_value(text: str) -> Any:
    """Return a Python literal, in whose lists and dicts JSON's words may stand; or else the text itself."""
    if len(text) > _MAX_LITERAL_CHARACTERS:
        raise InputError(f"the value {quoted(text)} is longer than {_MAX_LITERAL_CHARACTERS:,} characters")
    try:
        tree = parse_quietly(text.strip(), "eval")
        return text if isinstance(tree.body, ast.Name) else ast.literal_eval(_JsonWords().visit(tree))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text


def parse_settings(assignments: Iterable[str]) -> dict[str, Any]:
    """Return the values that each `--set KEY=VALUE` gives."""
    pairs = (split_assignment(text, "--set", "block_M=128") for text in assignments)
    return {name: parse_value(value) for name, value in pairs}


def coerce(name: str, value: Any, default: Any) -> Any:
    """Return `value` in the form that the parameter takes, judging by its name and its default."""
    given, value = value, plain_value(value)  # a copy, so the kernel cannot change what the next configuration gets
    if isinstance(value, str) and not isinstance(given, str) and "." not in value and not isinstance(default, str):
        value = f"T.{value}"  # a dtype of NumPy's, or one of ours
    if isinstance(value, int) and value.bit_length() > MAX_INTEGER_BITS:
        raise InputError(f"{name} cannot be {quoted(value)}")
    if isinstance(value, str):
        value = _from_text(name, str(value), default)
    if not isinstance(default, (bool, str)):
        value = check_size(name, value)
    if value is None and is_size(name) and type(default) is int:
        raise InputError(f"{name} has no value")
    if type(default) is bool and isinstance(value, str):
        raise InputError(f"{name} must be True or False, not {quoted(value)}")
    is_policy = meaning(name) == "policy" or getattr(default, "cls", None) is POLICY
    if type(value) is float and value.is_integer() and (isinstance(default, int) or is_policy):
        value = int(value)
    if is_policy and type(value) is int and not isinstance(default, str):
        if not 0 <= value < len(POLICIES):
            raise InputError(f"{name} must be 0 (Square), 1 (FullRow) or 2 (FullCol), not {value}")
        return POLICY.enum_members[value]
    if type(default) is int and isinstance(value, str):
        value = parse_size(value, name, -MAX_SIZE)
    is_number = type(value) in (int, float) and type(default) is not float
    return parse_size(value, name) if is_number and _PROBLEM_SIZE.fullmatch(name) else value


def _from_text(name: str, text: str, default: Any) -> Any:
    """Text stays text, unless its prefix or the parameter's default shows that it names something."""
    prefix, _, last = text.strip().rpartition(".")
    cls = POLICY if prefix.endswith(POLICY.name) else getattr(default, "cls", None)
    if cls and cls.enum_members:
        return cls.attributes[choose(name, last, (member.attributes["name"] for member in cls.enum_members))]
    words = ANSWERS if isinstance(default, bool) else {} if isinstance(default, str) else _TRUTHS
    if text.strip().casefold() in words:
        return words[text.strip().casefold()]
    if text.strip().casefold() in WEIGHT_ONLY_DTYPES and meaning(name) == "dtype":
        text = get_operand_dtype(text).name
    takes_dtype = isinstance(default, (TorchType, DataType)) or (
        isinstance(default, str) and default in TORCH_TYPES and ("type" in name or not default.isalpha())
    )
    if not takes_dtype and not (prefix in ("T", "torch") and last in TORCH_TYPES):
        return GivenText(text, name, is_word=isinstance(default, str) or text in TORCH_TYPES)
    if isinstance(default, TorchType) or (prefix == "torch" and not isinstance(default, str)):
        return TORCH_TYPES.get(spelled_dtype(text), text)
    return DataType(text if text in TORCH_TYPES and type(default) is str else spelled_dtype(text))


def as_setting(value: Any, otherwise: Any = MISSING, depth: int = 0) -> Any:
    """Return an argument's value as JSON-ready data that `coerce` reads back, or `otherwise` if it has no such form."""
    if type(value) in (int, bool):
        return value
    if isinstance(value, GivenText) and value.switch is not None:
        return value.switch
    if isinstance(value, Instance):
        return value.attributes["name"] if value.cls.enum_members else otherwise
    if isinstance(value, (tuple, list, dict)) and len(value) <= _SHOWN_ITEMS and depth < _SHOWN_DEPTH:
        parts = [
            as_setting(part, MISSING, depth + 1) for part in (value.values() if isinstance(value, dict) else value)
        ]
        if any(part is MISSING for part in parts) or (isinstance(value, dict) and {*map(type, value)} - {str}):
            return otherwise
        return dict(zip(value, parts, strict=True)) if isinstance(value, dict) else parts
    if isinstance(value, (str, TorchType)) or (isinstance(value, float) and not math.isfinite(value)):
        return str(value)[:_SHOWN_CHARACTERS]
    return value if value is None or isinstance(value, (int, float)) else otherwise


class Settings:
    """Hands out the given values by parameter, and remembers which were taken.

    `implied` values are used where nothing is given, and need not be taken. `own_names` gives the function's own names
    for its parameters, none of which is ever read as a spelling of another.
    """

    def __init__(
        self, given: Mapping[str, Any], implied: Mapping[str, Any], own_names: Callable[[], Collection[str]]
    ) -> None:
        self.given = given
        self.unused = dict.fromkeys(given)
        self.parameters: dict[str, Any] = {}  # every one that was met, with the value that it got
        self.spellings: dict[str, str] = {}  # the setting that each parameter took
        self.constants: set[str] = set()  # the parameters that are T.const sizes
        self.implied_taken: list[str] = []
        self._implied = implied
        self._own_names = own_names

    def take(self, name: str, default: Any, siblings: Collection[str] = ()) -> Any:
        """Return the value for `name`: under that name, else under another spelling, else `default`."""
        value = default
        if key := name if name in self.given else self._other_spelling(name, siblings):
            self.unused.pop(key, None)
            self.spellings[name] = key
            value = coerce(name, same_setting(key, self.given[key], name), default)
        elif self._implied and (key := next((key for key in (name, meaning(name)) if key in self._implied), None)):
            self.implied_taken.append(name)
            value = coerce(name, self._implied[key], default)
        if value is not MISSING:
            self.parameters[name] = value
        return value

    def _other_spelling(self, name: str, siblings: Collection[str]) -> str | None:
        if not self.unused or all(key in siblings for key in self.unused):
            return None
        meant = {key: same_setting(key, self.given[key], name) for key in self.unused if key not in siblings}
        keys = [key for key, value in meant.items() if value is not MISSING and key not in self._own_names()]
        if not keys:
            return None
        rivals = [other for other in siblings if other != name and other not in self.given]
        if rival := next((other for other in rivals if meaning(other) == meaning(keys[0])), None):
            if meaning(name) != meaning(rival):
                return None  # num_warps is for the kernel's own warps, if it has them beside its threads
            raise InputError(f"{keys[0]} could mean {name} or {rival}; use the kernel's own name")
        for key in keys[1:]:
            if meant[key] != meant[keys[0]]:
                raise InputError(f"{keys[0]} and {key} both set {name}, to different values")
            del self.unused[key]
        return keys[0]
