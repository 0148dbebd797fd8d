"""Rare constructs that some check of the compiler's can stop, where the model does not follow that check.

Each gives "unknown". tests/oracle/checks/inventory.toml lists the checks, and the `corners` corpus has their kernels.
"""

from collections.abc import Callable, Iterator
from itertools import combinations
from typing import Any

from tilemodel.backends.cuda.decisions import Diagnostic, not_modelled
from tilemodel.backends.cuda.layout_inference.steps import LoopStep
from tilemodel.backends.cuda.loop_vectorize import looped_side
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.hardware.targets import WARP_THREADS
from tilemodel.ir.analysis import known_divisor, subexpressions, variables
from tilemodel.ir.buffers import FRAGMENT, TMEM, Buffer, Region, is_cuda_type
from tilemodel.ir.expressions import Index, Op
from tilemodel.ir.layout import Layout, recast
from tilemodel.ir.statements import Atomic, Call, Copy, Gemm, Parallel, Reduce, Statement
from tilemodel.ir.tree import flattened
from tilemodel.models.gemm.atoms import TMEM_LANES

Causes = Iterator[str]


def check_unfollowed(lowered: LoweredKernel) -> Iterator[Diagnostic]:
    kernel = lowered.kernel
    for buffer, layout in kernel.layouts.items():
        causes = _written_fragment(layout, f"for {buffer.name}", lowered) if buffer.scope == FRAGMENT else ()
        yield from (not_modelled(cause, buffer.line) for cause in causes)
        if buffer.scope == TMEM or not buffer.shape:
            yield not_modelled(f"A layout for {buffer.name}, in tensor memory or with no axes,", buffer.line)
    if any("x" in getattr(value, "dtype", "") for value in kernel.annotations.get("annotate_safe_value", {}).values()):
        yield not_modelled("A safe value that is a vector", kernel.line)
    seen = set()
    for statement in lowered.threads:
        reads, writes = statement.accesses()
        causes = _OF_STATEMENT[type(statement)](statement, lowered) if type(statement) in _OF_STATEMENT else ()
        rare = [part for part in reads + writes if part.buffer.base or _is_rare(part.buffer)]
        for cause in (*causes, *(cause for part in rare for cause in _access(part, statement, lowered))):
            if cause not in seen:
                seen.add(cause)
                yield not_modelled(cause, statement.line)
    for step in lowered.fragments.steps:
        for use in step.uses if type(step) is LoopStep else ():
            if not use.is_whole and _splits_unevenly(use.indices):
                yield not_modelled(f"This index of {use.buffer.name}, whose divisors do not nest,", step.statement.line)
    for body in (kernel.body, *(body for statement in lowered.threads for body in statement.bodies)):
        if body and type(body[-1]) is Call and body[-1].name == "assume":
            yield not_modelled("A T.assume with nothing after it in its block", body[-1].line)


def _splits_unevenly(indices: tuple[Index, ...]) -> bool:
    """As `i % 3` and `i // 4` do, which leave no part of `i` that the compiler can name (src/layout/utils.cc:179)."""
    cuts = [
        part.args for part in subexpressions(*indices) if type(part) is Op and part.name in ("floordiv", "floormod")
    ]
    sizes = [(variables(whole), size) for whole, size in cuts if isinstance(size, int) and size]
    return any(one & other and m % n and n % m for (one, m), (other, n) in combinations(sizes, 2))


def _is_rare(buffer: Buffer) -> bool:
    return buffer.scope.startswith((TMEM, "wmma")) or not is_cuda_type(buffer.dtype)


def _access(part: Region, statement: Statement, lowered: LoweredKernel) -> Causes:
    buffer, is_moved = part.buffer, lowered.instruction(statement) != "Normal" or type(statement) is Gemm
    if not is_cuda_type(buffer.dtype) and not is_moved:
        yield f"What threads can do with {buffer.dtype}"
    if buffer.scope.startswith("wmma"):
        yield f"The scope {buffer.scope}"
    if buffer.scope == TMEM:
        yield from _tensor_memory(part, statement)
    if buffer.base:
        yield from _view(buffer, lowered)


