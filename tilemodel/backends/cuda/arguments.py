"""What the compiler asks of one statement's own arguments, and of each allocation, whatever else the kernel does.

It tests these at many points, from tracing to code generation. `models/checks/arguments.toml` has the place of each.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import Any

from tilemodel.backends.cuda.decisions import Diagnostic, refusal
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.hardware.targets import WARP_THREADS
from tilemodel.ir.analysis import accesses, all_constant, bounds, subexpressions, variables
from tilemodel.ir.buffers import (
    BARRIER,
    CLUSTER_BARRIER,
    FRAGMENT,
    GLOBAL,
    LOCAL,
    REDUCER,
    SHARED,
    STATIC_SHARED,
    TMEM,
    VARIABLE,
    Buffer,
    Region,
)
from tilemodel.ir.expressions import Op
from tilemodel.ir.index_map import element_count
from tilemodel.ir.layout import gives_each_a_place
from tilemodel.ir.statements import (
    Atomic,
    Call,
    Copy,
    Fill,
    Gemm,
    Kernel,
    Loop,
    Parallel,
    Reduce,
    Statement,
    Store,
    While,
    walk,
)
from tilemodel.ir.tree import descend, trip_count
from tilemodel.models.copy.rules import MIN_CP_ASYNC_BITS

Faults = Iterator[tuple[str, str, str]]  # the code, message and fix of each

SCANS = ("cumsum", "cummax")
_ARGUMENT = "operation-argument"
_SCOPES = (GLOBAL, SHARED, STATIC_SHARED, FRAGMENT, LOCAL, VARIABLE, REDUCER, TMEM, BARRIER, CLUSTER_BARRIER)
_CONSTANT_CALLS = ("ptx_wait_group", "wait_wgmma", "warpgroup_wait", "tma_store_wait", "set_max_nreg")
_CHOICES = {
    "eviction_policy": ("evict_normal", "evict_first", "evict_last"),
    "prefer_instruction": ("tma", "cp_async", "sync"),
    "memory_order": ("relaxed", "consume", "acquire", "release", "acq_rel", "seq_cst"),
}


def check_arguments(lowered: LoweredKernel) -> Iterator[Diagnostic]:
    kernel = lowered.kernel
    yield from (refusal(*fault, kernel.line) for fault in launch_faults(kernel))
    yield from (refusal(*fault, buffer.line) for buffer in kernel.buffers for fault in _allocation(buffer))
    for node in descend(lowered.body):
        if check := _CHECKS.get(type(node.statement)):
            for fault in check(node.statement, lowered):
                yield refusal(*fault, node.line)
        if lowered.version.checks_negative_indices:
            yield from (refusal(*fault, node.line) for fault in _negative_indices(node.statement))


def is_integer(buffer: Buffer) -> bool:
    return buffer.dtype.startswith(("int", "uint", "bool"))


def launch_faults(kernel: Kernel) -> Faults:
    """The launch, and the annotations that it carries."""
    given = kernel.annotations
    (panel, order), (across, *others) = given.get("use_swizzle", (None, "row")), given.get("cluster_dims", (1, 1, 1))
    if order not in ("row", "column"):
        yield _ARGUMENT, "T.use_swizzle has no such order for CUDA.", 'Use "row" or "column".'
    if isinstance(panel, int) and (panel < 1 or panel % across or others != [1, 1]):
        message = "T.use_swizzle needs a positive panel of whole clusters, which lie along x."
        yield _ARGUMENT, message, "Make panel_size a multiple of the cluster, or leave the swizzle out."
    if type(blocks := given.get("annotate_min_blocks_per_sm", 1)) is not int or blocks < 1:
        yield _ARGUMENT, "T.annotate_min_blocks_per_sm takes a positive whole number.", "Pass 1 or more."
    if isinstance(kept := given.get("annotate_l2_hit_ratio"), dict) and any(buffer.scope != GLOBAL for buffer in kept):
        yield _ARGUMENT, "Only a tensor can be kept in L2.", "Leave the other buffers out of T.annotate_l2_hit_ratio."
    for buffer, layout in kernel.layouts.items():
        if buffer.scope == FRAGMENT and not gives_each_a_place(layout, element_count(buffer.shape)):
            message = f"The layout of {buffer.name} does not give each element a register of its own in a thread."
            yield _ARGUMENT, message, "Make it a T.Fragment of the fragment's shape."


def _allocation(buffer: Buffer) -> Faults:
    code, name = "allocation-refused", buffer.name
    if buffer.scope in (FRAGMENT, LOCAL, REDUCER) and not all_constant(buffer.shape):
        message = f"{name} lives in registers, but its size is known only at run time."
        yield code, message, "Allocate a tile of constant size, and loop over the tiles."
    elif buffer.scope == TMEM and len(buffer.shape) < 2:
        yield code, f"Tensor memory has rows and columns, and {name} has only one axis.", "Give it two."
    elif buffer.scope in (BARRIER, CLUSTER_BARRIER) and not buffer.options:
        yield code, f"{name} is a barrier with no count of arrivals.", "Make it with T.alloc_barrier."
    elif not buffer.scope.startswith(("local.descriptor", "wmma.")) and buffer.scope not in _SCOPES:
        yield code, f'CUDA has no scope "{buffer.scope}".', 'Leave scope= out, or use "shared" or "shared.dyn".'


def _negative_indices(statement: Statement) -> Faults:
    for part in chain(*statement.accesses()):
        if any(bounds(start + size)[1] < 0 for start, size in zip(part.starts, part.buffer.shape, strict=True)):
            yield _ARGUMENT, f"{part} counts back past the start of {part.buffer.name}.", "Keep the index inside it."


def _shared_bounds(values: Iterable[Any], lowered: LoweredKernel) -> Faults:
    """ThreadSync expects shared memory to be read by a store, a name, a call or a condition, and by nothing else."""
    for load in (load for value in values if type(value) is not int for load in accesses(value)):
        if load.buffer.is_shared and not lowered.config("tl.disable_thread_storage_sync"):
            message = f"An extent or an assert reads {load.buffer.name}, in shared memory, which crashes ThreadSync."
            yield "loop-refused", message, "Give the element a name on the line before, and use that name here."
            return


def _choices(statement: Copy | Atomic | Call) -> Faults:
    for keyword, value in statement.options.items():
        is_word = isinstance(value, str) or (keyword == "prefer_instruction" and value is not None)
        if is_word and value not in _CHOICES.get(keyword, (value,)):
            yield _ARGUMENT, f'{keyword} cannot be "{value}".', f"Use one of {', '.join(_CHOICES[keyword])}."


def _copy(copy: Copy, lowered: LoweredKernel) -> Faults:
    source, destination = copy.source.buffer, copy.destination.buffer
    yield from _choices(copy)
    yield from _shared_bounds(copy.destination.extents, lowered)
    if copy.kind == "tma_copy" and source.scope == GLOBAL and destination.is_shared and "barrier" not in copy.options:
        yield _ARGUMENT, "A T.tma_copy that loads needs a barrier to signal.", "Pass barrier=, or use T.copy."
    if isinstance(leaders := copy.options.get("leader_scope_threads"), int) and (leaders < 1 or leaders % WARP_THREADS):
        yield _ARGUMENT, f"leader_scope_threads is {leaders}, which is not whole warps.", "Use a multiple of 32."
    if copy.kind == "transpose" and not 2 <= len(source.shape) == len(destination.shape):
        message = "T.transpose needs two buffers with the same number of axes, at least two."
        yield _ARGUMENT, message, "Transpose in a T.Parallel loop."
    if copy.kind == "im2col" and (len(source.shape) != 4 or source.dtype != destination.dtype):
        message = "T.im2col reads an image of four axes into a tile of the same dtype."
        yield _ARGUMENT, message, "Pass the image as (N, H, W, C), and convert the tile afterwards."
    elif lowered.is_tma_im2col(copy) and not (destination.is_shared and source.element_strides[-1] == 1):
        message = "On this target T.im2col is TMA, which gathers adjacent channels into shared memory."
        yield _ARGUMENT, message, "Make the image contiguous, and the tile a T.alloc_shared."


def _gemm(gemm: Gemm, _: LoweredKernel) -> Faults:
    for side in (gemm.a, gemm.b, gemm.c):
        if side.buffer.scope == FRAGMENT and not side.is_whole and "E" not in gemm.options:
            yield _ARGUMENT, f"A GEMM takes a fragment whole, not {side}.", "Give each part a fragment of its own."


def _reduce(reduce: Reduce, lowered: LoweredKernel) -> Faults:
    source, destination, version = reduce.source.buffer, reduce.destination.buffer, lowered.version
    if reduce.kind in SCANS:
        if not (source.is_shared and destination.is_shared):
            message = f"T.{reduce.kind} cannot scan from {source.scope} to {destination.scope} memory."
            yield "scan-refused", message, "Scan from shared memory to shared memory, or scan a fragment."
        return
    if len(source.shape) == len(destination.shape) == 1 and destination.scope == FRAGMENT and destination.shape != (1,):
        message = f"A row is reduced into a fragment of one element, not into a part of {destination.name}."
        yield _ARGUMENT, message, "Give the result a fragment of its own."
    integers = (source, destination) if version.checks_reduction_dtypes else (destination,)
    if reduce.kind.startswith("bit") and not all(map(is_integer, integers)):
        yield _ARGUMENT, f"T.reduce_{reduce.kind} takes integers.", "Reduce an integer view or copy of the tile."
    if version.checks_reduction_dtypes and destination.bits < 8:
        yield _ARGUMENT, f"A reduction cannot accumulate in {destination.dtype}.", "Give the result 8 bits or more."
    has_nan_form = destination.dtype in ("float16", "bfloat16")
    if reduce.options.get("nan_propagate") and reduce.kind in ("max", "min", "absmax") and not has_nan_form:
        message = f"nan_propagate is only for float16 and bfloat16, and {destination.name} is {destination.dtype}."
        yield _ARGUMENT, message, "Leave it out."
    if source.scope == LOCAL and ("batch" in reduce.options or source.dtype != destination.dtype):
        message = "A reduction of a local buffer takes no batch, and keeps its dtype."
        yield _ARGUMENT, message, "Leave batch out, and give both buffers one dtype."


def _fill(fill: Fill, lowered: LoweredKernel) -> Faults:
    region = fill.destination
    yield from _writes_tmem(region.buffer)
    yield from _shared_bounds(region.extents, lowered)
    for start, extent, size in zip(region.starts, region.extents, region.buffer.shape, strict=True):
        end = extent + start if lowered.version.checks_fill_end and isinstance(start, int) else extent
        if isinstance(end, int) and isinstance(size, int) and end > size:
            yield _ARGUMENT, f"{region} runs past the end of {region.buffer.name}.", "Fill only what the buffer has."


def _writes_tmem(buffer: Buffer) -> Faults:
    if buffer.scope == TMEM:
        message = f"Threads cannot store to {buffer.name}, which is in tensor memory."
        yield _ARGUMENT, message, "Pass clear_accum=True to the GEMM, or copy a fragment into it."


def _atomic(atomic: Atomic, lowered: LoweredKernel) -> Faults:
    yield from _choices(atomic)
    if not isinstance(atomic.source, Region):
        if atomic.options.get("use_tma"):
            yield _ARGUMENT, "TMA adds a tile in shared memory, not a single value.", "Leave use_tma out."
        return
    read, written = ([extent for extent in side.extents if extent != 1] for side in (atomic.source, atomic.destination))
    is_broadcast = not read and len(written) == 1
    if not is_broadcast and (len(read) != len(written) or (read != written and lowered.version.checks_atomic_extents)):
        yield "copy-extents", f"{atomic.source} does not fit {atomic.destination}.", "Give both the same extents."


def _call(call: Call, lowered: LoweredKernel) -> Faults:
    yield from _choices(call)
    if call.name in ("pdl_sync", "pdl_trigger") and not lowered.target.has_dependent_launch:
        yield _ARGUMENT, f"T.{call.name} needs sm_90 or later.", "Call it only when compiling for such a target."
    elif call.name == "pdl_sync" and any(_has_ldg(statement) for statement in lowered.threads):
        yield _ARGUMENT, "T.__ldg cannot be in a kernel that calls T.pdl_sync.", "Load plainly."
    elif call.name == "assert":
        yield from _shared_bounds(call.args, lowered)
    elif call.name == "ptx_cp_async" and (bits := call.args[0].buffer.bits * call.args[2]) < MIN_CP_ASYNC_BITS:
        joining = [*lowered.every(Parallel), *(loop for loop in lowered.every(Loop) if loop.kind == "vectorized")]
        if call not in walk(joining):
            yield _ARGUMENT, f"cp.async cannot move {bits} bits.", "Move 4, 8 or 16 bytes in each call."
    elif call.name in _CONSTANT_CALLS and not (
        call.name == "ptx_wait_group" and lowered.version.waits_for_runtime_counts
    ):
        unrolled = {loop.variable for loop in lowered.every(Loop) if loop.options.get("pragma_unroll_explicit")}
        if call.accesses()[0] or variables(*call.args) - unrolled:
            fix = "Branch on the value and call it with a number in each arm, or loop with T.unroll(explicit=True)."
            yield _ARGUMENT, f"T.{call.name} takes a constant.", fix


def _has_ldg(statement: Statement) -> bool:
    parts = (part for value in statement.values() for part in subexpressions(value))
    return any(type(part) is Op and part.name == "__ldg" for part in parts)


def _loop(loop: Loop, lowered: LoweredKernel) -> Faults:
    code = "loop-refused"
    yield from _shared_bounds((loop.start, loop.extent) if loop.body else (), lowered)
    if not isinstance(loop.options.get("pragma_unroll_factor", 1), int):
        yield code, "unroll_factor is not a constant.", "Give it a number."
    if loop.options.get("pragma_unroll_explicit"):
        fix = "Leave explicit=True out."
        if "pragma_unroll_factor" in loop.options:
            yield code, "T.unroll takes explicit or unroll_factor, not both.", fix
        elif not isinstance(trip_count(loop), int):
            yield code, "A loop whose extent is known only at run time cannot be unrolled explicitly.", fix
        elif any(map(_breaks, loop.body)):
            yield code, "An explicitly unrolled loop is gone before T.loop_break could leave it.", fix


def _breaks(statement: Statement) -> bool:
    """Whether it can leave the loop that it is in."""
    if type(statement) is Call:
        return statement.name == "loop_break"
    is_loop = type(statement) in (Loop, Parallel, While)
    return not is_loop and any(_breaks(inner) for body in statement.bodies for inner in body)


_CHECKS: dict[type[Statement], Callable[[Any, LoweredKernel], Faults]] = {
    Copy: _copy,
    Gemm: _gemm,
    Reduce: _reduce,
    Fill: _fill,
    Store: lambda store, _: _writes_tmem(store.buffer),
    Atomic: _atomic,
    Call: _call,
    Loop: _loop,
    Parallel: lambda loop, lowered: _shared_bounds(loop.extents if loop.body else (), lowered),
}
