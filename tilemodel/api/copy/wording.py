"""For each rule of the copy model: how to say that it fails, and what to change."""

from collections.abc import Callable
from math import gcd

from tilemodel.core.sizes import round_up
from tilemodel.hardware.targets import Target
from tilemodel.models.copy import rules, tma
from tilemodel.models.copy.facts import CopyFacts, LayoutKind, Region, Size, divisor_of

Words = tuple[str, str]


def _amount(bits: int) -> str:
    return f"{bits} bits" if bits % 8 else "1 byte" if bits == 8 else f"{bits // 8:,} bytes"


def aligned_elements(region: Region) -> int:
    """The fewest elements that make a multiple of 16 bytes."""
    return tma.ALIGNMENT_BITS // gcd(tma.ALIGNMENT_BITS, region.dtype.bits)


def _converts(copy: CopyFacts) -> Words:
    kept = copy.side("global" if copy.is_load or copy.is_store else "shared").dtype
    fix = f"Keep the tile in {kept}, and convert in a step of its own."
    return f"it converts {copy.source.dtype} to {copy.destination.dtype}", fix


def _pad_rows(tensor: Region) -> str:
    step = aligned_elements(tensor)
    strides = [axis.stride for axis in reversed(tensor.axes[:-1]) if divisor_of(axis.stride) % step]
    if not strides:
        return "Split the tensor, so that no stride reaches 2^40 bytes."
    if isinstance(strides[0], int):
        return f"Pad the tensor's rows from {strides[0]:,} to {round_up(strides[0], step):,} elements."
    return f"Make the tensor's row length a constant, or declare it as {step} times a run-time size."


def _odd_row(copy: CopyFacts) -> Words:
    tensor, width = copy.tensor, divisor_of(copy.tensor.axes[-1].extent)
    fix = f"Make the tile {round_up(width, aligned_elements(tensor)):,} elements wide."
    return f"a row of the tile is {_amount(width * tensor.dtype.bits)}, not a multiple of 16 bytes", fix


def _no_descriptor(copy: CopyFacts) -> Words:
    what = f"{len(copy.tensor.axes)} axes" if len(copy.tensor.axes) > tma.MAX_AXES else copy.tensor.dtype
    fix = "Pass disable_tma=True, or view the tensor as bytes with at most 5 axes."
    return f"the compiler has no TMA descriptor for {what}", fix


def _is_not(size: Size) -> str:
    return "is not" if isinstance(size, int) and size else "is not known to be"


