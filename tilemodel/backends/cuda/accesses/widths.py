"""The width of each load and store of a loop. The compiler settles it in four steps.

1. LayoutInference plans a width, and deals the iterations out in runs of that many, unless a fragment says how.
2. LowerTileOp vectorises the steps that one thread is left with.
3. DecoupleTypeCast gives each access of a lone statement with a cast a loop of its own, and
   LegalizeVectorizedLoop narrows each vector until it is aligned at every step.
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
    ANY_WIDTH,
    Limits,
    capped_width,
    consecutive_width,
    least_padded_width,
    steady_width,
)
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.core.sizes import ceil_div
from tilemodel.hardware.targets import VECTOR_BITS, WARP_THREADS
from tilemodel.ir.analysis import all_constant, greatest
from tilemodel.ir.arithmetic import binary, substitute
from tilemodel.ir.buffers import FRAGMENT, GLOBAL, LOCAL, Buffer, Load
from tilemodel.ir.expressions import Expr, Index, Var
from tilemodel.ir.statements import Loop, Parallel, Statement, walk
from tilemodel.ir.tree import buffers_in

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


SCALAR = Width(1, Limit("scalar"))


class Plan(NamedTuple):
    """A loop after steps 1 and 2. `is_shared_out` is false if each thread runs all of it."""

    partition: Partition
    limits: Limits
    width: Width
    guards: tuple[Condition, ...]
    is_shared_out: bool
    is_exact: bool

    @property
    def workers(self) -> int:
        """How many threads it takes to do all of a loop that is shared out."""
        layout = self.partition.layout
        return ceil_div(prod(sizes_of(self.partition.loop.extents)) * layout.replicas, layout.size)

    def warps_and_steps(self, threads: int) -> tuple[int, int]:
        """How many warps have work, and the iterations of each of their threads."""
        if not self.is_shared_out:
            return ceil_div(threads, WARP_THREADS), prod(sizes_of(self.partition.loop.extents))
        return ceil_div(min(threads, self.workers), WARP_THREADS), self.partition.layout.size


def plan_loop(statement: Statement, loop: Parallel, lowered: LoweredKernel, outer: Mapping[Var, Index]) -> Plan:
    read, written = map(set, buffers_in(loop.body))
    scopes, sizes = {buffer.scope for buffer in read | written}, sizes_of(loop.extents)
    is_exact = all_constant(loop.extents) or len(sizes) == 1
    is_exact &= all(is_laid_out(buffer, lowered) for buffer in read | written)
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


def is_laid_out(buffer: Buffer, lowered: LoweredKernel) -> bool:
    """False for a tile whose addresses the model cannot tell."""
    return not buffer.is_shared or ((tile := lowered.layout_of(buffer)) is not None and tile.offset is not None)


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
    """Each site's width after steps 3 and 4, and whether it has been lifted out of any `T.if_then_else`."""
    partition, limits, lowered = plan.partition, plan.limits, plan.partition.lowered
    if lowered.config("tirx.disable_vectorize"):
        return [(Width(1, Limit("disabled")), False)] * len(sites)
    whole = Width(limits.extent, Limit("extent")) if is_vectorized else plan.width
    is_decoupled = limits.has_cast and not limits.has_sequence and whole.elements > 1
    vectors = {site: _vector(site, whole, partition) for site in sites if _is_innermost(site, partition.loop)}
    lifted = {site for site, vector in vectors.items() if is_decoupled and vector.moves}
    together = min([plan.width, *(vectors[site].legal for site in vectors.keys() - lifted)], key=lambda w: w.elements)
    widths = {site: vectors[site].legal if site in lifted else together for site in vectors}
    unchecked = lowered.config("tl.disable_safe_memory_legalize")
    broken = {site for site in vectors if not unchecked and vectors[site].checked < widths[site].elements}
    scalarised = {site.statement for site in broken - lifted}
    for site, vector in vectors.items():
        if vector.steady >= max(widths[site].elements, 2):
            widths[site] = Width(1, Limit("broadcast"))
        elif site in broken or (site.statement in scalarised and site not in lifted):
            widths[site] = Width(1, Limit("bounds"))
    return [(widths.get(site, SCALAR), site in lifted) for site in sites]


class _Vector(NamedTuple):
    """What one site allows by itself."""

    legal: Width
    steady: int  # the widest vector in which it is one element
    checked: int  # the widest in which its checks of bounds give one answer
    moves: bool  # with the loop's variable


def _vector(site: Site, whole: Width, partition: Partition) -> _Vector:
    buffer, lane = site.element.buffer, site.loops[-1].variable if site.loops else partition.step
    address = partition.address(buffer, site.element.indices)
    steady, bits = (
        steady_width(address, lane),
        VECTOR_BITS if buffer.is_shared else widest_global_bits(partition.lowered),
    )
    legal = max(
        min(consecutive_width(address, lane), max(bits // buffer.bits, 1)), steady if site.kind == "load" else 1
    )
    tests = (substitute(test, partition.values) for test, _ in bounds_checks(site.element))
    return _Vector(
        whole if legal >= whole.elements else Width(legal, Limit("element", site.element)),
        steady,
        min((steady_width(test, lane) for test in tests), default=ANY_WIDTH),
        steady < ANY_WIDTH,
    )


def _is_innermost(site: Site, loop: Parallel) -> bool:
    """Only the innermost loop is vectorised."""
    return not any(type(inner) is Loop for inner in walk((site.loops[-1] if site.loops else loop).body))
