"""Step three: what the selected instruction goes on to require. There is no second choice: a failure is a refusal."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from tilemodel.hardware.dtypes import DType
from tilemodel.hardware.targets import WARP_THREADS
from tilemodel.models.gemm import tmem
from tilemodel.models.gemm.atoms import Tcgen05Atom
from tilemodel.models.gemm.request import GemmRequest, Rule, is_narrow_float

if TYPE_CHECKING:
    from tilemodel.models.gemm.plan import GemmPlan

Requirement = Rule["GemmPlan"]

_MMA = "cuda/intrinsics/macro/mma_macro_generator.py:"
_TCGEN05 = "cuda/intrinsics/macro/tcgen05_macro_generator.py:"
_TMEM = "cuda/intrinsics/layout/mma_sm100_layout.py:"
_SWIZZLE_BITS = 256  # the narrowest swizzle spans 32 bytes
_UNSWIZZLED_BITS = 128  # a K-major row of one 16-byte unit needs none
_UNNAMED_DTYPES = frozenset({"hf32", "float8_e8m0fnu", "int64", "int16", "uint64", "uint32", "uint16", "uint4", "bool"})
_UNPACKED = "float4_e2m1_unpacked"


def _of_request(holds: Callable[[GemmRequest], object]) -> Callable[["GemmPlan"], object]:
    return lambda plan: holds(plan.request)


def _of_atom(holds: Callable[[GemmRequest, Tcgen05Atom], object]) -> Callable[["GemmPlan"], object]:
    return lambda plan: plan.atom and holds(plan.request, plan.atom)


def _operands(gemm: GemmRequest, scope: str) -> list[tuple[DType, bool]]:
    """The dtype of each of A and B that is in `scope`, and whether K runs along its rows."""
    operands = ((gemm.a_scope, gemm.a_dtype, not gemm.trans_a), (gemm.b_scope, gemm.b_dtype, gemm.trans_b))
    return [(dtype, k_major) for place, dtype, k_major in operands if place == scope]


def _dtypes_agree(plan: "GemmPlan") -> bool:
    gemm = plan.request
    both_narrow = is_narrow_float(gemm.a_dtype) and is_narrow_float(gemm.b_dtype)
    return gemm.a_dtype == gemm.b_dtype or gemm.a_scope == "tmem" or (plan.selected == "tcgen05" and both_narrow)


def _emitter_knows_dtypes(gemm: GemmRequest) -> bool:
    named = _UNNAMED_DTYPES.isdisjoint((gemm.a_dtype.name, gemm.b_dtype.name, gemm.accum_dtype.name))
    return named and (gemm.accum_dtype.bits < 64 or gemm.a_dtype.bits == 64)


def _registers_hold_dtypes(plan: "GemmPlan") -> bool:
    """mma loads every operand into registers, and has fragment layouts for only some widths."""
    gemm = plan.request
    in_fragments = [dtype for dtype, _ in _operands(gemm, "fragment")]
    if plan.selected == "fma":
        return all(dtype.name != _UNPACKED for dtype in in_fragments)
    return gemm.a_dtype.name != _UNPACKED and all(dtype.bits in (4, 8, 16, 32) for dtype in in_fragments)


def _mma_divides_k(plan: "GemmPlan") -> bool:
    gemm, k = plan.request, plan.shape[2] if plan.shape else 0
    has_eight_rows = gemm.a_dtype.bits == 64 or (gemm.target.is_turing and gemm.a_dtype.bits <= 8)
    exists = k in (8, 16, 32, 64) or (k == 4 and (gemm.target.is_volta or has_eight_rows))
    return exists and gemm.k % k == 0


def _packed_operands_are_k_major(gemm: GemmRequest) -> bool:
    return all(k_major or dtype.bits >= 8 for dtype, k_major in _operands(gemm, "shared"))


def _wgmma_swizzles_b(plan: "GemmPlan") -> bool:
    return plan.request.trans_b or (plan.shape is not None and plan.shape[1] % 16 == 0)


def _tcgen05_swizzles_operands(gemm: GemmRequest) -> bool:
    def is_laid_out(dtype: DType, k_major: bool, side: int) -> bool:
        row_bits = (gemm.k if k_major else side) * dtype.bits
        return row_bits % _SWIZZLE_BITS == 0 or (k_major and row_bits == _UNSWIZZLED_BITS)

    a_is_laid_out = gemm.a_scope == "tmem" or is_laid_out(gemm.a_dtype, not gemm.trans_a, gemm.m)
    return a_is_laid_out and is_laid_out(gemm.b_dtype, gemm.trans_b, gemm.b_columns)


def _pair_has_one_atom(plan: "GemmPlan") -> bool:
    if plan.atom is None or plan.request.n % 2 or plan.request.b_columns % (plan.atom.n // plan.atom.blocks):
        return False
    return plan.atom.blocks == 1 or plan.covered_columns == plan.atom.n


# fmt: off
_SAME_DTYPES = Requirement(
    "A and B have one dtype (only tcgen05 mixes, and only 8-, 6- and 4-bit floats)", _dtypes_agree,
    "b_dtype a_dtype", "language/dtypes.py:319", "mixed-dtypes")
_NO_TMEM = Requirement(
    "nothing is in tensor memory", _of_request(lambda g: "tmem" not in (g.a_scope, g.b_scope, g.c_scope)),
    "c_scope a_scope b_scope", _MMA + "839", "tmem-without-tcgen05")
_KNOWN_DTYPES = Requirement(
    "the code generator knows these dtypes", _of_request(_emitter_knows_dtypes),
    "accum_dtype a_dtype", _MMA + "158", "unsupported-dtype")
_REGISTER_DTYPES = Requirement(
    "registers can hold the operands' dtype", _registers_hold_dtypes,
    "a_scope b_scope a_dtype", _MMA + "736", "unsupported-dtype")
_C_IN_FRAGMENT = Requirement(
    "C is in a fragment", _of_request(lambda g: g.c_scope == "fragment"), "c_scope", _MMA + "839", "accumulator-scope")
_WARPS: Requirement = Requirement(
    "each warp gets an equal share of C, in whole blocks of 16 rows by 8 columns", lambda plan: plan.warp_partition,
    "threads m n", "src/cuda/op/gemm.cc:169", "warp-partition")
_WARP_GROUPS = _WARPS._replace(
    text="each group of four warps gets an equal share of C, in whole blocks of 64 rows by 8 columns",
    source="src/cuda/op/gemm.cc:248")
_VOLTA_WARPS = _WARPS._replace(text="each warp gets an equal share of C, in whole blocks of 16 rows by 16 columns")
_MMA_K = Requirement(
    "K is a whole number of mma steps", _mma_divides_k, "k a_dtype", "cuda/op/gemm/gemm_mma.py:105", "tile-depth")

_FMA = (_SAME_DTYPES, _NO_TMEM, _REGISTER_DTYPES)
_VOLTA_MMA = (_NO_TMEM, _VOLTA_WARPS, _C_IN_FRAGMENT)
_MMA_RULES = (
    _SAME_DTYPES, _NO_TMEM, _WARPS, _KNOWN_DTYPES, _REGISTER_DTYPES, _C_IN_FRAGMENT, _MMA_K,
    Requirement("operands narrower than a byte are K-major", _of_request(_packed_operands_are_k_major),
                "trans_a trans_b", _MMA + "341", "operand-layout"),
)
_SCALED_MMA = (
    _SAME_DTYPES, _WARPS,
    Requirement("4-bit floats accumulate into float32",
                _of_request(lambda g: g.a_dtype.name.startswith("float4") and g.accum_dtype.name == "float32"),
                "accum_dtype a_dtype", "cuda/intrinsics/macro/mma_sm120_macro_generator.py:328", "unsupported-dtype"),
    _REGISTER_DTYPES, _MMA_K,
)
_WGMMA = (
    _SAME_DTYPES, _NO_TMEM, _WARP_GROUPS, _KNOWN_DTYPES, _C_IN_FRAGMENT,
    Requirement("B is K-major, or each warp's columns are a multiple of 16", _wgmma_swizzles_b,
                "n trans_b threads", "cuda/intrinsics/macro/wgmma_macro_generator.py:253", "operand-layout"),
)
_TCGEN05_RULES: tuple[Requirement, ...] = (
    _SAME_DTYPES, _KNOWN_DTYPES,
    Requirement("an atom of an allowed form divides the tile (2cta needs use_2cta; block scaling forbids ws)",
                lambda plan: plan.atom, "n m", "cuda/op/gemm/gemm_tcgen05.py:118", "no-atom"),
    Requirement("C has a layout in tensor memory", _of_atom(tmem.has_layout), "n m", _TMEM + "168", "tmem-layout"),
    Requirement("the tile fits tensor memory's 512 columns", _of_atom(tmem.fits),
                "n m k", "src/cuda/transform/lower_shared_tmem.cc:509", "tmem-capacity"),
    Requirement("T.gemm is given an mbar to wait on", _of_request(lambda g: g.has_mbar or g.explicit),
                "has_mbar", "cuda/op/gemm/gemm_tcgen05.py", "missing-mbar"),
    Requirement("the threads are whole warps", _of_request(lambda g: g.threads % WARP_THREADS == 0),
                "threads", "cuda/op/gemm/gemm_tcgen05.py", "warp-partition"),
    Requirement("operands in shared memory are not 6-bit",
                _of_request(lambda g: all(dtype.bits != 6 for dtype, _ in _operands(g, "shared"))),
                "a_dtype", _TCGEN05 + "175", "unsupported-dtype"),
    Requirement("each row of an operand in shared memory is a multiple of 32 bytes",
                _of_request(_tcgen05_swizzles_operands), "n trans_b trans_a k", _TCGEN05 + "242", "operand-layout"),
)
_A_IN_TMEM = (
    Requirement("A in tensor memory is not transposed", _of_request(lambda g: not g.trans_a),
                "trans_a a_scope", _TMEM + "300", "operand-layout"),
    Requirement("the atom can read A from tensor memory", _of_atom(tmem.takes_a_from_tmem),
                "m n a_scope", _TMEM + "304", "no-atom"),
)
_PAIR = (
    Requirement("use_2cta is asked of T.tcgen05_gemm", _of_request(lambda g: g.explicit or g.block_scaled),
                "explicit use_2cta", "cuda/op/gemm/gemm_tcgen05.py", "2cta-unavailable"),
    Requirement("one atom spans the pair's columns", _pair_has_one_atom,
                "n threads m use_2cta", _TCGEN05 + "394", "2cta-unavailable"),
)
_SCALED_TCGEN05 = (
    Requirement("block-scaled operands are 8- or 4-bit floats", _of_request(lambda g: is_narrow_float(g.a_dtype)),
                "a_dtype", "src/op/tcgen5_meta.h:297", "unsupported-dtype"),
)
# fmt: on


def rules_for(plan: "GemmPlan") -> tuple[Requirement, ...]:
    """What the selected instruction requires of this GEMM."""
    gemm = plan.request
    if plan.selected == "tcgen05":
        extras = ((gemm.a_scope == "tmem", _A_IN_TMEM), (gemm.use_2cta, _PAIR), (gemm.block_scaled, _SCALED_TCGEN05))
        return (*_TCGEN05_RULES, *(rule for applies, rules in extras if applies for rule in rules))
    if plan.selected == "mma":
        return _SCALED_MMA if gemm.block_scaled else _VOLTA_MMA if gemm.target.is_volta else _MMA_RULES
    return {"wgmma": _WGMMA, "fma": _FMA, None: ()}[plan.selected]
