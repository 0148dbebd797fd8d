"""What the TileLang compiler will do with a kernel, and why."""

from importlib import import_module
from typing import Any

__version__ = "1.0.0"

_AREAS = "hardware models.footprint models.occupancy models.copy models.gemm models.carver models.ascend kernel tuning"


def __getattr__(name: str) -> Any:
    for area in ["core.errors", "core.reasons", *_AREAS.split()]:
        try:
            module = import_module(f"tilemodel.{area}")
        except ModuleNotFoundError:
            continue
        if name in getattr(module, "__all__", ()):
            return getattr(module, name)
    raise AttributeError(f"module 'tilemodel' has no attribute {name!r}")
