"""What the TileLang compiler will do with a kernel, and why.

The names in `__all__` are the public API. Each is imported when first asked for, so that a command starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tilemodel.api.ascend.envelope import AscendEnvelope, AscendSurvey, estimate_ascend_envelope, survey_ascend
    from tilemodel.api.ascend.families import schedule_ascend_gemm, schedule_ascend_vector
    from tilemodel.api.ascend.schedule import AscendSchedule
    from tilemodel.api.builder import KernelBuilder
    from tilemodel.api.carver.allocator import BestFitAllocator
    from tilemodel.api.carver.carve import carve, score_tile
    from tilemodel.api.carver.ranking import CarverHint, CarverRanking, TileScore
    from tilemodel.api.copy.lowering import CopyLowering, lower_copy
    from tilemodel.api.copy.scenarios import run_copy_scenarios
    from tilemodel.api.explanation import Explanation, KernelFile, explain
    from tilemodel.api.footprint import Footprint, StorageFit, Tile, estimate_footprint
    from tilemodel.api.gemm.lowering import GemmFix, GemmLowering, lower_gemm
    from tilemodel.api.gemm.surveys import Tcgen05Atoms, list_tcgen05_atoms, run_gemm_scenarios
    from tilemodel.api.kernel.lowering import lower_kernel
    from tilemodel.api.kernel.report import KernelReport
    from tilemodel.api.occupancy import estimate_occupancy
    from tilemodel.api.self_test import SelfTest
    from tilemodel.api.suggestions import Suggestion
    from tilemodel.core.errors import InputError
    from tilemodel.core.reasons import Check, Finding
    from tilemodel.hardware import (
        Device,
        DeviceList,
        DType,
        Figure,
        Gpu,
        Npu,
        Target,
        describe_device,
        get_device,
        get_dtype,
        get_target,
        list_devices,
    )
    from tilemodel.ir.statements import Kernel
    from tilemodel.models.gemm.atoms import Tcgen05Atom
    from tilemodel.models.occupancy import Occupancy
    from tilemodel.tuning import (
        Advice,
        AdvisedConfig,
        CarverPick,
        PrunedConfig,
        Pruning,
        RankedConfig,
        ShapesAdvice,
        TimeEstimate,
        advise,
        advise_shapes,
        estimate_time,
        prune,
    )

__version__ = "1.0.0"
__all__ = [
    "Advice",
    "AdvisedConfig",
    "AscendEnvelope",
    "AscendSchedule",
    "AscendSurvey",
    "BestFitAllocator",
    "CarverHint",
    "CarverPick",
    "CarverRanking",
    "Check",
    "CopyLowering",
    "DType",
    "Device",
    "DeviceList",
    "Explanation",
    "Figure",
    "Finding",
    "Footprint",
    "GemmFix",
    "GemmLowering",
    "Gpu",
    "InputError",
    "Kernel",
    "KernelBuilder",
    "KernelFile",
    "KernelReport",
    "Npu",
    "Occupancy",
    "PrunedConfig",
    "Pruning",
    "RankedConfig",
    "SelfTest",
    "ShapesAdvice",
    "StorageFit",
    "Suggestion",
    "Target",
    "Tcgen05Atom",
    "Tcgen05Atoms",
    "Tile",
    "TileScore",
    "TimeEstimate",
    "advise",
    "advise_shapes",
    "carve",
    "describe_device",
    "estimate_ascend_envelope",
    "estimate_footprint",
    "estimate_occupancy",
    "estimate_time",
    "explain",
    "get_device",
    "get_dtype",
    "get_target",
    "list_devices",
    "list_tcgen05_atoms",
    "lower_copy",
    "lower_gemm",
    "lower_kernel",
    "prune",
    "run_copy_scenarios",
    "run_gemm_scenarios",
    "schedule_ascend_gemm",
    "schedule_ascend_vector",
    "score_tile",
    "survey_ascend",
]

# Where the names are, lowest layer first.
_AREAS = (
    "core.errors",
    "core.reasons",
    "hardware",
    "api.footprint",
    "models.occupancy",
    "api.occupancy",
    "api.self_test",
    "api.gemm.lowering",
    "api.gemm.surveys",
    "api.copy.lowering",
    "api.copy.scenarios",
    "api.carver.allocator",
    "api.carver.carve",
    "api.ascend.envelope",
    "api.ascend.families",
    "api.builder",
    "api.explanation",
    "api.suggestions",
    "tuning",
)


def __dir__() -> list[str]:
    return list(__all__)


if not TYPE_CHECKING:  # so that a type checker still catches a misspelt name

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'tilemodel' has no attribute {name!r}")
        areas = (import_module(f"tilemodel.{area}") for area in _AREAS)
        globals()[name] = getattr(next(area for area in areas if hasattr(area, name)), name)
        return globals()[name]
