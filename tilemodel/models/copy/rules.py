"""How T.copy becomes an instruction: try the routes in order, then emit what was selected, fall back or refuse."""

from collections.abc import Callable
from typing import NamedTuple

from tilemodel.core.rules import Origin, Rule, first_unmet
from tilemodel.hardware.targets import WARP_GROUP_THREADS, Feature, Target
from tilemodel.models.copy import matrices, tma
from tilemodel.models.copy.facts import CopyFacts, Pipeline, Scope

NORMAL, REFUSED = "Normal", "refused"
BULK = "Bulk"  # stands for the four TMA instructions until the direction and the form are known
PREFERENCES = ("tma", "cp_async", "sync")
MIN_CP_ASYNC_BITS = 32

CopyRule = Rule[CopyFacts]

_ANALYSIS, _COPY_CC = "src/cuda/op/copy_analysis.cc", "src/cuda/op/copy.cc"
_SELECT, _FACTS = Origin("SelectCopyInstForLowering", _ANALYSIS), Origin("AnalyzeCopyFacts", _ANALYSIS)
_BULK, _BULK_1D = Origin("CheckBulkLoad", _ANALYSIS), Origin("CheckBulkCopy1D", _ANALYSIS)
_STRIDES, _BOX = Origin("CheckGlobalStrides", _ANALYSIS), Origin("AnalyzeTMABulkCopy", _COPY_CC)
_LDSM, _TMEM = Origin("Copy::LowerLDSM", _COPY_CC), Origin("Copy::LowerTmem", _COPY_CC)
_SPECIALIZER = Origin("ProducerConsumerWarpSpecialized", "src/cuda/transform/producer_consumer_ws.cc")


def _has(feature: Feature, function: str, line: int) -> CopyRule:
    since = f"sm_{feature.first_sm} " + (f"to sm_{feature.last_sm}" if feature is Target.has_tmem else "on")
    origin = Origin(function, "src/cuda/target_utils.cc", line)
    return Rule(f"the target has {feature.name} ({since})", lambda c: feature.is_on(c.target), origin)


def _goes(source: Scope, destination: Scope, function: str, line: int) -> CopyRule:
    text, origin = f"it goes from {source} to {destination}", Origin(function, _ANALYSIS, line)
    return Rule(text, lambda c: c.source.scope == source and c.destination.scope == destination, origin)


def _rule(text: str, origin: Origin, holds: Callable[[CopyFacts], object], code: str = "") -> CopyRule:
    return Rule(text, holds, origin, code=code)


def _hints_allow_producer(copy: CopyFacts) -> bool:
    hints = copy.hints
    if hints.prefer_instruction == "tma":
        return not (hints.disable_tma or hints.disable_tma_lower)
    return hints.prefer_instruction is None and not hints.disable_tma


def is_1d(copy: CopyFacts) -> bool:
    """Whether TMA can move the tile as one run of bytes, with no descriptor."""
    return first_unmet(FLAT, copy) is None


# fmt: off
# 1. What selection tests. First, the target and the two scopes.
HAS_CP_ASYNC = _has(Target.has_cp_async, "TargetCudaHasAsyncCopy", 85)
HAS_LDMATRIX = _has(Target.has_ldmatrix, "TargetHasLdmatrix", 97)
HAS_STMATRIX = _has(Target.has_stmatrix, "TargetHasStmatrix", 104)
HAS_TMEM = _has(Target.has_tmem, "TargetHasTmem", 111)
HAS_TMA = _has(Target.has_tma, "TargetHasBulkCopy", 117)
IS_LOAD = _goes("global", "shared", "CheckBulkLoad", 200)
IS_LOAD_OR_STORE = _rule("it goes between global and shared", _BULK.at(200), lambda c: c.is_load or c.is_store)

# What the author asked for.
HAS_CLUSTER_MASK = _rule("cluster_mask is set", _SELECT.at(735), lambda c: c.hints.cluster_mask)
IS_TMA_COPY = _rule("the call is T.tma_copy", _SELECT.at(748), lambda c: c.hints.op == "tma_copy")
IS_ASYNC_COPY = _rule("the call is T.async_copy", _SELECT.at(757), lambda c: c.hints.op == "async_copy")
PREFERS_TMA = _rule('prefer_instruction is "tma"', _SELECT.at(762), lambda c: c.hints.prefer_instruction == "tma")
PREFERS_CP_ASYNC = _rule('prefer_instruction is "cp_async"', _SELECT.at(781),
                         lambda c: c.hints.prefer_instruction == "cp_async")
