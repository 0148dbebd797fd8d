"""`T.PersistentTileScheduler`: a block's walk over output tiles, kept in four variables."""

from __future__ import annotations

from typing import Any

from tilemodel.frontend.language.memory import allocate
from tilemodel.frontend.python.attributes import index
from tilemodel.frontend.python.values import Namespace
from tilemodel.frontend.run import RUN, checked
from tilemodel.frontend.tracer import current
from tilemodel.ir.arithmetic import binary, ceildiv, floordiv, floormod
from tilemodel.ir.buffers import VARIABLE, Load
from tilemodel.ir.expressions import Index
from tilemodel.ir.statements import Store

_STATE = ("m_idx", "n_idx", "linear_idx", "current_iter")


def tile_scheduler(
    num_m_tiles: Any,
    num_n_tiles: Any,
    num_workers: Any = None,
    swizzle_size: Any = 1,
    column_major: Any = True,
    cluster_size: Any = 1,
    stateful: Any = True,
    name: Any = None,
) -> Namespace:
    cluster, panel = index(cluster_size), index(swizzle_size)
    workers = floordiv(index(RUN.get().count_sms()), cluster) if num_workers is None else index(num_workers)
    rows, columns = checked(ceildiv(index(num_m_tiles), cluster)), index(num_n_tiles)
    along, across = (rows, columns) if column_major else (columns, rows)
    state = {part: Load(allocate(1, "int32", VARIABLE), (0,)) for part in (_STATE if stateful else ())}

    def coord(tile_id: Any) -> tuple[Index, Index]:
        first = floordiv(index(tile_id), along * panel) * panel
        width = binary("max", 1, binary("min", panel, across - first))
        place = index(tile_id) - first * along
        fast, slow = checked(floordiv(place, width)), checked(first + floormod(place, width))
        return (fast, slow) if column_major else (slow, fast)

    def move(iteration: Index, tile_id: Index) -> None:
        values = (iteration, tile_id, *coord(state["linear_idx"]))
        for part, value in zip(("current_iter", "linear_idx", "m_idx", "n_idx"), values, strict=True):
            current().emit(Store(state[part].buffer, (0,), value))

    moves = {
        "init": lambda worker_id: move(0, index(worker_id)),
        "next_tile": lambda: move(state["current_iter"] + 1, state["linear_idx"] + workers),
        "valid": lambda: binary("lt", state["linear_idx"], rows * columns),
    }
    members: dict[str, Any] = {"coord": coord, "num_workers": workers, "cluster_size": cluster}
    return Namespace("the tile scheduler", members | (state | moves if stateful else {}))
