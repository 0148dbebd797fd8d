"""Operations on single values, and the calls that synchronise threads."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from tilemodel.frontend.failures import Unknown, invoke
from tilemodel.frontend.language.demands import demand
from tilemodel.frontend.language.dtypes import convert, dtype_name
from tilemodel.frontend.language.memory import NAMES as MEMORY
from tilemodel.frontend.language.memory import pointer, sizes
from tilemodel.frontend.language.options import operand, options_of
from tilemodel.frontend.operands import check_alike, check_operand, check_same_width
from tilemodel.frontend.python.attributes import get_item, index
from tilemodel.frontend.python.operators import condition, scalar, symbolic
from tilemodel.frontend.python.values import TypedInt, known, spreading
from tilemodel.frontend.run import check_bits, checked
from tilemodel.frontend.tracer import TRACER, typed
from tilemodel.ir.analysis import all_constant
from tilemodel.ir.arithmetic import cast, ceildiv, common_dtype, dtype_of, negate, select
from tilemodel.ir.buffers import FRAGMENT, GLOBAL, LOCAL, SHARED, STATIC_SHARED, Buffer, Load, Pointer, element_bits
from tilemodel.ir.errors import Rejected
from tilemodel.ir.expressions import Expr, Op
from tilemodel.ir.statements import Call

# Their result has the type of their first argument.
_ELEMENTWISE = """
abs fabs exp exp2 exp10 log log2 log10 log1p sqrt rsqrt sigmoid erf sin cos tan asin acos atan atan2 sinh cosh tanh
asinh acosh atanh floor ceil round trunc nearbyint pow hypot copysign fmod ldexp nextafter popcount clz bitwise_not
fma fmul fast_rcp __exp __exp10 __log __log2 __log10 __sin __cos __tan ieee_add ieee_sub ieee_mul ieee_fmaf ieee_frcp
ieee_fsqrt ieee_frsqrt ieee_fdiv abs2 add2 sub2 mul2 fma2 max2 min2 likely shfl_sync shfl_xor shfl_up shfl_down
warp_reduce_sum warp_reduce_max warp_reduce_min warp_reduce_bitand warp_reduce_bitor
"""
# The compiler folds these on constants.
_FOLDED: dict[str, Callable[[Any], Any]] = {"abs": abs, "fabs": abs, "floor": math.floor, "ceil": math.ceil}
_FOLDED |= {"log2": math.log2, "likely": lambda holds: holds}
_BY_RESULT = {
    "bool": "isnan isinf isfinite shuffle_elect any_of:r all_of:r",
    "int32": """get_lane_idx get_warp_idx get_warp_idx_sync block_rank_in_cluster any_sync all_sync
        syncthreads_count syncthreads_and syncthreads_or __ffs __fns clc_is_canceled:r atomic_load:r""",
    "uint32": """match_any_sync match_all_sync rng_rand tvm_warp_activemask ldg32:r lds32:r clc_get_first_ctaid_x:r
        clc_get_first_ctaid_y:r clc_get_first_ctaid_z:r""",
    "uint64": "ballot ballot_sync activemask",
    "uint32x2": "ldg64:r lds64:r",
    "uint32x4": "ldg128:r lds128:r",
    "uint32x8": "ldg256:r",
    "float32": "rng_rand_float",
}
# After a colon: how each leading argument is used, where it is memory.
_CALLS = """
sync_threads sync_warp sync_grid named_barrier_arrive fence_proxy_async tma_store_arrive tma_store_wait set_max_nreg
no_set_max_nreg annotate_producer_reg_dealloc annotate_consumer_reg_alloc warpgroup_arrive warpgroup_commit_batch
warpgroup_wait wait_wgmma mbarrier_wait_parity:rw mbarrier_arrive:rw mbarrier_expect_tx:rw
mbarrier_arrive_expect_tx:rw ptx_arrive_barrier:rw ptx_arrive_barrier_expect_tx:rw ptx_arrive_cluster_barrier:rw
cp_async_barrier_noinc:rw ptx_cp_async:w,r ptx_cp_async_barrier:rw
ptx_commit_group ptx_wait_group ptx_fence_barrier_init tvm_storage_sync
tcgen05_mma_arrive:rw tcgen05_before_thread_sync tcgen05_after_thread_sync tcgen05_cp_warpx4:r,w deallocate_tmem:rw
tcgen05_sf_warp_transpose:rw cluster_arrive cluster_arrive_relaxed cluster_wait cluster_sync clc_try_cancel:w,rw
clc_try_cancel_multicast:w,rw pdl_trigger pdl_sync rng_init loop_break thread_return assume device_assert dp4a:r,r,rw
atomic_addx2:rw,r atomic_addx4:rw,r atomic_store:w atomic_or:rw stg32:w stg64:w stg128:w stg256:w sts32:w sts64:w
sts128:w reducer_init:w reducer_update:rw
"""
_ALIASES = {
    "barrier_wait": "mbarrier_wait_parity",
    "barrier_arrive": "mbarrier_arrive",
    "disable_warp_group_reg_alloc": "no_set_max_nreg",
    "break_loop": "loop_break",
}
_WITHOUT_ELEMENTS = {"any_of": "a slice", "all_of": "a slice", "ptx_cp_async": "a T.access_ptr"}
_PRINTABLE_SCOPES = (GLOBAL, SHARED, STATIC_SHARED, FRAGMENT, LOCAL)
_OPERATORS = "floordiv floormod bitwise_and bitwise_or bitwise_xor shift_right"


def _operands(name: str, modes: list[str], *values: Any) -> tuple[Any, ...]:
    if name in _WITHOUT_ELEMENTS and Load in map(type, values[: len(modes)]):
        raise Rejected(f"T.{name} does not take a single element", f"Give it {_WITHOUT_ELEMENTS[name]}.")
    return demand(name, (*map(pointer, values, modes), *map(operand, values[len(modes) :])))


def _split(entry: str) -> tuple[str, list[str]]:
    name, _, modes = entry.partition(":")
    return name, modes.split(",") if modes else []


def call(name: str, modes: list[str], /, *args: Any, **keywords: Any) -> Call:
    return Call(name, _operands(name, modes, *args, *keywords.values()))


def intrinsic(name: str, modes: list[str], dtype: str, /, *args: Any, **keywords: Any) -> Any:
    operands = _operands(name, modes, *args, *keywords.values())
    if name.startswith("is") and operands:
        check_operand(name, scalar(operands[0]))
    return checked(Op(name, operands, operands[0].buffer.dtype if name == "atomic_load" else dtype))


def _elementwise(name: str, value: Any, *others: Any, **keywords: Any) -> Any:
    is_pythons, value = type(value) in (int, float), scalar(value)
    if name in _FOLDED and not isinstance(value, Expr) and (name != "log2" or value > 0):
        folded = invoke(_FOLDED[name], [value])
        return int(folded) if isinstance(value, int) and name == "log2" and folded.is_integer() else folded
    dtype = dtype_of(value)
    if name != "pow":
        if "ties-away-from-zero" not in (mode for mode in (*others, *keywords.values()) if isinstance(mode, str)):
            check_operand(name, value)  # that rounding is TileLang's own, and takes any dtype
    elif others and isinstance(others[0], int):  # a whole exponent is multiplied out
        if is_pythons and not isinstance(others[0], TypedInt):
            raise Rejected("T.pow does not take two Python numbers", "Use `**`.")
    elif others:
        dtype = common_dtype(value, scalar(others[0]))
        check_operand(name, value, dtype)
    if name in ("fma", "fmul"):
        check_alike(name, tuple(operand for operand in (value, *others) if isinstance(operand, Expr)))
    dtype = "float32" if name == "exp" and "int" in dtype else "int32" if name == "clz" else dtype
    return Op(name, _operands(name, [], value, *others, *keywords.values()), dtype)


def _ceildiv(lhs: Any, rhs: Any) -> Any:
    for side in (lhs, rhs):
        check_operand("ceildiv", scalar(side))
    return typed(ceildiv(index(lhs), index(rhs)))


def _infinity(dtype: Any) -> Op:
    check_operand("infinity", None, dtype_name(dtype))
    return Op("infinity", (), dtype_name(dtype))


def _operator(name: str, left: Any, right: Any) -> Any:
    return typed(symbolic(name, left, right))


def _shift_left(value: Any, places: Any) -> Any:
    check_bits(places if isinstance(places, int) else 0)
    return _operator("shift_left", value, places)


def _if_then_else(cond: Any, t: Any, f: Any) -> Any:
    holds, tracer = condition(cond), TRACER.get()
    if isinstance(holds, Expr) and not holds.accesses and tracer and holds in tracer.holding:
        holds = True  # the simplifier knows what an `if` around this has tested
    chosen, dtype = select(holds, scalar(t), scalar(f)), common_dtype(scalar(t), scalar(f))
    return cast(chosen, dtype) if "float" in dtype else typed(chosen)


def _select(cond: Any, true_value: Any, false_value: Any) -> Any:
    check_alike("Select", (scalar(true_value), scalar(false_value)))
    chosen = _if_then_else(cond, true_value, false_value)
    return Op("Select", chosen.args, chosen.dtype) if getattr(chosen, "name", "") == "if_then_else" else chosen


def _limit(name: str, dtype: Any) -> Any:
    kind = dtype_name(dtype)
    if "int" not in kind:
        return Op(name, (), kind)
    span = 2 ** element_bits(kind)
    low = 0 if kind.startswith("u") else -span // 2
    return convert(low if name == "min_value" else low + span - 1, kind)


def _reinterpret(value: Any, dtype: Any) -> Any:
    if isinstance(dtype, (Expr, int, float)):  # the older order
        dtype, value = value, dtype
    check_same_width(scalar(value), dtype_name(dtype))
    return Op("reinterpret", (scalar(value),), dtype_name(dtype))


def _extern(name: str, /, *args: Any, dtype: Any = None, **keywords: Any) -> Any:
    """The callee is opaque to the compiler too: it sees only which memory is handed over."""
    if dtype is None and args:
        dtype, args = args[0], args[1:]
    result = "handle" if isinstance(dtype, str) and dtype in ("", "void", "handle") else dtype_name(dtype)
    return checked(Op(name, tuple(map(operand, args)), result))


def _coordinates(flat: Any, shape: Any) -> list[Any]:
    coordinates: list[Any] = []
    for extent in reversed(sizes(shape)):
        coordinates.insert(0, symbolic("floormod", flat, extent))
        flat = symbolic("floordiv", flat, extent)
    return coordinates


def _folded(name: str, first: Any, /, *others: Any) -> Any:
    return typed(reduce(partial(symbolic, name), others, first))


def _clamp(dst: Any, min_val: Any, max_val: Any) -> Any:
    return symbolic("min", symbolic("max", dst, min_val), max_val)


def _warp_shuffle(name: str, mask: Any, value: Any, *others: Any) -> Any:
    return intrinsic(name, [], common_dtype(scalar(value), 0), mask, value, *others)


def _print(obj: Any = None, msg: Any = "", **keywords: Any) -> Call:
    value = operand(obj)
    if isinstance(obj, int | float):
        raise Unknown("T.print refuses a Python number and takes a TileLang constant, which are not told apart")
    is_printable = isinstance(obj, Expr) or (type(obj) is Buffer and obj.scope in _PRINTABLE_SCOPES)
    if not (is_printable or (obj is None and isinstance(known(msg), str) and msg)):
        message = "T.print takes a run-time value, a whole tensor, tile, fragment or local buffer, or a msg="
        raise Rejected(message, "Print one element or the whole buffer, and pass text as msg=.")
    return Call("print", (Pointer(value.region, "r") if type(value) is Pointer else value,), options_of(keywords))


def _ldg(load_or_buf: Any, index: Any = None) -> Op:
    load = get_item(load_or_buf, index) if type(load_or_buf) is Buffer and index is not None else load_or_buf
    if type(load) is not Load or (index is not None and len(load.indices) > 1):
        raise Rejected("T.__ldg takes an element of a tensor", "Write the element in the call, as in T.__ldg(A[i]).")
    if load.dtype == "bool":
        raise Rejected("T.__ldg does not take a bool, which is stored as an int8", "Load the element plainly.")
    return Op("__ldg", (load,), load.dtype)


def _warp_group_index(warp_size: Any = None, warps_per_group: Any = None) -> Any:
    if warp_size is None and warps_per_group is not None:
        raise Rejected("T.get_warp_group_idx takes warps_per_group only with warp_size", "Pass warp_size=32 too.")
    return intrinsic("get_warp_group_idx", [], "int32", *(n for n in (warp_size, warps_per_group) if n is not None))


def _fence_operand(buffer_or_ptr: Any, offset: Any = 0, num_regs: Any = None, dtype: Any = None) -> Call:
    held, is_pointer = pointer(buffer_or_ptr), type(buffer_or_ptr) is Pointer
    if num_regs is None and (isinstance(buffer_or_ptr, Expr) or not all_constant(held.region.extents)):
        raise Rejected("T.warpgroup_fence_operand cannot count these registers itself", "Pass num_regs=.")
    if dtype is None and is_pointer:
        raise Unknown("T.warpgroup_fence_operand of a pointer is modelled only with dtype=")
    if dtype is not None and not is_pointer and dtype_name(dtype) != held.buffer.dtype:
        raise Rejected(f"{held.buffer.name} holds {held.buffer.dtype}, not {dtype}", "Leave dtype out.")
    return call("warpgroup_fence_operand", ["rw"], held, offset, num_regs)


_PURE: dict[str, Callable[..., Any]] = {
    **{name: partial(_elementwise, name) for name in _ELEMENTWISE.split()},
    **{name: partial(_operator, name) for name in _OPERATORS.split()},
    "shift_left": _shift_left,
    "truncdiv": partial(_operator, "floordiv"),  # the same on what kernels divide, which is never negative
    "truncmod": partial(_operator, "floormod"),
    **{name: partial(_folded, name) for name in ("max", "min")},
    "And": partial(symbolic, "and"),
    "Or": partial(symbolic, "or"),
    "Not": lambda value: negate(scalar(value)),
    "all": partial(_folded, "and"),
    "any": partial(_folded, "or"),
    "ceildiv": _ceildiv,
    "cdiv": _ceildiv,
    "align_up": lambda x, y: ceildiv(index(x), index(y)) * index(y),
    "if_then_else": _if_then_else,
    "Select": _select,
    "clamp": _clamp,
    "__ldg": _ldg,
    "cast": lambda value, dtype, **_: convert(value, dtype),
    "Cast": lambda dtype, value: convert(value, dtype),
    "IntImm": lambda dtype, value: convert(value, dtype),
    "FloatImm": lambda dtype, value: convert(value, dtype),
    "reinterpret": _reinterpret,
    "infinity": _infinity,
    "max_value": partial(_limit, "max_value"),
    "min_value": partial(_limit, "min_value"),
    "index_to_coordinates": _coordinates,
}

NAMES: dict[str, Any] = {
    **{name: spreading(function) for name, function in _PURE.items()},
    **{
        name: partial(intrinsic, name, modes, dtype)
        for dtype, entries in _BY_RESULT.items()
        for name, modes in map(_split, entries.split())
    },
    **{name: partial(call, name, modes) for name, modes in map(_split, _CALLS.split())},
    **{name: partial(_extern, name) for name in ("call_extern", "call_pure_extern", "call_intrin")},
    **{f"tvm_warp_shuffle{end}": partial(_warp_shuffle, f"tvm_warp_shuffle{end}") for end in ("", "_up", "_down")},
    "inc_max_nreg": lambda reg_count: call("set_max_nreg", [], reg_count, 1),
    "dec_max_nreg": lambda reg_count: call("set_max_nreg", [], reg_count, 0),
    "type_annotation": lambda dtype: dtype,
    "tvm_access_ptr": lambda ptype, data, offset, extent, rw_mask: MEMORY["access_ptr"](data, rw_mask),
    "print": _print,
    "get_warp_group_idx": _warp_group_index,
    "warpgroup_fence_operand": _fence_operand,
    "evaluate": lambda value: value,
    "meta_var": lambda value: value,
}
NAMES |= {alias: NAMES[name] for alias, name in _ALIASES.items()}
