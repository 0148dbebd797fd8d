"""A thread's registers: those that its live fragments must have, and an estimate of what ptxas gives it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.core.sizes import ceil_div
from tilemodel.hardware.targets import MAX_REGISTERS_PER_THREAD, REGISTER_BITS, VECTOR_BYTES, WARP_THREADS
from tilemodel.ir.buffers import FRAGMENT, GLOBAL, REDUCER, Buffer, product
from tilemodel.ir.statements import Copy, Fill, Gemm, Loop, Reduce, Statement, While
from tilemodel.models.gemm.plan import GemmPlan
from tilemodel.models.gemm.rules import K_BITS
from tilemodel.models.occupancy import most_registers

LEAST_OTHER_REGISTERS = 8  # even the leanest loop needs a few for addresses and counters
# Fitted to what ptxas reports: see book/reference/kernel.md.
_OTHER_REGISTERS = 24
REGISTERS_PER_LOAD = 3  # a pointer, and a place in shared memory
_OPERAND_STEPS = 3  # of mma's steps along K, whose operands ptxas keeps loaded at once


class Registers(NamedTuple):
    """Of one computing thread. `live` is what its fragments hold at the fullest point, which is at `line`."""

    live: int
    line: int
    names: Sequence[str]
    least: int  # what the launch must allot to each thread
    estimate: int  # what it probably does
    spilled: float


@dataclass(slots=True)
class _Lifetime:
    """One value of a fragment. A constant needs no register until something else touches it, so `first` may wait."""

    buffer: Buffer
    threads: range
    written: int
    first: int | None
    last: int = 0
    last_loop: Statement | None = None  # it is read in every iteration of this one


def operand_registers(plan: GemmPlan) -> float:
    """What mma needs for the part of A and B that it loads from shared memory. The others read them in place."""
    gemm = plan.request
    if plan.selected != "mma" or plan.warp_partition is None:
        return 0
    rows, columns = gemm.m / plan.warp_partition[0], gemm.n / plan.warp_partition[1]
    side = rows * (gemm.a_scope == "shared") + columns * (gemm.b_scope == "shared")
    return side * min(gemm.k * gemm.a_dtype.bits, _OPERAND_STEPS * K_BITS) / REGISTER_BITS / WARP_THREADS


def wanted_registers(live: float, operands: float, loads: float) -> float:
    """What ptxas takes when nothing limits it. `loads` are a thread's own from global memory, in one iteration."""
    return _OTHER_REGISTERS + live + operands + REGISTERS_PER_LOAD * loads


def spilled_registers(live: float, operands: float, limit: int) -> float:
    """Short of registers, ptxas first gives up loading ahead and keeping addresses."""
    return max(_OTHER_REGISTERS + live + operands / _OPERAND_STEPS - limit, 0)


def count_registers(lowered: LoweredKernel) -> Registers:
    """Element-wise work can stream through a few registers. Fragments are whole at a GEMM, a reduction or a loop."""
    places: dict[Statement, range] = {}
    lifetimes = _lifetimes(lowered, places)
    limit = lowered.register_limit or MAX_REGISTERS_PER_THREAD
    sizes = {each.buffer: _size(each, lowered) for each in lifetimes}
    spans = [
        (each, each.first, max(each.last, places[each.last_loop][-1] if each.last_loop else 0))
        for each in lifetimes
        if each.first is not None
    ]
    live, line, names, wanted, spilled = 0, 0, [], 0.0, 0.0
    loads = _loads(lowered)
    for statement, place in places.items():
        kind, now, thread = type(statement), place[-1], lowered.threads[statement][-1]
        if kind not in (Gemm, Reduce, Loop, While):
            continue
        until = now + (kind is Reduce)  # a source that nothing else reads is used up as it comes
        held = [each.buffer for each, first, last in spans if first <= now and until <= last and thread in each.threads]
        here = sum(sizes[buffer] for buffer in dict.fromkeys(held))
        plan = lowered.gemms.get(statement) if type(statement) is Gemm else None
        operands = operand_registers(plan) if plan else 0
        if here > live:
            live, line, names = here, statement.line, [buffer.name for buffer in dict.fromkeys(held)]
        if kind is not Reduce:
            wanted = max(wanted, wanted_registers(here, operands, loads))
        spilled = max(spilled, spilled_registers(here, operands, limit))
    wanted = max(wanted, _OTHER_REGISTERS / 2 + max((live, *sizes.values())))  # code with no loop keeps less
    at_launch = min(most_registers(lowered.target, lowered.launch_threads), limit)
    if lowered.trades_registers:  # ptxas then reports all that the launch may have
        return Registers(live, line, names, at_launch, at_launch, spilled)
    least = min(live + LEAST_OTHER_REGISTERS, at_launch)
    return Registers(live, line, names, least, min(round(wanted), at_launch), spilled)


