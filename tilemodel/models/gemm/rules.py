"""How T.gemm becomes instructions: select a family, divide the tile among the warps, and give the instruction a shape.

What the selected family may still refuse is in refusals.py, and plan.py runs the steps in order.
"""

from math import gcd
from typing import NamedTuple

from tilemodel.core.rules import Origin, Rule, first_unmet
from tilemodel.models.gemm.atoms import Kind, Tcgen05Atom, atoms_for, kind_of
from tilemodel.models.gemm.request import GemmRequest, is_integer

WARP_ROWS = 16
WARPS_PER_GROUP = 4
K_BITS = 256  # every tensor-core instruction since sm_80 takes 32 bytes of K
MAX_WGMMA_COLUMNS = 256

Partition = tuple[int, int]
Shape = tuple[int, int, int]

# 1. Selection. The compiler tries the families, fastest first, and takes the first whose conditions all hold.

_GEMM_CC = "src/cuda/op/gemm.cc"
_TCGEN05, _WGMMA = Origin("AllowTcgen5Mma", _GEMM_CC), Origin("AllowWgmma", _GEMM_CC)
_OPERANDS, _VOLTA = Origin("CheckWgmma", _GEMM_CC), Origin("AllowVoltaMma", _GEMM_CC)
_ATOM = Origin("GetTCGEN5MMAMeta", "src/op/tcgen5_meta.h")
_SCALED = Origin("SelectBlockScaledGemmInst", "src/cuda/op/gemm_blockscaled.cc", 46)
_FLOAT_ACCUMULATORS = ("float16", "float32")


class Family(NamedTuple):
    """An instruction, and what selecting it takes. A test of the target, if there is one, comes first."""

    instruction: str
    conditions: tuple[Rule[GemmRequest], ...] = ()


def _tcgen05_kind(gemm: GemmRequest) -> Kind | None:
    return kind_of(gemm.b_dtype if gemm.a_scope == "tmem" else gemm.a_dtype, gemm.accum_dtype)


def _has_wgmma_dtypes(gemm: GemmRequest) -> bool:
    a, b, accum = gemm.a_dtype, gemm.b_dtype, gemm.accum_dtype.name
    if a.name == b.name == "float16" or (a.is_fp8 and b.is_fp8):
        return accum in _FLOAT_ACCUMULATORS
    if a.name == b.name and a.name in ("bfloat16", "tfloat32"):
        return accum == "float32"
    return is_integer(a, 8) and is_integer(b, 8) and accum == "int32"


def _has_volta_dtypes(gemm: GemmRequest) -> bool:
    return gemm.a_dtype.name == gemm.b_dtype.name == "float16" and gemm.accum_dtype.name in _FLOAT_ACCUMULATORS


def _has_turing_dtypes(gemm: GemmRequest) -> bool:
    integers = gemm.a_dtype == gemm.b_dtype and is_integer(gemm.a_dtype, 8, 4) and gemm.accum_dtype.name == "int32"
    return integers or _has_volta_dtypes(gemm)


def _has_ampere_dtypes(gemm: GemmRequest) -> bool:
    a, b, accum = gemm.a_dtype, gemm.b_dtype, gemm.accum_dtype.name
    if a.is_fp8 and b.is_fp8:
        return gemm.target.has_fp8_mma and accum in _FLOAT_ACCUMULATORS
    wide = {"bfloat16": "float32", "tfloat32": "float32", "float32": "float32", "float64": "float64"}
    return _has_turing_dtypes(gemm) or (a == b and wide.get(a.name) == accum)


