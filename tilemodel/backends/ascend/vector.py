"""The task of one `with T.SimtVF():` block, by counting its operations as the compiler does."""

from collections.abc import Iterator
from math import prod

from tilemodel.backends.ascend.outline import NotCovered
from tilemodel.backends.ascend.tiles import on_chip
from tilemodel.ir.analysis import subexpressions
from tilemodel.ir.buffers import Load
from tilemodel.ir.expressions import Affine, Op, Var
from tilemodel.ir.statements import Block, Parallel, Store
from tilemodel.models.ascend.program import Cost, MathCall, Task
from tilemodel.models.ascend.rules import vector_cost

_MATH_CALLS = (
    *("sqrt", "rsqrt", "exp", "exp2", "exp10", "log", "log2", "log10", "log1p", "erf"),
    *("tanh", "tan", "sin", "cos", "atan", "atan2", "floor", "ceil", "round", "trunc"),
)
# The rate that each operation is charged at (estimate_latency.cc:1088). A negation is a product with -1.
_RATES = {
    **{name: name for name in ("add", "sub", "mul", "div")},
    **dict.fromkeys(("min", "max"), "min_max"),
    **dict.fromkeys(("lt", "le", "gt", "ge", "eq", "ne"), "cmp"),
    **dict.fromkeys(("and", "or", "not"), "logic"),
    **dict.fromkeys((*_MATH_CALLS, "if_then_else"), "intrinsic"),
    "neg": "mul",
}
_FREE = ("cast", "Select")
_MATH_DTYPES = ("float32", "float16", "bfloat16")


def _loop(block: Block) -> tuple[Parallel, list[Store]]:
    match block.body:
        case [Parallel(body=[_, *_]) as loop] if not loop.options:
            stores = [statement for statement in loop.body if isinstance(statement, Store)]
            if len(stores) == len(loop.body):
                return loop, stores
    raise NotCovered("T.SimtVF holds something other than one T.Parallel of plain assignments", block.line)


def _operations(loop: Parallel, store: Store) -> Iterator[Op]:
    for node in subexpressions(store.value):
        if isinstance(node, Affine):  # integer sums have lost the shape in which they were written
            if node.constant or any(factor != 1 or not term.accesses for term, factor in node.terms.items()):
                raise NotCovered("T.SimtVF does integer arithmetic, which the compiler may rearrange", store.line)
            yield from [Op("add", (), node.dtype)] * (len(node.terms) - 1)
        if isinstance(node, Op) and node.name not in _FREE:
            is_math = node.name in _MATH_CALLS
            if node.name not in _RATES or not node.accesses or (is_math and node.dtype not in _MATH_DTYPES):
                raise NotCovered(f"T.SimtVF computes {node.name} in a way that has no known cost", store.line)
            yield node
        if isinstance(node, Var) and node.value and node.value.accesses:
            raise NotCovered(f"T.SimtVF uses {node.name}, which is read from memory", loop.line)


def _element_indices(loop: Parallel) -> tuple[tuple[object, ...], ...]:
    """The loop's own variables, as written, or after those that take one value have become 0."""
    folded = tuple(
        0 if extent == 1 else variable for variable, extent in zip(loop.variables, loop.extents, strict=True)
    )
    return loop.variables, folded


def vector_task(block: Block) -> Task:
    loop, stores = _loop(block)
    loads = [node for store in stores for node in subexpressions(store.value) if isinstance(node, Load)]
    accesses: list[Load | Store] = [*loads, *stores]
    tiles = {access.buffer.name: on_chip(access.buffer.whole, loop.line) for access in accesses}
    for access in accesses:
        tile = tiles[access.buffer.name]
        if tile.storage != "UB" or tile.shape != loop.extents or access.indices not in _element_indices(loop):
            raise NotCovered(f"T.Parallel does not cover {access.buffer.name} element by element", loop.line)
    reads = tuple(dict.fromkeys(load.buffer.name for load in loads))
    writes = tuple(dict.fromkeys(store.buffer.name for store in stores))
    operations = [(operation, store.line) for store in stores for operation in _operations(loop, store)]
    rates = [_RATES[operation.name] for operation, _ in operations]
    calls = tuple(MathCall(call.name, call.dtype, line) for call, line in operations if call.name in _MATH_CALLS)
    shape = tiles[writes[0]].shape
    cost = vector_cost(shape, rates, len(accesses), sum(tiles[name].dtype.bytes_for(prod(shape)) for name in reads))
    stated = block.options.get("latency", block.args[1] if block.args[1:] else 0)
    if isinstance(stated, int) and stated > 0:
        cost = Cost("Vector", stated, stated, "as T.SimtVF states")
    return Task(f"{writes[0]}:SimtVF", cost, reads, writes, block.line, operations=calls)
