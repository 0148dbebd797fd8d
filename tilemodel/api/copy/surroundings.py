"""What can refuse a kernel whose copy is fine: the statements and the tensor on either side of it."""

from math import gcd, prod

from tilemodel.api.copy.setting import Setting, plan_accumulating
from tilemodel.api.gemm import advice
from tilemodel.core.reasons import Finding
from tilemodel.core.sizes import round_up
from tilemodel.models.copy import vectors
from tilemodel.models.gemm.plan import GemmPlan
from tilemodel.models.gemm.refusals import FULL_DEPTH
from tilemodel.models.gemm.rules import full_mma_k


def _refused_gemm(setting: Setting, neighbour: GemmPlan | None) -> Finding | None:
    if neighbour is None:
        return None
    if neighbour.refusal:
        cause = advice.findings_for(neighbour)[0]
        return Finding("error", "gemm-refused", f"The GEMM that uses this tile is refused. {cause.message}", cause.fix)
    if (
        neighbour.request.a_scope == "fragment"
        and setting.dst_dtype.bits == 4
        and not FULL_DEPTH.holds(neighbour.request)
    ):
        message = "The GEMM lays its 4-bit fragment out for a deeper tile, and no loop can fill it."
        return Finding("error", "gemm-refused", message, f"Make the tile {full_mma_k(neighbour.request)} wide.")
    return None


def _no_tmem_layout(setting: Setting) -> Finding | None:
    """Tensor memory gets its layout from the GEMM that goes on to accumulate into it."""
    if setting.dst != "tmem" or setting.dst_dtype.bits != 32 or len(setting.tile) != 2:
        return None
    return _refused_gemm(setting, plan_accumulating(setting, "tmem", setting.dst_dtype))


def _ragged_fill(setting: Setting) -> Finding | None:
    """Unlike a copy, T.fill asks for no guard on a partly empty last round (src/backend/common/op/fill.h:65)."""
    is_free_fragment = setting.src == "fragment" and not setting.gemm and setting.dst != "tmem"
    if not (setting.filled and (setting.src == "shared" or is_free_fragment)):
        return None
    elements, threads = prod(setting.tile), setting.threads
    widest = gcd(setting.tile[-1], vectors.MAX_VECTOR_BITS // setting.dtype.bits) if setting.src == "shared" else 1
    per_round = threads * vectors.least_idle_width(widest, elements, threads)
    if elements <= per_round or elements % per_round == 0:
        return None
    message = f"T.fill cannot share {elements:,} elements evenly among {threads} threads, and layout inference fails."
    return Finding("error", "fill-refused", message, "Fill the tile in a T.Parallel loop instead.")


def _split_byte(setting: Setting) -> Finding | None:
    dtype = setting.dtype if setting.src == "global" else setting.dst_dtype
    if setting.tensor is None or setting.strides is None or setting.dynamic_width:
        return None
    step = 8 // gcd(8, dtype.bits)
    for length in (setting.tensor[-1], *setting.strides[:-1]):
        if length % step:
            message = f"A row of {length:,} {dtype} elements ends inside a byte, so the tensor cannot be an argument."
            return Finding("error", "tensor-refused", message, f"Pad the rows to {round_up(length, step):,} elements.")
    return None


def refusal_around(setting: Setting, neighbour: GemmPlan | None) -> Finding | None:
    return (
        _refused_gemm(setting, neighbour) or _no_tmem_layout(setting) or _ragged_fill(setting) or _split_byte(setting)
    )
