"""The work of a lowered kernel, as the speed model takes it. This decides nothing, so it is no pass."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.backends.cuda.registers import Registers, accumulator_registers
from tilemodel.backends.cuda.work.demands import DemandCounter
from tilemodel.backends.cuda.work.streams import streams_of
from tilemodel.backends.cuda.work.trips import Sampler
from tilemodel.core.sizes import ceil_div
from tilemodel.hardware.targets import WARP_GROUP_THREADS, WARP_THREADS
from tilemodel.ir.statements import Block, Call, Copy, If, Loop, Parallel, While
from tilemodel.ir.tree import Node, build, descend, is_vectorized, storages_of
from tilemodel.models.speed.work import Demand, Peaks, Step, Work, block_order, dram_bytes, schedule, total

_LOADS_IN_FLIGHT = 4  # nvcc unrolls a thread's own loop, and issues this many of its loads together

Trips = tuple[float, float]  # the mean over the blocks, and the most


class Task(NamedTuple):
    """A statement, and how often it runs in one step."""

    node: Node
    runs: float


class CountedWork(NamedTuple):
    work: Work
    by_line: Sequence[tuple[int, Step]]  # each statement's line, and its own part of its step
    assumptions: Sequence[str]


def count_work(lowered: LoweredKernel, registers: Registers, peaks: Peaks) -> CountedWork:
    """Loops of equal trip counts make one step, since a producer's loop and its consumer's run side by side."""
    kernel, sampler = lowered.kernel, Sampler()
    counter = DemandCounter(lowered, peaks, sampler)
    tasks: dict[Trips, list[Task]] = defaultdict(list)
    nodes = build(kernel.body)
    for trips, task in _tasks(nodes, sampler, (1, 1), 1, is_pipelined=False):
        tasks[trips].append(task)
    steps, by_line = [], []
    for trips, group in tasks.items():
        demands = [counter.demand(task.node).times(task.runs) for task in group]
        step = _step(group, demands, trips, lowered)
        is_fullest = trips == max(tasks)  # what spills is taken to be needed in the hottest loop
        steps.append(step._replace(spilled_registers=registers.spilled * is_fullest))
        by_line += [(task.node.line, Step(demand, *trips)) for task, demand in zip(group, demands, strict=True)]

    grid = [sampler.size(extent) for extent in kernel.grid]
    panel, order = kernel.annotations.get("use_swizzle", (0, "row"))
    streams = streams_of(nodes, kernel.block_variables, grid, sampler)
    moved_bytes = dram_bytes(streams, block_order(grid, sampler.size(panel) * bool(panel), int(order == "row")), peaks)
    computing = {thread for gemm in lowered.gemms for thread in lowered.threads[gemm][::WARP_THREADS]}
    warps = len(computing) if _has_roles(lowered) else ceil_div(kernel.threads, WARP_THREADS)
    has_barriers = any(step.demand.barriers for step in steps if step.trips > 1)
    is_free = (lowered.producer.threads or _has_roles(lowered)) and not has_barriers
    work = Work(
        steps,
        *schedule(prod(grid), lowered.launch_threads, lowered.placement.total_bytes, registers.estimate, peaks),
        warps,
        max(warps * WARP_THREADS / WARP_GROUP_THREADS, 1) if is_free else 1,
        accumulator_registers(lowered),
        moved_bytes / peaks.dram_bytes_per_ns,
    )
    return CountedWork(work, by_line, list(sampler.assumptions))


def _has_roles(lowered: LoweredKernel) -> bool:
    """Whether the author has given the GEMMs to some of the threads only."""
    return any(len(lowered.threads[gemm]) < lowered.kernel.thread_extents[0] for gemm in lowered.gemms)


def _tasks(
    nodes: Sequence[Node], sampler: Sampler, trips: Trips, runs: float, is_pipelined: bool
) -> Iterator[tuple[Trips, Task]]:
    """A loop makes a step of its own, unless it is unrolled or lies inside a pipelined one."""
    for node in nodes:
        statement = node.statement
        if type(statement) is If:
            for body, chance in zip((node.body, node.orelse), sampler.chances(statement), strict=True):
                yield from _tasks(body if chance else (), sampler, trips, runs * chance, is_pipelined)
        elif type(statement) is Loop and not is_vectorized(statement):
            mean, most = sampler.trips(statement)
            if is_pipelined or statement.kind == "unroll":
                yield from _tasks(node.body, sampler, trips, runs * mean, is_pipelined)
            elif mean:
                nested = trips[0] * runs * mean, trips[1] * runs * most
                yield from _tasks(node.body, sampler, nested, 1, statement.kind == "pipelined")
        elif type(statement) in (While, Block):
            if type(statement) is While:
                sampler.assume(f"The while loop at line {statement.line} is taken to run once in each block.")
            yield from _tasks(node.body, sampler, trips, runs, is_pipelined)
        else:
            yield trips, Task(node, runs)


def _step(tasks: Sequence[Task], demands: Sequence[Demand], trips: Trips, lowered: LoweredKernel) -> Step:
    """Add what the order of the statements costs: waits for loads, and the barriers around what threads exchange.

    Loads that are first needed by one statement share a wait, and their barriers.
    """
    waits: dict[int | None, float] = {}
    barriers: dict[int, float] = {}
    ahead, is_loop = [], trips[0] > 1
    step_ns = sum(demand.compute_ns for demand in demands) or 1
    for place, ((node, runs), demand) in enumerate(zip(tasks, demands, strict=True)):
        statement, is_filling = node.statement, any(region.buffer.is_shared for region in node.writes)
        if type(statement) is Call and statement.name == "sync_threads":
            barriers[place] = runs
        if not (is_filling or demand.loaded_bytes):
            continue
        readers = _readers(node, tasks)
        first = next((at for at in readers if at > place), place)
        is_apart = any(lowered.threads[tasks[at].node.statement] != lowered.threads[statement] for at in readers)
        if is_filling and readers and not is_apart and not lowered.instruction(statement).startswith("Bulk"):
            barriers[first] = runs * (1 + is_loop)  # in a loop, also before it is written again
        if not demand.loaded_bytes:
            continue
        if is_filling and (_is_asynchronous(node, lowered) or is_apart) and is_loop:
            holders = demands[readers[0] : readers[-1] + 1] if readers else demands
            ahead.append((_versions(node, lowered), sum(each.compute_ns for each in holders) / step_ns))
        elif is_filling or type(statement) is Copy:
            waits[first] = runs
        else:
            waits[None] = min(runs, 1) / (_LOADS_IN_FLIGHT if is_loop and type(statement) is not Parallel else 1)
    order = Demand(waits=sum(waits.values()), barriers=sum(barriers.values()))
    versions, held = min(ahead, key=lambda load: load[0] - load[1], default=(0, 1))
    return Step(total([*demands, order]), *trips, versions, held)


def _readers(writer: Node, tasks: Sequence[Task]) -> list[int]:
    written = storages_of(writer.writes)
    return [at for at, (node, _) in enumerate(tasks) if node is not writer and written & storages_of(node.reads)]


def _is_asynchronous(node: Node, lowered: LoweredKernel) -> bool:
    if type(node.statement) is Copy and node.statement.kind in ("async_copy", "tma_copy"):
        return True
    return any(
        each.statement in lowered.pipelines and lowered.instruction(each.statement) != "Normal"
        for each in descend([node])
    )


def _versions(node: Node, lowered: LoweredKernel) -> float:
    """Those that the compiler adds, times those along an axis of the author's."""
    tile = next(region for region in node.writes if region.buffer.is_shared)
    is_slot = type(node.statement) is Copy and tile.extents[0] == 1 and not isinstance(tile.starts[0], int)
    slots = tile.buffer.shape[0] if is_slot else 1
    return lowered.versions.get(tile.buffer.storage, 1) * (slots if isinstance(slots, int) else 1)