# fmt: off
TCGEN05 = Family("tcgen05", (
    Rule("the target is sm_100 to sm_110", lambda g: g.target.has_tmem, _TCGEN05.at(83), "target"),
    Rule("C is in tensor memory", lambda g: g.c_scope == "tmem", _TCGEN05.at(82), "c_scope"),
    Rule("A is in shared or tensor memory", lambda g: g.a_scope != "fragment", _TCGEN05.at(81), "a_scope"),
    Rule("B is in shared memory", lambda g: g.b_scope == "shared", _TCGEN05.at(82), "b_scope"),
    Rule("tcgen05 has these dtypes", _tcgen05_kind, _ATOM.at(42), "accum_dtype a_dtype"),
    Rule("an atom divides the tile", lambda g: any(atoms_for(g.m, g.n, g.k, _tcgen05_kind(g))), _ATOM.at(44), "m n k"),
))
WGMMA = Family("wgmma", (  # it asks nothing of where A is: wgmma reads A from shared memory or from registers
    Rule("the target is sm_90", lambda g: g.target.has_wgmma, _WGMMA.at(95), "target"),
    Rule("tl.disable_wgmma is off", lambda g: not g.disable_wgmma, _WGMMA.at(94), "disable_wgmma"),
    Rule("M is at least 64", lambda g: g.m >= 64, _WGMMA.at(95), "m"),
    Rule("the warps come in groups of four", lambda g: g.warps % WARPS_PER_GROUP == 0, _WGMMA.at(95), "threads"),
    Rule("B is in shared memory", lambda g: g.b_scope == "shared", _OPERANDS.at(41), "b_scope"),
    Rule("wgmma has these dtypes", _has_wgmma_dtypes, _OPERANDS.at(45), "accum_dtype a_dtype"),
    Rule("operands are 16-bit or K-major", lambda g: g.a_dtype.bits == 16 or g.is_k_major,
         _OPERANDS.at(50), "trans_a trans_b"),
    Rule("K is a multiple of 32 bytes", lambda g: g.k * g.a_dtype.bits % K_BITS == 0, _OPERANDS.at(48), "k"),
))
MMA, FMA = Family("mma"), Family("fma")
VOLTA_MMA = Family("mma", (
    Rule("A is in shared memory or a fragment", lambda g: g.a_scope != "tmem", _VOLTA.at(100), "a_scope"),
    Rule("B is in shared memory", lambda g: g.b_scope == "shared", _VOLTA.at(101), "b_scope"),
    Rule("A is not transposed", lambda g: not g.trans_a, _VOLTA.at(105), "trans_a"),
    Rule("sm_70's mma has these dtypes", _has_volta_dtypes, _VOLTA.at(108), "accum_dtype a_dtype"),
    Rule("the tile is a multiple of 16x16x4", lambda g: g.m % 16 == g.n % 16 == g.k % 4 == 0, _VOLTA.at(116), "m n k"),
))
TURING_MMA = Family("mma", (
    Rule("sm_75's mma has these dtypes", _has_turing_dtypes,
         Origin("AllowTuringMma", _GEMM_CC, 131), "accum_dtype a_dtype"),
))
AMPERE_MMA = Family("mma", (
    Rule("this target's mma has these dtypes", _has_ampere_dtypes,
         Origin("AllowAmpereMMA (0.1.16)", _GEMM_CC, 146), "accum_dtype a_dtype target"),
))
SCALED_TCGEN05 = Family("tcgen05", (
    *TCGEN05.conditions[:2],
    Rule("A is in shared memory", lambda g: g.a_scope == "shared", _SCALED, "a_scope"),
    *TCGEN05.conditions[3:],
))
SCALED_MMA = Family("mma", (
    Rule("the target is sm_120 or sm_121", lambda g: g.target.has_scaled_mma, _SCALED, "target"),
    Rule("A is in shared memory or a fragment", lambda g: g.a_scope != "tmem", _SCALED, "a_scope"),
    Rule("B is in shared memory", lambda g: g.b_scope == "shared", _SCALED, "b_scope"),
    Rule("C is in a fragment", lambda g: g.c_scope == "fragment", _SCALED, "c_scope"),
))
# fmt: on


def families_tried(gemm: GemmRequest) -> tuple[Family, ...]:
    """The families open to this GEMM, in order. One that names its instruction has no other to fall back on."""
    needs_tcgen05 = gemm.explicit == "tcgen05" or gemm.use_2cta
    if gemm.block_scaled:
        return (SCALED_TCGEN05,) if needs_tcgen05 else (SCALED_TCGEN05, SCALED_MMA)
    if gemm.explicit == "wgmma":
        return (WGMMA,)
    if needs_tcgen05:
        return (TCGEN05,)
    if gemm.target.is_volta or gemm.target.is_turing:
        return TCGEN05, WGMMA, VOLTA_MMA if gemm.target.is_volta else TURING_MMA, FMA
    return TCGEN05, WGMMA, AMPERE_MMA if gemm.version.checks_ampere_dtypes and gemm.target.is_ampere else MMA


def select_instruction(gemm: GemmRequest) -> str | None:
    """The family that the compiler selects, or None if it refuses to."""
    for family in families_tried(gemm):
        if first_unmet(family.conditions, gemm) is None:
            return family.instruction
    return None


