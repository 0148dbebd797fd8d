"""UnrollLoop: explicitly unrolled loops are expanded, so planning sees each copy (src/transform/unroll_loop.cc)."""

from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.ir.statements import Loop
from tilemodel.ir.tree import Node, at_iteration, rewrite

_EXPLICIT = "pragma_unroll_explicit"
_MOST_UNROLLED_STATEMENTS = 2048


def unroll_loops(lowered: LoweredKernel) -> LoweredKernel:
    has_work = any(loop.options.get(_EXPLICIT) for loop in lowered.every(Loop))
    return lowered._replace(body=rewrite(lowered.body, _unroll)) if has_work else lowered


def _unroll(node: Node) -> list[Node]:
    loop = node.statement
    if type(loop) is not Loop or not loop.options.get(_EXPLICIT) or not isinstance(loop.extent, int):
        return [node]
    if not 0 < loop.extent * len(node.below) <= _MOST_UNROLLED_STATEMENTS:
        return [node]
    return [copy for step in range(loop.extent) for copy in at_iteration(node.body, {loop.variable: loop.start + step})]
