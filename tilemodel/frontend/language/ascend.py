"""What `tilelang.ascend.language` adds or changes."""

from __future__ import annotations

from functools import partial
from typing import Any

from tilemodel.frontend.failures import invoke
from tilemodel.frontend.language import frames, intrinsics, layouts, memory, tiles
from tilemodel.frontend.python.values import Namespace
from tilemodel.ir.buffers import SHARED

_BLOCKS = "Cube Vector SimtVF SimdVF Task PerCoreTask Stage"
_CALLS = """
set_hf32_mode set_mmad_direction set_atomic set_atomic_none assume_conflict assume_no_conflict ascend_set_flag
ascend_wait_flag ascend_cross_core_set_flag ascend_cross_core_wait_flag ascend_get_buf ascend_rls_buf ascend_threadfence
ascend_pipe_barrier ascend_sync_inter_arrive ascend_sync_inter_wait ascend_set_copy_pad_value
"""
_ANNOTATIONS = "annotate_buffer_versions annotate_manual_multi_buffer annotate_unlimit_memory"


def _copy(src: Any, dst: Any, **keywords: Any) -> Any:
    copy = partial(tiles.unpaired_copy, "copy") if keywords.get("transpose") else tiles.NAMES["copy"]
    return invoke(copy, (src, dst), keywords)


NAMES: dict[str, Any] = {
    "Kernel": partial(frames.launch, "ascend"),
    "alloc_shared": memory.allocator(SHARED),
    **{f"alloc_{storage}": memory.allocator(f"shared.{storage}") for storage in ("l1", "l0a", "l0b", "l0c")},
    "copy": _copy,
    "dual_copy": partial(tiles.unpaired_copy, "dual_copy"),
    **tiles.reductions(direct=True),
    **{name: partial(frames.block, name) for name in _BLOCKS.split()},
    **{name: partial(intrinsics.call, name, []) for name in _CALLS.split()},
    **{name: partial(layouts.annotate, name) for name in _ANNOTATIONS.split()},
    "simd": Namespace("T.simd", {}, lambda name: partial(intrinsics.intrinsic, f"simd.{name}", [], "handle")),
}