def _tensor_memory(part: Region, statement: Statement) -> Causes:
    name, in_a_column = part.buffer.name, max(32 // part.buffer.bits, 1)
    if type(statement) is Copy:
        rows = known_divisor(part.extents[-2]) if len(part.extents) > 1 else 0
        is_plain = part.extents[-2:-1] == part.buffer.shape[-2:-1] and known_divisor(part.extents[-1]).bit_count() == 1
        is_cut = rows % TMEM_LANES and not is_plain
        if is_cut or part.buffer.base or part.extents[-1] == 1 or known_divisor(part.starts[-1]) % in_a_column:
            yield f"A copy of {part}, which is not whole lanes and 32-bit columns of tensor memory,"
    elif type(statement) is not Gemm and not getattr(statement, "name", "").startswith(("tcgen05", "deallocate_tmem")):
        yield f"This use of {name}, which is in tensor memory,"


def _view(view: Buffer, lowered: LoweredKernel) -> Causes:
    """Layout inference carries a buffer's layout over to each view of it (src/layout/layout.cc:135)."""
    storage = view.storage
    layout = lowered.tiles.get(storage)
    if layout is None and storage.scope != FRAGMENT:
        return
    bits = sorted((view.bits, storage.bits))
    is_torn = layout and view.bits > storage.bits and recast(layout, storage.bits, view.bits).offset is None
    if bits[1] % bits[0] or is_torn or (layout and view.strides):
        yield f"This view of {storage.name}, which has a layout,"
    by_descriptor = [gemm for gemm, plan in lowered.gemms.items() if plan.uses_descriptors]
    parts = [part for gemm in by_descriptor for part in (gemm.a, gemm.b) if part.buffer.storage is storage]
    if len({(part.buffer.shape[-1] * part.buffer.bits, part.extents[-1] * part.buffer.bits) for part in parts}) > 1:
        yield f"A view of {storage.name}, which GEMMs read in rows of different lengths,"


def _written_fragment(layout: Layout, place: str, lowered: LoweredKernel) -> Causes:
    if layout.shape is not None and not layout.threads:
        yield f"Whether the compiler can invert the T.Fragment {place}"
    elif layout.threads > lowered.launch_threads:
        yield f"The T.Fragment {place}, which names more threads than the block has,"


def _loop(statement: Parallel | Copy, lowered: LoweredKernel) -> Causes:
    if isinstance(layout := statement.options.get("loop_layout"), Layout):
        yield from _written_fragment(layout, "of this loop", lowered)
        axes = (
            [n for n in looped_side(statement).extents if n != 1]
            if isinstance(statement, Copy)
            else flattened(statement).extents
        )
        if layout.shape is not None and len(layout.shape) != len(axes):
            yield "A loop_layout with another number of axes than its loop"
    if type(statement) is Parallel and any(type(s) is Parallel and "loop_layout" in s.options for s in statement.body):
        yield "A loop_layout on an inner T.Parallel"
    if type(statement) is Copy and statement.kind == "transpose":
        parts = statement.source, statement.destination
        yield from (f"T.transpose of {part}" for part in parts if part.buffer.scope == FRAGMENT and not part.is_whole)


def _atomic(atomic: Atomic, _: LoweredKernel) -> Causes:
    if isinstance(atomic.source, Region) and atomic.source.buffer.scope == atomic.destination.buffer.scope == FRAGMENT:
        yield "An atomic from one fragment to another"


def _reduce(reduce: Reduce, lowered: LoweredKernel) -> Causes:
    if lowered.threads[reduce].start % WARP_THREADS and reduce in lowered.fragments.scratch:
        yield "A reduction across warps, by threads that start in the middle of one,"
    if not isinstance(reduce.options.get("enable_fadd2", True), int):
        yield "An enable_fadd2 that is neither True nor False"


_OF_STATEMENT: dict[type[Statement], Callable[[Any, LoweredKernel], Causes]] = {
    Copy: _loop,
    Parallel: _loop,
    Atomic: _atomic,
    Reduce: _reduce,
}
