"""One T.gemm as the compiler sees it."""

from typing import NamedTuple

from tilemodel.hardware.dtypes import DType, get_dtype
from tilemodel.hardware.targets import WARP_THREADS, Target
from tilemodel.hardware.versions import DEFAULT_VERSION, Version

POLICIES = ("Square", "FullRow", "FullCol")  # in the order of TileLang's numbers for them
SCOPES = ("shared", "fragment", "tmem")


class GemmRequest(NamedTuple):
    """C[m, n] += A[m, k] @ B[k, n], run by `threads` threads. Nothing here is parsed or validated."""

    m: int
    n: int
    k: int
    a_dtype: DType
    b_dtype: DType
    accum_dtype: DType
    target: Target
    threads: int = 128
    a_scope: str = "shared"
    b_scope: str = "shared"
    c_scope: str = "fragment"
    trans_a: bool = False
    trans_b: bool = False
    policy: str = "Square"
    explicit: str | None = None  # "wgmma" for T.wgmma_gemm, "tcgen05" for T.tcgen05_gemm
    use_2cta: bool = False
    block_scaled: bool = False
    disable_wgmma: bool = False
    has_mbar: bool = True
    version: Version = DEFAULT_VERSION

    @property
    def warps(self) -> int:
        return self.threads // WARP_THREADS

    @property
    def b_columns(self) -> int:
        """The columns of B that one block holds: a pair of blocks splits them."""
        return self.n // 2 if self.use_2cta else self.n

    @property
    def is_k_major(self) -> bool:
        """Whether K runs along the rows of both operands: A is stored (M, K) and B is stored (N, K)."""
        return self.trans_b and not self.trans_a


def is_narrow_float(dtype: DType) -> bool:
    """Whether `dtype` is one of the 8-, 6- and 4-bit floats, which tcgen05 treats as one kind."""
    return dtype.kind == "float" and dtype.bits <= 8


def is_integer(dtype: DType, *bits: int) -> bool:
    return dtype.kind in ("int", "uint") and dtype.bits in bits


def usual_accumulator(dtype: DType) -> DType:
    return get_dtype("int32" if dtype.kind != "float" else "float64" if dtype.bits == 64 else "float32")
