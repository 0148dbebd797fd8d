"""Read what a user types about a copy, and reject what means nothing."""

from typing import Literal, cast, get_args

from tilemodel.api.arguments import read_scope
from tilemodel.api.copy.kernel import Setting
from tilemodel.core.errors import InputError, choose, quoted
from tilemodel.core.sizes import format_shape, packed_strides, parse_shape, parse_size, round_up
from tilemodel.models.copy.facts import Scope
from tilemodel.models.copy.rules import PREFERENCES

Shape = tuple[int, ...]
Call = Literal["copy", "tma_copy", "async_copy"]

DEFAULT_TENSOR_SIDE = 4096


def read_scopes(src: object, dst: object) -> tuple[str, str]:
    source, destination = read_scope(src, "src", get_args(Scope)), read_scope(dst, "dst", get_args(Scope))
    if "tmem" in (source, destination) and "fragment" not in (source, destination):
        raise InputError(f"no copy goes from {source} to {destination}; choose tmem to fragment, or fragment to tmem")
    return source, destination


def read_tensor(tensor: object, strides: object, tile: Shape) -> tuple[Shape, Shape]:
    """The global tensor's shape and strides. By default it is large, packed, and a whole number of tiles long."""
    if tensor is None:
        width = [round_up(tile[-1] + 1, DEFAULT_TENSOR_SIDE)] if len(tile) > 1 else []  # never the tile's own
        shape = (round_up(DEFAULT_TENSOR_SIDE, tile[0]), *tile[1:-1], *width)
    else:
        shape = parse_shape(tensor, "tensor")
    steps = packed_strides(shape) if strides is None else parse_shape(strides, "strides")
    for name, sides in (("tensor", shape), ("strides", steps)):
        if len(sides) != len(tile):
            raise InputError(f"{name} {format_shape(sides)} must have as many sides as the tile {format_shape(tile)}")
    return shape, steps


def read_call(op: object, force_cp_async: bool) -> Call:
    call = choose("op", op.removeprefix("T.") if isinstance(op, str) else op, get_args(Call))
    return "async_copy" if force_cp_async and call == "copy" else cast(Call, call)


def read_preference(prefer_instruction: object) -> str | None:
    if prefer_instruction is None:
        return None
    return choose(
        "prefer_instruction", "cp_async" if prefer_instruction == "cp.async" else prefer_instruction, PREFERENCES
    )


def read_mask(cluster_mask: object) -> int:
    """A bit for each block of the cluster, given as 3, "0b11" or "0x3"."""
    if isinstance(cluster_mask, str) and cluster_mask.strip()[:2].lower() in ("0b", "0x"):
        try:
            cluster_mask = int(cluster_mask, 0)
        except ValueError:
            raise InputError(f"cluster_mask must be a number such as 3 or 0b11, not {quoted(cluster_mask)}") from None
    return parse_size(cluster_mask, "cluster_mask", minimum=0)


def check_setting(setting: Setting) -> None:
    """Reject options that are fine alone, and meaningless together."""
    if setting.gemm and len(setting.tile) != 2:
        raise InputError(f"a GEMM's tile has two sides, such as 128x64, not {format_shape(setting.tile)}")
    if setting.gemm and setting.gemm_scope in ("global", "local"):
        raise InputError(f"a GEMM cannot use a tile in {setting.gemm_scope} memory; choose shared or fragment")
    if setting.tensor is None and (setting.col_offset or setting.dynamic_width):
        raise InputError("col_offset and dynamic_width describe a global tensor; choose global for src or dst")
