import argparse

from tilemodel.api.footprint import Footprint, Tile, estimate_footprint
from tilemodel.core.errors import InputError, quoted
from tilemodel.core.sizes import parse_size

EXAMPLE = """
tilemodel footprint --tile A=128x64 --tile B=64x128 --versions 3 --device H100
tilemodel footprint --tile A=256x128:bf16:2@L1 --tile C=256x224:fp32@L0C --device "Ascend 950"
"""
_TILE_FORM = "[NAME=]SHAPE[:DTYPE[:VERSIONS]][@STORAGE]"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tile", action="append", required=True, help=f"a tile, as {_TILE_FORM}; repeat for more")
    parser.add_argument("--dtype", default="float16", help="of tiles that name none (default: float16)")
    parser.add_argument("--versions", default=1, help="copies of each tile that names no number (default: 1)")
    parser.add_argument("--storage", default="shared", help="shared (the default), or UB, L1, L0A, L0B or L0C")
    parser.add_argument("--device", action="append", default=[], help="a name or a .json file; repeat to compare")


def _tile(text: str, position: int, args: argparse.Namespace) -> Tile:
    name, _, rest = text.rpartition("=")
    rest, _, storage = rest.partition("@")
    shape, dtype, versions, *extra = *rest.split(":"), "", ""
    if any(extra):
        raise InputError(f"a tile is {_TILE_FORM}, such as A=128x64:fp16:3, not {quoted(text)}")
    return Tile(
        name or f"tile {position}",
        shape,
        dtype or args.dtype,
        versions=parse_size(versions or args.versions, "versions"),
        storage=storage or args.storage,
    )


def run(args: argparse.Namespace) -> Footprint:
    tiles = [_tile(text, position, args) for position, text in enumerate(args.tile, start=1)]
    return estimate_footprint(tiles, versions=args.versions, device=args.device)
