"""IfStmtBinding: each statement under an `if` with no `else` gets its own `if` (src/transform/if_stmt_binding.cc).

After this a guarded load can run ahead of a guarded GEMM.
"""

from collections.abc import Iterator, Sequence

from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.ir.statements import If, Let
from tilemodel.ir.tree import Node, buffers_of, is_replayable, lets_used, rewrite


def bind_if_statements(lowered: LoweredKernel) -> LoweredKernel:
    return lowered._replace(body=rewrite(lowered.body, _split)) if lowered.every(If) else lowered


def _split(node: Node) -> Iterator[Node]:
    if type(node.statement) is not If or node.orelse or not node.body:
        yield node
        return
    written, lets = buffers_of(node.writes), {}
    for position, inner in enumerate(node.body):
        is_let = type(let := inner.statement) is Let
        if type(let) is Let and is_replayable(inner, written):
            lets[let.variable] = inner.reads
            continue
        rest: Sequence[Node] = node.body[position:] if is_let else [inner]  # a let stays with all that follows it
        used = set().union(*map(lets_used, rest)) if lets else set()
        inlined = [read for variable, reads in lets.items() if variable in used for read in reads]
        yield Node(node.statement, rest, (), [*node.own_reads, *inlined])
        if is_let:
            return
