"""A kernel with parts of it exchanged, so that a change can be tried before it is advised."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from tilemodel.ir.buffers import Buffer, Load, Pointer, Region
from tilemodel.ir.expressions import Affine, Op
from tilemodel.ir.statements import Kernel, Statement


def exchanged(part: Any, swaps: Mapping[Any, Any]) -> Any:
    """`part` with each buffer, load or statement in `swaps` replaced. A statement gives way to a list of them."""
    if isinstance(part, Buffer | Load | Statement) and part in swaps:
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
