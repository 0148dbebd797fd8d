"""Named sets of pass configs and warp policies, so that a kernel can take either as a plain argument."""

import tilelang.language as T

PASS_CONFIGS = {
    "default": {},
    "unspecialised": {"tl.disable_warp_specialized": True},
    "no_tma": {"tl.disable_warp_specialized": True, "tl.disable_tma_lower": True},
    "no_wgmma": {"tl.disable_wgmma": True},
    "aggressive": {"tl.enable_aggressive_shared_memory_merge": True},
    "no_reuse": {"tl.disable_shared_memory_reuse": True},
}
POLICIES = {"square": T.GemmWarpPolicy.Square, "rows": T.GemmWarpPolicy.FullRow, "columns": T.GemmWarpPolicy.FullCol}
