"""Values as users hand them over: from NumPy, pandas or torch, none of which is imported; alone or in a list."""

from collections.abc import Iterable, Mapping
from typing import Any

from tilemodel.core.errors import InputError, quoted


def plain_value(value: Any) -> Any:
    """A scalar as a number or text, an array as a list, and a dtype, such as `np.float16`, as its name."""
    if type(value) in (int, bool, float, str):
        return value
    if isinstance(value, type):
        return value.__name__ if value.__module__ in ("numpy", "ml_dtypes") else value
    if hasattr(value, "tolist"):
        return value.tolist()
    if type(value) in (list, tuple):
        return type(value)(map(plain_value, value))
    if isinstance(value, Mapping):
        return {key: plain_value(item) for key, item in value.items()}
    is_dtype = type(value).__name__.casefold().endswith("dtype") and not isinstance(value, str)
    return str(value) if is_dtype else value


def listed(value: Any) -> list[Any]:
    """An argument that takes one value or several, as a list."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]


def unique_keys(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A dict in which no value silently replaces another."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if found.setdefault(key, value) is not value and found[key] != value:
            raise InputError(f"{key} is given twice, as {quoted(found[key])} and {quoted(value)}")
    return found
