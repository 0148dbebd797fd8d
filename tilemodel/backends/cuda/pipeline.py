"""`lower_kernel`: the compiler's passes in their order (tilelang/cuda/pipeline.py), and the report on them."""

from __future__ import annotations

from tilemodel.backends.cuda import limits
from tilemodel.backends.cuda.checks import (
    check_extents,
    check_fills,
    check_kernel,
    check_masks,
    check_shapes,
    refuse_arrangement,
)
from tilemodel.backends.cuda.copies import DESCRIPTOR_ALIGNMENT_BYTES
from tilemodel.backends.cuda.infer_layouts import describe_gemm, plan_gemms
from tilemodel.backends.cuda.inject_pipeline import pipeline_loops
from tilemodel.backends.cuda.layout_inference import Fragments, infer_fragments
from tilemodel.backends.cuda.lifetimes import find_lifetimes
from tilemodel.backends.cuda.lower_tile_op import count_own_barriers, describe_transfers
from tilemodel.backends.cuda.lowered import Lowering
from tilemodel.backends.cuda.merge_shared_memory import place_buffers
from tilemodel.backends.cuda.threads import threads_of
from tilemodel.backends.cuda.tiles import annotated_tiles, arrange_operands
from tilemodel.backends.cuda.warp_specialize import specialize
from tilemodel.backends.report import KernelReport
from tilemodel.core.errors import InputError, quoted
from tilemodel.core.sizes import MAX_SIZE, parse_size
from tilemodel.hardware import Device, Target, get_device, get_target
from tilemodel.hardware.versions import DEFAULT_VERSION, Version, get_version
from tilemodel.ir import tree
from tilemodel.ir.buffers import TMEM
from tilemodel.ir.statements import If, Kernel, Loop, Parallel

_DEFAULT_TARGETS = {"cuda": "sm_90a", "ascend": "ascend"}
_SEVERITIES = ("error", "warning", "note")


def lower_kernel(
    kernel: Kernel,
    *,
    target: str | Target | None = None,
    device: str | Device | None = None,
    registers: int | None = None,
    tilelang_version: str | Version = DEFAULT_VERSION.name,
    advice: bool = True,
) -> KernelReport:
    """What the compiler does with `kernel` for a `target` or a `device` (sm_90a if neither is given).

    `registers` is the count a thread that ptxas reports; without it, blocks per SM is an upper bound. `advice=False`
    skips the search for fixes to a GEMM, which takes longer than all the rest. A refusal is a result.
    """
    if not isinstance(kernel, Kernel):
        raise InputError(f"{quoted(kernel)} is not a kernel; make one with KernelBuilder, or give a file to explain")
    if target is not None and device is not None:
        raise InputError(f"give a target or a device, not both {quoted(str(target))} and a device")
    card = None if device is None else get_device(device)
    chosen = get_target(card or (_DEFAULT_TARGETS[kernel.dialect] if target is None else target))
    version = get_version(tilelang_version)
    if "ascend" in (kernel.dialect, chosen.kind):
        from tilemodel.backends.ascend import lower_ascend

        return lower_ascend(kernel, target=chosen, device=card, version=version)
    state = Lowering(kernel, chosen, version, threads_of(kernel), annotated_tiles(kernel), advice)
    return _run(state, card, None if registers is None else parse_size(registers, "registers"))


def _infer_layouts(state: Lowering) -> Fragments:
    plans = state.plans
    for gemm, tile in arrange_operands(state.tiles, plans):
        refuse_arrangement(gemm, tile, state)
    for gemm, plan in plans.items():
        if plan.selected in ("wgmma", "tcgen05"):
            operands = gemm.a.buffer.storage, gemm.b.buffer.storage
            state.alignments |= dict.fromkeys(operands, DESCRIPTOR_ALIGNMENT_BYTES)
    lowered = {gemm: plan for gemm, plan in plans.items() if not plan.refusal}
    fragments = infer_fragments(state.kernel, state.target, state.version, lowered, state.threads)
    if len(lowered) == len(plans) and (finding := fragments.refusal or fragments.unknown):
        state.findings.append(finding)
        state.is_refused |= finding is fragments.refusal
        state.is_unknown |= finding is fragments.unknown
    state.owners = fragments.layouts
    state.matrix_fragments = {buffer: None for buffer in fragments.layouts if fragments.role(buffer)}
    state.matrix_fragments |= {
        gemm.c.buffer.storage: plan.warp_partition for gemm, plan in lowered.items() if plan.selected == "mma"
    }
    return fragments


def _is_idle(kernel: Kernel, nodes: list[tree.Node]) -> bool:
    """Whether the kernel holds only empty loops. Barriers and tensor memory are set up even if nothing uses them."""
    if any(type(node.statement) not in (Loop, Parallel) for node in tree.descend(nodes)):
        return False
    return not kernel.annotations and all(buffer.scope not in (*tree.BARRIERS, TMEM) for buffer in kernel.buffers)


def _run(state: Lowering, device: Device | None, registers: int | None) -> KernelReport:
    kernel = state.kernel
    check_kernel(state)
    nodes = tree.build(kernel.body)
    state.is_idle = _is_idle(kernel, nodes)
    nodes = specialize(nodes, state)
    if state.every(If) or any(loop.options for loop in state.every(Loop)):  # else there is nothing to split or unroll
        nodes = tree.normalize(nodes)
    nodes = pipeline_loops(nodes, state)
    state.plans = plan_gemms(state)
    gemms = tuple(describe_gemm(gemm, plan, state) for gemm, plan in state.plans.items())
    fragments = _infer_layouts(state)
    copies = tuple(describe_transfers(state))
    count_own_barriers(nodes, state)
    check_shapes(state)
    check_extents(state)
    check_fills(state)
    check_masks(state)
    timeline = find_lifetimes(nodes, fragments.scratch, state)
    placement = place_buffers(nodes, timeline, state)

    if placement.dynamic_bytes >= MAX_SIZE and len(placement.buffers) > 1:
        message = "The arena's size does not fit in 32 bits, which stops the pass that merges its buffers."
        state.refuse("shared-memory-overflow", message, "Use far smaller tiles.", kernel.line)
    register_limit = limits.register_limit(state)
    overflows = list(limits.fit_findings(placement, state))
    spills = limits.spill_findings(fragments.accumulator_registers, register_limit, gemms[-1].line if gemms else 0)
    findings = dict.fromkeys((*sorted(state.findings, key=lambda found: found.line or 0), *overflows, *spills))
    return KernelReport(
        name=kernel.name,
        status=state.status,
        target=state.target,
        device=device,
        tilelang_version=state.version.name,
        fits=False if overflows else None if state.is_unknown else True,
        dynamic_shared_bytes=placement.dynamic_bytes,
        static_shared_bytes=placement.static_bytes,
        shared_limit_bytes=state.target.smem_per_block_bytes,
        static_barriers=placement.barriers,
        launch_threads=state.launch_threads,
        warp_specialized=state.producer_threads > 0,
        accumulator_registers=fragments.accumulator_registers,
        register_limit=register_limit,
        occupancy=limits.occupancy(placement, registers, state),
        buffers=placement.buffers,
        steps=tuple(touch.describe() for touch in timeline.touches),
        loops=tuple(sorted(state.loops.values(), key=lambda loop: loop.line)),
        copies=copies,
        gemms=gemms,
        findings=tuple(sorted(findings, key=lambda found: _SEVERITIES.index(found.severity))),
    )
