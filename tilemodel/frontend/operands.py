"""The dtypes that each operator and function takes (3rdparty/tvm/src/tirx/op/op.cc, and CUDA's intrinsic rules)."""

from __future__ import annotations

import math
import re
from typing import Any

from tilemodel.frontend.failures import Unknown
from tilemodel.frontend.run import RUN
from tilemodel.frontend.tracer import TRACER
from tilemodel.hardware.versions import get_version
from tilemodel.ir.analysis import subexpressions
from tilemodel.ir.arithmetic import INDEX_DTYPES, common_dtype, dtype_of, is_index
from tilemodel.ir.buffers import Load, element_bits
from tilemodel.ir.errors import Rejected
from tilemodel.ir.expressions import Expr, affine_parts

_INTEGERS, _FLOATS, _WIDE_FLOATS = r"u?int\d+", "b?float16|float32|float64", "float32|float64"
_OF_CUDA_MATH = f"u?int(32|64)|{_FLOATS}"
_IN_FLOAT32 = "Cast the value to float32 first."
_DOMAINS = (
    ("floordiv floormod ceildiv shift_left shift_right", _INTEGERS, "Cast the value to an integer first."),
    ("bitwise_and bitwise_or bitwise_xor bitwise_not", f"{_INTEGERS}|bool", "T.reinterpret it as an integer first."),
    ("abs fabs exp", f"{_INTEGERS}|{_FLOATS}", _IN_FLOAT32),
    ("exp2 exp10 log log2 log10 sqrt rsqrt sigmoid erf fmod", _OF_CUDA_MATH, _IN_FLOAT32),
    ("floor ceil round trunc nearbyint", f"{_INTEGERS}|{_FLOATS}|bool", _IN_FLOAT32),
    ("sin cos tan atan sinh cosh tanh fma fmul", _FLOATS, _IN_FLOAT32),
    ("__exp __exp10 __log __log2 __log10 __sin __cos __tan", _FLOATS, _IN_FLOAT32),
    ("ieee_add ieee_sub ieee_mul ieee_fmaf ieee_fdiv ieee_frcp ieee_fsqrt", _FLOATS, _IN_FLOAT32),
    ("ieee_frsqrt", "b?float16|float32", _IN_FLOAT32),
    ("asin acos asinh acosh atanh atan2 log1p hypot copysign ldexp nextafter", _WIDE_FLOATS, _IN_FLOAT32),
    ("isnan isinf isfinite", f"{_INTEGERS}|float16|{_WIDE_FLOATS}", _IN_FLOAT32),
    ("pow", f"float16|{_WIDE_FLOATS}", _IN_FLOAT32),
    ("fast_rcp", "float32", _IN_FLOAT32),
    ("popcount", "uint32|uint64", "Cast the value to uint32 first."),
    ("clz", "u?int(32|64)", "Cast the value to int32 first."),
    ("infinity", f"{_FLOATS}|float8_e5m2", "Use T.max_value."),
)
_DOMAIN_OF = {name: (dtypes, fix) for names, dtypes, fix in _DOMAINS for name in names.split()}
_WIDENED = dict.fromkeys(("asin", "acos", "asinh", "acosh", "atanh"), _FLOATS) | {"popcount": _INTEGERS}
_WIDENED |= dict.fromkeys(("atan2", "log1p", "hypot", "copysign", "ldexp", "nextafter"), _OF_CUDA_MATH)
_SPELLED = {"floordiv": "`//`", "floormod": "`%`", "shift_left": "`<<`", "shift_right": "`>>`"}
_SPELLED |= {"bitwise_and": "`&`", "bitwise_or": "`|`", "bitwise_xor": "`^`", "bitwise_not": "`~`"}
_SCALAR = r"bool|u?int\d+|b?float\d+(_e\dm\d[a-z]{0,4}?(?<!x))?"  # vectors and pointers have rules of their own
_LARGEST = {"float16": 65504, "bfloat16": 3.4028235e38, "float32": 3.4028235e38}


def possible_dtypes(value: Any) -> set[str]:
    """The IR drops most casts between index types, and constants' types, so an integer may have any cast to."""
    dtype = dtype_of(value)
    if dtype not in INDEX_DTYPES and (type(value) is Load or "int" not in dtype):
        return {dtype}
    tracer = TRACER.get()
    inner = (
        {part.dtype for part in subexpressions(value)} if isinstance(value, Expr) and type(value) is not Load else ()
    )
    is_wide = isinstance(value, int) and value.bit_length() > 31
    cast_to = tracer.integer_casts if tracer else {"uint32", "int64"}
    return {
        "int64" if is_wide else dtype,
        *(name for name in inner if "int" in name and element_bits(name) >= element_bits(dtype)),
        *cast_to,
    }


