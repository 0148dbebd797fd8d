"""The keywords of an operation, checked so that only values that a kernel can hold get into one."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tilemodel.core.sizes import MAX_SIZE
from tilemodel.frontend.failures import Unknown
from tilemodel.frontend.language.memory import pointer
from tilemodel.frontend.python.values import items, kind_of, known, plain
from tilemodel.frontend.run import weigh
from tilemodel.ir.buffers import Buffer, Region
from tilemodel.ir.expressions import Expr
from tilemodel.ir.layout import Layout

_MEMORY_KEYWORDS = {"mbar": "rw", "barrier": "rw", "remote_barrier": "rw", "E": "r", "SFA": "r", "SFB": "r"}
_RENAMED = {"parallel_loop_layout": "loop_layout", "parallel_prefer_async": "prefer_async"}


def whole(value: Any) -> int:
    """Return a value that has to be a whole number at compile time."""
    if not isinstance(known(value), int) or abs(value) > MAX_SIZE:
        raise Unknown(f"{kind_of(value)} is used where a constant whole number, up to 2^31, is needed")
    return int(value)


def operand(value: Any) -> Any:
    if isinstance(value, (tuple, list)):
        return tuple(map(operand, weigh(value)))
    if isinstance(value, (Buffer, Region)):
        return pointer(value)
    if value is None or isinstance(value, (int, float, str, Expr, Layout)):
        return plain(value)
    raise Unknown(f"{kind_of(known(value))} is given to a TileLang operation")


def options_of(keywords: Mapping[str, Any], annotations: Any = None) -> dict[str, Any]:
    """Return the keywords that were given. An entry of `annotations=` wins over the keyword of the same name."""
    if not keywords and annotations is None:
        return {}
    if annotations is not None:
        keywords = {**keywords, **{_RENAMED.get(known(key), key): annotations[key] for key in items(annotations)}}
    return {
        key: pointer(value, _MEMORY_KEYWORDS[key]) if key in _MEMORY_KEYWORDS else operand(value)
        for key, value in keywords.items()
        if value is not None
    }
