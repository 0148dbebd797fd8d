"""How a lowered kernel meets memory: for each load and store, one warp's request and what it costs.

This decides nothing, so it is no pass. It runs only when it is asked.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from math import prod
from typing import NamedTuple

from tilemodel.backends.cuda.accesses.partition import as_loop, sizes_of
from tilemodel.backends.cuda.accesses.sites import Kind, Site, own_sites, sites_in, touches_memory
from tilemodel.backends.cuda.accesses.warp import Condition, Lanes, Warp
from tilemodel.backends.cuda.accesses.widths import (
    SCALAR,
    Limit,
    Plan,
    Width,
    bounds_checks,
    is_laid_out,
    plan_loop,
    site_widths,
)
from tilemodel.backends.cuda.loop_vectorize import flat_offset
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.backends.cuda.pipeline_planning import loaded_element
from tilemodel.core.sizes import ceil_div
from tilemodel.hardware.targets import MAX_THREADS_PER_BLOCK, WARP_THREADS
from tilemodel.ir.arithmetic import substitute
from tilemodel.ir.buffers import GLOBAL, Buffer, Load
from tilemodel.ir.expressions import Index, Var
from tilemodel.ir.layout import Layout
from tilemodel.ir.rewriting import exchanged, structure
from tilemodel.ir.statements import Atomic, Copy, Fill, If, Loop, Parallel, Statement, Store, walk
from tilemodel.ir.tree import Guard, Node, is_atomic, is_vectorized
from tilemodel.models.accesses import rules

_BY_THREADS = ("Normal", "CPAsync")
_CONFIGS = ("tirx.disable_vectorize", "tl.disable_vectorize_256", "tl.disable_safe_memory_legalize")
_MOST_KNOWN = 2048
_MOST_REPEATS = 8
_MATRIX_ROW_BYTES = 16  # ldmatrix and stmatrix take the address of one such row from each lane


class Cost(NamedTuple):
    """Of one request. `addresses` pairs each active lane with its first byte in the buffer."""

    addresses: tuple[tuple[int, int], ...]
    units: int  # sectors of global memory, or wavefronts of shared
    fewest_units: int
    lines: int  # of global memory


@dataclass(frozen=True, slots=True, eq=False)
class Request:
    """What the first warp to make a load or store asks for. It stands for all `count` of a block's requests."""

    statement: Statement  # the loop or tile operation, or else the statement itself
    line: int
    element: Load
    kind: Kind
    instruction: str  # Normal, CPAsync, LDSM, STSM or Atomic
    vector_bytes: int
    limit: Limit
    lane: Var | None  # the variable of the loop that a vector runs along
    cost: Cost
    count: float  # each time that the block runs the statement
    is_exact: bool  # or else the cost rests on a guess: a loaded index, a size at run time, a layout
    is_reached: bool  # in block 0, on the first trip of every loop

    @property
    def buffer(self) -> Buffer:
        return self.element.buffer


class _Context(NamedTuple):
    """What lies around a statement."""

    conditions: tuple[Condition, ...] = ()
    starts: Mapping[Var, object] = {}  # of the loops
    values: Mapping[Var, Index] = {}  # of their variables, in a repeat that a pass has made


_known: dict[Hashable, tuple[list[Var | Buffer], list[Request]]] = {}


def requests_of(statement: Statement, lowered: LoweredKernel) -> list[Request]:
    """Those of a whole parallel or vectorised loop or tile operation; of anything else, those of its first line.

    TMA, and a GEMM's reading of its operands, make none. The configurations of a sweep have most of their
    statements in common, so an answer is kept for any other statement of the same structure.
    """
    names: dict[Var | Buffer, int] = {}
    shape = structure(statement if is_whole_loop(statement) or not statement.bodies else statement.values(), names)
    key = shape, _setting(statement, [name for name in names if type(name) is Buffer], lowered)
    if (answer := _known.get(key)) is None:
        if len(_known) >= _MOST_KNOWN:
            _known.clear()
        answer = _known[key] = list(names), _requests(statement, lowered, _Context())
    earlier, requests = answer
    swaps = dict(zip(earlier, names, strict=True))
    return [
        replace(
            request,
            statement=statement,
            element=exchanged(request.element, swaps),
            limit=Limit(request.limit.reason, exchanged(request.limit.subject, swaps)),
            lane=exchanged(request.lane, swaps),
        )
        for request in requests
    ]


def _setting(statement: Statement, buffers: Sequence[Buffer], lowered: LoweredKernel) -> Hashable:
    """All that a statement's requests depend on, besides the statement."""
    return (
        lowered.target.name,
        lowered.kernel.thread_extents,
        lowered.threads[statement],
        lowered.producer.threads,
        lowered.fragments.loops.get(statement, ()),
        *[lowered.layout_of(buffer) for buffer in buffers if buffer.scope != GLOBAL],
        *map(lowered.instruction, _covered(statement)),
        *map(lowered.config, _CONFIGS),
    )