def _narrowing(copy: CopyFacts) -> Words:
    """What keeps a thread below the 4 bytes of the smallest cp.async, and the cure."""
    tensor = copy.source
    needed, step = 32 // gcd(32, tensor.dtype.bits), aligned_elements(tensor)
    if (widest := copy.vectors.widest_bits // tensor.dtype.bits) >= needed:
        if copy.hints.coalesced_width:
            return f"coalesced_width is {copy.hints.coalesced_width}", f"Pass coalesced_width={widest}."
        cause = f"{copy.destination.elements:,} elements share out most evenly that way among {copy.threads} threads"
        return cause, f"Pass coalesced_width={widest}, or copy a multiple of {needed * copy.threads:,} elements."
    *outer, last = tensor.moving_axes or tensor.axes
    if last.stride != 1:
        return "the tile's rows are not contiguous in the tensor", "Make the tensor contiguous along the tile's rows."
    if divisor_of(last.extent) % needed:
        return f"the tile's width is not a multiple of {needed} elements", _odd_row(copy)[1]
    for stride in (axis.stride for axis in outer if divisor_of(axis.stride) % needed):
        return f"the tensor's row stride {_is_not(stride)} a multiple of {needed} elements", _pad_rows(tensor)
    if not last.inside and divisor_of(last.size) % needed:
        cause = "the tensor's edge may fall inside a vector"
        return cause, f"Make the tensor's last size a constant multiple of {step}, or {step} times a run-time size."
    cause = f"the tile's start {_is_not(last.start)} a multiple of {needed} elements"
    return cause, f"Start the tile at a multiple of {step} elements, in both buffers."


def _too_narrow(copy: CopyFacts) -> Words:
    cause, fix = _narrowing(copy)
    return f"each thread moves only {_amount(copy.vectors.bits)} at a time, since {cause}", fix


_WAY, _PLAIN = "it goes from {0.source.scope} to {0.destination.scope}, not ", "Use a plain T.copy with no hint."
_NO_TMEM = "{0.target} has no tensor memory", "Keep the tile in a fragment, or compile for sm_100a."
_FEATURES = {
    rules.HAS_LDMATRIX: Target.has_ldmatrix,
    rules.HAS_CP_ASYNC: Target.has_cp_async,
    rules.HAS_STMATRIX: Target.has_stmatrix,
    rules.HAS_TMA: Target.has_tma,
}
# fmt: off
_WORDS: dict[rules.CopyRule, Words | Callable[[CopyFacts], Words]] = {  # {0} is the copy
    **{rule: ("{0.target} has no " + has.name, f"Use a plain T.copy, or compile for sm_{has.first_sm} or later.")
       for rule, has in _FEATURES.items()},
    rules.HAS_TMEM: _NO_TMEM,
    rules.IS_LOAD: (_WAY + "global to shared", _PLAIN),
    rules.IS_LOAD_OR_STORE: (_WAY + "between global and shared", _PLAIN),
    rules.NOT_SYNC: ('prefer_instruction is "sync"', "Remove prefer_instruction."),
    rules.TMA_ALLOWED: ("disable_tma=True forbids TMA", "Remove disable_tma=True."),
    rules.TMA_PASS_ON: ("the pass config tl.disable_tma_lower forbids TMA",
                        "Remove tl.disable_tma_lower from pass_configs."),
    rules.CP_ASYNC_PASS_ON: ("the pass config tl.enable_async_copy=False forbids cp.async",
                             "Remove tl.enable_async_copy from pass_configs."),
    rules.SPECIALIZATION_ON: ("tl.disable_warp_specialized forbids a producer warp group",
                              "Remove tl.disable_warp_specialized from pass_configs."),
    rules.HINTS_ALLOW_PRODUCER: ("a hint on the call rules TMA out", "Remove disable_tma and prefer_instruction."),
    rules.IS_SPECIALIZED: ("the compiler does not split this loop into producer and consumer", ""),
    rules.SAME_DTYPE: _converts,
    rules.TMA_DTYPE: _converts,
    rules.UNIT_STRIDE: ("the tensor's last axis does not have stride 1",
                        "Make the tensor contiguous along its last axis."),
    rules.ALIGNED_STRIDES: lambda c: (
        f"the tensor's rows are {tma.bad_stride_bytes(c.tensor):,} bytes apart, not a multiple of 16",
        _pad_rows(c.tensor)),
    rules.HOST_ADDRESS: ("the tensor's address is computed inside the kernel, and descriptors are made on the host",
                         "Pass the tensor as an argument of the kernel."),
    rules.ALIGNED_ROW: _odd_row,
    rules.ALIGNED_ROW_OR_1D: _odd_row,
    rules.IN_BOUNDS: ("the tile may cross the edge of a buffer", "Keep the tile inside both buffers."),
    rules.ENCODABLE_LAYOUT: lambda c: (
        "TMA cannot produce the shared tile's layout",
        "Give the tile make_linear_layout." if c.tile.layout == LayoutKind.FREE
        else "Remove the tile from T.annotate_layout, or use make_swizzled_layout."),
    rules.FIXED_SHAPE: ("the tile's shape is not known until run time",
                        "Copy a tile of constant shape, or pass disable_tma=True."),
    rules.SAME_SHAPE: ("the two sides have different extents", "Give both sides of the copy the same extents."),
    rules.NO_GAPS: ("the tile has gaps in shared memory",
                    "Give the tile an unpadded buffer of its own, or pass disable_tma=True."),
    rules.SPLITS_INTO_BOXES: lambda c: (f"a side of {tma.unsplittable_side(c):,} does not split into TMA boxes",
                                        "Keep each side of the tile to 256, or make it a multiple of 256."),
    rules.CONTIGUOUS_BOX: ("the tile's rows are not known to be contiguous in the tensor",
                           "Declare the tensor with a last stride of 1."),
    rules.DESCRIBABLE: _no_descriptor,
    rules.WIDE_ENOUGH: _too_narrow,
    rules.KEEPS_WIDTH: lambda c: (
        "the tile overhangs a tensor of one row whose length is not a multiple of 4 bytes, "
        "which crashes code generation", _pad_rows(c.tensor)),
    rules.WHOLE_FRAGMENT: ("one side is a slice, or has more axes than the other",
                           "Copy whole buffers of the same shape."),
    rules.MMA_FRAGMENT: ("the fragment is not laid out for a tensor-core GEMM", ""),
    rules.SIXTEEN_BITS: ("the shared tile holds {0.tile.dtype}, which is not 16 bits wide", ""),
    rules.MATRIX_ROWS: ("the shared tile's rows are not aligned to 8 elements",
                        "Make the shared tile's width and first column multiples of 8."),
    rules.WHOLE_WARP_GROUPS: ("{0.threads} threads are not whole warp groups",
                              "Run it with a multiple of 128 threads."),
    rules.WARPS_MATCH_LANES: (
        "the fragment is an mma accumulator whose layout no tensor-memory instruction matches",
        "Pass the tile through shared memory into a fragment of its own, or let the GEMM accumulate in tensor memory."),
    rules.AVOIDS_TMEM: lambda c: _NO_TMEM if not c.target.has_tmem else (
        "T.copy reaches tensor memory only from or to a fragment", "Copy through a fragment."),
}
# fmt: on


def failure_and_fix(rule: rules.CopyRule, copy: CopyFacts) -> Words:
    words = _WORDS[rule]
    failure, fix = words(copy) if callable(words) else words
    return failure.format(copy), fix
