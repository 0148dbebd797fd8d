"""What the compiler refuses, and what this model cannot follow, in a single statement or allocation."""

from __future__ import annotations

from tilemodel.backends.cuda.inject_pipeline import SAME_STAGES
from tilemodel.backends.cuda.loop_partition import is_bulk_clear, partition_loop
from tilemodel.backends.cuda.loop_vectorize import looped_side
from tilemodel.backends.cuda.lowered import Lowering
from tilemodel.backends.cuda.semantic_check import check_parallel
from tilemodel.core.reasons import Finding
from tilemodel.ir.analysis import bounds
from tilemodel.ir.buffers import GLOBAL, LOCAL, SHARED, STATIC_SHARED, Buffer, product
from tilemodel.ir.statements import Copy, Fill, Gemm, Parallel, Unresolved
from tilemodel.ir.tree import BARRIERS

_BOOL_LANES = 4
_PAIRS = ((2, 1, 1), (1, 2, 1))


def check_kernel(state: Lowering) -> None:
    kernel = state.kernel
    if not state.target.has_mbarrier and (barrier := next((b for b in kernel.buffers if b.scope in BARRIERS), None)):
        message = f"{barrier.name} is a hardware barrier, and {state.target} has none."
        state.refuse("barrier-unavailable", message, "Use T.sync_threads(), or compile for sm_90a.", barrier.line)
    has_schedule = state.config("tl.enable_auto_warp_specialization")
    if has_schedule and state.target.has_tma and not state.config("tl.disable_warp_specialized"):
        state.give_up("Warp specialisation by a schedule", kernel.line)
    cluster = kernel.annotations.get("cluster_dims")
    has_locals = LOCAL in [buffer.scope for buffer in kernel.buffers]
    for loop in state.every(Parallel):
        check_parallel(loop, state, has_locals=has_locals)
    for gap in state.every(Unresolved):
        state.is_unknown = state.has_gaps = True
        state.findings.append(Finding("warning", "unresolved", gap.cause, line=gap.line))
    for gemm in state.every(Gemm):
        if gemm.options.get("use_2cta") and cluster not in _PAIRS:
            message = "use_2cta needs blocks that are launched in pairs."
            state.refuse("2cta-unpaired", message, "Launch with T.ClusterKernel(..., cluster_dims=2).", gemm.line)


def check_shapes(state: Lowering) -> None:
    """A layout spreads to every shape under which its buffer is used, and those must hold as many elements."""
    for buffer, line in state.misshapen.items():
        if buffer in state.tiles or buffer in state.alignments:
            message = (
                f"Pipelining gives {buffer.name} {state.versions[buffer]} versions, but this line uses it with another "
                "number, which crashes layout inference."
            )
            state.refuse("versions-mismatch", message, SAME_STAGES, line)


def refuse_arrangement(gemm: Gemm, tile: Buffer, state: Lowering) -> None:
    selected = state.plans[gemm].selected
    if not state.tiles[tile].is_certain:
        state.give_up(f"Whether {selected} can read the layout that was written for {tile.name}", gemm.line)
    elif not state.plans[gemm].refusal:
        message = f"{selected} reads {tile.name} in a layout of its own, but the tile already has another."
        fix = "Remove it from T.annotate_layout, or give this GEMM a copy of the tile."
        state.refuse("tile-layout-conflict", message, fix, gemm.line)


def check_extents(state: Lowering) -> None:
    """A copy by the threads loops over the side that is nearer to them (src/op/copy.cc, MakeIterVars)."""
    for copy in state.every(Copy):
        if copy.source.extents == copy.destination.extents or copy.kind != "copy":
            continue
        if state.instructions.get(copy, "Normal") not in ("Normal", "CPAsync"):
            continue
        read = [side for side in copy.source.extents if side != 1]
        written = [side for side in copy.destination.extents if side != 1]
        if read == written:
            continue
        is_cut = looped_side(copy) is copy.destination and any(
            bounds(taken - given)[1] < 0 for given, taken in zip(read, written, strict=False)
        )
        if is_cut or len(read) != len(written):
            message = f"{copy.source} does not fit {copy.destination}."
            state.refuse("copy-extents", message, "Give both sides of the copy the same extents.", copy.line)


def check_fills(state: Lowering) -> None:
    """Unlike a copy, a fill of memory gets no guard for a last round with idle threads (backend/common/op/fill.h)."""
    for fill in state.every(Fill):
        if fill.destination.buffer.scope not in (SHARED, STATIC_SHARED, GLOBAL):
            continue
        elements, threads = product(fill.destination.extents), state.threads[fill]
        is_uneven = isinstance(elements, int) and elements % len(threads) and not is_bulk_clear(fill, state)
        if is_uneven and partition_loop(fill, state).rounds > 1:
            name, who = fill.destination.buffer.name, " (the producer's too)" * (len(threads) > state.kernel.threads)
            message = f"The {elements:,} elements of {name} do not divide among the {len(threads)} threads{who}."
            state.refuse("uneven-fill", message, "Write the fill as a T.Parallel loop, which may be uneven.", fill.line)


def check_masks(state: Lowering) -> None:
    for copy in state.every(Copy):
        if not copy.source.buffer.dtype == copy.destination.buffer.dtype == "bool":
            continue
        if (
            state.instructions.get(copy, "Normal") == "Normal"
            and (width := partition_loop(copy, state).width) > _BOOL_LANES
        ):
            message = f"Each thread copies {width} bools at once, and code generation has no type for more than 4."
            state.refuse("bool-vector", message, "Keep the mask as int8.", copy.line)
