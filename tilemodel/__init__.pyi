from tilemodel.api.ascend.envelope import (
    AscendEnvelope as AscendEnvelope,
    AscendSurvey as AscendSurvey,
    estimate_ascend_envelope as estimate_ascend_envelope,
    survey_ascend as survey_ascend,
)
from tilemodel.api.ascend.families import (
    schedule_ascend_gemm as schedule_ascend_gemm,
    schedule_ascend_vector as schedule_ascend_vector,
)
from tilemodel.api.ascend.schedule import AscendSchedule as AscendSchedule
from tilemodel.api.builder import KernelBuilder as KernelBuilder
from tilemodel.api.carver.allocator import BestFitAllocator as BestFitAllocator
from tilemodel.api.carver.carve import carve as carve, score_tile as score_tile
from tilemodel.api.carver.ranking import (
    CarverHint as CarverHint,
    CarverRanking as CarverRanking,
    TileScore as TileScore,
)
from tilemodel.api.check.checking import check as check
from tilemodel.api.check.results import (
    CheckedKernel as CheckedKernel,
    PlacedFinding as PlacedFinding,
    ProjectCheck as ProjectCheck,
)
from tilemodel.api.copy.lowering import CopyLowering as CopyLowering, lower_copy as lower_copy
from tilemodel.api.copy.scenarios import run_copy_scenarios as run_copy_scenarios
from tilemodel.api.explanation import Explanation as Explanation, KernelFile as KernelFile, explain as explain
from tilemodel.api.finding_arguments import Argument as Argument
from tilemodel.api.footprint import (
    Footprint as Footprint,
    StorageFit as StorageFit,
    Tile as Tile,
    estimate_footprint as estimate_footprint,
)
from tilemodel.api.gemm.lowering import GemmFix as GemmFix, GemmLowering as GemmLowering, lower_gemm as lower_gemm
from tilemodel.api.gemm.surveys import (
    Tcgen05Atoms as Tcgen05Atoms,
    list_tcgen05_atoms as list_tcgen05_atoms,
    run_gemm_scenarios as run_gemm_scenarios,
)
from tilemodel.api.kernel.lowering import lower_kernel as lower_kernel
from tilemodel.api.kernel.memory import Access as Access
from tilemodel.api.kernel.memory import BufferLayout as BufferLayout
from tilemodel.api.kernel.report import KernelReport as KernelReport
from tilemodel.api.occupancy import estimate_occupancy as estimate_occupancy
from tilemodel.api.self_test import SelfTest as SelfTest
from tilemodel.api.suggestions import Suggestion as Suggestion
from tilemodel.api.why import Diagnosis as Diagnosis, ErrorMatch as ErrorMatch, why as why
from tilemodel.core.errors import InputError as InputError
from tilemodel.core.reasons import Check as Check, Finding as Finding
from tilemodel.hardware import (
    Device as Device,
    DeviceList as DeviceList,
    DType as DType,
    Figure as Figure,
    Gpu as Gpu,
    Npu as Npu,
    Target as Target,
    describe_device as describe_device,
    get_device as get_device,
    get_dtype as get_dtype,
    get_target as get_target,
    list_devices as list_devices,
)
from tilemodel.ir.statements import Kernel as Kernel
from tilemodel.models.gemm.atoms import Tcgen05Atom as Tcgen05Atom
from tilemodel.models.occupancy import Occupancy as Occupancy
from tilemodel.tuning.advice import (
    Advice as Advice,
    AdvisedConfig as AdvisedConfig,
    CarverPick as CarverPick,
    advise as advise,
)
from tilemodel.tuning.autotuner import pruned as pruned
from tilemodel.tuning.estimate import TimeEstimate as TimeEstimate, estimate_time as estimate_time
from tilemodel.tuning.pruning import prune as prune
from tilemodel.tuning.shapes import ShapesAdvice as ShapesAdvice, advise_shapes as advise_shapes
from tilemodel.tuning.verdicts import PrunedConfig as PrunedConfig, Pruning as Pruning, RankedConfig as RankedConfig

__version__: str
