"""What bounds a loop on an Ascend 950: what each task costs its pipe, and what that leaves of the loop's II.

The initiation interval (II) is the cycles from one iteration to the next. It is at least the highest of the `floors`,
and more if a task must wait for a free version of a buffer; solver.py searches for the least II that meets the `waits`.

The constants are TileLang's (src/ascend/transform/estimate_latency.h) and so are the rules (estimate_latency.cc).
They are the scheduler's estimates, not measured cycles.
"""

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import prod
from typing import NamedTuple

from tilemodel.core.sizes import ceil_div, round_up
from tilemodel.hardware import DType
from tilemodel.hardware.versions import Version
from tilemodel.models.ascend.program import FRACTAL_ROW_BITS, FRACTAL_ROWS, Cost, Program, Task, refilled_by
from tilemodel.models.footprint.rules import version_bytes

VECTOR_CORES = 2  # per Cube; they share one connection to global memory
TRANSACTION_BYTES = 128
UB_ROW_ALIGNMENT_BYTES = 32  # of the rows that FixPipe writes
VECTOR_BYTES_PER_CYCLE = 256
VECTOR_OPS_PER_CYCLE = {
    **dict.fromkeys(("add", "sub", "mul", "min_max", "cmp", "logic"), 51),
    **dict.fromkeys(("div", "mod"), 13),
    "special_func": 8,  # never applied: the pass looks for "exp", and the operator is called "tirx.exp"
}


class CubeRate(NamedTuple):
    ops_per_cycle: int  # a multiply-add counts as two
    k_group: int  # K is charged in whole groups
    overhead_cycles: int


CUBE_RATES = {
    "bfloat16": CubeRate(8192, 16, 8),
    "float16": CubeRate(8192, 16, 8),
    "float32": CubeRate(512, 1, 67),
    "hf32": CubeRate(4096, 8, 67),
    "float8_e4m3fn": CubeRate(16384, 32, 8),
    "float8_e4m3": CubeRate(16384, 32, 8),
    "float8_e5m2": CubeRate(16384, 32, 8),
    # These two have no rate of their own, and are charged the fallback.
    "int8": CubeRate(8192, 32, 8),
    "float4_e2m1fn": CubeRate(8192, 64, 8),
}
VECTOR_DTYPES = ("float32", "float16", "bfloat16", "int32")


class Path(NamedTuple):
    """A copy of b bytes has latency `overhead + b / rate` and II `max(least_ii, issue + b / rate)`."""

    pipe: str
    overhead_cycles: int
    bytes_per_cycle: int
    issue_cycles: int = 0
    least_ii_cycles: int = 1


PATHS = {
    ("GM", "L1"): Path("MTE2", 190, 100, least_ii_cycles=64),
    ("L1", "L0A"): Path("MTE1", 5, 256, issue_cycles=3),
    ("L1", "L0B"): Path("MTE1", 5, 256, issue_cycles=3),
    ("L0C", "GM"): Path("FixPipe", 200, 128, issue_cycles=2),
    ("L0C", "UB"): Path("FixPipe", 58, 128, issue_cycles=2),
    ("GM", "UB"): Path("MTE2", 90, 100, least_ii_cycles=13),
    ("UB", "GM"): Path("MTE3", 180, 115, least_ii_cycles=10),
}
DUAL_PATH = Path("FixPipe", 55, 256, issue_cycles=2)  # L0C to the UBs of both vector cores at once


# What one task costs.


def stored_bytes(storage: str, shape: Sequence[int], dtype: DType) -> int:
    """The bytes of one version. The Cube's storages hold whole fractals; the UB holds tiles as they are."""
    if storage == "UB":
        return version_bytes(shape, dtype)
    rows, columns = shape
    fractal_columns = FRACTAL_ROWS if storage == "L0C" else FRACTAL_ROW_BITS // dtype.bits
    return dtype.bytes_for(round_up(rows, FRACTAL_ROWS) * round_up(columns, fractal_columns))


def charged_bytes(destination: str, shape: Sequence[int], dtype: DType, version: Version) -> int:
    """The bytes that a copy of a whole tile is charged for."""
    if version.charges_l0_padding and destination in ("L0A", "L0B"):
        return stored_bytes(destination, shape, dtype)
    return version_bytes(shape, dtype)


