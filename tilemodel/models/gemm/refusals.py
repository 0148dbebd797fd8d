"""What the selected family goes on to require. There is no second choice: a failure is a refusal, or faulty code."""

from collections.abc import Callable
from dataclasses import replace

from tilemodel.core.rules import Origin, Rule
from tilemodel.core.sizes import ceil_div
from tilemodel.hardware.dtypes import DType
from tilemodel.hardware.targets import WARP_THREADS
from tilemodel.models.gemm import rules
from tilemodel.models.gemm.atoms import TMEM_COLUMN_BITS, TMEM_COLUMNS, TMEM_LANES, Tcgen05Atom
from tilemodel.models.gemm.request import GemmRequest, is_narrow_float

Requirements = tuple[Rule[GemmRequest], ...]

_MMA_PY = "tilelang/cuda/intrinsics/macro/mma_macro_generator.py"
_TCGEN05_PY = "tilelang/cuda/intrinsics/macro/tcgen05_macro_generator.py"
_TMEM_PY = "tilelang/cuda/intrinsics/layout/mma_sm100_layout.py"
_STORE_LAYOUT, _DESCRIPTOR = (
    Origin("make_mma_store_layout", _MMA_PY, 839),
    Origin("compute_umma_descriptor", _TCGEN05_PY),
)
_TCGEN05_OP = Origin("GemmTCGEN5", "tilelang/cuda/op/gemm/gemm_tcgen05.py")
_MMA_OP = Origin("GemmMMA", "tilelang/cuda/op/gemm/gemm_mma.py")
_FROM_TMEM = Origin("validate_tcgen05_ts_instruction", _TMEM_PY)
_TEMPLATE = Origin("MmaDispatcher", "src/tl_templates/cuda/instruction/mma.h", 160)

_SWIZZLE_BITS = 256  # the narrowest swizzle spans 32 bytes
_UNSWIZZLED_BITS = 128  # a K-major row of one 16-byte unit needs none
_SCALE_COLUMNS = 8  # the least that the scale factors of A and B take
_UNNAMED_DTYPES = frozenset({"hf32", "float8_e8m0fnu", "int64", "int16", "uint64", "uint32", "uint16", "uint4", "bool"})
_UNPACKED = "float4_e2m1_unpacked"
# The (operand, accumulator) pairs that TileLang's headers have an mma for, with the K of each.
_TEMPLATES = {
    **dict.fromkeys([("float16", "float16"), ("float16", "float32")], (8, 16)),
    **dict.fromkeys([("float8", "float16"), ("float8", "float32"), ("int8", "int32"), ("uint8", "int32")], (32,)),
    **dict.fromkeys([("tfloat32", "float32"), ("float32", "float32")], (8,)),
    ("bfloat16", "float32"): (16,),
    ("float64", "float64"): (4,),
    ("int4", "int32"): (32, 64),
}


def _operands(gemm: GemmRequest, scope: str) -> list[tuple[DType, bool]]:
    """The dtype of each of A and B that is in `scope`, and whether K runs along its rows."""
    operands = ((gemm.a_scope, gemm.a_dtype, not gemm.trans_a), (gemm.b_scope, gemm.b_dtype, gemm.trans_b))
    return [(dtype, k_major) for place, dtype, k_major in operands if place == scope]


def _dtypes_agree(gemm: GemmRequest) -> bool:
    if gemm.a_dtype == gemm.b_dtype or gemm.a_scope == "tmem":
        return True
    return (
        is_narrow_float(gemm.a_dtype) and is_narrow_float(gemm.b_dtype) and rules.select_instruction(gemm) == "tcgen05"
    )


def _emitter_knows_dtypes(gemm: GemmRequest) -> bool:
    named = _UNNAMED_DTYPES.isdisjoint((gemm.a_dtype.name, gemm.b_dtype.name, gemm.accum_dtype.name))
    return named and (gemm.accum_dtype.bits < 64 or gemm.a_dtype.bits == 64)


def _registers_hold_dtypes(gemm: GemmRequest) -> bool:
    """mma loads every operand into registers, and has fragment layouts for only some widths."""
    in_fragments = _operands(gemm, "fragment")
    return gemm.a_dtype.name != _UNPACKED and all(dtype.bits in (4, 8, 16, 32) for dtype, _ in in_fragments)


