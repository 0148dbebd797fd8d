"""Every condition that decides a copy: the test, where the compiler has it, and what to say when it fails."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from tilemodel.hardware.targets import Feature, Target
from tilemodel.models.copy import tma, vectors, wording
from tilemodel.models.copy.facts import CopyFacts, Layout, Pipeline, Scope, divisor_of

ANALYSIS = "src/cuda/op/copy_analysis.cc"
LOWERING = "src/cuda/op/copy.cc"
TARGETS = "src/cuda/target_utils.cc"
SPECIALIZER = "src/cuda/transform/producer_consumer_ws.cc"

PREFERENCES = ("tma", "cp_async", "sync")
MIN_CP_ASYNC_BITS = 32
MATRIX_ROW_ELEMENTS = 8
WARP_GROUP_THREADS = 128
TMEM_LANES = 128

Wording = str | Callable[[CopyFacts], str]


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Condition:
    """`text` states it. `failure` and `fix` are worded only when someone asks why it does not hold."""

    text: str
    source: str
    holds: Callable[[CopyFacts], bool]
    failure: Wording = ""
    fix: Wording = ""


def _has(feature: Feature, line: int) -> Condition:
    return Condition(
        f"the target has {feature.name} (sm_{feature.first_sm} on)",
        f"{TARGETS}:{line}",
        lambda copy: feature.is_on(copy.target),
        lambda copy: f"{copy.target} has no {feature.name}",
        f"Use a plain T.copy, or compile for sm_{feature.first_sm} or later.",
    )


def _goes(source: Scope, destination: Scope, line: int) -> Condition:
    return Condition(
        f"it goes from {source} to {destination}",
        f"{ANALYSIS}:{line}",
        lambda copy: copy.source.scope == source and copy.destination.scope == destination,
        lambda copy: f"it goes from {copy.source.scope} to {copy.destination.scope}, not {source} to {destination}",
        "Use a plain T.copy with no hint.",
    )


def _prefers(instruction: str, line: int) -> Condition:
    return Condition(
        f'prefer_instruction is "{instruction}"',
        f"{ANALYSIS}:{line}",
        lambda copy: copy.hints.prefer_instruction == instruction,
    )


HAS_LDMATRIX = _has(Target.has_ldmatrix, 97)
HAS_CP_ASYNC = _has(Target.has_cp_async, 85)
HAS_STMATRIX = _has(Target.has_stmatrix, 104)
HAS_TMA = _has(Target.has_tma, 117)
HAS_TMEM = Condition(
    "the target has tensor memory (sm_100 to sm_110)",
    f"{TARGETS}:111",
    lambda copy: copy.target.has_tmem,
    lambda copy: f"{copy.target} has no tensor memory",
    "Keep the tile in a fragment, or compile for sm_100a.",
)

IS_LOAD = _goes("global", "shared", 200)
IS_STORE = _goes("shared", "global", 239)
TO_FRAGMENT = _goes("shared", "fragment", 407)
FROM_FRAGMENT = _goes("fragment", "shared", 412)
FROM_TMEM = _goes("tmem", "fragment", 417)
TO_TMEM = _goes("fragment", "tmem", 422)
IS_LOAD_OR_STORE = Condition(
    "it goes between global and shared",
    f"{ANALYSIS}:200",
    lambda copy: copy.is_load or copy.is_store,
    lambda copy: f"it goes from {copy.source.scope} to {copy.destination.scope}, not between global and shared",
    "Use a plain T.copy with no hint.",
)

# What the author asked for.
HAS_CLUSTER_MASK = Condition("cluster_mask is set", f"{ANALYSIS}:735", lambda copy: copy.hints.cluster_mask != 0)
IS_TMA_COPY = Condition("the call is T.tma_copy", f"{ANALYSIS}:748", lambda copy: copy.hints.op == "tma_copy")
IS_ASYNC_COPY = Condition("the call is T.async_copy", f"{ANALYSIS}:757", lambda copy: copy.hints.op == "async_copy")
PREFERS_TMA = _prefers("tma", 762)
PREFERS_CP_ASYNC = _prefers("cp_async", 781)
NOT_PREFERS_SYNC = Condition(
    'prefer_instruction is not "sync"',
    f"{ANALYSIS}:794",
    lambda copy: copy.hints.prefer_instruction != "sync",
    'prefer_instruction is "sync"',
    "Remove prefer_instruction.",
)
TMA_ALLOWED = Condition(
    "disable_tma is not set",
    f"{ANALYSIS}:763",
    lambda copy: not copy.hints.disable_tma,
    "disable_tma=True forbids TMA",
    "Remove disable_tma=True.",
)
TMA_PASS_ON = Condition(
    "tl.disable_tma_lower is not set",
    f"{ANALYSIS}:767",
    lambda copy: not copy.hints.disable_tma_lower,
    "the pass config tl.disable_tma_lower forbids TMA",
    "Remove tl.disable_tma_lower from pass_configs.",
)
CP_ASYNC_PASS_ON = Condition(
    "tl.enable_async_copy is not False",
    f"{ANALYSIS}:782",
    lambda copy: copy.hints.enable_async_copy,
    "the pass config tl.enable_async_copy=False forbids cp.async",
    "Remove tl.enable_async_copy from pass_configs.",
)


def _hints_allow_producer(copy: CopyFacts) -> bool:
    hints = copy.hints
    if hints.prefer_instruction == "tma":
        return not (hints.disable_tma or hints.disable_tma_lower)
    return hints.prefer_instruction is None and not hints.disable_tma


# The loop around the copy.
IS_PIPELINED_LOAD = Condition(
    "it is a load in a T.Pipelined loop with num_stages >= 1",
    f"{SPECIALIZER}:2462",
    lambda copy: copy.pipeline in (Pipeline.SPECIALIZED, Pipeline.SOFTWARE) and copy.is_load,
)
SPECIALIZATION_ON = Condition(
    "tl.disable_warp_specialized is not set",
    f"{SPECIALIZER}:2541",
    lambda copy: not copy.hints.disable_warp_specialized,
    "tl.disable_warp_specialized forbids a producer warp group",
    "Remove tl.disable_warp_specialized from pass_configs.",
)
HINTS_ALLOW_PRODUCER = Condition(
    "no hint on the call rules TMA out",
    f"{ANALYSIS}:881",
    _hints_allow_producer,
    "a hint on the call rules TMA out",
    "Remove disable_tma and prefer_instruction.",
)
IS_SPECIALIZED = Condition(
    "the loop is split into producer and consumer",
    f"{SPECIALIZER}:2555",
    lambda copy: copy.pipeline == Pipeline.SPECIALIZED,
    "the compiler does not split this loop into producer and consumer",
)
IS_SOFTWARE_PIPELINED = Condition(
    "it is a load in a pipelined loop that has no producer",
    "src/transform/inject_pipeline.cc:296",
    lambda copy: copy.pipeline == Pipeline.MARKED or (copy.pipeline == Pipeline.SOFTWARE and copy.is_load),
)

# TMA.
SAME_DTYPE = Condition(
    "both sides have the same dtype",
    f"{ANALYSIS}:429",
    lambda copy: copy.source.dtype.name == copy.destination.dtype.name,
    wording.converts,
    wording.convert_elsewhere,
)
TMA_DTYPE = replace(SAME_DTYPE, source=f"{ANALYSIS}:221", holds=tma.keeps_dtype)
UNIT_STRIDE = Condition(
    "the tensor's last axis has stride 1",
    f"{ANALYSIS}:155",
    lambda copy: not isinstance(stride := copy.tensor.axes[-1].stride, int) or stride == 1,
    "the tensor's last axis does not have stride 1",
    "Make the tensor contiguous along its last axis.",
)
ALIGNED_STRIDES = Condition(
    "the tensor's rows are a multiple of 16 bytes apart",
    f"{ANALYSIS}:170",
    lambda copy: tma.bad_stride_bytes(copy.tensor) is None,
    lambda copy: f"the tensor's rows are {tma.bad_stride_bytes(copy.tensor):,} bytes apart, not a multiple of 16",
    wording.pad_rows,
)


def _row_is_aligned(copy: CopyFacts) -> bool:
    tensor = copy.tensor
    extent = tensor.axes[-1].extent
    return not isinstance(extent, int) or extent * tensor.dtype.bits % tma.ALIGNMENT_BITS == 0


def _is_one_block(copy: CopyFacts) -> bool:
    tile, tensor = copy.tile, copy.tensor
    elements = tile.elements
    is_aligned = elements is None or elements * tile.dtype.bits % tma.ALIGNMENT_BITS == 0
    return is_aligned and elements == tensor.elements and tma.is_contiguous(tensor)


ALIGNED_ROW = Condition(
    "a row of the tile is a multiple of 16 bytes",
    f"{ANALYSIS}:204",
    _row_is_aligned,
    wording.odd_row,
    wording.widen_tile,
)
ONE_BLOCK = Condition(
    "for the 1D form: the tile is one stretch of the tensor, a multiple of 16 bytes long",
    f"{ANALYSIS}:326",
    _is_one_block,
    "the tile is not one stretch of the tensor",
)
IN_BOUNDS = Condition(
    "the tile is provably inside its buffers",
    f"{ANALYSIS}:658",
    lambda copy: copy.source.is_inside and copy.destination.is_inside,
    "the tile may cross the edge of a buffer",
    "Keep the tile inside both buffers.",
)
PLAIN_ROWS = Condition(
    "for the 1D form: the shared tile is known to be in plain rows",
    f"{ANALYSIS}:331",
    lambda copy: copy.has_layout_map and tma.stays_linear(copy),
    "the shared tile is not in plain rows",
)
ENCODABLE_LAYOUT = Condition(
    "TMA can produce the shared tile's layout",
    f"{LOWERING}:1821",
    lambda copy: copy.tile.layout != Layout.CUSTOM,
    "TMA cannot produce the shared tile's layout",
    "Remove the tile from T.annotate_layout, or use make_swizzled_layout.",
)
FIXED_SHAPE = Condition(
    "the tile's shape is a constant",
    f"{LOWERING}:1660",
    lambda copy: copy.source.elements is not None and copy.destination.elements is not None,
    "the tile's shape is not known until run time",
    "Copy a tile of constant shape, or pass disable_tma=True.",
)
NO_GAPS = Condition(
    "the tile is one stretch of shared memory",
    f"{LOWERING}:1848",
    tma.has_no_gaps,
    "the tile has gaps in shared memory",
    "Give the tile an unpadded buffer of its own, or pass disable_tma=True.",
)
CONTIGUOUS_BOX = Condition(
    "the tile's rows are known to be contiguous in the tensor",
    f"{LOWERING}:2073",
    lambda copy: not (axes := copy.tensor.moving_axes) or axes[-1].stride == 1,
    "the tile's rows are not known to be contiguous in the tensor",
    "Declare the tensor with a last stride of 1.",
)
SPLITS_INTO_BOXES = Condition(
    "each side is at most 256, or splits into boxes of a multiple of 128 bytes",
    f"{LOWERING}:1946",
    lambda copy: tma.unsplittable_side(copy) is None,
    lambda copy: f"a side of {tma.unsplittable_side(copy):,} does not split into TMA boxes",
    "Keep each side of the tile to 256, or make it a multiple of 256.",
)
DESCRIBABLE = Condition(
    "a descriptor exists for the dtype and for this many axes",
    f"{LOWERING}:2013",
    lambda copy: len((tensor := copy.tensor).axes) <= tma.MAX_AXES and tensor.dtype.name not in tma.NO_DESCRIPTOR,
    wording.no_descriptor,
    "Pass disable_tma=True, or view the tensor as bytes with at most 5 axes.",
)

# cp.async.
WIDE_ENOUGH = Condition(
    "each thread moves at least 4 bytes at a time",
    "src/cuda/transform/ptx_async_copy_injector.cc:393",
    lambda copy: vectors.vector_bits(copy) >= MIN_CP_ASYNC_BITS,
    wording.too_narrow,
    wording.widen_vector,
)
KEEPS_PLANNED_WIDTH = Condition(
    "a vector planned for cp.async is not cut below 4 bytes afterwards",
    "src/cuda/codegen/codegen_cuda.cc:104",
    lambda copy: vectors.planned_bits(copy) < MIN_CP_ASYNC_BITS or WIDE_ENOUGH.holds(copy),
    "the tile overhangs a tensor of one row whose length is not a multiple of 4 bytes, which crashes code generation",
    wording.pad_rows,
)


def _covers_fragment(copy: CopyFacts) -> bool:
    tile, fragment = copy.tile, copy.side("fragment")
    whole = fragment if copy.version.stmatrix_into_slices else copy.destination
    extents, sizes = [axis.extent for axis in tile.axes], [axis.size for axis in fragment.axes]
    return extents == sizes and all(axis.is_whole for axis in whole.axes)


# ldmatrix and stmatrix.
MMA_FRAGMENT = Condition(
    "the fragment is laid out for a tensor-core GEMM",
    f"{LOWERING}:1194",
    lambda copy: (fragment := copy.side("fragment")).layout == Layout.MMA and len(fragment.moving_axes) >= 2,
    "the fragment is not laid out for a tensor-core GEMM",
)
WHOLE_FRAGMENT = Condition(
    "it covers the whole fragment, and the shared side has the same shape",
    f"{LOWERING}:1156",
    _covers_fragment,
    "one side is a slice, or has more axes than the other",
    "Copy whole buffers of the same shape.",
)
SIXTEEN_BITS = Condition(
    "the shared tile holds 16-bit elements",
    f"{LOWERING}:1212",
    lambda copy: copy.tile.dtype.bits == 16,
    lambda copy: f"the shared tile holds {copy.tile.dtype}, which is not 16 bits wide",
)
MATRIX_ROWS = Condition(
    "the shared tile's rows are aligned to 8 elements",
    f"{LOWERING}:1217",
    lambda copy: vectors.aligned_run(copy.tile) % MATRIX_ROW_ELEMENTS == 0,
    "the shared tile's rows are not aligned to 8 elements",
    "Make the shared tile's width and first column multiples of 8.",
)


def _warps_match_lanes(copy: CopyFacts) -> bool:
    """Warp w reaches only lanes 32w to 32w + 31 (mod 128). A tile of fewer rows folds its columns over the rest."""
    fragment = copy.side("fragment")
    if fragment.layout != Layout.MMA or fragment.warp_partition is None:
        return True
    m_warps, n_warps = fragment.warp_partition
    rows, columns = (divisor_of(axis.extent) for axis in copy.side("tmem").axes[-2:])
    is_reached = rows == 32 * m_warps and (rows == TMEM_LANES or m_warps * n_warps == 4)
    return is_reached and (columns // n_warps).bit_count() == 1  # an instruction moves a power of two of them


# Tensor memory.
WHOLE_WARP_GROUPS = Condition(
    "whole warp groups of 128 threads run it",
    f"{LOWERING}:1387",
    lambda copy: copy.threads % WARP_GROUP_THREADS == 0,
    lambda copy: f"{copy.threads} threads are not whole warp groups",
    "Run it with a multiple of 128 threads.",
)
WARPS_MATCH_LANES = Condition(
    "each warp holds what one instruction can reach in tensor memory",
    f"{LOWERING}:1470",
    _warps_match_lanes,
    "the fragment is an mma accumulator whose layout no tensor-memory instruction matches",
    "Pass the tile through shared memory into a fragment of its own, or let the GEMM accumulate in tensor memory.",
)
AVOIDS_TMEM = Condition(
    "neither side is tensor memory",
    f"{LOWERING}:1360",
    lambda copy: copy.source.scope != "tmem" and copy.destination.scope != "tmem",
    lambda copy: (
        f"{copy.target} has no tensor memory"
        if not HAS_TMEM.holds(copy)
        else "T.copy reaches tensor memory only from or to a fragment"
    ),
    lambda copy: "Copy through a fragment." if HAS_TMEM.holds(copy) else str(HAS_TMEM.fix),
)
