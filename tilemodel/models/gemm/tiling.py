"""Step two: the warps divide the tile between them, and the instruction gets its shape."""

from math import gcd

from tilemodel.models.gemm.request import GemmRequest

WARP_ROWS = 16
WARPS_PER_GROUP = 4
_K_BITS = 256  # every tensor-core instruction since sm_80 takes 32 bytes of K
_MAX_WGMMA_COLUMNS = 256

Partition = tuple[int, int]
Shape = tuple[int, int, int]


def warp_columns(gemm: GemmRequest) -> int:
    """A warp's share of the tile is a whole number of blocks this wide and WARP_ROWS high."""
    return 16 if gemm.target.is_volta else 8


def valid_partitions(gemm: GemmRequest, instruction: str) -> list[Partition]:
    """Each (m_warp, n_warp) that gives every warp whole blocks, fewest warps down M first (src/cuda/op/gemm.cc:169)."""
    step = WARPS_PER_GROUP if instruction == "wgmma" else 1
    warps, columns = gemm.warps, warp_columns(gemm)
    return [
        (m_warp, warps // m_warp)
        for m_warp in range(step, warps + 1, step)
        if warps % m_warp == 0 and gemm.m % (m_warp * WARP_ROWS) == 0 and gemm.n % (warps // m_warp * columns) == 0
    ]


def choose_partition(gemm: GemmRequest, instruction: str) -> Partition | None:
    if instruction in ("tcgen05", "fma"):  # neither keeps C in a warp's layout, so the policy is ignored
        return (1, 1) if gemm.block_scaled else (1, gemm.warps)
    partitions = valid_partitions(gemm, instruction)
    if not partitions:
        return None
    if gemm.policy == "Square":
        # The compiler minimises |(M / 16 m_warp) / (N / c n_warp) - M / N|, in which M / N is a common factor.
        return min(partitions, key=lambda warps: abs(warp_columns(gemm) * warps[1] / (WARP_ROWS * warps[0]) - 1))
    return partitions[-1] if gemm.policy == "FullRow" else partitions[0]


def full_mma_k(gemm: GemmRequest) -> int:
    """The K of one mma, given a tile that is at least as deep."""
    if gemm.target.is_volta:
        return 4
    return (_K_BITS // 2 if gemm.target.is_turing else _K_BITS) // gemm.a_dtype.bits


def mma_shape(gemm: GemmRequest) -> Shape:
    """From cuda/intrinsics/macro/mma_macro_generator.py:128 and its sm_70 and sm_75 variants."""
    k = full_mma_k(gemm)
    if gemm.target.is_volta:
        return 16, 16, k
    if gemm.version.shortens_mma_k and not gemm.block_scaled:
        k = min(k, gemm.k)
    return 8 if k == 4 or (gemm.target.is_turing and k >= 16) else 16, 8, k


def wgmma_shape(gemm: GemmRequest, n_warp: int) -> Shape:
    """As wide as divides a warp's columns (cuda/intrinsics/macro/wgmma_macro_generator.py:78)."""
    columns = gemm.n // n_warp
    width = gcd(columns, _MAX_WGMMA_COLUMNS)
    if width >= 16 and width != columns:
        width = next(wider for wider in range(_MAX_WGMMA_COLUMNS, 0, -16) if columns % wider == 0)
    return WARPS_PER_GROUP * WARP_ROWS, width, _K_BITS // gemm.a_dtype.bits
