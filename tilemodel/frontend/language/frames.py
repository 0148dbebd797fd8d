"""What `with` and `for` enter: the launch, loops and blocks."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

from tilemodel.frontend.failures import TooMuch, Unknown
from tilemodel.frontend.language.memory import sizes
from tilemodel.frontend.language.options import options_of, whole
from tilemodel.frontend.python.attributes import get_item, index
from tilemodel.frontend.python.operators import scalar
from tilemodel.frontend.python.values import TypedInt, items, known
from tilemodel.frontend.run import checked
from tilemodel.frontend.tracer import MAX_LAUNCHES, Tracer, current, use_option
from tilemodel.hardware.targets import MAX_THREADS_PER_BLOCK
from tilemodel.ir.analysis import bounds
from tilemodel.ir.arithmetic import binary, ceildiv, floordiv, floormod
from tilemodel.ir.buffers import product
from tilemodel.ir.errors import Rejected
from tilemodel.ir.expressions import Expr, Index, Var
from tilemodel.ir.operations import counter
from tilemodel.ir.statements import Block, If, Kernel, Loop, Parallel, Statement

_MOST_THREADS = 64 * MAX_THREADS_PER_BLOCK  # up to here, lowering says what is wrong
Fill = Callable[[Any], Any]  # binds the frame's value to the user's names, then evaluates the body


class Frame:
    """With `ends_names`, the names that its body binds cannot be used after it."""

    def __init__(self, enter: Callable[[Tracer, Fill], Any], *, ends_names: bool = False) -> None:
        self.enter = enter
        self.ends_names = ends_names


class LoopFrame(Frame):
    """What `for` enters."""

    runs_once = True


class ThreadBinding(LoopFrame):
    """It has one value in each thread, so it may also be assigned to a name."""

    def __init__(self, variable: Var) -> None:
        super().__init__(lambda tracer, fill: fill(variable))
        self.variable = variable


def _nest(tracer: Tracer, statements: list[Statement], value: Any, fill: Fill) -> None:
    """Emit each statement inside the one before it, and fill the last."""
    first, rest = statements[0], statements[1:]
    tracer.emit(first)
    tracer.inside(first.bodies[0], partial(_nest, tracer, rest, fill=fill) if rest else fill, value)


def _loop(statements: list[Statement], value: Any) -> LoopFrame:
    def enter(tracer: Tracer, fill: Fill) -> None:
        if tracer.launch or all(bounds(loop.extent)[1] > 0 for loop in statements if isinstance(loop, Loop)):
            _nest(tracer, statements, value, fill)  # else a loop on the host never runs, and launches nothing

    frame = LoopFrame(enter)
    frame.runs_once = all(isinstance(counter, int) for counter in (value if isinstance(value, list) else [value]))
    return frame


def _extent(value: Any) -> Index:
    if isinstance(value, float) or (isinstance(value, Expr) and "float" in value.dtype):
        raise Rejected("an extent must be an integer, not a float", "Divide with `//`, or use T.ceildiv.")
    if type(value) is int and value.bit_length() > 64:
        raise Rejected("an extent has more than 64 bits", "Check how it is computed.")
    return value if type(value) is int else index(current().stand_in(value))


def _one_or_all(values: Any) -> Any:
    """What the user's names get. The simplifier replaces a variable that has only one value."""
    fixed = [value.low if type(value) is Var and value.low == value.high is not None else value for value in values]
    return fixed[0] if len(fixed) == 1 else fixed


def thread_counters(extents: tuple[int, ...]) -> tuple[Var, ...]:
    return tuple(counter(f"t{axis}", "thread", extent) for axis, extent in zip("xyz", extents, strict=True))


def launch(dialect: str, *blocks: Any, threads: Any = None, prelude: Any = None, **annotations: Any) -> Frame:
    use_option("threads")
    given_extents = tuple(map(whole, sizes(128 if known(threads) is None else threads)))
    if max(len(given_extents), len(blocks)) > 3:
        raise Rejected("a grid and a block have at most three axes", "Fold two of them into one, and divide its index.")
    extents = (*given_extents, 1, 1, 1)[:3]
    if min(extents) <= 0:
        raise Rejected(f"a kernel cannot have {min(extents)} threads")
    if prod(extents) > _MOST_THREADS:
        raise Unknown(f"{prod(extents):,} threads are not modelled; a block can have {MAX_THREADS_PER_BLOCK}")
    grid = tuple(map(_extent, sizes([current().stand_in(extent) for extent in blocks])))
    given = options_of(annotations)
    if "cluster_dims" in given:
        given["cluster_dims"] = (*map(whole, sizes(given["cluster_dims"])), 1, 1, 1)[:3]
        if given["cluster_dims"] == (1, 1, 1):
            del given["cluster_dims"]

    def enter(tracer: Tracer, fill: Fill) -> Any:
        if tracer.launch:
            raise Unknown("a launch inside another is not modelled")
        if len(tracer.kernels) >= MAX_LAUNCHES:
            raise TooMuch(f"the function launches more than {MAX_LAUNCHES} kernels")
        body: list[Statement] = []
        block = tuple(counter("", "block", extent) for extent in grid)
        thread = thread_counters(extents)
        tracer.launch = Kernel(tracer.name, body, [], tracer.tensors, grid, extents, block, thread, {}, {}, given)  # type: ignore[arg-type]
        tracer.launch.dialect, tracer.launch.line = dialect, tracer.run.line
        tracer.launch.faults, tracer.has_thread_count = tracer.faults, threads is not None
        tracer.launch.scalars = [value for value in tracer.parameters.values() if type(value) is Var]
        tracer.kernels.append(tracer.launch)
        outer, tracer.body = tracer.body, body
        try:
            return fill(_one_or_all(block))
        finally:
            tracer.launch, tracer.body = None, outer

    return Frame(enter, ends_names=True)


