"""`tilelang.language`, as far as it decides what a kernel is made of. Signatures are TileLang's own."""

from __future__ import annotations

from typing import Any

from tilemodel.frontend.language import ascend, decorators, frames, intrinsics, layouts, memory, tiles
from tilemodel.frontend.language.dtypes import DTYPE_NAMES, find_dtype
from tilemodel.frontend.language.scheduler import tile_scheduler
from tilemodel.frontend.python.values import Namespace

_SUBMODULES = ("proxy", "dtypes", "kernel", "builtin", "tir", "op", "fp8", "common")


def _dialect(name: str, members: dict[str, Any]) -> Namespace:
    namespace = Namespace(name, members, find_dtype)
    members.update(dict.fromkeys(_SUBMODULES, namespace))
    return namespace


_MEMBERS = {
    **DTYPE_NAMES,
    **intrinsics.NAMES,
    **memory.NAMES,
    **frames.NAMES,
    **tiles.NAMES,
    **layouts.NAMES,
    **decorators.NAMES,
    "PersistentTileScheduler": tile_scheduler,
}
CUDA = _dialect("T", dict(_MEMBERS))
ASCEND = _dialect("T", _MEMBERS | ascend.NAMES)
