"""The tcgen05 atom: the piece of a tile that one instruction computes (src/op/tcgen5_meta.h:22)."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tilemodel.hardware.dtypes import DType
from tilemodel.models.gemm.request import is_integer, is_narrow_float

TMEM_LANES = 128
TMEM_COLUMNS = 512
TMEM_COLUMN_BITS = 32


class Tcgen05Atom(NamedTuple):
    """The shape of one tcgen05 instruction, and its form: "plain", "ws" (weight-stationary) or "2cta"."""

    m: int
    n: int
    k: int
    form: str

    @property
    def blocks(self) -> int:
        return 2 if self.form == "2cta" else 1

    @property
    def rows_per_block(self) -> int:
        return self.m // self.blocks


class Kind(NamedTuple):
    """The atoms of one family of dtypes. For each form: the rows per block it comes in, and its widths."""

    k: int
    forms: dict[str, tuple[tuple[int, ...], Sequence[int]]]


def _widths(step: int) -> range:
    return range(256, 0, -step)


# Forms are tried in the order written, and widths from the widest down.
_WS_WIDTHS = (256, 128, 64)
_HALF = Kind(16, {"2cta": ((128, 64), _widths(16)), "ws": ((64, 32), _WS_WIDTHS), "plain": ((128,), _widths(8))})
_NARROW = Kind(
    32, {"2cta": ((128, 64), _widths(16)), "ws": ((128, 64, 32), _WS_WIDTHS), "plain": ((128, 64), _widths(8))}
)
_INTEGER = Kind(
    32,
    {
        "2cta": ((128, 64), _widths(32)),
        "ws": ((128, 64, 32), _WS_WIDTHS),
        "plain": ((128, 64), (*range(256, 16, -16), 24, 16, 8)),
    },
)


def kind_of(dtype: DType, accum_dtype: DType) -> Kind | None:
    """The atoms that multiply `dtype` into `accum_dtype`, if tcgen05 has any."""
    if dtype.name in ("float16", "bfloat16") and accum_dtype.name == "float32":
        return _HALF
    if is_narrow_float(dtype) and accum_dtype.name in ("float32", "float16"):
        return _NARROW
    if is_integer(dtype, 8) and accum_dtype.name == "int32":
        return _INTEGER
    return None


def atoms_for(
    m: int, n: int, k: int, kind: Kind | None, *, allow_2cta: bool = True, allow_ws: bool = True
) -> Iterator[Tcgen05Atom]:
    """The widest atom of each allowed form that divides the tile, in the compiler's order of preference."""
    rows = next((rows for rows in (128, 64, 32) if m % rows == 0), None)
    if kind is None or rows is None or k % kind.k:
        return
    allowed = {"2cta": allow_2cta, "ws": allow_ws, "plain": True}
    for form, (heights, widths) in kind.forms.items():
        width = next((width for width in widths if n % width == 0), None)
        if allowed[form] and rows in heights and width:
            yield Tcgen05Atom(rows * 2 if form == "2cta" else rows, width, kind.k, form)