def all_requests(lowered: LoweredKernel) -> list[Request]:
    """In program order. Where pipelining or unrolling repeats a thread's own loads, the first few repeats are there."""
    found: list[Request] = []
    repeats: Counter[Statement] = Counter()
    for statement, context in _visit(lowered.body, _Context()):
        is_normal = lowered.instruction(statement) == "Normal"
        if statement in lowered.threads and repeats[statement] < (_MOST_REPEATS if is_normal else 1):
            around = context if is_normal else context._replace(values={})
            requests = _requests(statement, lowered, around) if any(around) else requests_of(statement, lowered)
            may_differ = any(not request.is_reached or not request.buffer.is_shared for request in requests)
            repeats[statement] += 1 if may_differ else _MOST_REPEATS
            found += requests
    return found


def is_whole_loop(statement: Statement) -> bool:
    return type(statement) is Parallel or is_vectorized(statement)


def _covered(statement: Statement) -> list[Statement]:
    """The statements whose requests count as those of `statement`."""
    return walk([statement]) if is_whole_loop(statement) else [statement]


def _visit(nodes: Sequence[Node], outer: _Context) -> Iterator[tuple[Statement, _Context]]:
    for node in nodes:
        statement = node.statement
        own = {name: substitute(value, outer.values) for name, value in node.values.items()}
        context = outer._replace(values={**outer.values, **own}) if own else outer
        yield statement, context
        if is_whole_loop(statement) or not node.below:
            continue
        values = context.values
        starts = {**outer.starts, statement.variable: statement.start} if type(statement) is Loop else outer.starts
        for body, outcome in ((node.body, True), (node.orelse, False)):
            tests = [(substitute(statement.condition, values), outcome)] if isinstance(statement, If | Guard) else []
            yield from _visit(body, _Context((*outer.conditions, *tests), starts, values))


def _requests(statement: Statement, lowered: LoweredKernel, context: _Context) -> list[Request]:
    if not any(map(touches_memory, _covered(statement))):
        return []
    if not isinstance(statement, Parallel | Loop | Copy | Fill | Atomic) or not is_a_loop(statement, lowered):
        found = [_request(site, SCALAR, statement, None, lowered, context) for site in own_sites(statement)]
        if type(statement) is Copy and lowered.instruction(statement) in ("LDSM", "STSM"):
            found.append(_matrix_request(statement, lowered))
        return found
    loop = as_loop(statement)
    if not (sites := list(sites_in(loop.body))):
        return []
    plan = plan_loop(statement, loop, lowered, context.values)
    widths = site_widths(sites, plan, is_vectorized=type(statement) is Loop)
    return [
        _request(site._replace(choices=()) if is_lifted else site, width, statement, plan, lowered, context)
        for site, (width, is_lifted) in zip(sites, widths, strict=True)
    ]


def is_a_loop(statement: Statement, lowered: LoweredKernel) -> bool:
    """Whether the threads run it as a loop that can be vectorised."""
    if type(statement) is Loop:
        return is_vectorized(statement)
    is_im2col = type(statement) is Copy and statement.kind == "im2col"
    return lowered.instruction(statement) in _BY_THREADS and not is_im2col and not is_bulk_clear(statement, lowered)


def is_bulk_clear(statement: Statement, lowered: LoweredKernel) -> bool:
    """From sm_100 on, one thread zeroes a whole shared buffer with one instruction (src/cuda/op/fill.cc)."""
    if type(statement) is not Fill or not lowered.target.has_bulk_clear or statement.value != 0:
        return False
    tile = statement.destination.buffer
    return tile.is_shared and statement.destination.is_whole and tile.bits >= 8 and (tile.size_bytes or 1) % 8 == 0


