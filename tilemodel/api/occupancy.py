"""`estimate_occupancy`: how many blocks share one SM."""

from tilemodel.api.arguments import read_target
from tilemodel.core.sizes import parse_bytes, parse_size
from tilemodel.hardware import Device, Target
from tilemodel.models.occupancy import Occupancy, blocks_by_limit


def estimate_occupancy(
    *,
    threads: int,
    shared_bytes: int | str = 0,
    registers: int | None = None,
    target: str | Target | Device | None = None,
    device: str | Device | None = None,
) -> Occupancy:
    """Blocks per SM for a block of `threads`, its static and dynamic `shared_bytes`, and `registers` a thread."""
    blocks = blocks_by_limit(
        read_target(target, device),
        parse_size(threads, "threads"),
        parse_bytes(shared_bytes, "shared_bytes", minimum=0),
        None if registers is None else parse_size(registers, "registers"),
    )
    return Occupancy(blocks, is_upper_bound=registers is None)
