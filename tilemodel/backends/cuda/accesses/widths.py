"""The width of each load and store of a loop. The compiler settles it in four steps, and each can only narrow it.

1. LayoutInference plans a width, and deals the iterations out in runs of that many, unless a fragment says how.
2. LowerTileOp vectorises the steps that one thread is left with.
3. DecoupleTypeCast gives each access of a lone statement with a cast a loop of its own.
4. LegalizeSafeMemoryAccess adds checks of bounds, and a statement whose check differs within a vector goes scalar.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from math import gcd, prod
from typing import Literal, NamedTuple

from tilemodel.backends.cuda.accesses.partition import Partition, by_rows, dealt, sizes_of, widest_global_bits
from tilemodel.backends.cuda.accesses.sites import Site
from tilemodel.backends.cuda.accesses.warp import Condition
from tilemodel.backends.cuda.loop_vectorize import (
    Limits,
    capped_width,
    consecutive_width,
    least_padded_width,
    steady_width,
)
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.ir.analysis import all_constant, greatest, variables
from tilemodel.ir.arithmetic import binary, substitute
from tilemodel.ir.buffers import FRAGMENT, GLOBAL, LOCAL, Load
from tilemodel.ir.expressions import Expr, Index, Var
from tilemodel.ir.statements import Loop, Parallel, Statement, walk

Reason = Literal[
    "widest", "scalar", "broadcast", "element", "condition", "call", "cast", "extent", "threads", "hint", "fragment",
    "bounds", "disabled",
]  # fmt: skip


class Limit(NamedTuple):
    """Why a vector is no wider. `subject` is the element that is in the way, or the name of the call."""

    reason: Reason
    subject: Load | str | None = None


class Width(NamedTuple):
    elements: int
    limit: Limit


class Plan(NamedTuple):
    """A loop after steps 1 and 2. `is_shared_out` is false if each thread runs all of it."""

    partition: Partition
    limits: Limits
    width: Width
    guards: tuple[Condition, ...]
    is_shared_out: bool
    is_exact: bool


def plan_loop(statement: Statement, loop: Parallel, lowered: LoweredKernel, outer: Mapping[Var, Index]) -> Plan:
    inside = [inner.accesses() for inner in walk(loop.body)]
    read, written = ({region.buffer for sides in inside for region in sides[side]} for side in (0, 1))
    scopes, sizes = {buffer.scope for buffer in read | written}, sizes_of(loop.extents)
    is_exact = all_constant(loop.extents) or len(sizes) == 1
    for buffer in read | written:
        if buffer.is_shared and ((tile := lowered.layout_of(buffer)) is None or tile.offset is None):
            is_exact = False
    if layout := lowered.fragments.loops.get(statement):
        partition = Partition(loop, layout, lowered, outer)
        limits = partition.limits()
        width = _width(limits)
        if width.elements == gcd(layout.thread[0][0] if layout.thread else 0, layout.size):  # all that lie together
            width = Width(width.elements, Limit("fragment"))
        writes_fragment = any(buffer.scope == FRAGMENT and not buffer.is_reducer for buffer in written)
        guards = [(binary("lt", partition.thread, layout.threads), True)]
        guards += [] if writes_fragment or layout.replicas == 1 else [partition.first_replica]
        return Plan(partition, limits, width, (*partition.guards, *guards), True, is_exact)

    iterations = prod(sizes)
    is_fused = all_constant(loop.extents) and FRAGMENT not in scopes and iterations.bit_count() == 1
    row = iterations if is_fused else sizes[-1] if all_constant(loop.extents[-1:]) else 1
    partition = Partition(loop, by_rows(iterations, row), lowered, outer)
    limits = partition.limits()
    planned = _width(limits)
    is_private = LOCAL in scopes if type(statement) is not Parallel else {b.scope for b in written} == {LOCAL}
    if type(statement) is Loop or (is_private and FRAGMENT not in scopes):
        return Plan(partition, limits, planned, (), False, is_exact)

    threads = len(lowered.threads[statement])
    if isinstance(asked := loop.options.get("coalesced_width"), int):
        run = Width(capped_width(planned.elements, max(asked, 1)), Limit("hint"))
    else:
        run = Width(
            least_padded_width(planned.elements, iterations * _serial_trips(loop.body), threads), Limit("threads")
        )
    partition = Partition(loop, dealt(iterations, run.elements, threads), lowered, outer)
    limits = partition.limits()
    width = _width(limits)
    if width.elements == run.elements:
        width = run if run.elements < planned.elements else planned
    is_exact &= statement not in lowered.fragments.loops
    return Plan(partition, limits, width, tuple(partition.guards), True, is_exact)


def _width(limits: Limits) -> Width:
    width, cause = limits.width(), limits.cause
    if width < limits.always:
        return Width(width, Limit("extent" if width == limits.extent else "cast"))
    if isinstance(cause, Load):
        return Width(width, Limit("fragment") if cause.buffer.scope == FRAGMENT else Limit("element", cause))
    return Width(width, Limit("call", cause) if isinstance(cause, str) else Limit("condition"))


def _serial_trips(body: Sequence[Statement]) -> int:
    """The planner counts the serial loops of a perfect nest too."""
    if len(body) == 1 and type(inner := body[0]) is Loop:
        return sizes_of([inner.extent])[0] * _serial_trips(inner.body)
    return 1


def bounds_checks(element: Load) -> list[Condition]:
    """The tests that keep an index of a tensor inside it, less those that can be proved."""
    if element.buffer.scope != GLOBAL:
        return []
    tests = []
    for index, size in zip(element.indices, element.buffer.shape, strict=True):
        if isinstance(index, Expr):
            tests += [binary("ge", index, 0), greatest(index - size) < 0 or binary("lt", index, size)]
    return [(test, True) for test in tests if isinstance(test, Expr)]


def site_widths(sites: Sequence[Site], plan: Plan, *, is_vectorized: bool) -> list[tuple[Width, bool]]:
    """Each site's width, and whether step 3 has lifted it out of any `T.if_then_else`."""
    partition, limits = plan.partition, plan.limits
    has_inner_loop = any(type(inner) is Loop for inner in walk(partition.loop.body))
    checks_bounds = not partition.lowered.config("tl.disable_safe_memory_legalize")
    first = limits.extent if is_vectorized else plan.width.elements
    is_decoupled = limits.has_cast and not limits.has_sequence and first > 1
    found, scalarised = [], set()
    if partition.lowered.config("tirx.disable_vectorize"):
        return [(Width(1, Limit("disabled")), False)] * len(sites)
    for site in sites:
        buffer, lane = site.element.buffer, site.loops[-1].variable if site.loops else partition.step
        if has_inner_loop and (not site.loops or any(type(inner) is Loop for inner in walk(site.loops[-1].body))):
            found.append((Width(1, Limit("scalar")), False))  # only the innermost loop is vectorised
            continue
        address, width = partition.address(buffer, site.element.indices), plan.width
        is_lifted = is_decoupled and lane in variables(address)
        if is_lifted and is_vectorized:
            widest = widest_global_bits(partition.lowered) if buffer.scope == GLOBAL else 128
            own = gcd(first, max(widest // buffer.bits, 1), consecutive_width(address, lane))
            width = Width(own, Limit("extent") if own == first else Limit("element", site.element))
        checks = bounds_checks(site.element) if checks_bounds and width.elements > 1 else ()
        if any(steady_width(substitute(test, partition.values), lane) < width.elements for test, _ in checks):
            width = Width(1, Limit("bounds", site.element))
            scalarised |= set() if is_lifted else {site.statement}
        elif steady_width(address, lane) >= max(width.elements, 2):
            width = Width(1, Limit("broadcast"))
        found.append((width, is_lifted))
    return [
        (Width(1, Limit("bounds")) if site.statement in scalarised and width.elements > 1 else width, is_lifted)
        for site, (width, is_lifted) in zip(sites, found, strict=True)
    ]
