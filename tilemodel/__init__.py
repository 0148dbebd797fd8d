"""What the TileLang compiler will do with a kernel, and why.

Each public name is imported when first asked for, so that a command or a page loads only the model that it uses.
"""

from importlib import import_module

__version__ = "1.0.0"

# Each module's public names. __init__.pyi says the same to type checkers.
_EXPORTS = {
    "api.ascend.envelope": "AscendEnvelope AscendSurvey estimate_ascend_envelope survey_ascend",
    "api.ascend.families": "schedule_ascend_gemm schedule_ascend_vector",
    "api.ascend.schedule": "AscendSchedule",
    "api.builder": "KernelBuilder",
    "api.carver.allocator": "BestFitAllocator",
    "api.carver.carve": "carve score_tile",
    "api.carver.ranking": "CarverHint CarverRanking TileScore",
    "api.check.checking": "check",
    "api.check.results": "CheckedKernel PlacedFinding ProjectCheck",
    "api.copy.lowering": "CopyLowering lower_copy",
    "api.copy.scenarios": "run_copy_scenarios",
    "api.explanation": "Explanation KernelFile explain",
    "api.finding_arguments": "Argument",
    "api.footprint": "Footprint StorageFit Tile estimate_footprint",
    "api.gemm.lowering": "GemmFix GemmLowering lower_gemm",
    "api.gemm.surveys": "Tcgen05Atoms list_tcgen05_atoms run_gemm_scenarios",
    "api.kernel.lowering": "lower_kernel",
    "api.kernel.memory": "Access BufferLayout",
    "api.kernel.report": "KernelReport",
    "api.occupancy": "estimate_occupancy",
    "api.self_test": "SelfTest",
    "api.suggestions": "Suggestion",
    "api.why": "Diagnosis ErrorMatch why",
    "core.errors": "InputError",
    "core.reasons": "Check Finding",
    "hardware": "DType Device DeviceList Figure Gpu Npu Target "
    "describe_device get_device get_dtype get_target list_devices",
    "ir.statements": "Kernel",
    "models.gemm.atoms": "Tcgen05Atom",
    "models.occupancy": "Occupancy",
    "tuning.advice": "Advice AdvisedConfig CarverPick advise",
    "tuning.autotuner": "pruned",
    "tuning.estimate": "TimeEstimate estimate_time",
    "tuning.pruning": "prune",
    "tuning.shapes": "ShapesAdvice advise_shapes",
    "tuning.verdicts": "PrunedConfig Pruning RankedConfig",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted(_HOMES)


def load_ipython_extension(shell: object) -> None:
    """What `%load_ext tilemodel` calls."""
    import_module("tilemodel.notebook.magic").register(shell)


def __dir__() -> list[str]:
    return list(__all__)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'tilemodel' has no attribute {name!r}")
    return getattr(import_module(f"tilemodel.{_HOMES[name]}"), name)
