"""The one table of element types."""

from dataclasses import dataclass
from typing import Literal

from tilemodel.core.errors import unknown_name
from tilemodel.core.report import Named
from tilemodel.core.sizes import ceil_div
from tilemodel.core.values import plain_value

Kind = Literal["float", "int", "uint", "bool"]


@dataclass(frozen=True, slots=True)
class DType(Named):
    """An element type under TileLang's name for it, with the bits that one element takes in memory."""

    name: str
    bits: int
    kind: Kind

    def bytes_for(self, elements: int) -> int:
        """The bytes that `elements` take when packed, as sub-byte types are."""
        return ceil_div(elements * self.bits, 8)

    @property
    def is_fp8(self) -> bool:
        return self.name.startswith("float8")


# Name, bits, kind, other spellings. Names and widths are TileLang's (language/dtypes.py).
_TABLE: tuple[tuple[str, int, Kind, tuple[str, ...]], ...] = (
    ("float64", 64, "float", ("fp64", "f64", "double")),
    ("float32", 32, "float", ("fp32", "f32", "float")),
    ("tfloat32", 32, "float", ("tf32",)),
    ("hf32", 32, "float", ("hfloat32",)),  # float32 in memory; Ascend's Cube multiplies it at lower precision
    ("float16", 16, "float", ("fp16", "f16", "half")),
    ("bfloat16", 16, "float", ("bf16",)),
    ("float8_e4m3fn", 8, "float", ("fp8", "f8", "float8", "e4m3", "e4m3fn", "fp8_e4m3", "fp8_w8a8")),
    ("float8_e4m3", 8, "float", ()),  # not an alias: carver gives only this one tensor cores
    ("float8_e4m3fnuz", 8, "float", ()),
    ("float8_e5m2", 8, "float", ("e5m2", "fp8_e5m2")),
    ("float8_e5m2fnuz", 8, "float", ()),
    ("float8_e8m0fnu", 8, "float", ("e8m0", "ue8m0")),
    ("float6_e2m3fn", 6, "float", ("e2m3",)),
    ("float6_e3m2fn", 6, "float", ("e3m2",)),
    ("float4_e2m1fn", 4, "float", ("fp4", "f4", "e2m1")),
    ("float4_e2m1_unpacked", 8, "float", ()),  # one value a byte, as tcgen05 reads it beside fp8
    ("int64", 64, "int", ("i64", "long")),
    ("int32", 32, "int", ("i32", "int")),
    ("int16", 16, "int", ("i16", "short")),
    ("int8", 8, "int", ("i8", "int8_w8a8", "int8_w8a16")),
    ("int4", 4, "int", ("i4", "int4_w4a16")),
    ("uint64", 64, "uint", ("u64",)),
    ("uint32", 32, "uint", ("u32", "uint")),
    ("uint16", 16, "uint", ("u16",)),
    ("uint8", 8, "uint", ("u8",)),
    ("uint4", 4, "uint", ("u4",)),
    ("bool", 8, "bool", ()),
)

DTYPES = tuple(DType(name, bits, kind) for name, bits, kind, _ in _TABLE)
_BY_SPELLING = {
    spelling: dtype for dtype, (name, _, _, others) in zip(DTYPES, _TABLE, strict=True) for spelling in (name, *others)
}
WEIGHT_ONLY_DTYPES = ("int8_w8a16", "int4_w4a16")  # vLLM's names: the activations keep 16 bits
_MODULE_PREFIXES = ("t", "tl", "torch", "tilelang.language", "np", "numpy")


def get_dtype(dtype: "str | DType") -> DType:
    """The dtype that `dtype` spells: "float16", "fp16", "half", "T.float16", "torch.float16" and so on."""
    if isinstance(dtype, DType):
        return dtype
    text = str(plain_value(dtype))  # torch.float16 itself prints as one of the spellings
    if text in _BY_SPELLING:
        return _BY_SPELLING[text]
    module, dot, spelling = text.strip().casefold().rpartition(".")
    if spelling in _BY_SPELLING and (not dot or module in _MODULE_PREFIXES):
        return _BY_SPELLING[spelling]
    raise unknown_name("dtype", dtype, _BY_SPELLING)


def get_operand_dtype(dtype: "str | DType") -> DType:
    """The dtype of both operands of a GEMM. Quantised weights are widened to the activations' 16 bits first."""
    return get_dtype("float16" if str(dtype).strip().casefold() in WEIGHT_ONLY_DTYPES else dtype)
