"""PreLowerSemanticCheck (tilelang/analysis), and whatever else can be told from the kernel as it was written."""

from collections.abc import Iterator

from tilemodel.backends.cuda.arguments import check_arguments
from tilemodel.backends.cuda.decisions import Diagnostic, not_modelled, refusal
from tilemodel.backends.cuda.layout_inference.steps import elements_of
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.core.reasons import Finding
from tilemodel.ir.analysis import all_constant, variables
from tilemodel.ir.buffers import FRAGMENT, LOCAL, Load
from tilemodel.ir.statements import Call, Copy, Gemm, If, Let, Loop, Parallel, Statement, Store, Unresolved, walk
from tilemodel.ir.tree import BARRIERS, TILE_OPERATIONS, flattened

_USE_SERIAL = "Make the outer loop a T.serial, or write this part element by element."
_PAIRS = ((2, 1, 1), (1, 2, 1))


def check_semantics(lowered: LoweredKernel) -> LoweredKernel:
    return lowered.with_diagnostics(_check_kernel(lowered))


def _check_kernel(lowered: LoweredKernel) -> Iterator[Diagnostic]:
    kernel = lowered.kernel
    if not lowered.target.has_mbarrier and (barrier := next((b for b in kernel.buffers if b.scope in BARRIERS), None)):
        message = f"{barrier.name} is a hardware barrier, and {lowered.target} has none."
        yield refusal("barrier-unavailable", message, "Use T.sync_threads(), or compile for sm_90a.", barrier.line)
    has_schedule = lowered.config("tl.enable_auto_warp_specialization")
    if has_schedule and lowered.target.has_tma and not lowered.config("tl.disable_warp_specialized"):
        yield not_modelled("Warp specialisation by a schedule", kernel.line)
    yield from check_arguments(lowered)
    if all(map(_does_nothing, lowered.threads)) and (kernel.annotations or any(map(_is_dropped, lowered.threads))):
        yield not_modelled("What is left of a kernel that does no work", kernel.line)
    if lowered.config("tl.enable_aggressive_shared_memory_merge"):
        for let in (let for branch in lowered.every(If) for let in branch.body if type(let) is Let):
            if any(access.buffer.is_shared for access in let.value.accesses):
                yield not_modelled("Aggressive merging around a value named under a condition", let.line)
    cluster = kernel.annotations.get("cluster_dims")
    has_locals = any(buffer.scope == LOCAL for buffer in kernel.buffers)
    for loop in lowered.every(Parallel):
        yield from _check_parallel(flattened(loop), has_locals=has_locals)
    for gap in lowered.every(Unresolved):
        yield Diagnostic(Finding("warning", "unresolved", gap.cause, line=gap.line), "gap")
    for gemm in lowered.every(Gemm):
        if gemm.options.get("use_2cta") and cluster not in _PAIRS:
            message = "use_2cta needs blocks that are launched in pairs."
            yield refusal("2cta-unpaired", message, "Launch with T.ClusterKernel(..., cluster_dims=2).", gemm.line)


def _does_nothing(statement: Statement) -> bool:
    return bool(statement.bodies) or _is_dropped(statement)


def _is_dropped(statement: Statement) -> bool:
    """Late simplification removes these. If nothing else remains, the launch goes too, and later passes may crash."""
    if type(statement) is Store:
        return statement.value == Load(statement.buffer, statement.indices)
    if type(statement) is Copy:
        source, destination = statement.source, statement.destination
        return (source.buffer, source.starts) == (destination.buffer, destination.starts)
    return type(statement) is Call and statement.name == "assume"


def _check_parallel(loop: Parallel, *, has_locals: bool) -> Iterator[Diagnostic]:
    """Refuse the first statement of the body that breaks a rule."""
    checks_indices = has_locals or not all_constant(loop.extents)
    for statement in walk(loop.body):
        if fault := _misplaced(statement) or (checks_indices and _misindexed(statement, loop)):
            yield refusal("parallel-body", *fault, statement.line)
            return


def _misplaced(statement: Statement) -> tuple[str, str] | None:
    if type(statement) is Parallel:
        return "A T.Parallel may be inside another only as its whole body.", _USE_SERIAL
    if type(statement) in TILE_OPERATIONS:
        return "A tile operation is shared among all threads, so it cannot be inside a T.Parallel.", _USE_SERIAL
    if type(statement) is Loop and (statement.stages or statement.order):
        return "A pipelined loop cannot be inside a T.Parallel.", "Swap the two loops, or use T.serial inside."
    return None


def _misindexed(statement: Statement, loop: Parallel) -> tuple[str, str] | None:
    for buffer, indices, _ in elements_of(statement):
        used = variables(*indices) if buffer.scope in (LOCAL, FRAGMENT) else set()
        for variable, extent in zip(loop.variables, loop.extents, strict=True):
            if variable in used and buffer.scope == LOCAL:
                message = f"Each thread has its own {buffer.name}, so a T.Parallel cannot spread it over threads."
                return message, "Allocate it with T.alloc_fragment, or index it in a T.serial loop."
            if variable in used and type(extent) is not int:
                message = f"The fragment {buffer.name} is indexed by a loop whose extent is known only at run time."
                return message, "Loop over the whole fragment, and test the bound inside the loop."
    return None
