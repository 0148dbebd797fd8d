"""`tilelang.language`, as far as it decides what a kernel is made of. Signatures are TileLang's own."""

from __future__ import annotations

from tilemodel.frontend.language import ascend, decorators, frames, intrinsics, layouts, memory, tiles
from tilemodel.frontend.language.dtypes import DTYPE_NAMES, find_dtype
from tilemodel.frontend.language.scheduler import tile_scheduler
from tilemodel.frontend.python.values import Namespace

_MEMBERS: dict[str, object] = {
    **DTYPE_NAMES,
    **intrinsics.NAMES,
    **memory.NAMES,
    **frames.NAMES,
    **tiles.NAMES,
    **layouts.NAMES,
    **decorators.NAMES,
    "PersistentTileScheduler": tile_scheduler,
}
CUDA = Namespace("T", _MEMBERS, find_dtype)
ASCEND = Namespace("T", _MEMBERS | ascend.NAMES, find_dtype)