def _counted(kind: str, start: Any, stop: Any, step: Any, options: dict[str, Any], **fields: Any) -> LoopFrame:
    first, last = (0, _extent(start)) if stop is None else (_extent(start), _extent(stop))
    stride = 1 if step is None else _extent(step)
    if stride == 1:
        variable = counter("", "loop", checked(last - first), first)
        return _loop(
            [Loop(variable, first, last - first, [], kind, options=options, **fields)], _one_or_all([variable])
        )
    if stride == 0:
        raise Rejected("a loop's step cannot be zero")
    backwards = isinstance(stride, int) and stride < 0
    trips = checked(ceildiv(first - last, stride * -1) if backwards else ceildiv(last - first, stride))
    variable = counter("step", "loop", trips)
    return _loop([Loop(variable, 0, trips, [], kind, options=options)], checked(first + variable * stride))


def serial(start: Any, stop: Any = None, step: Any = None, *, annotations: Any = None) -> LoopFrame:
    return _counted("serial", start, stop, step, options_of({}, annotations))


def _unroll(
    start: Any,
    stop: Any = None,
    step: Any = None,
    *,
    explicit: Any = False,
    unroll_factor: Any = None,
    annotations: Any = None,
) -> LoopFrame:
    given = {"pragma_unroll_explicit": explicit or None, "pragma_unroll_factor": unroll_factor}
    return _counted("unroll", start, stop, step, options_of(given, annotations))


def _vectorized(start: Any, stop: Any = None, *, annotations: Any = None) -> LoopFrame:
    return _counted("vectorized", start, stop, None, options_of({}, annotations))


def _pipelined(
    start: Any, stop: Any = None, num_stages: Any = 0, order: Any = None, stage: Any = None, annotations: Any = None
) -> LoopFrame:
    places, stages = [tuple(map(whole, items(given))) if given else () for given in (order, stage)]
    options = options_of({}, annotations)
    use_option("num_stages")
    depth = max(whole(num_stages), 0)
    return _counted("pipelined", start, stop, None, options, stages=depth, order=places, stage=stages)


def _parallel(*extents: Any, annotations: Any = None, **options: Any) -> LoopFrame:
    counts = sizes([*map(_extent, extents)])
    variables = tuple([counter("", "parallel", count) for count in counts])
    if not variables:
        raise Rejected("T.Parallel needs at least one extent")
    given = options_of(options, annotations)
    if isinstance((annotations or {}).get("coalesced_width", options.get("coalesced_width")), TypedInt):
        given["is_typed"] = True
    return _loop([Parallel(variables, counts, [], given)], _one_or_all(variables))


def _grid(*extents: Any) -> LoopFrame:
    variables = [counter("", "loop", _extent(extent)) for extent in sizes(extents)]
    loops: list[Statement] = [Loop(v, 0, extent, []) for v, extent in zip(variables, sizes(extents), strict=True)]
    return _loop(loops, _one_or_all(variables))


def _persistent(
    domain: Any, wave_size: Any, index: Any, group_size: Any = 8, num_stages: Any = 0, *, annotations: Any = None
) -> LoopFrame:
    """Tiles are dealt to blocks in waves, a group of the last axis at a time (src/ir.cc, PersistentFor)."""
    if not sizes(domain):
        raise Rejected("T.Persistent needs at least one extent")
    *leading, last = map(_extent, sizes(domain))
    group = binary("max", 1, binary("min", _extent(group_size), last))
    padded = checked(product((ceildiv(last, group), *leading, group)))
    waves = ceildiv(padded, _extent(wave_size))
    wave = counter("wave", "loop", waves)
    rest = place = wave * _extent(wave_size) + _extent(index)
    coordinates: list[Index] = []
    for extent in (group, *reversed(leading)):
        coordinates.insert(0, checked(floormod(rest, extent)))
        rest = floordiv(rest, extent)
    coordinates[-1] = checked(rest * group + coordinates[-1])
    guards = [binary("lt", place, padded)] if bounds(waves)[0] >= 2 else []
    guards.append(binary("lt", coordinates[-1], last))
    loop = Loop(wave, 0, waves, [], "persistent", whole(num_stages), options=options_of({}, annotations))
    return _loop([loop, *(If(guard, []) for guard in guards if isinstance(guard, Expr))], _one_or_all(coordinates))


