"""LowerSharedTmem: a block's buffers share tensor memory's 512 columns (src/cuda/transform/lower_shared_tmem.cc)."""

from collections.abc import Iterator

from tilemodel.backends.cuda.decisions import Diagnostic, refusal
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.core.sizes import ceil_div, round_up
from tilemodel.ir.buffers import TMEM, Buffer
from tilemodel.ir.index_map import element_count
from tilemodel.ir.statements import Call
from tilemodel.ir.tree import buffers_of
from tilemodel.models.gemm.atoms import TMEM_COLUMN_BITS, TMEM_COLUMNS, TMEM_LANES

_LEAST_ALLOCATION = 32  # in columns, and the alignment of any buffer that is as wide
_SCALE_ALIGNMENT = 4
_SMALLER = "Use narrower tiles or fewer of them."


def lower_shared_tmem(lowered: LoweredKernel) -> LoweredKernel:
    buffers = [buffer for buffer in lowered.kernel.buffers if buffer.scope == TMEM]
    if not buffers or any(plan.refusal for plan in lowered.gemms.values()):
        return lowered
    return lowered.with_diagnostics(_overflows(buffers, lowered))


def allocated_columns(lowered: LoweredKernel) -> int:
    """The columns of tensor memory that a block asks for.

    An allocation is a power of two. From the widest down, a buffer joins one if that takes less than its own would.
    """
    buffers = [buffer for buffer in lowered.kernel.buffers if buffer.scope == TMEM]
    released = _released(lowered) if buffers else set()
    arenas: list[int] = []  # the columns used of each
    for columns in sorted((_columns(buffer, lowered) for buffer in buffers if buffer not in released), reverse=True):
        alignment = _LEAST_ALLOCATION if columns >= _LEAST_ALLOCATION else _SCALE_ALIGNMENT
        ends = [round_up(used, alignment) + columns for used in arenas]
        with_room = [place for place, end in enumerate(ends) if end <= TMEM_COLUMNS]
        growths = [(_allocation(ends[place]) - _allocation(arenas[place]), place) for place in with_room]
        growth, place = min(growths, default=(_allocation(columns), 0))
        if growth < _allocation(columns):
            arenas[place] = ends[place]
        else:
            arenas.append(columns)
    return sum(map(_allocation, arenas + [_columns(buffer, lowered) for buffer in released]))


def _allocation(columns: int) -> int:
    return max(1 << (columns - 1).bit_length(), _LEAST_ALLOCATION)


def _released(lowered: LoweredKernel) -> set[Buffer]:
    calls = (call for call in lowered.every(Call) if call.name == "deallocate_tmem")
    return {region.buffer.storage for call in calls for region in call.accesses()[1]}


def _columns(buffer: Buffer, lowered: LoweredKernel) -> int:
    """An accumulator has a whole column for each element, whatever its dtype. Other buffers are packed."""
    rows, width = element_count(buffer.shape[:-1]), element_count(buffer.shape[-1:])
    packed = ceil_div(width * buffer.bits, TMEM_COLUMN_BITS)
    for gemm, plan in lowered.gemms.items():
        if plan.atom and buffer is gemm.a.buffer.storage:
            return ceil_div(rows, plan.atom.rows_per_block) * packed
        if plan.atom and buffer is gemm.c.buffer.storage:
            if gemm.a.buffer.scope == TMEM and plan.atom.form == "plain":
                return ceil_div(rows, plan.atom.rows_per_block) * width
            return max(rows * width // TMEM_LANES, plan.atom.n * (plan.atom.form == "plain"))
    return ceil_div(rows, TMEM_LANES) * packed


def _overflows(buffers: list[Buffer], lowered: LoweredKernel) -> Iterator[Diagnostic]:
    for buffer in buffers:
        is_unused = all(buffer not in buffers_of(node.reads + node.writes) for node in lowered.body)
        if _columns(buffer, lowered) > TMEM_COLUMNS or (is_unused and element_count(buffer.shape[:-1]) > TMEM_LANES):
            message = f"{buffer.name} does not fit tensor memory's {TMEM_LANES} rows by {TMEM_COLUMNS} columns."
            yield refusal("tmem-capacity", message, _SMALLER, buffer.line)
            return
    if (columns := allocated_columns(lowered)) > TMEM_COLUMNS and not _released(lowered):
        message = f"The block allocates {columns} columns of tensor memory, in powers of two, and has {TMEM_COLUMNS}."
        yield refusal("tmem-capacity", message, _SMALLER, buffers[-1].line)
