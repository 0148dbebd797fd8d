"""Whole pieces of IR: copied with some parts exchanged, or compared by their structure."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields, replace
from functools import cache
from typing import Any

from tilemodel.ir.buffers import Buffer, Load, Pointer, Region
from tilemodel.ir.expressions import Affine, Expr, Op, Var
from tilemodel.ir.statements import Kernel, Statement


def exchanged(part: Any, swaps: Mapping[Any, Any]) -> Any:
    """`part` with each variable, buffer, load or statement in `swaps` replaced: a statement, by a list of them."""
    if isinstance(part, Var | Buffer | Load | Statement) and part in swaps:
        return swaps[part]
    if isinstance(part, Kernel | Statement | Region):
        node: Any = part
        return replace(node, **{field.name: exchanged(getattr(node, field.name), swaps) for field in fields(node)})
    if type(part) is Load:
        return Load(*exchanged((part.buffer, part.indices), swaps))
    if type(part) is Pointer:
        return Pointer(exchanged(part.region, swaps), part.mode)
    if type(part) is Op:
        return Op(part.name, exchanged(part.args, swaps), part.dtype)
    if type(part) is Affine:
        return Affine(exchanged(part.terms, swaps), part.constant)
    if isinstance(part, dict):
        return {exchanged(key, swaps): exchanged(value, swaps) for key, value in part.items()}
    if type(part) in (list, tuple):
        items: list[Any] = []
        for item in part:
            items += swaps[item] if isinstance(item, Statement) and item in swaps else [exchanged(item, swaps)]
        return type(part)(items)
    return part


def structure(part: Any, names: dict[Var | Buffer, int]) -> Any:
    """A key that two pieces share if they differ only in which variables and buffers they name.

    `names` gains those, numbered in the order in which they appear.
    """
    kind: type = type(part)
    if kind is int:
        return part
    if kind is tuple or kind is list:
        return tuple([structure(item, names) for item in part])
    if kind is dict:
        return structure(list(part.items()), names)
    if (attributes := _attributes(kind)) is None:
        return part
    if kind is Var or kind is Buffer:
        if part in names:
            return kind, names[part]
        names[part] = len(names)
    return kind, *[structure(getattr(part, name), names) for name in attributes]


@cache
def _attributes(kind: type) -> tuple[str, ...] | None:
    if kind is Buffer:
        return "shape", "dtype", "scope", "strides", "is_reducer"
    if issubclass(kind, Expr):
        return (*kind.__slots__, "dtype")
    return kind.__slots__ if issubclass(kind, Statement | Region) else None