def _strided_path(route: tuple[str, str], row_bytes: int) -> Path:
    """Separate rows travel in whole transactions, so a short row wastes part of one. A length of 0 is unknown."""
    path, occupied = PATHS[route], round_up(row_bytes, TRANSACTION_BYTES)
    if route == ("GM", "UB"):
        rate = 50 if row_bytes < 128 else 100 if row_bytes >= 256 else min(100, 102 * row_bytes // occupied)
        return path._replace(overhead_cycles=75, bytes_per_cycle=rate if row_bytes else 48)
    if row_bytes < 128:
        return path._replace(overhead_cycles=440, bytes_per_cycle=40)
    rate = 115 if row_bytes >= 512 else 110 if row_bytes >= 256 else 86 * row_bytes // occupied
    return path._replace(bytes_per_cycle=rate)


def copy_cost(source: str, destination: str, size_bytes: int, strided_row_bytes: int | None = None) -> Cost:
    """One copy. `strided_row_bytes` is the length of a row when the rows do not follow one another in memory."""
    route = (source, destination)
    path = PATHS[route]
    uses_vector_port = route in (("GM", "UB"), ("UB", "GM"))
    if uses_vector_port:
        size_bytes *= VECTOR_CORES  # each core makes the same copy of its own tile
        if strided_row_bytes is not None:
            path = _strided_path(route, strided_row_bytes)
    transfer = ceil_div(size_bytes, path.bytes_per_cycle)
    ii = max(path.least_ii_cycles, path.issue_cycles + transfer)
    basis = f"{size_bytes:,} B at {path.bytes_per_cycle} B/cycle"
    return Cost(path.pipe, path.overhead_cycles + transfer, ii, basis, uses_vector_port)


def dual_copy_cost(half_bytes: int, row_bytes: int) -> Cost:
    """`T.dual_copy` out of L0C, which gives each vector core `half_bytes`, at most one row each per cycle."""
    size_bytes = VECTOR_CORES * half_bytes
    rate = min(DUAL_PATH.bytes_per_cycle, VECTOR_CORES * row_bytes)
    transfer = ceil_div(size_bytes, rate)
    ii = max(transfer, DUAL_PATH.issue_cycles + ceil_div(size_bytes, DUAL_PATH.bytes_per_cycle))
    caveats = ("ub-row-alignment",) if row_bytes % UB_ROW_ALIGNMENT_BYTES else ()
    basis = f"{size_bytes:,} B at {rate} B/cycle"
    return Cost(DUAL_PATH.pipe, DUAL_PATH.overhead_cycles + transfer, ii, basis, caveats=caveats)


def back_to_back(first: Cost, second: Cost) -> Cost:
    """Two statements on one pipe, as a single task. It has the caveats of the second."""
    return second._replace(
        latency_cycles=max(first.latency_cycles, first.ii_cycles + second.latency_cycles),
        ii_cycles=first.ii_cycles + second.ii_cycles,
        basis=f"{first.basis}, then {second.basis}",
    )


def gemm_cost(m: int, n: int, k: int, dtype: DType) -> Cost:
    rate = CUBE_RATES[dtype.name]
    ops = 2 * round_up(m, FRACTAL_ROWS) * round_up(n, FRACTAL_ROWS) * round_up(k, rate.k_group)
    ii = ceil_div(ops, rate.ops_per_cycle)
    return Cost("Cube", ii + rate.overhead_cycles, ii, f"{ops:,} ops at {rate.ops_per_cycle:,}/cycle")


def index_divisions(extents: Sequence[int]) -> int:
    """The divisions and remainders that each buffer access needs after the compiler has fused a `T.Parallel`.

    It fuses the axes into one when all are powers of two (AscendLayoutInference), and then recovers each index with
    a remainder and, unless it is the fastest-moving one, a division.
    """
    if len(extents) == 1 or any(extent & (extent - 1) for extent in extents):
        return 0
    return max(0, 2 * sum(extent > 1 for extent in extents) - 1)


def vector_cost(extents: Sequence[int], operations: Sequence[str], accesses: int, read_bytes: int) -> Cost:
    """A `T.Parallel` inside `T.SimtVF` whose body has these operations and touches buffers `accesses` times.

    An operation that has no rate, as every intrinsic call in effect has not, costs one cycle for the whole loop.
    """
    elements, divisions = prod(extents), accesses * index_divisions(extents)
    rates = [VECTOR_OPS_PER_CYCLE.get(operation, elements) for operation in (*operations, *["div"] * divisions)]
    arithmetic = sum(ceil_div(elements, rate) for rate in rates)
    reading = ceil_div(read_bytes, VECTOR_BYTES_PER_CYCLE)
    if reading > arithmetic:
        basis = f"{read_bytes:,} B at {VECTOR_BYTES_PER_CYCLE} B/cycle"
    else:
        basis = f"{elements:,} x ({len(operations)} op + {divisions} index div/mod)"
    cycles = max(1, arithmetic, reading)
    caveats = {"index-arithmetic": divisions, "intrinsic-uncosted": set(operations) - VECTOR_OPS_PER_CYCLE.keys()}
    return Cost("Vector", cycles, cycles, basis, caveats=tuple(code for code, applies in caveats.items() if applies))


# What the tasks of a loop make of its II.


class Floor(NamedTuple):
    """An II that no number of versions can get below."""

    kind: str  # "pipe" or "accumulator"
    name: str
    cycles: int
    tasks: tuple[Task, ...]


def floors(program: Program) -> Iterator[Floor]:
    """A pipe runs one task at a time, and a task that adds to its own last result must wait for that result."""
    queues: dict[str, list[Task]] = {}
    refilled = refilled_by(program.loop)
    for task in program.loop:
        queues.setdefault(task.cost.resource, []).append(task)
        for name in task.writes:
            if program.repeats and name not in refilled:
                yield Floor("accumulator", name, task.cost.latency_cycles, (task,))
    for pipe, tasks in queues.items():
        yield Floor("pipe", pipe, sum(task.cost.ii_cycles for task in tasks), tuple(tasks))


def highest_floor(program: Program) -> Floor:
    return max(floors(program), key=lambda floor: floor.cycles)


class Wait(NamedTuple):
    """Task `after`, `distance` iterations later, starts at least `cycles` after task `before`.

    If it waits for a free version of a `buffer`, the distance is instead that buffer's number of versions.
    """

    before: int
    after: int
    cycles: int
    distance: int = 0
    buffer: str = ""


def waits(program: Program) -> Iterator[Wait]:
    """A reader waits for the writer, and the writer may refill a version only when its readers are done."""
    for name in (buffer.name for buffer in program.buffers_of(program.loop)):
        users = [(index, task) for index, task in enumerate(program.loop) if name in task.reads + task.writes]
        for (i, first), (j, second) in combinations(users, 2):
            if name in first.writes + second.writes and not second.pads:
                yield Wait(i, j, first.cost.latency_cycles)
                if program.repeats:
                    yield Wait(j, i, second.cost.latency_cycles, buffer=name)