def _request(
    site: Site, width: Width, statement: Statement, plan: Plan | None, lowered: LoweredKernel, context: _Context
) -> Request:
    buffer, threads = site.element.buffer, lowered.threads[statement]
    tests = [*site.conditions, *site.choices, *bounds_checks(site.element)]
    element = flat_offset(buffer, site.element.indices)
    if values := context.values:
        element, tests = substitute(element, values), [(substitute(test, values), holds) for test, holds in tests]
    bound = {**context.starts, **{loop.variable: loop.start for loop in site.loops}}
    guards = plan.guards if plan else ()
    reached = _first_warp([*context.conditions, *guards, *tests], threads, plan, lowered, bound)
    warp, lanes = reached or _first_warp(guards, threads, plan, lowered, bound) or (Warp(1, {}, {}), [0])

    elements, vector_bytes = warp.evaluate(element), ceil_div(width.elements * buffer.bits, 8)
    tile = lowered.layout_of(buffer) if buffer.is_shared else None
    cost = _cost(tuple((lane, elements[lane]) for lane in lanes), buffer.bits, vector_bytes, tile, buffer.is_shared)
    is_exact = not warp.has_guessed and is_laid_out(buffer, lowered) and (not plan or plan.is_exact)

    block = len(threads) * prod(lowered.kernel.thread_extents[1:])
    warps, steps = plan.warps_and_steps(block) if plan else (ceil_div(block, WARP_THREADS), 1)
    at_once = plan.width.elements if plan and width.limit.reason == "broadcast" else width.elements
    around = [*(plan.partition.loop.variables if plan else ()), *(loop.variable for loop in site.loops)]
    return Request(
        statement,
        site.statement.line,
        site.element,
        site.kind,
        _instruction(site, statement, lowered),
        vector_bytes,
        width.limit,
        around[-1] if around else None,
        cost,
        count=warps * steps * prod(sizes_of([loop.extent for loop in site.loops])) / at_once,
        is_exact=is_exact,
        is_reached=reached is not None,
    )


def _instruction(site: Site, statement: Statement, lowered: LoweredKernel) -> str:
    if site.kind == "store" and is_atomic(site.statement):
        return "Atomic"
    if type(store := site.statement) is Store and "CPAsync" in map(lowered.instruction, (store, statement)):
        is_moved = site.kind == "store" or site.element == loaded_element(store.value)
        return "CPAsync" if is_moved else "Normal"  # a load in an index or a condition
    return "Normal"


def _first_warp(
    conditions: Sequence[Condition],
    threads: range,
    plan: Plan | None,
    lowered: LoweredKernel,
    bound: Mapping[Var, object],
) -> tuple[Warp, list[int]] | None:
    """The first warp in which any lane meets `conditions`, and those lanes."""
    x, y, z = lowered.kernel.thread_extents
    start = max(threads.start - lowered.producer.threads, 0)  # as the author numbers them
    if plan:
        bound = {**bound, **{variable: plan.partition.values[variable] for variable in plan.partition.loop.variables}}
    for first in range(0, min(len(threads), MAX_THREADS_PER_BLOCK), WARP_THREADS):
        numbers = range(first, min(first + WARP_THREADS, len(threads) * y * z))
        places = [n % len(threads) for n in numbers]
        indices = [start + place for place in places], [n // x % y for n in numbers], [n // (x * y) for n in numbers]
        given: dict[Var, Lanes] = dict(zip(lowered.kernel.thread_variables, indices, strict=False))
        if plan and plan.is_shared_out:
            given[plan.partition.thread] = places
        warp = Warp(len(numbers), given, bound)
        if lanes := warp.active(conditions):
            return warp, lanes
    return None


def _matrix_request(copy: Copy, lowered: LoweredKernel) -> Request:
    """Four 8x8 matrices, two by two. Each eight lanes give the rows of one."""
    region, instruction = copy.source if copy.source.buffer.is_shared else copy.destination, lowered.instruction(copy)
    buffer, tile = region.buffer, lowered.layout_of(region.buffer)
    *outer, _ = (stride for stride, n in zip(buffer.element_strides, region.extents, strict=True) if n != 1)
    (pitch,), row_elements = sizes_of(outer[-1:]), 8 * _MATRIX_ROW_BYTES // buffer.bits
    elements = tuple((lane, lane % 16 * pitch + lane // 16 * row_elements) for lane in range(WARP_THREADS))
    return Request(
        copy,
        copy.line,
        Load(buffer, region.starts),
        "load" if region is copy.source else "store",
        instruction,
        _MATRIX_ROW_BYTES,
        Limit("widest"),
        None,
        _cost(elements, buffer.bits, _MATRIX_ROW_BYTES, tile, True),
        count=prod(sizes_of(region.extents)) / (row_elements * WARP_THREADS),
        is_exact=is_laid_out(buffer, lowered),
        is_reached=True,
    )


@lru_cache(maxsize=4096)
def _cost(
    elements: tuple[tuple[int, int], ...], bits: int, vector_bytes: int, tile: Layout | None, is_shared: bool
) -> Cost:
    if tile and tile.offset is not None:
        elements = tuple((lane, tile.offset_of(element) or 0) for lane, element in elements)
    addresses = {lane: element * bits // 8 for lane, element in elements}
    pairs, request = tuple(addresses.items()), (addresses, vector_bytes)
    if is_shared:
        return Cost(pairs, rules.wavefronts(*request), rules.fewest_wavefronts(*request), 0)
    lines = len(rules.units_touched(*request, rules.LINE_BYTES))
    return Cost(pairs, rules.sectors(*request), rules.fewest_sectors(*request), lines)
