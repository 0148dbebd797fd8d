"""Values from NumPy, pandas and torch as Python's own, without importing any of them."""

from collections.abc import Mapping
from typing import Any


def plain_value(value: Any) -> Any:
    """A scalar as a number or text, an array as a list, and a dtype, such as `np.float16`, as its name."""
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
