"""Pass configs: those that the model follows, those that change none of its answers, and the rest."""

from __future__ import annotations

import re
from typing import Any

from tilemodel.frontend.failures import Refused, Unknown
from tilemodel.frontend.python.values import known
from tilemodel.frontend.releases import PASS_CONFIGS, absent, listed
from tilemodel.frontend.run import RUN

_FOLLOWED = """
tl.disable_wgmma tl.disable_tma_lower tl.disable_warp_specialized tl.enable_async_copy tirx.use_async_copy
tl.enable_aggressive_shared_memory_merge tl.disable_shared_memory_reuse tl.reducer_force_baseline
tl.disable_vectorize_256 tl.enable_auto_warp_specialization tl.enable_auto_schedule
tl.disable_thread_storage_sync tirx.disable_vectorize tl.disable_safe_memory_legalize
"""
# Read only by nvcc, by what prints or warns, or by passes that respell single instructions.
_NO_EFFECT = """
tl.enable_fast_math tl.ptxas_register_usage_level tl.device_compile_flags cuda.kernels_output_dir
tl.emit_line_directives tl.ast_print_enable tl.enable_dump_ir tl.dump_ir_path tl.pass_profile
tl.pass_profile_threshold_ms tl.layout_visualization_enable tl.layout_visualization_formats
tl.enable_reducer_plan_verbose tl.enable_vectorize_planner_verbose tl.debug_merge_shared_memory_allocations
tl.disable_buffer_init_check tl.disable_data_race_check tl.disable_out_of_bound_warning tl.disable_shuffle_elect
tl.enable_lower_ldgstg tl.enable_lower_ldgstg_predicated tl.enable_fp32x2_reduction
"""
FOLLOWED, NO_EFFECT = frozenset(_FOLLOWED.split()), frozenset(_NO_EFFECT.split())
_DEFAULTS = {"tl.layout_cost_model": "register-count", "tl.config_index_bitwidth": 32}
_OFF_BY_DEFAULT = re.compile(r"\.(disable|force)_")


def pass_configs(given: Any) -> dict[str, Any]:
    """Return the entries that the passes are to see."""
    if known(given) is not None and not isinstance(given, dict):
        raise Unknown("pass_configs is not a dict")
    configs, real = {str(known(key)): value for key, value in (given or {}).items()}, RUN.get().release
    for key in configs:
        if key not in (keys := listed(real, PASS_CONFIGS)):
            raise absent("AttributeError", f"TileLang {real} has no pass config {key}", key, keys)
        if isinstance(configs[key], str) and re.search(r"\.(dis|en)able_(?!auto_warp)", key):
            raise Refused("AttributeError", f"{key} is a switch, and is given text", "Write True or False, unquoted.")
        if isinstance(configs[key], str) and key == "tl.device_compile_flags":
            raise Refused("AttributeError", f"{key} is a list, and is given text", "Put the flags in a list.")
    for key in sorted(configs.keys() - NO_EFFECT):  # those are often computed from the machine
        value = known(configs[key])
        if key in FOLLOWED and (isinstance(value, int) or key == "tl.enable_auto_warp_specialization"):
            continue
        if value != _DEFAULTS.get(key, False if _OFF_BY_DEFAULT.search(key) else object()):
            raise Unknown(f"this value of {key} is not modelled")
    return {key: value for key, value in configs.items() if isinstance(value, int | str)}
