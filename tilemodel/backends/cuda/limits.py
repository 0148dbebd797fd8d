"""Whether a kernel that lowers can be launched, and whether its accumulators stay in registers."""

from __future__ import annotations

from collections.abc import Iterator

from tilemodel.backends.cuda.lowered import Lowering
from tilemodel.backends.cuda.merge_shared_memory import Placement
from tilemodel.backends.cuda.threads import WARP_GROUP_THREADS
from tilemodel.core.reasons import Finding
from tilemodel.core.sizes import format_bytes
from tilemodel.hardware.targets import MAX_REGISTERS_PER_THREAD, MAX_THREADS_PER_BLOCK, STATIC_SMEM_PER_BLOCK_BYTES
from tilemodel.ir.statements import Call
from tilemodel.models.occupancy import Occupancy, blocks_by_limit

OTHER_REGISTERS = 8  # even the leanest loop needs a few for addresses and counters
# What the consumers get from a producer that only issues TMA, by warp groups (annotate_warp_group_reg_alloc.cc:268).
_CONSUMER_REGISTERS = {(1, 0): 240, (1, 1): 240, (1, 2): 240, (1, 3): 160, (2, 2): 224}
_REGISTER_REQUESTS = ("set_max_nreg", "annotate_consumer_reg_alloc")


def register_limit(state: Lowering) -> int:
    """The registers that one computing thread may have."""
    calls = state.every(Call)
    asked = [call.args[0] for call in calls if call.name in _REGISTER_REQUESTS and call.args]
    even_share = min(MAX_REGISTERS_PER_THREAD, state.target.registers_per_sm // state.launch_threads)
    if asked and all(isinstance(count, int) for count in asked):
        return int(max(*asked, even_share))
    if not state.producer_only_issues_tma or any(call.name == "no_set_max_nreg" for call in calls):
        return even_share
    groups = state.producer_threads // WARP_GROUP_THREADS, state.kernel.threads // WARP_GROUP_THREADS
    return _CONSUMER_REGISTERS.get(groups, even_share)


def occupancy(placement: Placement, registers: int | None, state: Lowering) -> Occupancy:
    """Past a limit, how far past makes no difference."""
    threads = min(state.launch_threads, MAX_THREADS_PER_BLOCK + 1)
    shared_bytes = min(placement.dynamic_bytes + placement.static_bytes, state.target.smem_per_sm_bytes + 1)
    return Occupancy(blocks_by_limit(state.target, threads, shared_bytes, registers), is_upper_bound=registers is None)


def spill_findings(accumulators: int, limit: int, line: int) -> Iterator[Finding]:
    if accumulators and accumulators + OTHER_REGISTERS > limit:
        message = (
            f"The accumulators alone take {accumulators} registers a thread, and a thread may have {limit}, "
            "so they spill to local memory."
        )
        yield Finding("warning", "register-spill", message, "Use a smaller tile, or spread it over more threads.", line)


def fit_findings(placement: Placement, state: Lowering) -> Iterator[Finding]:
    """One error for each limit of a block that the kernel passes."""
    total_bytes, limit_bytes = placement.dynamic_bytes + placement.static_bytes, state.target.smem_per_block_bytes
    line = state.kernel.line
    if total_bytes > limit_bytes:
        largest = max(placement.buffers, key=lambda buffer: buffer.total_bytes, default=None)
        message = (
            f"A block needs {total_bytes:,} bytes of shared memory, "
            f"{total_bytes - limit_bytes:,} more than the {format_bytes(limit_bytes)} that it may have."
        )
        fix = "Use fewer stages or a smaller tile."
        if largest:
            versions = f"{largest.versions} versions of " * (largest.versions > 1)
            fix += f" The largest buffer is {largest.name}: {versions}{format_bytes(largest.bytes)}."
        yield Finding("error", "shared-memory-overflow", message, fix, largest.line if largest else line)
    elif placement.static_bytes > STATIC_SMEM_PER_BLOCK_BYTES:
        message = f"{placement.static_bytes:,} bytes of shared memory are static, and nvcc allows 48 KiB of that."
        yield Finding(
            "error", "shared-memory-overflow", message, 'Allocate with the default scope, "shared.dyn".', line
        )
    if state.launch_threads > MAX_THREADS_PER_BLOCK:
        added = f", {state.producer_threads} of them added by warp specialisation" * bool(state.producer_threads)
        message = f"A block has {state.launch_threads:,} threads{added}; the most is {MAX_THREADS_PER_BLOCK:,}."
        yield Finding("error", "too-many-threads", message, "Ask for fewer threads.", line)
