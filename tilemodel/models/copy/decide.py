"""The two steps that decide a copy: select an instruction, then emit it, fall back or refuse."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from tilemodel.models.copy import conditions as c
from tilemodel.models.copy.conditions import Condition
from tilemodel.models.copy.facts import CopyFacts, Pipeline

NORMAL, REFUSED = "Normal", "refused"
BULK = "Bulk"  # stands for the four TMA instructions until the direction and the form are known

Tested = tuple[Condition, bool]
Note = Callable[[Tested], None] | None


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Route:
    """One way to an instruction. It is tried if `asks` holds, and taken if all that it `needs` holds as well.

    When a need fails, a route that `insists` refuses the kernel. Any other lets the next route try.
    """

    name: str
    instruction: str
    asks: Condition | None
    needs: tuple[Condition, ...] = ()
    insists: bool = False


_CP_ASYNC = (c.HAS_CP_ASYNC, c.IS_LOAD, c.SAME_DTYPE)
_FLAT = (c.ONE_BLOCK, c.IN_BOUNDS, c.PLAIN_ROWS)
_HOST_ADDRESS = c.Condition(
    "the host knows the tensor's address, or the 1D form applies",
    f"{c.ANALYSIS}:636",
    lambda copy: not copy.tensor.is_device_bound or all(condition.holds(copy) for condition in _FLAT),
    "the tensor's address is computed inside the kernel, and descriptors are made on the host",
    "Pass the tensor as an argument of the kernel.",
)
_TMA = (c.HAS_TMA, c.TMA_DTYPE, c.UNIT_STRIDE, c.ALIGNED_STRIDES, _HOST_ADDRESS)
_ANY_FORM = replace(
    c.ALIGNED_ROW,
    text="a row of the tile is a multiple of 16 bytes, or the 1D form applies",
    holds=lambda copy: c.ALIGNED_ROW.holds(copy) or all(condition.holds(copy) for condition in _FLAT),
)
_PRODUCER = (c.SPECIALIZATION_ON, c.HINTS_ALLOW_PRODUCER, *_TMA, c.ALIGNED_ROW, c.ENCODABLE_LAYOUT)

ROUTES = (
    Route("multicast", "BulkLoad", c.HAS_CLUSTER_MASK, (c.IS_LOAD, *_TMA, c.ALIGNED_ROW), insists=True),
    Route("tma_copy", BULK, c.IS_TMA_COPY, (c.IS_LOAD_OR_STORE, *_TMA, _ANY_FORM), insists=True),
    Route("async_copy", "CPAsync", c.IS_ASYNC_COPY, _CP_ASYNC, insists=True),
    Route("producer", BULK, c.IS_PIPELINED_LOAD, (*_PRODUCER, c.IS_SPECIALIZED)),
    Route("pipeline", "CPAsync", c.IS_SOFTWARE_PIPELINED, _CP_ASYNC),
    Route(
        "prefer_tma",
        BULK,
        c.PREFERS_TMA,
        (c.TMA_ALLOWED, c.TMA_PASS_ON, c.IS_LOAD_OR_STORE, *_TMA, _ANY_FORM),
        insists=True,
    ),
    Route("prefer_cp_async", "CPAsync", c.PREFERS_CP_ASYNC, (c.CP_ASYNC_PASS_ON, *_CP_ASYNC), insists=True),
    Route("store", BULK, c.IS_STORE, (c.NOT_PREFERS_SYNC, c.TMA_ALLOWED, c.TMA_PASS_ON, *_TMA, _ANY_FORM)),
    Route("ldmatrix", "LDSM", c.TO_FRAGMENT, (c.HAS_LDMATRIX,)),
    Route("stmatrix", "STSM", c.FROM_FRAGMENT, (c.HAS_STMATRIX,)),
    Route("tmem_load", "TMemLoad", c.FROM_TMEM, (c.HAS_TMEM,)),
    Route("tmem_store", "TMemStore", c.TO_TMEM, (c.HAS_TMEM,)),
    Route("plain", NORMAL, None),
)

_DESCRIPTOR = (c.FIXED_SHAPE, c.ENCODABLE_LAYOUT, c.NO_GAPS, c.SPLITS_INTO_BOXES, c.CONTIGUOUS_BOX, c.DESCRIBABLE)
_MATRIX = (c.IN_BOUNDS, c.WHOLE_FRAGMENT, c.MMA_FRAGMENT, c.SIXTEEN_BITS, c.MATRIX_ROWS)
_TMEM = (c.IN_BOUNDS, c.WHOLE_WARP_GROUPS, c.WARPS_MATCH_LANES)

# What each instruction still needs once it is selected. A copy that fails here becomes Normal...
EMISSION_NEEDS: dict[str, tuple[Condition, ...]] = {
    "BulkLoad": _DESCRIPTOR,
    "BulkStore": _DESCRIPTOR,
    "BulkLoad1D": (),
    "BulkStore1D": (),
    "CPAsync": (c.KEEPS_PLANNED_WIDTH, c.WIDE_ENOUGH),
    "LDSM": (*_MATRIX, c.SAME_DTYPE),
    "STSM": _MATRIX,
    "TMemLoad": _TMEM,
    "TMemStore": _TMEM,
    NORMAL: (c.AVOIDS_TMEM,),
}
# ...unless the failure is an assertion in the compiler, or the route allows no substitute.
_ASSERTED = (c.FIXED_SHAPE, c.NO_GAPS, c.DESCRIBABLE, c.KEEPS_PLANNED_WIDTH, c.AVOIDS_TMEM)
_NO_SUBSTITUTE = frozenset({"tma_copy", "async_copy", "producer", "tmem_load", "tmem_store"})


@dataclass(slots=True, eq=False, repr=False)
class Decision:
    """What became of a copy. `selected` is None if selection itself refused it."""

    facts: CopyFacts
    instruction: str
    selected: str | None
    route: Route
    obstacle: Condition | None  # what refused the copy, or made it fall back
    passed_over: tuple[tuple[Route, Condition], ...]  # routes that were tried first, each with what stopped it


def first_failure(conditions: Iterable[Condition], copy: CopyFacts, note: Note = None) -> Condition | None:
    for condition in conditions:
        holds = condition.holds(copy)
        if note:
            note((condition, holds))
        if not holds:
            return condition
    return None


def specializes_loop(copy: CopyFacts) -> bool:
    """Whether this copy, inside a pipelined loop, earns the loop a producer warp group (copy_analysis.cc:810)."""
    hints = copy.hints
    if not copy.is_load or (hints.op == "async_copy" and not hints.cluster_mask):
        return False
    if hints.cluster_mask or hints.op == "tma_copy":
        row = (c.ALIGNED_ROW,) if hints.cluster_mask else ()
        return first_failure((c.SPECIALIZATION_ON, *_TMA, *row, c.ENCODABLE_LAYOUT), copy) is None
    return first_failure(_PRODUCER, copy) is None


def select(copy: CopyFacts, note: Note = None) -> Decision:
    """The first route that is taken, or that refuses. `note` is told of each condition as it is tested."""
    passed_over: list[tuple[Route, Condition]] = []
    for route in ROUTES:
        if route.asks and (first_failure((route.asks,), copy, note) if note else not route.asks.holds(copy)):
            continue
        obstacle = first_failure(route.needs, copy, note)
        if obstacle is None:
            break
        if route.insists or (route.name == "pipeline" and copy.pipeline == Pipeline.MARKED):
            return Decision(copy, REFUSED, None, route, obstacle, tuple(passed_over))
        passed_over.append((route, obstacle))
    instruction = route.instruction
    if instruction == BULK:
        instruction += ("Load" if copy.is_load else "Store") + ("" if first_failure(_FLAT, copy, note) else "1D")
    return Decision(copy, instruction, instruction, route, None, tuple(passed_over))


def decide_copy(copy: CopyFacts, note: Note = None) -> Decision:
    """What is emitted for `copy`. It builds no text: `advice` words the reason and the findings."""
    decision = select(copy, note)
    if decision.selected is None:
        return decision
    obstacle = first_failure(EMISSION_NEEDS[decision.selected], copy, note)
    if obstacle is None:
        return decision
    is_fatal = obstacle in _ASSERTED or decision.route.name in _NO_SUBSTITUTE
    return replace(decision, instruction=REFUSED if is_fatal else NORMAL, obstacle=obstacle)