def _thread_binding(start: Any, stop: Any = None, thread: Any = None, **_: Any) -> LoopFrame:
    if isinstance(stop, str):
        stop, thread = None, stop
    kernel, axis = current().kernel(), "xyz".find(str(thread).removeprefix("threadIdx."))
    use_option("threads")
    if axis < 0 or (start if stop is None else stop) != kernel.thread_extents[axis]:
        raise Unknown("a T.thread_binding that differs from the launch's threads is not modelled")
    return ThreadBinding(kernel.thread_variables[axis])


def block(name: str, *args: Any, **options: Any) -> Frame:
    statement = Block(name, tuple(options_of(dict(enumerate(args))).values()), [], options_of(options))  # type: ignore[arg-type]
    return Frame(lambda tracer, fill: _nest(tracer, [statement], Var("", "runtime", 0), fill))


def _warp_groups(*groups: Any) -> Frame:
    if not groups:
        raise Rejected("T.ws needs at least one warp group")
    return block("ws", *map(whole, groups))


def _if(condition: Any) -> Frame:
    """`with T.If(c):` holds `with T.Then():` and perhaps `with T.Else():`."""
    statement = If(scalar(condition), [], [])

    def enter(tracer: Tracer, fill: Fill) -> None:
        branches: list[Statement] = []
        tracer.inside(branches, fill, None)
        bodies = {branch.name: branch.body for branch in branches if isinstance(branch, Block)}
        if bodies.keys() - {"Then", "Else"} or len(bodies) != len(branches):
            raise Unknown("T.If holds something other than T.Then and T.Else")
        statement.body, statement.orelse = bodies.get("Then", []), bodies.get("Else", [])
        if isinstance(statement.condition, Expr):
            tracer.emit(statement)
        else:
            tracer.body += statement.body if statement.condition else statement.orelse

    return Frame(enter, ends_names=True)


def _transparent(*args: Any, **options: Any) -> Frame:
    for value in args:
        known(value)
    return Frame(lambda tracer, fill: fill(None))


def _launch_queries(kind: str, variables: str, extents: str) -> dict[str, Any]:
    def read(field: str) -> list[Any]:
        if kind == "thread":
            use_option("threads")
        if field == "thread_extents" and current().kernel().dialect == "cuda" and not current().has_thread_count:
            raise Rejected("the launch has no threads=, so their number is not known yet", "Give T.Kernel threads=.")
        return list(getattr(current().kernel(), field))

    return {
        f"get_{kind}_binding": lambda dim=0: get_item(read(variables), whole(dim)),
        f"get_{kind}_bindings": lambda: read(variables),
        f"get_{kind}_extent": lambda dim=0: get_item([*read(extents), 1, 1], whole(dim)),
        f"get_{kind}_extents": lambda: [*read(extents), 1, 1][:3],
    }


def _cluster_dims() -> list[int]:
    return list(current().kernel().annotations.get("cluster_dims", (1, 1, 1)))


NAMES: dict[str, Any] = {
    "Kernel": partial(launch, "cuda"),
    "ClusterKernel": partial(launch, "cuda"),
    "serial": serial,
    "Serial": serial,
    "unroll": _unroll,
    "Unroll": _unroll,
    "vectorized": _vectorized,
    "Vectorized": _vectorized,
    "Pipelined": _pipelined,
    "Parallel": _parallel,
    "parallel": lambda extent, **options: _parallel(extent, **options),
    "Persistent": _persistent,
    "grid": _grid,
    "thread_binding": _thread_binding,
    "ws": _warp_groups,
    "WarpSpecialize": _warp_groups,
    "ws_op": partial(block, "ws_op"),
    "If": _if,
    "Then": partial(block, "Then"),
    "Else": partial(block, "Else"),
    "attr": _transparent,
    **_launch_queries("thread", "thread_variables", "thread_extents"),
    **_launch_queries("block", "block_variables", "grid"),
    "get_cluster_dims": _cluster_dims,
    "get_cluster_size": lambda: prod(_cluster_dims()),
    "get_cluster_id": lambda dim=0: floordiv(
        get_item(current().kernel().block_variables, whole(dim)), _cluster_dims()[dim]
    ),
}
