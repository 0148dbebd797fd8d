"""The compiler's passes, under its names and in its order (tilelang/cuda/pipeline.py)."""

from collections import defaultdict
from collections.abc import Callable

from tilemodel.backends.cuda.if_stmt_binding import bind_if_statements
from tilemodel.backends.cuda.infer_layouts import infer_layouts
from tilemodel.backends.cuda.inject_pipeline import inject_pipelines
from tilemodel.backends.cuda.lower_shared_tmem import lower_shared_tmem
from tilemodel.backends.cuda.lower_tile_op import lower_tile_ops
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.backends.cuda.merge_shared_memory import merge_shared_memory
from tilemodel.backends.cuda.pipeline_planning import plan_pipelines
from tilemodel.backends.cuda.semantic_check import check_semantics
from tilemodel.backends.cuda.threads import threads_of
from tilemodel.backends.cuda.tiles import annotated_tiles
from tilemodel.backends.cuda.unroll_loop import unroll_loops
from tilemodel.backends.cuda.vectorize_loop import vectorize_loops
from tilemodel.backends.cuda.verify_reducers import verify_reducers
from tilemodel.backends.cuda.warp_group_reg_alloc import allot_registers
from tilemodel.backends.cuda.warp_specialize import specialize_warps
from tilemodel.hardware import Target
from tilemodel.hardware.versions import Version
from tilemodel.ir import tree
from tilemodel.ir.statements import Kernel

PASSES: dict[str, Callable[[LoweredKernel], LoweredKernel]] = {
    "PreLowerSemanticCheck": check_semantics,
    "VerifyReducerEpoch": verify_reducers,
    "ProducerConsumerWarpSpecialized": specialize_warps,
    "IfStmtBinding": bind_if_statements,
    "UnrollLoop": unroll_loops,
    "PipelinePlanning": plan_pipelines,
    "InjectSoftwarePipeline": inject_pipelines,
    "LayoutInference": infer_layouts,
    "LowerTileOp": lower_tile_ops,
    "LowerSharedTmem": lower_shared_tmem,
    "VectorizeLoop": vectorize_loops,
    "MergeSharedMemoryAllocations": merge_shared_memory,
    "AnnotateWarpGroupRegAlloc": allot_registers,
}


def lower(
    kernel: Kernel, target: Target, version: Version, stop_after: str | None = None, *, stops_if_refused: bool = False
) -> LoweredKernel:
    """`kernel` after every pass, or after those up to `stop_after`.

    Nothing after LayoutInference can put a refusal in doubt, so `stops_if_refused` leaves the rest out.
    """
    threads, by_type = threads_of(kernel), defaultdict(list)
    for statement in threads:
        by_type[type(statement)].append(statement)
    lowered = LoweredKernel(kernel, target, version, tree.build(kernel.body), threads, by_type, annotated_tiles(kernel))
    for name, run in PASSES.items():
        lowered = run(lowered)
        if name == stop_after or (stops_if_refused and name == "LayoutInference" and lowered.status == "refused"):
            break
    return lowered
