"""Step one: the compiler tries the instruction families, fastest first, and selects the first whose rules all hold."""

from typing import NamedTuple

from tilemodel.models.gemm.atoms import Kind, atoms_for, kind_of
from tilemodel.models.gemm.request import GemmRequest, Rule, first_unmet, is_integer

_SOURCE = "src/cuda/op/gemm.cc:"
_SCALED_SOURCE = "src/cuda/op/gemm_blockscaled.cc:45"
_FLOAT_ACCUMULATORS = ("float16", "float32")

Condition = Rule[GemmRequest]


class Family(NamedTuple):
    """An instruction, and what selecting it takes."""

    instruction: str
    conditions: tuple[Condition, ...]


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
    Condition("the target is sm_100 to sm_110", lambda g: g.target.has_tmem, "target", _SOURCE + "83"),
    Condition("C is in tensor memory", lambda g: g.c_scope == "tmem", "c_scope", _SOURCE + "82"),
    Condition("A is in shared or tensor memory", lambda g: g.a_scope != "fragment", "a_scope", _SOURCE + "81"),
    Condition("B is in shared memory", lambda g: g.b_scope == "shared", "b_scope", _SOURCE + "82"),
    Condition("tcgen05 has these dtypes", _tcgen05_kind, "accum_dtype a_dtype", "src/op/tcgen5_meta.h:42"),
    Condition("an atom divides the tile", lambda g: any(atoms_for(g.m, g.n, g.k, _tcgen05_kind(g))),
              "m n k", "src/op/tcgen5_meta.h:44"),
))
WGMMA = Family("wgmma", (
    Condition("the target is sm_90", lambda g: g.target.has_wgmma, "target", _SOURCE + "95"),
    Condition("tl.disable_wgmma is off", lambda g: not g.disable_wgmma, "disable_wgmma", _SOURCE + "94"),
    Condition("M is at least 64", lambda g: g.m >= 64, "m", _SOURCE + "95"),
    Condition("the warps come in groups of four", lambda g: g.warps % 4 == 0, "threads", _SOURCE + "95"),
    Condition("B is in shared memory", lambda g: g.b_scope == "shared", "b_scope", _SOURCE + "41"),
    Condition("wgmma has these dtypes", _has_wgmma_dtypes, "accum_dtype a_dtype", _SOURCE + "45"),
    Condition("operands are 16-bit or K-major", lambda g: g.a_dtype.bits == 16 or g.is_k_major,
              "trans_a trans_b", _SOURCE + "50"),
    Condition("K is a multiple of 32 bytes", lambda g: g.k * g.a_dtype.bits % 256 == 0, "k", _SOURCE + "48"),
))
_VOLTA_MMA = Family("mma", (
    Condition("A is in shared memory or a fragment", lambda g: g.a_scope != "tmem", "a_scope", _SOURCE + "100"),
    Condition("B is in shared memory", lambda g: g.b_scope == "shared", "b_scope", _SOURCE + "101"),
    Condition("A is not transposed", lambda g: not g.trans_a, "trans_a", _SOURCE + "105"),
    Condition("sm_70's mma has these dtypes", _has_volta_dtypes, "accum_dtype a_dtype", _SOURCE + "108"),
    Condition("the tile is a multiple of 16x16x4", lambda g: g.m % 16 == g.n % 16 == g.k % 4 == 0,
              "m n k", _SOURCE + "116"),
))
_TURING_MMA = Family("mma", (
    Condition("sm_75's mma has these dtypes", _has_turing_dtypes, "accum_dtype a_dtype", _SOURCE + "131"),
))
_AMPERE_MMA = Family("mma", (
    Condition("this target's mma has these dtypes", _has_ampere_dtypes,
              "accum_dtype a_dtype target", _SOURCE + "146 (0.1.16)"),
))
_SCALED_TCGEN05 = Family("tcgen05", (
    *TCGEN05.conditions[:2],
    Condition("A is in shared memory", lambda g: g.a_scope == "shared", "a_scope", _SCALED_SOURCE),
    *TCGEN05.conditions[3:],
))
_SCALED_MMA = Family("mma", (
    Condition("the target is sm_120 or sm_121", lambda g: g.target.has_scaled_mma, "target", _SCALED_SOURCE),
    Condition("A is in shared memory or a fragment", lambda g: g.a_scope != "tmem", "a_scope", _SCALED_SOURCE),
    Condition("B is in shared memory", lambda g: g.b_scope == "shared", "b_scope", _SCALED_SOURCE),
    Condition("C is in a fragment", lambda g: g.c_scope == "fragment", "c_scope", _SCALED_SOURCE),
))
# fmt: on
_ANY_MMA = Family("mma", ())
_FMA = Family("fma", ())


def families_tried(gemm: GemmRequest) -> tuple[Family, ...]:
    """The families open to this GEMM, in order. One that names its instruction has no other to fall back on."""
    needs_tcgen05 = gemm.explicit == "tcgen05" or gemm.use_2cta
    if gemm.block_scaled:
        return (_SCALED_TCGEN05,) if needs_tcgen05 else (_SCALED_TCGEN05, _SCALED_MMA)
    if gemm.explicit == "wgmma":
        return (WGMMA,)
    if needs_tcgen05:
        return (TCGEN05,)
    if gemm.target.is_volta or gemm.target.is_turing:
        return TCGEN05, WGMMA, _VOLTA_MMA if gemm.target.is_volta else _TURING_MMA, _FMA
    checks_dtypes = gemm.version.checks_ampere_dtypes and gemm.target.is_ampere
    return TCGEN05, WGMMA, _AMPERE_MMA if checks_dtypes else _ANY_MMA


def select_instruction(gemm: GemmRequest) -> str | None:
    """The family that the compiler selects, or None if it refuses to."""
    for family in families_tried(gemm):
        if first_unmet(family.conditions, gemm) is None:
            return family.instruction
    return None


def native_family(gemm: GemmRequest) -> Family:
    """The fastest family that both the target and the call allow; failing that, the last one tried."""
    families = families_tried(gemm)
    for family in families:
        # A family's test of the target, if it has one, comes first.
        if not family.conditions or family.conditions[0].fields != "target" or family.conditions[0].holds(gemm):
            return family
    return families[-1]
