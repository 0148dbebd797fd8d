"""Whatever moves data but is no plain copy: element-wise loops that become cp.async, im2col, TMA atomics."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tilemodel.backends.cuda.copies import PLAIN_KINDS, align_for_tma, decide, describe_copy
from tilemodel.backends.cuda.loop_partition import partition_loop
from tilemodel.backends.cuda.lowered import Lowering
from tilemodel.backends.cuda.pipeline_planning import loaded_element
from tilemodel.backends.report import CopyDecision
from tilemodel.core.reasons import Finding
from tilemodel.ir.analysis import known_divisor
from tilemodel.ir.arithmetic import substitute
from tilemodel.ir.buffers import Region
from tilemodel.ir.expressions import Pointer
from tilemodel.ir.statements import Atomic, Call, Copy, Parallel, Statement, Store, walk
from tilemodel.ir.tree import Node, descend
from tilemodel.models.copy.conditions import MIN_CP_ASYNC_BITS
from tilemodel.models.copy.decide import REFUSED
from tilemodel.models.copy.facts import Pipeline


def describe_transfers(state: Lowering) -> Iterator[CopyDecision]:
    """Every copy, and everything else that acts as one, in program order."""
    nested: set[Statement] = set()
    for statement in state.threads:
        if type(statement) is Copy:
            yield describe_copy(statement, state) if statement.kind in PLAIN_KINDS else _special(statement, state)
        elif type(statement) is Parallel and statement not in nested and _is_offered_cp_async(statement, state):
            nested.update(walk(statement.body))
            yield from _element_loads(statement, state)
        elif type(statement) is Call and statement.name == "ptx_cp_async":
            yield _written_by_hand(statement)
        elif type(statement) is Atomic and statement.options.get("use_tma"):
            yield from _atomic_by_tma(statement, state)


def count_own_barriers(nodes: Sequence[Node], state: Lowering) -> None:
    """A TMA load that no pipeline waits for gets a barrier, and so does each copy that peeling makes of it."""
    alone = {
        copy
        for copy, instruction in state.instructions.items()
        if instruction.startswith("BulkLoad") and state.pipelines.get(copy) is not Pipeline.SPECIALIZED
        if type(copy) is Copy and "barrier" not in copy.options
    }
    if alone:
        state.barriers += sum(node.statement in alone for node in descend(nodes))


def _decision(statement: Statement, instruction: str, source: str, destination: str, reason: str) -> CopyDecision:
    return CopyDecision(statement.line, lambda: reason, instruction, source, destination)


def _written_by_hand(call: Call) -> CopyDecision:
    names = [arg.buffer.name for arg in call.args if type(arg) is Pointer] or ["?"]
    return _decision(call, "CPAsync", names[-1], names[0], "T.ptx_cp_async names the instruction itself.")


def _atomic_by_tma(atomic: Atomic, state: Lowering) -> Iterator[CopyDecision]:
    """It needs all that a TMA store needs (src/cuda/op/atomic_add.cc:373)."""
    if isinstance(source := atomic.source, Region):
        store = Copy(source, atomic.destination, "tma_copy", line=atomic.line)
        is_refused = decide(store, len(state.threads[atomic]), Pipeline.NONE, state).instruction == REFUSED
        state.instructions[atomic] = instruction = REFUSED if is_refused else "BulkReduce"
        align_for_tma(source.buffer.storage, state)
        names = source.buffer.name, atomic.destination.buffer.name
        yield _decision(atomic, instruction, *names, "use_tma=True asks TMA to add the tile to the tensor.")


def _special(copy: Copy, state: Lowering) -> CopyDecision:
    names = copy.source.buffer.name, copy.destination.buffer.name
    if state.is_tma_im2col(copy):
        state.instructions[copy] = "BulkLoadIm2Col"
        align_for_tma(copy.destination.buffer.storage, state)
        channels, width = copy.source.buffer.shape[-1], copy.destination.extents[-1]
        if isinstance(width, int) and known_divisor(channels) % width:
            message = f"TMA gathers whole groups of channels, and {width} does not divide {channels}."
            state.refuse("copy-refused", message, "Make the tile's width divide the number of channels.", copy.line)
        return _decision(copy, "BulkLoadIm2Col", *names, "On sm_90, TMA gathers the patches of an image itself.")
    if copy.kind not in ("im2col", "transpose"):
        state.give_up(f"T.{copy.kind}", copy.line)
        return _decision(copy, "unknown", *names, f"T.{copy.kind} is not modelled.")
    versioned = [side.buffer for side in (copy.source, copy.destination) if state.versions.get(side.buffer, 1) > 1]
    if copy.kind == "transpose" and len(versioned) == 1:
        message = f"Pipelining gives {versioned[0].name} an axis for its versions, which T.transpose does not expect."
        state.refuse("copy-refused", message, "Transpose in a T.Parallel loop, or use one stage.", copy.line)
    return _decision(copy, "Normal", *names, f"T.{copy.kind} becomes a loop that the threads share.")


def _is_offered_cp_async(loop: Parallel, state: Lowering) -> bool:
    runs_ahead = state.pipelines.get(loop) is Pipeline.SOFTWARE and state.config("tl.enable_async_copy", default=True)
    return state.target.has_cp_async and (runs_ahead or bool(loop.options.get("prefer_async")))


def _element_loads(loop: Parallel, state: Lowering) -> Iterator[CopyDecision]:
    """What becomes of each store to shared memory (src/cuda/transform/ptx_async_copy_injector.cc)."""
    width = partition_loop(loop, state).width
    lane = [inner for inner in walk((loop,)) if type(inner) is Parallel][-1].variables[-1]
    for store in walk(loop.body):
        if type(store) is not Store or not store.buffer.is_shared:
            continue
        load = loaded_element(store.value)
        if load is None or load.dtype != store.buffer.dtype:
            continue
        names = load.buffer.name, store.buffer.name
        bits = width * store.buffer.bits
        if width > 1 and substitute(load, {lane: 0}) == substitute(load, {lane: 1}):
            yield _decision(
                store, "Normal", *names, "Each element is stored several times over, which cp.async cannot do."
            )
            continue
        if bits >= MIN_CP_ASYNC_BITS:
            reason = f"This loop only moves elements, {bits // 8} bytes at a time, so it goes to cp.async."
            yield _decision(store, "CPAsync", *names, reason)
            continue
        reason = f"Each thread moves only {bits} bits at a time, and cp.async takes at least {MIN_CP_ASYNC_BITS}."
        fix = "Use T.copy, or keep the innermost index contiguous and out of any condition."
        state.findings.append(Finding("warning", "cp-async-lost", reason, fix, store.line))
        yield _decision(store, "Normal", *names, reason)
