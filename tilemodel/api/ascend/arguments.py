"""The arguments that the Ascend functions share, read and checked."""

from collections.abc import Collection, Sequence

from tilemodel.core.errors import InputError, quoted
from tilemodel.core.sizes import parse_shape
from tilemodel.hardware import Device, DType, Npu, get_dtype, get_npu

DEFAULT_DEVICE = "Ascend 950"


def parse_tile(tile: str | Sequence[int], sides: Sequence[str]) -> tuple[int, ...]:
    shape = parse_shape(tile, "tile")
    if len(shape) != len(sides):
        raise InputError(f"tile must have {len(sides)} sides ({', '.join(sides)}), not {quoted(tile)}")
    return shape


def modelled_dtype(dtype: str | DType, choices: Collection[str], unit: str) -> DType:
    """The dtype that `dtype` spells, provided that it is among those that `unit` is modelled for."""
    found = get_dtype(dtype)
    if found.name not in choices:
        raise InputError(f"Ascend's {unit} is not modelled for {found.name}; choose from {', '.join(choices)}")
    return found


def modelled_npu(device: str | Device) -> Npu:
    npu = get_npu(device)
    if not npu.has_pipe_model:
        raise InputError(
            f"{npu.name}{'' if device in (npu, npu.name) else f' (taken for {quoted(device)})'} has capacities but no "
            f"pipe model; choose {DEFAULT_DEVICE}, or ask footprint whether the tiles fit"
        )
    return npu