def _lifetimes(lowered: LoweredKernel, places: dict[Statement, range]) -> list[_Lifetime]:
    """Fills `places` with each statement's ticks of a clock. A loop's last tick is its jump back."""
    found: list[_Lifetime] = []
    current: dict[Buffer, _Lifetime] = {}
    clock = count()

    def visit(body: Iterable[Statement], loops: tuple[tuple[Statement, int], ...]) -> None:
        for statement in body:
            now, threads = next(clock), lowered.threads[statement]
            reads, writes = statement.accesses()
            for region in reads:
                if value := current.get(region.buffer.storage):
                    loop, start = next((each for each in loops if each[1] > value.written), (None, now))
                    value.first = start if value.first is None else value.first
                    value.last, value.last_loop, value.threads = now, loop or value.last_loop, threads
            for region in writes:
                buffer = region.buffer.storage
                if buffer.scope in (FRAGMENT, REDUCER) and all(read.buffer.storage is not buffer for read in reads):
                    current[buffer] = _Lifetime(buffer, threads, now, None if type(statement) is Fill else now, now)
                    found.append(current[buffer])
            for inner in statement.bodies:
                visit(inner, (*loops, (statement, now)) if type(statement) in (Loop, While) else loops)
            places[statement] = range(now, (next(clock) if statement.bodies else now) + 1)

    visit(lowered.kernel.body, ())
    return found


def _size(value: _Lifetime, lowered: LoweredKernel) -> int:
    layout, buffer = lowered.layout_of(value.buffer), value.buffer
    if layout and layout.threads:
        return ceil_div(layout.size * buffer.bits, REGISTER_BITS)
    return _even_share(buffer, value.threads)


def _even_share(buffer: Buffer, threads: range) -> int:
    return ceil_div((buffer.size_bytes or 0) * 8, REGISTER_BITS * len(threads))


def accumulator_registers(lowered: LoweredKernel) -> int:
    """Warp groups that run different GEMMs each hold only their own, so the fullest thread counts."""
    gemms = (gemm for gemm, plan in lowered.gemms.items() if gemm.c.buffer.scope == FRAGMENT and not plan.refusal)
    holders = {gemm.c.buffer.storage: lowered.threads[gemm] for gemm in gemms}
    shares = [(threads, _even_share(buffer, threads)) for buffer, threads in holders.items()]
    return max((sum(size for threads, size in shares if own.start in threads) for own, _ in shares), default=0)


def _loads(lowered: LoweredKernel) -> float:
    """How many vectors each thread copies from global to shared memory."""
    total = 0.0
    for copy, transfer in lowered.transfers.items():
        if type(copy) is Copy and copy.source.buffer.scope == GLOBAL and transfer.instruction in ("Normal", "CPAsync"):
            elements = product(copy.destination.extents)
            if isinstance(elements, int) and copy.destination.buffer.is_shared:
                total += elements * copy.source.buffer.bits / 8 / VECTOR_BYTES / len(lowered.threads[copy])
    return total