def _mma_divides_k(gemm: GemmRequest) -> bool:
    k = rules.mma_shape(gemm)[2]
    has_eight_rows = gemm.a_dtype.bits == 64 or (gemm.target.is_turing and gemm.a_dtype.bits <= 8)
    exists = k in (8, 16, 32, 64) or (k == 4 and (gemm.target.is_volta or has_eight_rows))
    return exists and gemm.k % k == 0


def _has_template(gemm: GemmRequest) -> bool:
    if gemm.target.is_turing:  # selection has checked the dtypes
        return gemm.k >= rules.full_mma_k(gemm)
    operand = "float8" if gemm.a_dtype.is_fp8 else gemm.a_dtype.name
    return rules.mma_shape(gemm)[2] in _TEMPLATES.get((operand, gemm.accum_dtype.name), ())


def _tcgen05_swizzles_operands(gemm: GemmRequest) -> bool:
    def is_laid_out(dtype: DType, k_major: bool, side: int) -> bool:
        row_bits = (gemm.k if k_major else side) * dtype.bits
        return row_bits % _SWIZZLE_BITS == 0 or (k_major and row_bits == _UNSWIZZLED_BITS)

    a_is_laid_out = gemm.a_scope == "tmem" or is_laid_out(gemm.a_dtype, not gemm.trans_a, gemm.m)
    return a_is_laid_out and is_laid_out(gemm.b_dtype, gemm.trans_b, gemm.b_columns)


def _with_atom(holds: Callable[[GemmRequest, Tcgen05Atom], bool]) -> Callable[[GemmRequest], object]:
    return lambda gemm: (atom := rules.tcgen05_atom(gemm)) and holds(gemm, atom)


def _interleaves(gemm: GemmRequest, atom: Tcgen05Atom) -> bool:
    """A plain 64-row atom fills half of the lanes, so the next atom takes the other half of the same columns."""
    return atom.form == "plain" and atom.m == 64 and gemm.a_scope != "tmem"


def _has_tmem_layout(gemm: GemmRequest, atom: Tcgen05Atom) -> bool:
    """Whether the compiler's layout algebra can express where C lies."""
    atoms_across = gemm.n // atom.n
    if _interleaves(gemm, atom):
        return gemm.m == atom.m and (atoms_across == 1 or atoms_across % 2 == 0)
    return atom.form != "2cta" or atom.rows_per_block != 64 or atom.n.bit_count() == 1