NOT_SYNC = _rule('prefer_instruction is not "sync"', _SELECT.at(794), lambda c: c.hints.prefer_instruction != "sync")
TMA_ALLOWED = _rule("disable_tma is not set", _SELECT.at(763), lambda c: not c.hints.disable_tma, "hint-conflict")
TMA_PASS_ON = _rule("tl.disable_tma_lower is not set", _SELECT.at(767),
                    lambda c: not c.hints.disable_tma_lower, "hint-conflict")
CP_ASYNC_PASS_ON = _rule("tl.enable_async_copy is not False", _SELECT.at(782),
                         lambda c: c.hints.enable_async_copy, "hint-conflict")

# The loop around the copy.
IS_PIPELINED_LOAD = _rule("it is a load in a T.Pipelined loop with num_stages >= 1", _SPECIALIZER.at(2462),
                          lambda c: c.is_load and c.pipeline in (Pipeline.SPECIALIZED, Pipeline.SOFTWARE))
SPECIALIZATION_ON = _rule("tl.disable_warp_specialized is not set", _SPECIALIZER.at(2541),
                          lambda c: not c.hints.disable_warp_specialized)
HINTS_ALLOW_PRODUCER = _rule("no hint on the call rules TMA out", Origin("ClassifyWarpSpecializedCopy", _ANALYSIS, 881),
                             _hints_allow_producer)
IS_SPECIALIZED = _rule("the loop is split into producer and consumer", _SPECIALIZER.at(2555),
                       lambda c: c.pipeline == Pipeline.SPECIALIZED)
IS_SOFTWARE_PIPELINED = _rule(
    "it is a load in a pipelined loop that has no producer",
    Origin("InjectSoftwarePipeline", "src/transform/inject_pipeline.cc", 296),
    lambda c: c.pipeline == Pipeline.MARKED or (c.is_load and c.pipeline == Pipeline.SOFTWARE))

# The tile and its tensor.
SAME_DTYPE = _rule("both sides have the same dtype", Origin("CheckCPAsyncCopyPreconditions", _ANALYSIS, 429),
                   lambda c: c.source.dtype.name == c.destination.dtype.name)
TMA_DTYPE = _rule(SAME_DTYPE.text, _BULK.at(221), tma.keeps_dtype)
UNIT_STRIDE = _rule("the tensor's last axis has stride 1", _STRIDES.at(155),
                    lambda c: not isinstance(stride := c.tensor.axes[-1].stride, int) or stride == 1)
ALIGNED_STRIDES = _rule("the tensor's rows are a multiple of 16 bytes apart", _STRIDES.at(170),
                        lambda c: tma.bad_stride_bytes(c.tensor) is None)
HOST_ADDRESS = _rule("the host knows the tensor's address, or the 1D form applies", _FACTS.at(636),
                     lambda c: not c.tensor.is_device_bound or is_1d(c))
ALIGNED_ROW = _rule("a row of the tile is a multiple of 16 bytes", _BULK.at(204), tma.row_is_aligned)
ALIGNED_ROW_OR_1D = _rule(f"{ALIGNED_ROW.text}, or the 1D form applies", _BULK.at(204),
                          lambda c: tma.row_is_aligned(c) or is_1d(c))
IN_BOUNDS = _rule("the tile is provably inside its buffers", _FACTS.at(658),
                  lambda c: c.source.is_inside and c.destination.is_inside)
ENCODABLE_LAYOUT = _rule("TMA can produce the shared tile's layout", _BOX.at(1821), tma.can_encode_layout)
FLAT = (
    _rule("for the 1D form: the tile is one stretch of the tensor, a multiple of 16 bytes long", _BULK_1D.at(326),
          tma.is_one_block),
    IN_BOUNDS,
    _rule("for the 1D form: the shared tile is known to be in plain rows", _BULK_1D.at(331),
          lambda c: c.has_layout_map and tma.stays_linear(c)),
)


class Route(NamedTuple):
    """One way to an instruction. It is tried if `asks` holds, and taken if all that it `needs` holds as well.

    When a need fails, a route that `insists` refuses the kernel. Any other lets the next route try.
    """

    name: str
    instruction: str
    asks: CopyRule | None
    needs: tuple[CopyRule, ...] = ()
    insists: bool = False


