"""A GEMM's dtypes, policy and explicit instruction, read as users type them."""

from tilemodel.core.errors import InputError, choose
from tilemodel.hardware.dtypes import DType, get_dtype, get_operand_dtype
from tilemodel.models.gemm.request import POLICIES, usual_accumulator


def read_dtypes(a: str | DType, b: str | DType | None, accum: str | DType | None) -> tuple[DType, DType, DType]:
    a_dtype = get_operand_dtype(a)
    b_dtype = a_dtype if b is None else get_dtype(b)
    return a_dtype, b_dtype, usual_accumulator(a_dtype) if accum is None else get_dtype(accum)


def read_policy(policy: object) -> str:
    """The policy given as "FullRow", "T.GemmWarpPolicy.FullRow", or the number that TileLang saves for it."""
    for number, name in enumerate(POLICIES):
        if policy in (number, str(number)):
            return name
    return choose("policy", policy.rpartition("GemmWarpPolicy.")[2] if isinstance(policy, str) else policy, POLICIES)


def read_explicit(explicit: object, use_2cta: bool, block_scaled: bool) -> str | None:
    """The instruction that the call names, given as "wgmma" or as "T.wgmma_gemm"."""
    if explicit in (None, "T.gemm"):
        return None
    name = explicit.removeprefix("T.").removesuffix("_gemm") if isinstance(explicit, str) else explicit
    instruction = choose("explicit instruction", name, ("wgmma", "tcgen05"))
    if instruction == "wgmma" and (use_2cta or block_scaled):
        option = "use_2cta" if use_2cta else "block scaling"
        raise InputError(f"T.wgmma_gemm has no {option}; choose explicit 'tcgen05', or none")
    return instruction