# 2. The warp partition: m_warp warps down M, by n_warp across N (src/cuda/op/gemm.cc:169, and :248 for wgmma).


def warp_columns(gemm: GemmRequest) -> int:
    """A warp's share of the tile is a whole number of blocks this wide and WARP_ROWS high."""
    return 16 if gemm.target.is_volta else 8


def valid_partitions(gemm: GemmRequest, instruction: str) -> list[Partition]:
    """Each (m_warp, n_warp) that gives every warp whole blocks, with the fewest warps down M first."""
    step = WARPS_PER_GROUP if instruction == "wgmma" else 1
    warps, columns = gemm.warps, warp_columns(gemm)
    return [
        (m_warp, warps // m_warp)
        for m_warp in range(step, warps + 1, step)
        if warps % m_warp == 0 and gemm.m % (m_warp * WARP_ROWS) == 0 and gemm.n % (warps // m_warp * columns) == 0
    ]


def square_score(gemm: GemmRequest, partition: Partition) -> float:
    """How far the blocks of one warp are from the tile's own proportions. The Square policy takes the lowest.

    The compiler's score is |(M / 16 m_warp) / (N / 8 n_warp) - M / N|. This is that divided by M / N, so the tile's
    shape decides which partitions are valid, and never which of them wins.
    """
    m_warp, n_warp = partition
    return abs(warp_columns(gemm) * n_warp / (WARP_ROWS * m_warp) - 1)


def choose_partition(gemm: GemmRequest, instruction: str) -> Partition | None:
    if instruction in ("tcgen05", "fma"):  # neither keeps C in a warp's layout, so the policy is ignored
        return (1, 1) if gemm.block_scaled else (1, gemm.warps)
    partitions = valid_partitions(gemm, instruction)
    if not partitions:
        return None
    if gemm.policy == "Square":  # a tie goes to the first, which has fewer warps down M
        return min(partitions, key=lambda partition: square_score(gemm, partition))
    return partitions[-1] if gemm.policy == "FullRow" else partitions[0]


# 3. The shape of one instruction, as M, N and K.


def full_mma_k(gemm: GemmRequest) -> int:
    """The K of one mma, given a tile that is at least as deep."""
    if gemm.target.is_volta:
        return 4
    return (K_BITS // 2 if gemm.target.is_turing else K_BITS) // gemm.a_dtype.bits


def mma_shape(gemm: GemmRequest) -> Shape:
    """From tilelang/cuda/intrinsics/macro/mma_macro_generator.py:128, and its sm_70 and sm_75 variants."""
    k = full_mma_k(gemm)
    if gemm.target.is_volta:
        return 16, 16, k
    if gemm.version.shortens_mma_k and not gemm.block_scaled:
        k = min(k, gemm.k)
    return 8 if k == 4 or (gemm.target.is_turing and k >= 16) else 16, 8, k


def wgmma_shape(gemm: GemmRequest) -> Shape | None:
    """As wide as divides a warp's columns (tilelang/cuda/intrinsics/macro/wgmma_macro_generator.py:78)."""
    if (partition := choose_partition(gemm, "wgmma")) is None:
        return None
    columns = gemm.n // partition[1]
    width = gcd(columns, MAX_WGMMA_COLUMNS)
    if width >= 16 and width != columns:
        width = next(wider for wider in range(MAX_WGMMA_COLUMNS, 0, -16) if columns % wider == 0)
    return WARPS_PER_GROUP * WARP_ROWS, width, K_BITS // gemm.a_dtype.bits


def tcgen05_atom(gemm: GemmRequest) -> Tcgen05Atom | None:
    """The first atom of a form that the call allows. Selection allowed every form, so there may be none."""
    kind = kind_of(gemm.a_dtype, gemm.accum_dtype)
    return next(atoms_for(gemm.m, gemm.n, gemm.k, kind, allow_2cta=gemm.use_2cta, allow_ws=not gemm.block_scaled), None)


def tcgen05_columns(gemm: GemmRequest, atom: Tcgen05Atom) -> int:
    """The columns of C that get an instruction: each warp's share is rounded down, and whole atoms of the sum count.

    From tilelang/cuda/intrinsics/macro/tcgen05_macro_generator.py:750.
    """
    warps = 1 if gemm.block_scaled else max(gemm.warps, 1)
    return gemm.n // warps * warps // atom.n * atom.n
