"""Values for an argument that nothing gives, from its name, its annotation and how it is used."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from tilemodel.frontend.arguments.uses import Uses, uses_in
from tilemodel.frontend.discovery import first_name, last_name
from tilemodel.frontend.failures import FAILURES, Refused
from tilemodel.frontend.language.dtypes import TORCH_TYPES, DataType, TorchType
from tilemodel.frontend.language.tiles import POLICY
from tilemodel.frontend.python.classes import Class
from tilemodel.frontend.python.functions import Function
from tilemodel.frontend.python.values import MISSING
from tilemodel.frontend.settings import meaning

# The first pattern that matches a whole name decides. Names are in lower case, without underscores.
_SIZES = (
    (r".*threads?(arg|num)?|nthr|threadsper.*", (128, 256, 64, 32, 512)),
    (r".*warps", (4, 8, 2, 1)),
    (r".*stages", (2, 1, 3)),
    (r"npt.*|.*perthread.*|vec.*", (8, 4, 1)),
    (r"(num)?sms|smcount", (132,)),
    (r"(block|blk|tile).*|.*(block|blk|tile)(size)?|(chunk|page)(size|len)|b[mnk]", (64, 128, 32, 16, 256, 4, 1)),
    (r"pad(ding)?.?|.*(offset|seed)", (0, 1)),
    (r"(stride|dilation).?|kpack", (1, 2)),
    (r"kernel.?|kernelsize", (3, 1)),
    (r"b|bs|batch(size|count)?|.*splits?|.*mult|.*groups?|g|repeat", (4, 1, 2, 16)),
    (r"h|h[qkvg]|hkv|.*heads?(kv|num|q)?|topk|.*topk", (16, 8, 64, 1, 128, 4)),
    (
        r"d|d[kv]|dim.*|.*dim|d(head|state).*|.*experts.*|.*channels|c|c(in|out).?|groupsize",
        (128, 64, 32, 256, 512, 16),
    ),
    (r"[dhwl](in|out)|out[dhwl]|w|height|width", (32, 16, 64)),
    (r".+stride.*", (8192,)),
    (r"hidden.*", (4096, 1024, 256, 7168)),
)
_ON_CHIP_SIZES = (128, 64, 32, 256, 16, 1024, 4, 1)
_OTHER_SIZES = (1024, 128, 4096, 32, 4, 1)
_DTYPES = (
    (r".*(acc|gate|state|scale|sf).*", ("float32", "float16")),
    (r".*(ind(ex|ices)|idx|seqlen|offset).*", ("int32", "int64")),
    (r".*mask.*", ("bool", "int32")),
    (r".*", ("bfloat16", "float16", "float32", "float8_e4m3fn", "int32")),
)
_FLAG = re.compile(r"(is|has|use|with|without|enable|store|save|need|return|trans(pose)?)_.*|.*(causal|_exists|_only)")
_FRACTION = re.compile(r"(.*_)?(eps|epsilon|scale|scaling|alpha|beta|momentum|softcap|val|value)")
_ALLOCATIONS = ("alloc_shared", "alloc_fragment", "alloc_local", "alloc_tmem")
_PLAIN = (str, int, float, TorchType)


def _lookup(table: tuple[tuple[str, tuple[Any, ...]], ...], name: str) -> tuple[Any, ...]:
    folded = name.lower().replace("_", "")
    return next((values for pattern, values in table if re.fullmatch(pattern, folded)), ())


def dtypes_for(name: str) -> tuple[str, ...]:
    return _lookup(_DTYPES, name)


def _first_argument(first: Any = 0, *others: Any, **keywords: Any) -> Any:
    return first


def evaluated(node: ast.expr | None, function: Function) -> Any:
    """The value of an expression in the scope around `function`, or None. Of `X | None` or `Optional[X]`, X's."""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
        node = node.left
    elif isinstance(node, ast.Subscript) and last_name(node) == "Optional":
        node = node.slice
    try:
        return function.code.compiler.expression(node)(function.scope)
    except Refused:  # an import on the way, which the real program would not get past either
        raise
    except FAILURES:
        return None


def _compared(name: str, function: Function, uses: Uses) -> tuple[list[Any], list[Any]]:
    """The constants that the code requires `name` to be among, and those that it merely tests it against."""
    required: list[Any] = []
    tested: list[Any] = []
    for side, is_required in uses.comparisons(name):
        value = None if getattr(side, "id", "") in function.code.parameters else evaluated(side, function)
        values = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        members = values if isinstance(values, list | tuple | dict) else [values]
        (required if is_required else tested).extend(member for member in members if isinstance(member, _PLAIN))
    return required, tested


@lru_cache(maxsize=64)
def _sized_on_chip(definition: ast.AST) -> list[str]:
    return uses_in(definition).behind_calls(*_ALLOCATIONS)


def _default_sizes(name: str, definitions: Collection[ast.AST]) -> Iterator[int]:
    for parameters in (node.args for node in definitions if isinstance(node, ast.FunctionDef)):
        for parameter, default in zip(reversed(parameters.args), reversed(parameters.defaults), strict=False):
            if parameter.arg == name and isinstance(default, ast.Constant) and type(default.value) is int:
                yield default.value


