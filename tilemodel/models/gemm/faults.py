"""What can still go wrong with an mma after the compiler has lowered it without complaint."""

from tilemodel.models.gemm.plan import GemmPlan
from tilemodel.models.gemm.tiling import full_mma_k

# The (operand, accumulator) pairs that src/tl_templates/cuda/instruction/mma.h implements, with the K of each.
_TEMPLATES = {
    ("float16", "float16"): (8, 16),
    ("float16", "float32"): (8, 16),
    ("bfloat16", "float32"): (16,),
    ("float8", "float16"): (32,),
    ("float8", "float32"): (32,),
    ("tfloat32", "float32"): (8,),
    ("float32", "float32"): (8,),
    ("float64", "float64"): (4,),
    ("int8", "int32"): (32,),
    ("uint8", "int32"): (32,),
    ("int4", "int32"): (32, 64),
}


def _is_plain_mma(plan: GemmPlan) -> bool:
    return plan.instruction == "mma" and not plan.request.block_scaled and not plan.request.target.is_volta


def shortens_mma(plan: GemmPlan) -> bool:
    """Whether a shallow tile got a shorter mma than the one that its operands are laid out for."""
    return _is_plain_mma(plan) and plan.request.k < full_mma_k(plan.request)


def lacks_template(plan: GemmPlan) -> bool:
    """Whether the generated CUDA calls an mma that TileLang's headers do not define."""
    gemm = plan.request
    if not _is_plain_mma(plan) or plan.shape is None:
        return False
    if gemm.target.is_turing:  # selection has checked the dtypes
        return shortens_mma(plan)
    operand = "float8" if gemm.a_dtype.is_fp8 else gemm.a_dtype.name
    return plan.shape[2] not in _TEMPLATES.get((operand, gemm.accum_dtype.name), ())


def lacks_hardware(plan: GemmPlan) -> bool:
    """Whether it is an 8-bit float mma on a card from before sm_89, which has none."""
    return _is_plain_mma(plan) and plan.request.a_dtype.is_fp8 and not plan.request.target.has_fp8_mma
