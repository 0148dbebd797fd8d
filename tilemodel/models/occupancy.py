"""How many blocks share one SM, with the rounding of NVIDIA's occupancy calculator (cuda_occupancy.h)."""

from collections.abc import Mapping
from dataclasses import dataclass

from tilemodel.core.report import EXIT_FINE, EXIT_REFUSED, Record, Report, Table
from tilemodel.core.sizes import ceil_div, counted, round_up
from tilemodel.hardware import Target
from tilemodel.hardware.targets import MAX_REGISTERS_PER_THREAD, MAX_THREADS_PER_BLOCK, WARP_THREADS

_REGISTER_GRAIN = 256  # a warp's registers come in lots of this many
SM_QUARTERS = 4  # each has its own register file, and a warp lives in one


@dataclass(frozen=True)
class Occupancy(Record):
    """The blocks that each resource allows on one SM. Without a register count the result is an upper bound."""

    blocks_by_limit: Mapping[str, int]
    is_upper_bound: bool

    _derived = ("blocks_per_sm", "limited_by")

    @property
    def blocks_per_sm(self) -> int:
        return min(self.blocks_by_limit.values())

    @property
    def limited_by(self) -> tuple[str, ...]:
        """The limits that bind, of "shared memory", "registers", "threads" and "blocks"."""
        return tuple(limit for limit, blocks in self.blocks_by_limit.items() if blocks == self.blocks_per_sm)

    @property
    def exit_status(self) -> int:
        return EXIT_FINE if self.blocks_per_sm else EXIT_REFUSED

    def report(self) -> Report:
        bound = "At most " if self.is_upper_bound and self.blocks_per_sm else ""
        return Report(
            f"{bound}{counted(self.blocks_per_sm, 'block')} per SM, limited by {' and '.join(self.limited_by)}",
            [Table(("limit", "blocks it allows"), list(self.blocks_by_limit.items()))],
        )


def blocks_by_limit(target: Target, threads: int, shared_bytes: int, registers: int | None) -> dict[str, int]:
    blocks, warps = {}, ceil_div(threads, WARP_THREADS)
    if allocated_bytes := _allocated_shared_bytes(target, shared_bytes):
        fits = shared_bytes <= target.smem_per_block_bytes
        blocks["shared memory"] = target.smem_per_sm_bytes // allocated_bytes if fits else 0
    if registers is not None:
        blocks["registers"] = _resident_warps(target, registers) // warps
    blocks["threads"] = target.max_threads_per_sm // WARP_THREADS // warps if threads <= MAX_THREADS_PER_BLOCK else 0
    blocks["blocks"] = target.max_blocks_per_sm
    return blocks


def _allocated_shared_bytes(target: Target, shared_bytes: int) -> int:
    grain_bytes = 128 if target.has_fine_smem_grain else 256
    return round_up(shared_bytes + target.reserved_smem_per_block_bytes, grain_bytes)


def _resident_warps(target: Target, registers: int) -> int:
    if registers > MAX_REGISTERS_PER_THREAD:
        return 0
    per_warp = round_up(registers * WARP_THREADS, _REGISTER_GRAIN)
    return target.registers_per_sm // SM_QUARTERS // per_warp * SM_QUARTERS


def most_registers(target: Target, threads: int) -> int:
    """The most that each thread may have if one block is to fit: the fullest quarter of the SM decides."""
    warps = ceil_div(threads, WARP_THREADS * SM_QUARTERS)
    per_warp = target.registers_per_sm // SM_QUARTERS // warps // _REGISTER_GRAIN * _REGISTER_GRAIN
    return min(per_warp // WARP_THREADS, MAX_REGISTERS_PER_THREAD)
