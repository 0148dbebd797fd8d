"""What single intrinsics ask of their arguments, in tilelang/language or in CUDA's code generator."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from tilemodel.ir.analysis import all_constant
from tilemodel.ir.arithmetic import dtype_of
from tilemodel.ir.buffers import CLUSTER_BARRIER, TMEM, Pointer
from tilemodel.ir.errors import Rejected
from tilemodel.ir.expressions import Expr
from tilemodel.ir.index_map import element_count

Operands = tuple[Any, ...]  # by position, and then the keywords' values
_CP_ASYNC_BITS = (4, 8, 16, 32, 64, 128)  # of one call: a vectorised loop may join the narrow ones
_SCALE_CHUNK_ELEMENTS = 128


def _words(*allowed: str) -> Callable[[Operands], bool]:
    return lambda operands: all(operand in allowed for operand in operands if isinstance(operand, str))


def _dtypes(operands: Operands) -> list[str]:
    values = (operand for operand in operands if isinstance(operand, Expr | int | float))
    return [value.buffer.dtype if type(value) is Pointer else dtype_of(value) for value in values]


def _rounds_as_asked(operands: Operands) -> bool:
    is_half = _dtypes(operands)[0].endswith("float16")
    return _words("rn")(operands) if is_half else _words("rn", "rz", "ru", "rd")(operands)


def _moves_a_vector(operands: Operands) -> bool:
    destination, source, count = operands[:3]
    bits = source.buffer.bits * count if isinstance(count, int) else 0
    return source.buffer.bits == destination.buffer.bits and bits in _CP_ASYNC_BITS


def _is_barrier(operands: Operands) -> bool:
    return len(operands[0].buffer.shape) == 1 or not operands[0].region.is_whole


def _are(pattern: str) -> Callable[[Operands], bool]:
    return lambda operands: all(re.fullmatch(pattern, dtype) for dtype in _dtypes(operands))


def _is_whole_chunks(operands: Operands) -> bool:
    extents = operands[0].region.extents
    return all_constant(extents) and element_count(extents) % _SCALE_CHUNK_ELEMENTS == 0


# fmt: off
_DEMANDS: tuple[tuple[str, str, Callable[[Operands], bool]], ...] = (
    ("dp4a", "int8, int8 and int32", lambda given: _dtypes(given) == ["int8", "int8", "int32"]),
    ("atomic_or", "one element, not a tile", lambda given: element_count(given[0].region.extents) == 1),
    ("atomic_load", "memory_order relaxed, consume, acquire or seq_cst",
     _words("relaxed", "consume", "acquire", "seq_cst")),
    ("atomic_store", "memory_order relaxed, release or seq_cst", _words("relaxed", "release", "seq_cst")),
    ("round", "rounding_mode ties-to-even or ties-away-from-zero", _words("ties-to-even", "ties-away-from-zero")),
    ("ieee_add ieee_sub ieee_mul ieee_fmaf ieee_frcp ieee_fsqrt ieee_fdiv",
     "rounding_mode rn, rz, ru or rd, and for 16-bit floats only rn", _rounds_as_asked),
    ("abs2 add2 sub2 mul2 fma2 max2 min2", "pairs of one dtype: float16x2, bfloat16x2 or float32x2",
     lambda given: set(_dtypes(given)) in ({"float16x2"}, {"bfloat16x2"}, {"float32x2"})),
    ("any_sync all_sync ballot ballot_sync syncthreads_count syncthreads_and syncthreads_or",
     "integers or conditions", _are("(?!.*float).*")),
    ("__ffs __fns", "integers of 32 or 64 bits", _are("u?int(32|64)")),
    ("get_lane_idx get_warp_idx get_warp_idx_sync", "a whole number", _are("(?!.*float).*")),
    ("fast_rcp", "one float32", _are("float32")),
    ("sync_threads", "signed integers", _are(r"int\d+")),
    ("tvm_storage_sync", "a scope other than global", lambda given: given[0] != "global"),
    ("tcgen05_cp_warpx4 tcgen05_sf_warp_transpose", "a constant multiple of 128 scale factors", _is_whole_chunks),
    ("any_of all_of", "a buffer, or a run along its last axis",
     lambda given: given[0].region.is_whole or element_count(given[0].region.extents[:-1]) == 1),
    ("rng_init", "one of cuRAND's three generators",
     _words("curandStateMRG32k3a_t", "curandStatePhilox4_32_10_t", "curandStateXORWOW_t")),
    ("rng_rand_float", "32 or 64 bits, and a uniform or normal distribution",
     lambda given: {32, 64, "uniform", "normal"}.issuperset(given)),
    ("ptx_cp_async", "a constant number of elements of one width, which make 4, 8 or 16 bytes", _moves_a_vector),
    ("annotate_producer_reg_dealloc annotate_consumer_reg_alloc", "24 to 240 registers",
     lambda given: all(count in range(24, 241) for count in given)),
    ("deallocate_tmem", "a buffer in tensor memory", lambda given: given[0].buffer.scope == TMEM),
    ("mbarrier_wait_parity mbarrier_expect_tx mbarrier_arrive_expect_tx", "one barrier", _is_barrier),
    ("mbarrier_arrive", "one barrier, which with cta_id must be from T.alloc_cluster_barrier",
     lambda given: _is_barrier(given) and (given[1:] in ((), (None,)) or given[0].buffer.scope == CLUSTER_BARRIER)),
)
# fmt: on
_DEMAND_OF = {name: (text, holds) for names, text, holds in _DEMANDS for name in names.split()}


def demand(name: str, operands: Operands) -> Operands:
    """Return `operands`, if the intrinsic `name` takes them."""
    if name in _DEMAND_OF and operands and not _DEMAND_OF[name][1](operands):
        raise Rejected(f"T.{name} takes {_DEMAND_OF[name][0]}")
    return operands
