"""Turning values into text, within the reader's limits."""

from __future__ import annotations

import re
from itertools import count
from typing import Any

from tilemodel.frontend.failures import Unknown, guarded
from tilemodel.frontend.python.values import first_opaque, items, steady_repr
from tilemodel.frontend.run import reserve, weigh

_PLAIN_FIELD = r"\{\{|\}\}|\{(\w*)(?:![rs])?(?::([^{}]*))?\}|[{}]"
_PERCENT_FIELD = r"%[^a-zA-Z%]*"


@guarded
def formatted(value: Any, spec: str = "", convert: Any = None) -> str:
    """Return `format(value, spec)`."""
    _reserve_widths(spec)
    weigh(value)
    text = format(_shown(value) if convert is None else convert(_shown(value)), spec)
    reserve(len(text))
    return text


class _Shown(str):
    __slots__ = ()
    __repr__ = str.__str__


def _shown(value: Any) -> Any:
    return value if isinstance(value, str | int | float) else _Shown(steady_repr(value))


def _reserve_widths(spec: str) -> None:
    reserve(len(spec) + sum(int(digits[:12]) for digits in re.findall(r"[1-9]\d*", spec)))


def concatenate(parts: list[Any], separator: str = "") -> Any:
    if (opaque := first_opaque(parts)) is not None:
        return opaque
    reserve(sum(map(len, parts)) + len(separator) * len(parts))
    return separator.join(parts)


def percent(template: str, values: Any) -> str:
    """Return `template % values`."""
    if "*" in template or isinstance(values, dict):
        raise Unknown("this form of %-formatting is not modelled")
    _reserve_widths(" ".join(re.findall(_PERCENT_FIELD, template)))
    return formatted(template % tuple(map(_shown, weigh(values if isinstance(values, tuple) else (values,)))))


def str_format(template: str, /, *args: Any, **kwargs: Any) -> str:
    """Return `template.format(...)`. A field such as {0.name}, which would reach into a real object, is not read."""
    positions = count()

    def fill(match: re.Match[str]) -> str:
        if match[1] is None:
            if len(match[0]) == 1:
                raise Unknown("this format string is not modelled")
            return match[0][0]
        name = match[1] or str(next(positions))
        return formatted(args[int(name)] if name.isdigit() else kwargs[name], match[2] or "")

    return re.sub(_PLAIN_FIELD, fill, weigh(template))


def str_replace(text: str, old: str, new: str, limit: int = -1) -> str:
    reserve(len(text) + text.count(old) * len(new))
    return text.replace(old, new, limit)


def str_join(separator: str, parts: Any) -> Any:
    return concatenate(items(parts), separator)
