"""From the statements of an Ascend kernel to the tasks and buffers of the compiler's scheduler."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from math import prod

from tilemodel.backends.ascend.copies import copy_tasks
from tilemodel.backends.ascend.outline import NotCovered, Outline, outline_of
from tilemodel.backends.ascend.tiles import STORAGES, OnChipTile, on_chip
from tilemodel.backends.ascend.vector import vector_task
from tilemodel.core.errors import InputError
from tilemodel.hardware import get_dtype
from tilemodel.hardware.versions import Version
from tilemodel.ir.buffers import GLOBAL, Buffer
from tilemodel.ir.statements import Block, Copy, Gemm, Kernel, Statement
from tilemodel.models.ascend.program import Allocation, Product, Program, Task, Transposes, refilled_by
from tilemodel.models.ascend.rules import CUBE_RATES, gemm_cost, stored_bytes

_OPERAND_STORAGES = (("L1", "L1", "L0C"), ("L0A", "L0B", "L0C"))
_CUBE_PIPES, _VECTOR_PIPES = {"MTE2", "MTE1", "Cube"}, {"MTE2", "Vector", "MTE3"}
# With more, Z3 can run out of its budget and settle for a longer II than the least (z3_scheduler.py:415).
_MOST_TASKS = 6


def _product(gemm: Gemm, hf32: bool) -> Product:
    a, b, c = (on_chip(region, gemm.line) for region in (gemm.a, gemm.b, gemm.c))
    if gemm.kind != "gemm" or (a.storage, b.storage, c.storage) not in _OPERAND_STORAGES:
        raise NotCovered(f"T.{gemm.kind} multiplies {a.storage} by {b.storage} into {c.storage}", gemm.line)
    if a.dtype != b.dtype or a.dtype.name not in CUBE_RATES or c.dtype.name not in ("float32", "int32"):
        raise NotCovered(f"T.gemm multiplies {a.dtype} by {b.dtype} into {c.dtype}", gemm.line)
    dtype = get_dtype("hf32") if hf32 and a.dtype.name == "float32" else a.dtype
    return Product(*gemm.shape, dtype, a.storage == "L1", gemm.line)


def _tasks(statements: Sequence[Statement], hf32: bool, version: Version) -> Iterator[Task]:
    for statement in statements:
        match statement:
            case Copy(kind="copy" | "dual_copy"):
                yield from copy_tasks(statement, version)
            case Block(name="SimtVF"):
                yield vector_task(statement)
            case Gemm():
                names = tuple(region.buffer.name for region in (statement.a, statement.b, statement.c))
                product, line = _product(statement, hf32), statement.line
                checked = (Transposes(statement.transpose_a, statement.transpose_b, line),) if product.reads_l1 else ()
                yield Task("gemm", gemm_cost(*product[:4]), names, names[2:], line, operations=checked)
            case _:
                name = getattr(statement, "name", None)
                what = f"T.{name}" if name else f"a further {type(statement).__name__.lower()} statement"
                raise NotCovered(f"The kernel has {what}", statement.line)


def _allocation(buffer: Buffer, tile: OnChipTile, kernel: Kernel) -> Allocation:
    given = kernel.annotations.get("annotate_buffer_versions", {}).get(buffer)
    count = given[0] if isinstance(given, tuple | list) and given else given  # a count, a mode, or both
    if not isinstance(count, int | str | None) or (isinstance(count, int) and count < 1):
        raise NotCovered(f"The versions of {buffer.name} are not a positive constant", buffer.line)
    size_bytes = stored_bytes(tile.storage, tile.shape, tile.dtype)
    return Allocation(buffer.name, tile.storage, size_bytes, count if isinstance(count, int) else None, buffer.line)


def allocations_of(kernel: Kernel) -> Iterator[Allocation]:
    """Every buffer on the chip whose size is known, whatever the kernel does with it."""
    for buffer in kernel.buffers:
        storage, sides = STORAGES.get(buffer.scope, "GM"), [side for side in buffer.shape if isinstance(side, int)]
        if storage != "GM" and not buffer.base and len(sides) == len(buffer.shape):
            *stacked, rows, columns = 1, 1, *sides
            with suppress(NotCovered, InputError):
                matrix = _allocation(buffer, OnChipTile(storage, (rows, columns), get_dtype(buffer.dtype)), kernel)
                yield matrix._replace(size_bytes=prod(stacked) * matrix.size_bytes)


def _require_a_known_family(program: Program, outline: Outline) -> None:
    """In any other flow of data, the compiler finds dependencies that the model has no rule for."""
    line, pipes = outline.loop.line, [task.cost.pipe for task in program.loop]
    loaded_to_ub = {task.cost.uses_vector_port for task in program.loop if task.cost.pipe == "MTE2"}
    is_gemm = set(pipes) <= _CUBE_PIPES and pipes.count("Cube") == 1 and True not in loaded_to_ub
    if not is_gemm and not (pipes and set(pipes) <= _VECTOR_PIPES and False not in loaded_to_ub):
        raise NotCovered("The loop is neither loads and one T.gemm, nor work for the vector cores alone", line)
    if len(pipes) > _MOST_TASKS:
        raise NotCovered(f"The loop has {len(pipes)} tasks, so the compiler's solver may miss the least II", line)
    if any(task.cost.pipe in ("Cube", "MTE1") for task in program.epilogue):
        raise NotCovered("The Cube has more work after the loop", line)
    refilled, used_later = refilled_by(program.loop), program.buffers_of(program.epilogue)
    for buffer in program.buffers_of(program.loop):
        if buffer.storage != "L0C" and (buffer.name not in refilled or buffer in used_later):
            raise NotCovered(f"{buffer.name} keeps its contents beyond one step of the loop", buffer.line or line)
    if program.repeats and any(isinstance(gemm, Gemm) and gemm.clear_accum is True for gemm in outline.body):
        raise NotCovered("T.gemm clears its accumulator at every step", line)
    copies = [statement for statement in outline.body if isinstance(statement, Copy)]
    read = {copy.source.buffer.storage for copy in copies}
    for copy in copies:
        if (tensor := copy.destination.buffer).scope == GLOBAL and tensor.storage in read:
            raise NotCovered(f"The loop both reads and writes {tensor.name}", copy.line)


def program_of(kernel: Kernel, version: Version) -> Program:
    """Raises `NotCovered` for a kernel that is outside the model's two families."""
    outline = outline_of(kernel)
    loop, epilogue = (list(_tasks(part, outline.hf32, version)) for part in (outline.body, outline.epilogue))
    used = {name for task in (*loop, *epilogue) for name in task.reads + task.writes}
    buffers = [buffer for buffer in kernel.buffers if buffer.name in used]
    if len(buffers) != len(used):
        raise NotCovered("Two buffers have the same name")
    program = Program(
        title=f"The loop at line {outline.loop.line}",
        allocations=[_allocation(buffer, on_chip(buffer.whole, buffer.line), kernel) for buffer in buffers],
        loop=loop,
        num_stages=outline.loop.stages,
        epilogue=epilogue,
        product=next((_product(gemm, outline.hf32) for gemm in outline.body if isinstance(gemm, Gemm)), None),
        persistent=outline.persistent,
        repeats=outline.loop.extent != 1,
    )
    _require_a_known_family(program, outline)
    return program