def _sizes(name: str, function: Function, kernels: Collection[ast.AST]) -> list[int]:
    uses, definitions = uses_in(function.code.node), (function.code.node, *kernels)
    sizes = (*_default_sizes(name, kernels), *_lookup(_SIZES, name)) or (
        _ON_CHIP_SIZES if any(name in _sized_on_chip(node) for node in definitions) else _OTHER_SIZES
    )
    remainders = (use for load, use in uses.of(name) if isinstance(use, ast.BinOp) and isinstance(use.op, ast.Mod))
    divisors = [use.right.value for use in remainders if isinstance(use.right, ast.Constant)]
    multiple = math.lcm(*(divisor for divisor in divisors[:4] if type(divisor) is int and 0 < divisor <= 4096))
    return [-(-sizes[0] // multiple) * multiple, *sizes, *(size for size in _ON_CHIP_SIZES if size < min(sizes) > 128)]


def _is_condition(load: ast.Name, use: ast.AST) -> bool:
    return getattr(use, "test", None) is load or isinstance(use, ast.BoolOp) or type(getattr(use, "op", 0)) is ast.Not


def _records(cls: Class, function: Function) -> list[Any]:
    """A dataclass with its defaults, and guesses for its other fields."""
    lacking = [field for field in cls.fields if cls.lookup(field) is MISSING]
    for choice in (0, 1):
        with suppress(*FAILURES, IndexError):
            return [cls.from_fields({field: guesses_for(field, None, function)[choice] for field in lacking})]
    return []


def _by_kind(name: str, annotation: ast.expr | None, function: Function, kernels: Collection[ast.AST]) -> list[Any]:
    declared, uses = evaluated(annotation, function), uses_in(function.code.node)
    kind = declared.name if isinstance(declared, Class) else last_name(annotation) if annotation else ""
    used = list(uses.of(name))
    if members := getattr(POLICY if meaning(name) == "policy" else declared, "enum_members", None):
        return list(members)
    if isinstance(declared, Class) and declared.has_fields:
        return _records(declared, function)
    if kind == "Literal" and isinstance(annotation, ast.Subscript):
        return [node.value for node in ast.walk(annotation.slice) if isinstance(node, ast.Constant)]
    is_dtype = any(
        isinstance(use, ast.Call) and last_name(use) in _ALLOCATIONS and load in use.args[1:2] for load, use in used
    )
    if kind == "dtype" or (kind in ("", "str") and (is_dtype or "dtype" in name.lower())):
        is_torchs = annotation is not None and first_name(annotation) == "torch"
        return [TORCH_TYPES[dtype] if is_torchs else DataType(dtype) for dtype in dtypes_for(name)]
    is_flag = _FLAG.fullmatch(name) and not any(isinstance(use, ast.BinOp) for _, use in used)
    if kind == "bool" or (not kind and (is_flag or (used and all(_is_condition(*use) for use in used)))):
        return [False, True]
    if kind == "float" or (not kind and _FRACTION.fullmatch(name)):
        return [1e-6 if "eps" in name else 1.0]
    if kind in ("tuple", "list", "Tuple", "List") and isinstance(annotation, ast.Subscript):
        sides = getattr(annotation.slice, "elts", [])
        return [(size,) * len(sides) for size in _ON_CHIP_SIZES if sides and {*map(last_name, sides)} == {"int"}]
    if kind == "Callable" or any(load is getattr(use, "func", None) for load, use in used):
        return [_first_argument]
    if kind not in ("", "int"):
        return []
    for load, use in used:
        if isinstance(use, ast.Assign) and isinstance(use.targets[0], ast.Tuple):
            return [tuple(_sizes(getattr(part, "id", ""), function, kernels)[0] for part in use.targets[0].elts)]
        if load is getattr(use, "iter", None) or (
            isinstance(use, ast.Attribute | ast.Subscript | ast.Starred) and use.value is load
        ):
            return []  # a collection or an object
    return _sizes(name, function, kernels)


def guesses_for(
    name: str, annotation: ast.expr | None, function: Function, kernels: Collection[ast.AST] = ()
) -> list[Any]:
    """Plausible values, the likeliest first. There are none for what is no number, flag, dtype or listed choice.

    A wrapper's size suits what the `kernels` behind it do with the same name.
    """
    uses = uses_in(function.code.node)
    required, tested = _compared(name, function, uses)
    usual = _by_kind(name, annotation, function, kernels)
    if annotation and last_name(annotation) == "str" and not (required or tested or usual):
        # It is handed on, perhaps to a function that has the same name for it
        module: Any = function.code.compiler.module
        required, tested = _compared(name, function, uses_in(module.source.tree))
    if any(type(value) is str for value in tested) and not any(isinstance(value, str) for value in usual):
        usual = []
    if usual and isinstance(usual[0], DataType):
        required, tested = ([DataType(v) if isinstance(v, str) else v for v in values] for values in (required, tested))
    values = sorted(required, key=lambda value: value not in usual[:2]) or [*usual, *tested]
    return list({repr(value): value for value in values}.values())
