"""The cost of one request: a warp's lanes each move `vector_bytes` from their own address.

`addresses` maps each active lane, 0 to 31, to its first byte.
"""

from collections import Counter
from collections.abc import Mapping

from tilemodel.core.sizes import ceil_div
from tilemodel.hardware.targets import WARP_THREADS

SECTOR_BYTES = 32  # the least that global memory moves
LINE_BYTES = 128  # four sectors, which the L1 cache looks up together
BANKS = 32
BANK_BYTES = 4
WAVEFRONT_BYTES = BANKS * BANK_BYTES

Addresses = Mapping[int, int]


def units_touched(addresses: Addresses, vector_bytes: int, unit_bytes: int) -> set[int]:
    """The numbers of the sectors, lines or words that hold any byte of the request."""
    if vector_bytes <= unit_bytes:
        return {(start + byte) // unit_bytes for start in addresses.values() for byte in (0, vector_bytes - 1)}
    spans = (range(start // unit_bytes, ceil_div(start + vector_bytes, unit_bytes)) for start in addresses.values())
    return set().union(*spans)


def sectors(addresses: Addresses, vector_bytes: int) -> int:
    """Global memory moves each sector that is touched once, and whole."""
    return len(units_touched(addresses, vector_bytes, SECTOR_BYTES))


def phases(addresses: Addresses, vector_bytes: int) -> list[Addresses]:
    """Shared memory serves 128 bytes' worth of lanes at a time: a warp, half of one or a quarter."""
    lanes = max(min(WARP_THREADS, WAVEFRONT_BYTES // vector_bytes), 1)
    groups: dict[int, dict[int, int]] = {}
    for lane, start in addresses.items():
        groups.setdefault(lane // lanes, {})[lane] = start
    return list(groups.values())


def wavefronts(addresses: Addresses, vector_bytes: int) -> int:
    """A bank gives one word a wavefront, to all who want it. So each phase lasts as long as its busiest bank."""
    words = (units_touched(phase, vector_bytes, BANK_BYTES) for phase in phases(addresses, vector_bytes))
    return sum(max(Counter([word % BANKS for word in wanted]).values()) for wanted in words)


def fewest_sectors(addresses: Addresses, vector_bytes: int) -> int:
    """What the same bytes would take if they lay side by side."""
    return ceil_div(len(set(addresses.values())) * vector_bytes, SECTOR_BYTES)


def fewest_wavefronts(addresses: Addresses, vector_bytes: int) -> int:
    """What the request would take with no bank conflict."""
    return len(phases(addresses, vector_bytes))
