"""Element types as a kernel's source uses them: compared as strings, and called to cast."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from tilemodel.core.errors import InputError
from tilemodel.frontend.failures import Unknown, invoke
from tilemodel.frontend.operands import check_literal
from tilemodel.frontend.python.attributes import ATTRIBUTES, get_item, method
from tilemodel.frontend.python.classes import BuiltinClass
from tilemodel.frontend.python.operators import scalar
from tilemodel.frontend.python.values import MISSING, GivenText, Opaque, kind_of, known
from tilemodel.frontend.run import checked
from tilemodel.frontend.tracer import TRACER, typed
from tilemodel.hardware.dtypes import DTYPES, get_dtype
from tilemodel.ir.arithmetic import cast
from tilemodel.ir.buffers import element_bits, element_lanes, is_cuda_type
from tilemodel.ir.errors import Rejected
from tilemodel.ir.expressions import Expr, Op, Var

# What the table of dtypes leaves out: vectors, odd widths, rare floats and pointers.
_RARE = re.compile(r"(u?int\d{1,2}|b?float\d{1,2}(_e\dm\d[a-z1]{0,7}?)?|bool|handle)(x\d{1,2})?")
_ALIASES = {"half": "float16", "float": "float32", "double": "float64", "short": "int16", "int": "int32"}
_ALIASES |= {
    "long": "int64",
    "uint": "uint32",
    "custom[tfloat32]": "tfloat32",
    "float4_e2m1fn_x2": "float4_e2m1fnx2",
}
_SPELLED_ALIASES = ("float", "int", "uint", "hfloat32", "custom[tfloat32]", "float4_e2m1fn_x2")  # the rest need `T.`


class DataType(str):
    """`T.float16`. As in TVM, it is equal to its name."""

    __slots__ = ()

    def __call__(self, *values: Any) -> Any:
        if len(values) > 1:
            return checked(Op("Shuffle", tuple(map(scalar, values)), str(self)))
        return convert(values[0], self) if values else self.as_parameter("")

    def as_parameter(self, name: str) -> Var:
        return Var(name, "runtime", dtype=str(self))


class TorchType:
    """`torch.float16`, which is not equal to any string."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"torch.{self.name}"


@lru_cache(maxsize=256)
def _named(name: str) -> str:
    name = _ALIASES.get(name, name)
    return name if _RARE.fullmatch(name) and element_bits(name) else get_dtype(name).name


def spelled_dtype(text: str) -> str:
    """Return TileLang's name for a dtype in any spelling that a user may type, such as `bf16`."""
    return _named(str(text))


@lru_cache(maxsize=256)
def _written(text: str) -> str:
    try:
        name = _named(text)
    except InputError as error:
        raise Rejected(f"there is no dtype {text[:60]!r}", str(error).partition("; ")[2].capitalize() + ".") from None
    if text == "float4_e2m1_unpacked" or text not in (name, *_SPELLED_ALIASES):
        raise Rejected(f"there is no dtype {text!r}", f"Write {'T.' * (text == name)}{name}.")
    return name


def dtype_name(value: Any) -> str:
    """Return TileLang's name for a dtype in any form that it takes one."""
    if isinstance(value, str):
        return (_named if isinstance(value, DataType | GivenText) else _written)(str(value))
    if isinstance(value, (TorchType, BuiltinClass)):
        return _named(value.name)
    raise Unknown(f"{kind_of(known(value))} is used as a dtype")


def data_type(value: Any) -> Any:
    return value if isinstance(value, Opaque) else DataType(dtype_name(value))


def convert(value: Any, dtype: Any) -> Any:
    if isinstance(value, Opaque):
        return value
    value = invoke(float, [value]) if isinstance(value, str) else scalar(value)
    name, tracer = dtype_name(dtype), TRACER.get()
    if not is_cuda_type(name) and tracer and tracer.launch and tracer.launch.dialect == "cuda":
        raise Unknown(f"a cast to {name}, which CUDA may have no type or constants for, is not modelled")
    if not isinstance(value, Expr):
        check_literal(value, name)
    result = checked(cast(value, name))
    if tracer and "int" in name and (result is value or not isinstance(result, Expr)):
        tracer.integer_casts.add(name)
    return typed(result)


def find_dtype(name: str) -> Any:
    return DataType(name) if _RARE.fullmatch(name) else MISSING


def element_bytes(name: str) -> int:
    return -(-element_bits(name) // 8)


_NAMES = [*(dtype.name for dtype in DTYPES if dtype.name != "hf32"), *_ALIASES]
_TORCH_BY_NAME = {name: TorchType(name) for name in map(_named, _NAMES)}
TORCH_TYPES = {name: _TORCH_BY_NAME[_named(name)] for name in _NAMES}
DTYPE_CLASS = BuiltinClass("dtype", data_type, DataType)
DTYPE_NAMES = {
    **{name: DataType(_named(name)) for name in _NAMES},
    **{f"{kind[0]}{bits}": DataType(f"{kind}{bits}") for kind in ("int", "uint", "float") for bits in (16, 32, 64)},
    "dtype": DTYPE_CLASS,
    "get_tvm_dtype": data_type,
    "determine_fp8_type": lambda fp8_format="e4m3", device=None: data_type(invoke(spelled_dtype, [fp8_format])),
}

ATTRIBUTES[DataType] = {
    "bits": lambda name: element_bits(name) // element_lanes(name),
    "lanes": element_lanes,
    "bytes": element_bytes,
    "itemsize": element_bytes,
    "as_torch": method(lambda name: get_item(TORCH_TYPES, "float8_e4m3fn" if name == "float8_e4m3" else name)),
    "with_lanes": method(lambda name, lanes: data_type(f"{name}x{invoke(int, [lanes])}")),
}
ATTRIBUTES[TorchType] = {
    "itemsize": lambda dtype: element_bytes(dtype.name),
    "is_floating_point": lambda dtype: "float" in dtype.name,
}
ATTRIBUTES[Expr] = {"dtype": lambda value: DataType(value.dtype), "astype": method(convert)}
ATTRIBUTES[int]["astype"] = ATTRIBUTES[float]["astype"] = method(convert)