def _all_are(pattern: str, value: Any) -> bool:
    return all(re.fullmatch(pattern, dtype) for dtype in possible_dtypes(value))


def check_operand(name: str, value: Any, dtype: str | None = None) -> None:
    """Refuse a value, or a `dtype`, that the operator or function `name` does not take."""
    if name not in _DOMAIN_OF:
        return
    (pattern, fix), own = _DOMAIN_OF[name], dtype or dtype_of(value)
    if name in _WIDENED and get_version(RUN.get().release).has_more_intrinsics:
        pattern = _WIDENED[name]
    if re.fullmatch(pattern, own) or not re.fullmatch(_SCALAR, own):
        return
    if dtype or not any(re.fullmatch(pattern, possible) for possible in possible_dtypes(value)):
        tracer = TRACER.get()
        if name in _SPELLED or not (tracer and tracer.launch and tracer.launch.dialect == "ascend"):
            raise Rejected(f"{_SPELLED.get(name, f'T.{name}')} does not take {own}", fix)


def check_operator(name: str, left: Any, right: Any) -> None:
    """Refuse what TVM does when it builds `left name right`, one of which is a run-time value."""
    if name in ("pow", "matmul"):
        raise Rejected("a run-time value has no `**` or `@`", "Use T.pow, or multiply.")
    if name in _DOMAIN_OF:
        check_operand(name, left)
        check_operand(name, right)
    if name == "div" and _all_are(r"int\d+", left) and _all_are(r"int\d+", right):
        raise Rejected("`/` between integers is ambiguous", "Use `//`, or cast one side to a float.")
    if type(right) is float:
        check_literal(right, common_dtype(left, right))
    if type(right) is not int:
        return
    if name.startswith("shift") and not 0 <= right < max(32, *map(element_bits, possible_dtypes(left))):
        raise Rejected(f"{dtype_of(left)} cannot be shifted by {right}", "Cast it to a wider type first.")
    if name.startswith("bitwise") and right >= 2**31 and _all_are("int32", left):
        raise Rejected(f"the mask {right:#x} does not fit int32", "Cast the other side to uint32 first.")
    terms = list(affine_parts(left)[0]) if right < 0 and is_index(left) else ()
    if len(terms) == 1 and type(load := terms[0]) is Load and _all_are("uint32|uint64", load):
        raise Rejected(f"{load.dtype} cannot meet a negative number", "Cast it to a signed type first.")


def check_literal(value: int | float, dtype: str) -> None:
    """Refuse a constant that `dtype` cannot hold."""
    if isinstance(value, int) and value.bit_length() > 64:
        raise Rejected("a constant has more than 64 bits", "Write it as a float.")
    if math.inf > abs(value) > _LARGEST.get(dtype, math.inf):
        fix = "Use T.infinity, T.max_value or T.min_value of that dtype."
        raise Rejected(f"the constant {value:g} is beyond the range of {dtype}", fix)
    if type(value) is int and re.fullmatch(_INTEGERS, dtype) and possible_dtypes(value) <= {"int32", "int64"}:
        low = 0 if dtype[0] == "u" else -(2 ** (element_bits(dtype) - 1))
        if not low <= value < low + 2 ** element_bits(dtype):
            raise Rejected(f"the constant {value} is beyond the range of {dtype}", "Use a type that holds it.")


def check_alike(name: str, values: tuple[Any, ...]) -> None:
    """Unlike an operator, `name` converts none of its operands."""
    dtypes = dict.fromkeys(map(dtype_of, values))
    if len(dtypes) < 2 or not all(re.fullmatch(_SCALAR, dtype) for dtype in dtypes):
        return
    if not set.intersection(*map(possible_dtypes, values)):
        raise Rejected(f"T.{name} takes one dtype, and is given {' and '.join(dtypes)}", "Cast them to one dtype.")


def check_same_width(value: Any, dtype: str) -> None:
    widths = {element_bits(possible) for possible in possible_dtypes(value)}
    if "float4" in dtype + dtype_of(value) and element_bits(dtype) not in widths:
        sides = (dtype, dtype_of(value))
        if not all(re.fullmatch(_SCALAR, name) and element_bits(name) <= 8 for name in sides):
            raise Unknown("T.reinterpret between 4-bit floats and a dtype of another width is not modelled")
    is_plain = all(re.fullmatch(_SCALAR, name) and element_bits(name) >= 8 for name in (dtype, dtype_of(value)))
    if is_plain and element_bits(dtype) not in widths and (type(value) in (Load, int) or "float" in dtype_of(value)):
        message = f"T.reinterpret keeps every bit, so it cannot make {dtype} of {dtype_of(value)}"
        raise Rejected(message, "Use T.cast, or a dtype of the same width.")