# 2. The routes, in the order that the compiler tries them.
_CP_ASYNC = (HAS_CP_ASYNC, IS_LOAD, SAME_DTYPE)
_TMA = (HAS_TMA, TMA_DTYPE, UNIT_STRIDE, ALIGNED_STRIDES, HOST_ADDRESS)
_PRODUCER = (SPECIALIZATION_ON, HINTS_ALLOW_PRODUCER, *_TMA, ALIGNED_ROW, ENCODABLE_LAYOUT)
ROUTES = (
    Route("multicast", "BulkLoad", HAS_CLUSTER_MASK, (IS_LOAD, *_TMA, ALIGNED_ROW), insists=True),
    Route("tma_copy", BULK, IS_TMA_COPY, (IS_LOAD_OR_STORE, *_TMA, ALIGNED_ROW_OR_1D), insists=True),
    Route("async_copy", "CPAsync", IS_ASYNC_COPY, _CP_ASYNC, insists=True),
    Route("producer", BULK, IS_PIPELINED_LOAD, (*_PRODUCER, IS_SPECIALIZED)),
    Route("pipeline", "CPAsync", IS_SOFTWARE_PIPELINED, _CP_ASYNC),
    Route("prefer_tma", BULK, PREFERS_TMA, (TMA_ALLOWED, TMA_PASS_ON, IS_LOAD_OR_STORE, *_TMA, ALIGNED_ROW_OR_1D),
          insists=True),
    Route("prefer_cp_async", "CPAsync", PREFERS_CP_ASYNC, (CP_ASYNC_PASS_ON, *_CP_ASYNC), insists=True),
    Route("store", BULK, _goes("shared", "global", "CheckBulkStore", 239),
          (NOT_SYNC, TMA_ALLOWED, TMA_PASS_ON, *_TMA, ALIGNED_ROW_OR_1D)),
    Route("ldmatrix", "LDSM", _goes("shared", "fragment", "CheckLDSMCopy", 407), (HAS_LDMATRIX,)),
    Route("stmatrix", "STSM", _goes("fragment", "shared", "CheckSTSMCopy", 412), (HAS_STMATRIX,)),
    Route("tmem_load", "TMemLoad", _goes("tmem", "fragment", "CheckTMemLoad", 417), (HAS_TMEM,)),
    Route("tmem_store", "TMemStore", _goes("fragment", "tmem", "CheckTMemStore", 422), (HAS_TMEM,)),
    Route("plain", NORMAL, None),
)

# 3. What each instruction still needs once it is selected.
FIXED_SHAPE = _rule("the tile's shape is a constant", Origin("ComputeBulkCopyTile", _COPY_CC, 1660),
                    lambda c: None not in (c.source.elements, c.destination.elements))
SAME_SHAPE = _rule("both sides have the same extents", Origin("ComputeBulkCopyTile", _COPY_CC, 1687),
                   lambda c: [a.extent for a in c.source.moving_axes] == [a.extent for a in c.destination.moving_axes])
NO_GAPS = _rule("the tile is one stretch of shared memory", _BOX.at(1848), tma.has_no_gaps)
SPLITS_INTO_BOXES = _rule("each side is at most 256, or splits into boxes of a multiple of 128 bytes", _BOX.at(1946),
                          lambda c: tma.unsplittable_side(c) is None)
CONTIGUOUS_BOX = _rule("the tile's rows are known to be contiguous in the tensor", _BOX.at(2073),
                       lambda c: not (axes := c.tensor.moving_axes) or axes[-1].stride == 1)
DESCRIBABLE = _rule("a descriptor exists for the dtype and for this many axes", _BOX.at(2013),
                    lambda c: len(c.tensor.axes) <= tma.MAX_AXES and c.tensor.dtype.name not in tma.NO_DESCRIPTOR)
WIDE_ENOUGH = _rule("each thread moves at least 4 bytes at a time",
                    Origin("InjectPTXAsyncCopy", "src/cuda/transform/ptx_async_copy_injector.cc", 393),
                    lambda c: c.vectors.bits >= MIN_CP_ASYNC_BITS)
KEEPS_WIDTH = _rule("a vector planned for cp.async is not cut below 4 bytes afterwards",
                    Origin("GetTileLangCPAsyncTransferBytes", "src/cuda/codegen/codegen_cuda.cc", 104),
                    lambda c: not c.vectors.bits < MIN_CP_ASYNC_BITS <= c.vectors.planned_bits)
WHOLE_FRAGMENT = _rule("it covers the whole fragment, and the shared side has the same shape", _LDSM.at(1156),
                       matrices.covers_fragment)
MMA_FRAGMENT = _rule("the fragment is laid out for a tensor-core GEMM", _LDSM.at(1194), matrices.has_mma_layout)
SIXTEEN_BITS = _rule("the shared tile holds 16-bit elements", _LDSM.at(1212),
                     lambda c: c.tile.dtype.bits == 16 or matrices.stores_bytes(c))
