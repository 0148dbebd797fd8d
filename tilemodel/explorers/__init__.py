"""Explorers: knobs, and a picture of what the models answer for their values.

Each module here that defines `EXPLORER` is one explorer. The same declaration gives widgets in JupyterLab and live
controls in the rendered book, where this code runs in the browser. `kit` holds what they are built from.
"""

import importlib
import pkgutil
from functools import cache

from tilemodel.core.errors import unknown_name
from tilemodel.explorers.kit.explorer import Explorer

__all__ = ["explorer_names", "load_explorer"]


@cache
def _module_names() -> list[str]:
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


@cache
def _declared_in(module_name: str) -> Explorer | None:
    return getattr(importlib.import_module(f"{__name__}.{module_name}"), "EXPLORER", None)


def explorer_names() -> list[str]:
    """The name of every explorer."""
    return [name for name in _module_names() if _declared_in(name)]


def load_explorer(name: str) -> Explorer:
    """The explorer that module `name` declares."""
    explorer = _declared_in(name) if name in _module_names() else None
    if explorer is None:
        raise unknown_name("explorer", name, explorer_names())
    return explorer
