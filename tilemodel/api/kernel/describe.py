"""A lowered CUDA kernel in words: the reason for each decision, the fixes, and the limits that a launch must meet."""

from collections.abc import Iterator
from dataclasses import replace

from tilemodel.api.copy import advice as copy_advice
from tilemodel.api.gemm import advice as gemm_advice
from tilemodel.api.kernel.report import CopyDecision, GemmDecision, KernelReport, LoopDecision, Step
from tilemodel.backends.cuda.decisions import Touch, Transfer
from tilemodel.backends.cuda.lower_shared_tmem import allocated_columns
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.backends.cuda.registers import LEAST_OTHER_REGISTERS, Registers, accumulator_registers, count_registers
from tilemodel.core.reasons import Finding, gravest_first
from tilemodel.core.sizes import format_bytes
from tilemodel.hardware import Device, Gpu
from tilemodel.hardware.targets import MAX_THREADS_PER_BLOCK, STATIC_SMEM_PER_BLOCK_BYTES
from tilemodel.ir.statements import Atomic, Copy, Loop, Parallel, Reduce, While
from tilemodel.ir.tree import Node
from tilemodel.models.occupancy import Occupancy, blocks_by_limit

_MAX_LATER_GRID_SIDE = 65_535  # gridDim.y and gridDim.z, on every compute capability


def outline(lowered: LoweredKernel, counted: Registers, *, searches_fixes: bool = False) -> KernelReport:
    """The part of a report that gives the verdict: the findings, and the figures that have a limit."""
    placement, overflows = lowered.placement, list(_overflows(lowered))
    by_line = sorted(_findings(lowered, searches_fixes=searches_fixes), key=lambda found: found.line or 0)
    findings = dict.fromkeys((*by_line, *overflows, *_spills(counted, lowered.register_limit)))
    return KernelReport(
        name=lowered.kernel.name,
        status=lowered.status,
        target=lowered.target,
        tilelang_version=lowered.version.name,
        fits=False if overflows else True if lowered.is_certain else None,
        dynamic_shared_bytes=placement.dynamic_bytes,
        static_shared_bytes=placement.static_bytes,
        shared_limit_bytes=lowered.target.smem_per_block_bytes,
        findings=gravest_first(findings),
    )


def describe(
    lowered: LoweredKernel, device: Device | None, registers: int | None, *, searches_fixes: bool
) -> KernelReport:
    placement, counted = lowered.placement, count_registers(lowered)
    loops = [LoopDecision(loop.line, plan.reason, plan.kind, loop.stages) for loop, plan in lowered.loops.items()]
    report = replace(
        outline(lowered, counted, searches_fixes=searches_fixes),
        device=device,
        static_barriers=placement.barriers,
        tensor_memory_columns=allocated_columns(lowered),
        launch_threads=lowered.launch_threads,
        warp_specialized=lowered.producer.threads > 0,
        accumulator_registers=accumulator_registers(lowered),
        live_registers=counted.live,
        estimated_registers=counted.estimate,
        register_limit=lowered.register_limit,
        occupancy=_occupancy(lowered, registers, counted.least),
        buffers=tuple(placement.buffers.values()),
        steps=tuple(map(_step, placement.steps)),
        loops=tuple(sorted(loops, key=lambda loop: loop.line)),
        copies=tuple(_copy(statement.line, transfer) for statement, transfer in lowered.transfers.items()),
        gemms=tuple(
            GemmDecision(gemm.line, gemm_advice.reason_for(plan), plan.instruction, gemm.shape, plan.warp_partition)
            for gemm, plan in lowered.gemms.items()
        ),
    )
    if not searches_fixes or report.status != "ok":
        return report
    from tilemodel.api.kernel.accesses import with_accesses

    if isinstance(device, Gpu) and report.verdict == "works":
        from tilemodel.api.kernel.timing import time_of

        report = replace(report, time=time_of(lowered, device, registers))
    return with_accesses(report, lowered)


def _findings(lowered: LoweredKernel, *, searches_fixes: bool) -> Iterator[Finding]:
    yield from (diagnostic.finding for diagnostic in lowered.diagnostics)
    for gemm, plan in lowered.gemms.items():
        yield from gemm_advice.findings_for(plan, gemm.line, search=searches_fixes)
    for statement, transfer in lowered.transfers.items():
        if transfer.decision and transfer.is_certain:
            findings_for = copy_advice.atomic_findings_for if type(statement) is Atomic else copy_advice.findings_for
            yield from findings_for(transfer.decision, statement.line)


def _copy(line: int, transfer: Transfer) -> CopyDecision:
    reason = copy_advice.reason_for(transfer.decision) if transfer.decision and not transfer.remark else transfer.remark
    return CopyDecision(line, reason, transfer.instruction, transfer.source, transfer.destination)


def _step(touch: Touch) -> Step:
    """A condition around one statement, such as a pipeline's guard, takes that statement's name and line."""
    node = touch.node
    while len(node.body) == 1 and type(node.statement) not in (Loop, Parallel, While):
        node = node.body[0]
    return Step(_label(node), node.line, max(inner.line for inner in node.body or [node]), touch.phase)


def _label(node: Node) -> str:
    statement = node.statement
    if type(statement) is Copy:
        return f"{statement.source.buffer.name} -> {statement.destination.buffer.name}"
    if type(statement) is Reduce:
        return statement.kind
    return "loop" if type(statement) in (Loop, While) else type(statement).__name__.lower()


def _occupancy(lowered: LoweredKernel, registers: int | None, least_registers: int) -> Occupancy:
    """Past a limit, how far past makes no difference."""
    threads = min(lowered.launch_threads, MAX_THREADS_PER_BLOCK + 1)
    shared_bytes = min(lowered.placement.total_bytes, lowered.target.smem_per_sm_bytes + 1)
    blocks = blocks_by_limit(lowered.target, threads, shared_bytes, registers or max(least_registers, 1))
    return Occupancy(blocks, is_upper_bound=registers is None)


def _spills(registers: Registers, limit: int | None) -> Iterator[Finding]:
    if registers.live and limit is not None and registers.live + LEAST_OTHER_REGISTERS > limit:
        message = (
            f"The live fragments ({', '.join(registers.names)}) take {registers.live} registers a thread, "
            f"and a thread may have {limit} in all, so they spill to local memory."
        )
        fix = "Use a smaller tile, or spread it over more threads."
        yield Finding("warning", "register-spill", message, fix, registers.line)


def _overflows(lowered: LoweredKernel) -> Iterator[Finding]:
    """One error for each limit of a launch that the kernel passes."""
    total_bytes, limit_bytes = lowered.placement.total_bytes, lowered.target.smem_per_block_bytes
    placement, line = lowered.placement, lowered.kernel.line
    if total_bytes > limit_bytes:
        largest = max(placement.buffers.values(), key=lambda buffer: buffer.total_bytes, default=None)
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
    if lowered.launch_threads > MAX_THREADS_PER_BLOCK:
        added = f", {lowered.producer.threads} of them added by warp specialisation" * bool(lowered.producer.threads)
        message = f"A block has {lowered.launch_threads:,} threads{added}; the most is {MAX_THREADS_PER_BLOCK:,}."
        yield Finding("error", "too-many-threads", message, "Ask for fewer threads.", line)
    if long := [side for side in lowered.kernel.grid[1:] if isinstance(side, int) and side > _MAX_LATER_GRID_SIDE]:
        message = f"The grid has a side of {long[0]:,} blocks, and only the first may pass {_MAX_LATER_GRID_SIDE:,}."
        yield Finding("error", "launch-configuration", message, "Put that side first in T.Kernel.", line)