MATRIX_ROWS = _rule("the shared tile's rows are aligned to 8 elements", _LDSM.at(1217), matrices.rows_are_aligned)
WHOLE_WARP_GROUPS = _rule("whole warp groups of 128 threads run it", _TMEM.at(1387),
                          lambda c: c.threads % WARP_GROUP_THREADS == 0)
WARPS_MATCH_LANES = _rule("each warp holds what one instruction can reach in tensor memory", _TMEM.at(1470),
                          matrices.warps_match_lanes)
AVOIDS_TMEM = _rule("neither side is tensor memory", _TMEM.at(1360),  # a target with none reads it as numbers
                    lambda c: c.destination.scope != "tmem" and not (c.source.scope == "tmem" and c.target.has_tmem))
# fmt: on
_DESCRIPTOR = (FIXED_SHAPE, SAME_SHAPE, ENCODABLE_LAYOUT, NO_GAPS, SPLITS_INTO_BOXES, CONTIGUOUS_BOX, DESCRIBABLE)
_MATRIX = (IN_BOUNDS, WHOLE_FRAGMENT, MMA_FRAGMENT, SIXTEEN_BITS, MATRIX_ROWS)
EMISSION_NEEDS: dict[str | None, tuple[CopyRule, ...]] = {
    **dict.fromkeys(("BulkLoad", "BulkStore"), _DESCRIPTOR),
    **dict.fromkeys(("TMemLoad", "TMemStore"), (IN_BOUNDS, WHOLE_WARP_GROUPS, WARPS_MATCH_LANES)),
    "CPAsync": (KEEPS_WIDTH, WIDE_ENOUGH),
    "LDSM": (*_MATRIX, SAME_DTYPE),
    "STSM": _MATRIX,
    NORMAL: (AVOIDS_TMEM,),
}
# A copy that fails one becomes Normal, unless the compiler asserts it, or the route allows no substitute.
_ASSERTED = (FIXED_SHAPE, SAME_SHAPE, NO_GAPS, DESCRIBABLE, KEEPS_WIDTH, AVOIDS_TMEM)
_NO_SUBSTITUTE = frozenset({"tma_copy", "async_copy", "producer", "tmem_load", "tmem_store"})


class Decision(NamedTuple):
    """What became of a copy. `selected` is None if selection itself refused it."""

    facts: CopyFacts
    instruction: str
    selected: str | None
    route: Route
    obstacle: CopyRule | None  # what refused the copy, or made it fall back
    passed_over: tuple[tuple[Route, CopyRule], ...]  # routes that were tried first, each with what stopped it


def select(copy: CopyFacts) -> Decision:
    """The first route that is taken, or that refuses."""
    passed_over: list[tuple[Route, CopyRule]] = []
    for route in ROUTES:
        if route.asks and not route.asks.holds(copy):
            continue
        obstacle = first_unmet(route.needs, copy)
        if obstacle is None:
            break
        if route.insists or (route.name == "pipeline" and copy.pipeline == Pipeline.MARKED):
            return Decision(copy, REFUSED, None, route, obstacle, tuple(passed_over))
        passed_over.append((route, obstacle))
    instruction = route.instruction
    if instruction == BULK:
        instruction += ("Load" if copy.is_load else "Store") + ("1D" if is_1d(copy) else "")
    return Decision(copy, instruction, instruction, route, None, tuple(passed_over))


def decide_copy(copy: CopyFacts) -> Decision:
    """What is emitted for `copy`."""
    decision = select(copy)
    obstacle = first_unmet(EMISSION_NEEDS.get(decision.selected, ()), copy)
    if obstacle is None:
        return decision
    if obstacle in _ASSERTED or decision.route.name in _NO_SUBSTITUTE:
        return decision._replace(instruction=REFUSED, obstacle=obstacle)
    # The loads that a pipeline issues ahead of its loop start at constants, and so may be aligned where it is not.
    return decision._replace(instruction="CPAsync" if copy.vectors.prologue_bits else NORMAL, obstacle=obstacle)


def specializes_loop(copy: CopyFacts) -> bool:
    """Whether this copy gets its pipelined loop a producer warp group (src/cuda/op/copy_analysis.cc:810)."""
    hints = copy.hints
    if not copy.is_load or (hints.op == "async_copy" and not hints.cluster_mask):
        return False
    if hints.cluster_mask or hints.op == "tma_copy":
        row = (ALIGNED_ROW,) if hints.cluster_mask else ()
        return first_unmet((SPECIALIZATION_ON, *_TMA, *row, ENCODABLE_LAYOUT), copy) is None
    return first_unmet(_PRODUCER, copy) is None