def _fits_tmem(gemm: GemmRequest, atom: Tcgen05Atom) -> bool:
    """C takes 32-bit columns, and so do A and the scale factors if they are there too."""
    if gemm.a_scope == "tmem":
        a_columns = ceil_div(gemm.k * gemm.a_dtype.bits, TMEM_COLUMN_BITS)
        return gemm.m // atom.rows_per_block * (gemm.n + a_columns) <= TMEM_COLUMNS
    columns = max(gemm.m * gemm.n // TMEM_LANES, atom.n if _interleaves(gemm, atom) else 0)
    return columns + (_SCALE_COLUMNS if gemm.block_scaled else 0) <= TMEM_COLUMNS


def _takes_a_from_tmem(gemm: GemmRequest, atom: Tcgen05Atom) -> bool:
    if atom.form == "2cta":
        return atom.m == 256 and atom.n % 32 == 0
    if gemm.a_dtype.kind != "float":
        return atom.m >= 64 and (atom.n == 8 or atom.n % 16 == 0)
    return atom.m == 64 or (atom.m == 128 and atom.n % 16 == 0)


def _pair_has_one_atom(gemm: GemmRequest, atom: Tcgen05Atom) -> bool:
    if gemm.n % 2 or gemm.b_columns % (atom.n // atom.blocks):
        return False
    return atom.blocks == 1 or rules.tcgen05_columns(gemm, atom) == atom.n


# fmt: off
_SAME_DTYPES = Rule(
    "A and B have one dtype (only tcgen05 mixes, and only 8-, 6- and 4-bit floats)", _dtypes_agree,
    Origin("validate_gemm_ab_dtypes", "tilelang/language/dtypes.py", 319), "b_dtype a_dtype", "mixed-dtypes")
NO_TMEM: Rule[GemmRequest] = Rule(
    "nothing is in tensor memory", lambda g: "tmem" not in (g.a_scope, g.b_scope, g.c_scope),
    _STORE_LAYOUT, "c_scope a_scope b_scope", "tmem-without-tcgen05")
_KNOWN_DTYPES = Rule(
    "the code generator knows these dtypes", _emitter_knows_dtypes,
    Origin("_get_dtype_abbrv", _MMA_PY, 158), "accum_dtype a_dtype", "unsupported-dtype")
_REGISTER_DTYPES = Rule(
    "registers can hold the operands' dtype", _registers_hold_dtypes,
    Origin("make_mma_load_layout", _MMA_PY, 736), "a_scope b_scope a_dtype", "unsupported-dtype")
_C_IN_FRAGMENT: Rule[GemmRequest] = Rule(
    "C is in a fragment", lambda g: g.c_scope == "fragment", _STORE_LAYOUT, "c_scope", "accumulator-scope")
_WARPS: Rule[GemmRequest] = Rule(
    "each warp gets an equal share of C, in whole blocks of 16 rows by 8 columns",
    lambda g: rules.valid_partitions(g, "mma"),
    Origin("ComputeDefaultWarpPartition", "src/cuda/op/gemm.cc", 169), "threads m n", "warp-partition")
_MMA_K = Rule("K is a whole number of mma steps", _mma_divides_k, _MMA_OP.at(105), "k a_dtype", "tile-depth")

_FMA: Requirements = (
    _SAME_DTYPES, NO_TMEM,
    replace(_REGISTER_DTYPES, holds=lambda g: all(dtype.name != _UNPACKED for dtype, _ in _operands(g, "fragment"))),
)
_VOLTA_MMA = (NO_TMEM, replace(_WARPS, text=_WARPS.text.replace("8 columns", "16 columns")), _C_IN_FRAGMENT)
_MMA: Requirements = (
    _SAME_DTYPES, NO_TMEM, _WARPS, _KNOWN_DTYPES, _REGISTER_DTYPES, _C_IN_FRAGMENT, _MMA_K,
    Rule("operands narrower than a byte are K-major",
         lambda g: all(k_major or dtype.bits >= 8 for dtype, k_major in _operands(g, "shared")),
         Origin("ldmatrix_a", _MMA_PY, 341), "trans_a trans_b", "operand-layout"),
)
_SCALED_MMA: Requirements = (
    _SAME_DTYPES, _WARPS,
    Rule("4-bit floats accumulate into float32",
         lambda g: g.a_dtype.name.startswith("float4") and g.accum_dtype.name == "float32",
         Origin("TensorCoreIntrinEmitterSM120", "tilelang/cuda/intrinsics/macro/mma_sm120_macro_generator.py", 328),
         "accum_dtype a_dtype", "unsupported-dtype"),
    _REGISTER_DTYPES, _MMA_K,
)
_WGMMA: Requirements = (
    _SAME_DTYPES, NO_TMEM,
    Rule("each group of four warps gets an equal share of C, in whole blocks of 64 rows by 8 columns",
         lambda g: rules.valid_partitions(g, "wgmma"),
         Origin("ComputeWgmmaWarpPartition", "src/cuda/op/gemm.cc", 248), "threads m n", "warp-partition"),
    _KNOWN_DTYPES, _C_IN_FRAGMENT,
    Rule("B is K-major, or each warp's columns are a multiple of 16",
         lambda g: g.trans_b or ((shape := rules.wgmma_shape(g)) and shape[1] % 16 == 0),
         Origin("compute_gmma_descriptor", "tilelang/cuda/intrinsics/macro/wgmma_macro_generator.py", 253),
         "n trans_b threads", "operand-layout"),
)
_TCGEN05: Requirements = (
    _SAME_DTYPES, _KNOWN_DTYPES,
    Rule("an atom of an allowed form divides the tile (2cta needs use_2cta; block scaling forbids ws)",
         rules.tcgen05_atom, _TCGEN05_OP.at(118), "n m", "no-atom"),
    Rule("C has a layout in tensor memory", _with_atom(_has_tmem_layout),
         Origin("_tile_tmem_frg_atom", _TMEM_PY, 168), "n m", "tmem-layout"),
    Rule("the tile fits tensor memory's 512 columns", _with_atom(_fits_tmem),
         Origin("LowerSharedTmem", "src/cuda/transform/lower_shared_tmem.cc", 509), "n m k", "tmem-capacity"),
    Rule("T.gemm is given an mbar to wait on", lambda g: g.has_mbar or g.explicit,
         _TCGEN05_OP.at(173), "has_mbar", "missing-mbar"),
    Rule("the threads are whole warps", lambda g: g.threads % WARP_THREADS == 0,
         _TCGEN05_OP.at(90), "threads", "warp-partition"),
    Rule("operands in shared memory are not 6-bit", lambda g: all(d.bits != 6 for d, _ in _operands(g, "shared")),
         _DESCRIPTOR.at(175), "a_dtype", "unsupported-dtype"),
    Rule("each row of an operand in shared memory is a multiple of 32 bytes", _tcgen05_swizzles_operands,
         _DESCRIPTOR.at(242), "n trans_b trans_a k", "operand-layout"),
)
_A_IN_TMEM: Requirements = (
    Rule("A in tensor memory is not transposed", lambda g: not g.trans_a,
         _FROM_TMEM.at(300), "trans_a a_scope", "operand-layout"),
    Rule("the atom can read A from tensor memory", _with_atom(_takes_a_from_tmem),
         _FROM_TMEM.at(304), "m n a_scope", "no-atom"),
)
_PAIR: Requirements = (
    Rule("use_2cta is asked of T.tcgen05_gemm", lambda g: g.explicit or g.block_scaled,
         _TCGEN05_OP.at(157), "explicit use_2cta", "2cta-unavailable"),
    Rule("one atom spans the pair's columns", _with_atom(_pair_has_one_atom),
         Origin("validate_tcgen05_operand_regions", _TCGEN05_PY, 394), "n threads m use_2cta", "2cta-unavailable"),
)
_SCALED_TCGEN05: Requirements = (
    Rule("block-scaled operands are 8- or 4-bit floats", lambda g: is_narrow_float(g.a_dtype),
         Origin("GetTCGEN5BlockScaledInstrDesc", "src/op/tcgen5_meta.h", 297), "a_dtype", "unsupported-dtype"),
)

# The compiler tests none of these. Where one fails, it lowers the GEMM to code that is wrong or cannot run.
TCGEN05_FAULTS: Requirements = (
    Rule("every column of C gets an instruction", _with_atom(lambda g, atom: rules.tcgen05_columns(g, atom) == g.n),
         Origin("TensorCoreIntrinEmitter", _TCGEN05_PY, 750), "threads", "mma-dropped"),
    Rule("use_2cta gets an atom for two blocks", _with_atom(lambda g, atom: atom.blocks == 2 or not g.use_2cta),
         _TCGEN05_OP.at(118), "m use_2cta", "2cta-ignored"),
)
FULL_DEPTH: Rule[GemmRequest] = Rule(
    "the tile is as deep as the mma that its operands are laid out for", lambda g: g.k >= rules.full_mma_k(g),
    Origin("TensorCoreIntrinEmitter", _MMA_PY, 131), "k", "short-mma")
MMA_FAULTS: Requirements = (
    Rule("TileLang's headers define this mma", _has_template, _TEMPLATE, "accum_dtype a_dtype", "nvcc-refuses"),
    Rule("the target has an mma for 8-bit floats", lambda g: not g.a_dtype.is_fp8 or g.target.has_fp8_mma,
         _TEMPLATE, "accum_dtype a_dtype", "mma-traps"),
    FULL_DEPTH,
)
# fmt: on


def requirements(gemm: GemmRequest, selected: str | None) -> Requirements:
    if selected == "tcgen05":
        extras = ((gemm.a_scope == "tmem", _A_IN_TMEM), (gemm.use_2cta, _PAIR), (gemm.block_scaled, _SCALED_TCGEN05))
        return (*_TCGEN05, *(rule for applies, extra in extras if applies for rule in extra))
    if selected == "mma":
        return _SCALED_MMA if gemm.block_scaled else _VOLTA_MMA if gemm.target.is_volta else _MMA
    return {"wgmma": _WGMMA, "fma": _FMA, None: ()}[selected]
