"""A whole kernel: its description, its reader, and what the compiler makes of it."""

from importlib import import_module
from typing import Any

# Each public name and its module, which is imported only when the name is asked for.
_HOMES = {
    "Explanation": "explanation",
    "Kernel": "ir",
    "KernelBuilder": "builder",
    "KernelFile": "explanation",
    "KernelReport": "lowering",
    "Suggestion": "suggestions",
    "explain": "explanation",
    "lower_kernel": "lowering",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
