"""The shape of an Ascend kernel: its pipelined loop, what follows it, and any loop over output tiles around both."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tilemodel.ir.buffers import VARIABLE
from tilemodel.ir.statements import Call, If, Kernel, Let, Loop, Statement, Store, Unresolved, walk

# These set a register of the core. Only the first changes a cost.
_MODE_CALLS = ("set_hf32_mode", "set_atomic", "set_atomic_none", "set_mmad_direction")
_LOOP_KINDS = ("serial", "pipelined", "persistent")
_AUTO_SCHEDULE = "tl.enable_auto_schedule"
_HARMLESS_ANNOTATIONS = ("annotate_buffer_versions",)


class NotCovered(Exception):
    """The kernel has something that the Ascend model does not cover."""

    def __init__(self, cause: str, line: int = 0) -> None:
        self.cause, self.line = cause, line


class Outline(NamedTuple):
    loop: Loop
    body: list[Statement]
    epilogue: list[Statement]
    persistent: bool
    hf32: bool


def _is_scalar(statement: Statement) -> bool:
    """Whether it only works out an index or sets a mode, on the scalar pipe, which never binds."""
    if isinstance(statement, If):
        return all(_is_scalar(inner) for body in statement.bodies for inner in body)
    if isinstance(statement, Store):
        return statement.buffer.scope == VARIABLE
    return isinstance(statement, Let) or (isinstance(statement, Call) and statement.name in _MODE_CALLS)


def _tile_statements(body: Sequence[Statement]) -> list[Statement]:
    """Without scalar work, and without a guard around all the rest, such as those of T.Persistent."""
    statements = [statement for statement in body if not _is_scalar(statement)]
    match statements:
        case [If(orelse=()) as guard]:
            return _tile_statements(guard.body)
    return statements


def _split_at_loop(statements: list[Statement]) -> tuple[Loop, list[Statement]]:
    loops = [statement for statement in statements if isinstance(statement, Loop)]
    if not loops:
        raise NotCovered("The kernel has no loop over tiles, outside any condition, to schedule")
    loop = loops[0]
    if loops[1:]:
        raise NotCovered("A second loop follows the first", loops[1].line)
    if statements[0] is not loop:
        raise NotCovered("Tiles are used before the loop", statements[0].line)
    if loop.kind not in _LOOP_KINDS or loop.order or loop.stage or loop.options:
        raise NotCovered("The loop is unrolled, or scheduled by hand", loop.line)
    return loop, statements[1:]


def _gaps(kernel: Kernel) -> Iterator[NotCovered]:
    if kernel.dialect != "ascend":
        yield NotCovered("The kernel is written for a GPU, not in tilelang.ascend.language")
    for statement in walk(kernel.body):
        if isinstance(statement, Unresolved):
            yield NotCovered(f"A statement could not be read: {statement.cause.rstrip('.')}", statement.line)
    if not kernel.pass_configs.get(_AUTO_SCHEDULE, True):
        yield NotCovered(f"{_AUTO_SCHEDULE} is off, so the compiler makes no schedule")
    for name in (*kernel.annotations, *["annotate_layout"] * bool(kernel.layouts)):
        if name not in _HARMLESS_ANNOTATIONS:
            yield NotCovered(f"The kernel uses T.{name}")


def _multiplies_in_hf32(kernel: Kernel, outermost: Loop) -> bool:
    calls = [call for call in walk(kernel.body) if isinstance(call, Call) and call.name == "set_hf32_mode"]
    position = next((index for index, other in enumerate(kernel.body) if outermost in walk([other])), 0)
    in_force = [call for call in calls if call in kernel.body[:position]]
    if stray := [call for call in calls if call not in kernel.body]:
        raise NotCovered("T.set_hf32_mode is called in a loop, or under a condition", stray[0].line)
    return bool(in_force) and any((*in_force[-1].args, *in_force[-1].options.values()))


def outline_of(kernel: Kernel) -> Outline:
    if gap := next(_gaps(kernel), None):
        raise gap
    loop, epilogue = _split_at_loop(_tile_statements(kernel.body))
    hf32, body = _multiplies_in_hf32(kernel, loop), _tile_statements(loop.body)
    persistent = not epilogue and any(isinstance(statement, Loop) for statement in body)
    if persistent:
        outer, (loop, epilogue) = loop, _split_at_loop(body)
        if loop.extent == 1 and outer.extent != 1:
            raise NotCovered("The inner loop has a single step, so only the outer one repeats", loop.line)
        body = _tile_statements(loop.body)
    if loop.extent == 0:
        raise NotCovered("The loop has no steps", loop.line)
    for statement in walk(loop.body):
        if isinstance(statement, Store) and statement.buffer.scope == VARIABLE:
            raise NotCovered(f"The loop's tasks wait for the variable {statement.buffer.name}", statement.line)
    return Outline(loop, body, epilogue, persistent, hf32)
