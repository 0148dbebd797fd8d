"""How tcgen05's operands lie in tensor memory (cuda/intrinsics/layout/mma_sm100_layout.py)."""

from tilemodel.core.sizes import ceil_div
from tilemodel.models.gemm.atoms import TMEM_COLUMNS, TMEM_LANES, Tcgen05Atom
from tilemodel.models.gemm.request import GemmRequest

_COLUMN_BITS = 32
_SCALE_COLUMNS = 8  # the least that the scale factors of A and B take


def _interleaves(gemm: GemmRequest, atom: Tcgen05Atom) -> bool:
    """A plain 64-row atom fills half of the lanes, so the next atom takes the other half of the same columns."""
    return atom.form == "plain" and atom.m == 64 and gemm.a_scope != "tmem"


def has_layout(gemm: GemmRequest, atom: Tcgen05Atom) -> bool:
    """Whether the compiler's layout algebra can express where C lies."""
    atoms_across = gemm.n // atom.n
    if _interleaves(gemm, atom):
        return gemm.m == atom.m and (atoms_across == 1 or atoms_across % 2 == 0)
    if atom.form == "2cta" and atom.rows_per_block == 64:
        return atom.n.bit_count() == 1
    return True


def takes_a_from_tmem(gemm: GemmRequest, atom: Tcgen05Atom) -> bool:
    """Whether `atom` has a form that reads A from tensor memory."""
    if atom.form == "2cta":
        return atom.m == 256 and atom.n % 32 == 0
    if gemm.a_dtype.kind != "float":
        return atom.m >= 64 and (atom.n == 8 or atom.n % 16 == 0)
    return atom.m == 64 or (atom.m == 128 and atom.n % 16 == 0)


def columns_used(gemm: GemmRequest, atom: Tcgen05Atom) -> int:
    """The 32-bit columns that C takes, with A and the scale factors if they are there too."""
    atoms_down = gemm.m // atom.rows_per_block
    if gemm.a_scope == "tmem":
        return atoms_down * (gemm.n + ceil_div(gemm.k * gemm.a_dtype.bits, _COLUMN_BITS))
    columns = max(gemm.m * gemm.n // TMEM_LANES, atom.n if _interleaves(gemm, atom) else 0)
    return columns + (_SCALE_COLUMNS if gemm.block_scaled else 0)


def fits(gemm: GemmRequest, atom: Tcgen05Atom) -> bool:
    return columns_used(gemm, atom) <= TMEM_COLUMNS
