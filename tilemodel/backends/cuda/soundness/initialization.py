"""Reads of on-chip memory that nothing has written. The compiler warns too (src/transform/verify_buffer_init.cc)."""

from collections.abc import Iterable, Iterator

from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.core.reasons import Finding
from tilemodel.ir.analysis import accesses, subexpressions
from tilemodel.ir.buffers import GLOBAL, VARIABLE, Buffer, Pointer
from tilemodel.ir.expressions import Op
from tilemodel.ir.statements import Block, Gemm, If, Statement
from tilemodel.ir.tree import BARRIERS, storages_of

_SET_UP_ELSEWHERE = (GLOBAL, VARIABLE, *BARRIERS)  # a T.alloc_var starts at zero
_CHOICES = ("if_then_else", "and", "or")  # they may leave an operand unread


def check_initialization(lowered: LoweredKernel) -> Iterator[Finding]:
    """A read under a condition may be meant for a later iteration, or for other threads, so any write counts."""
    if lowered.config("tl.disable_buffer_init_check"):
        return
    written: set[Buffer] = set()
    early: dict[Buffer, tuple[Statement, bool]] = {}
    written_by_others: set[Buffer] = set()
    for statement, is_conditional in _walk(lowered.kernel.body, False):
        reads, writes = statement.accesses()
        stored = storages_of(writes)
        read = (region.buffer.storage for region in reads)
        if unwritten := [storage for storage in read if storage not in written and _starts_empty(storage)]:
            # An intrinsic may write through any pointer, and a GEMM may clear C when it is told to.
            values = statement.values()
            unread = {a.buffer.storage for value in values for a in accesses(value) if type(a) is Pointer}
            if type(statement) is Gemm and statement.clear_accum is not False:
                unread.add(statement.c.buffer.storage)
            chooses = any(type(e) is Op and e.name in _CHOICES for e in subexpressions(*values))
            stored |= unread
            for storage in unwritten:
                if storage not in unread:
                    early.setdefault(storage, (statement, is_conditional or chooses))
        written |= stored
        written_by_others |= {storage for storage in stored if storage in early and early[storage][0] is not statement}
    for storage, (statement, is_conditional) in early.items():
        if not (is_conditional and storage in written_by_others):
            yield _finding(statement, storage)


def _starts_empty(buffer: Buffer) -> bool:
    return buffer.scope not in _SET_UP_ELSEWHERE and not buffer.is_reducer


def _walk(body: Iterable[Statement], is_conditional: bool) -> Iterator[tuple[Statement, bool]]:
    for statement in body:
        yield statement, is_conditional
        for inner in statement.bodies:
            yield from _walk(inner, is_conditional or type(statement) in (If, Block))


def _finding(statement: Statement, buffer: Buffer) -> Finding:
    name = buffer.name
    if type(statement) is Gemm and statement.c.buffer.storage is buffer:
        message = f"The GEMM adds to {name}, which nothing has written, so the sum starts from whatever was there."
        fix = f"Call T.clear({name}) before the first GEMM into it."
    else:
        message = f"{name} is read before anything writes it, and holds whatever was there."
        fix = f"Fill {name} first, with T.clear, T.fill or T.copy."
    return Finding("warning", "uninitialized-read", message, fix, statement.line)
