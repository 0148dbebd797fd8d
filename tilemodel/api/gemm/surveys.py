"""Two tables to look things up in: the tcgen05 atoms of a tile, and worked examples of selection."""

from dataclasses import dataclass
from typing import Any

from tilemodel.api.arguments import read_switches
from tilemodel.api.gemm.arguments import read_dtypes
from tilemodel.api.gemm.lowering import GemmLowering, lower_gemm
from tilemodel.api.self_test import Scenario, SelfTest
from tilemodel.core.report import EXIT_FINE, EXIT_REFUSED, Record, Report, Table
from tilemodel.core.sizes import format_shape, parse_size
from tilemodel.hardware.dtypes import DType
from tilemodel.models.gemm.atoms import Tcgen05Atom, atoms_for, kind_of
from tilemodel.models.gemm.rules import Shape


@dataclass(frozen=True)
class Tcgen05Atoms(Record):
    """The widest atom of each allowed form that divides a tile. The compiler takes the first."""

    tile: Shape
    dtype: DType
    accum_dtype: DType
    atoms: tuple[Tcgen05Atom, ...]

    @property
    def exit_status(self) -> int:
        return EXIT_FINE if self.atoms else EXIT_REFUSED

    def report(self) -> Report:
        title = f"tcgen05 atoms for {format_shape(self.tile)} {self.dtype} into {self.accum_dtype}"
        if self.atoms:
            return Report(title, [Table(("M", "N", "K", "form"), self.atoms, "In the compiler's order of preference")])
        if kind := kind_of(self.dtype, self.accum_dtype):
            return Report(title, [f"None of an allowed form divides it. 128x64x{kind.k} and its multiples have one."])
        return Report(title, ["tcgen05 has no atom for these dtypes. It has one for float16 into float32."])


def list_tcgen05_atoms(
    *,
    m: int | str,
    n: int | str,
    k: int | str,
    dtype: str | DType = "float16",
    accum_dtype: str | DType | None = None,
    disable_2cta: bool = False,
    disable_ws: bool = False,
) -> Tcgen05Atoms:
    """The compiler's atom lookup. Selection allows every form; lowering disables 2cta unless the call asks for it."""
    tile = parse_size(m, "m"), parse_size(n, "n"), parse_size(k, "k")
    operand, _, accumulator = read_dtypes(dtype, None, accum_dtype)
    read_switches(disable_2cta=disable_2cta, disable_ws=disable_ws)
    atoms = atoms_for(*tile, kind_of(operand, accumulator), allow_2cta=not disable_2cta, allow_ws=not disable_ws)
    return Tcgen05Atoms(tile, operand, accumulator, tuple(atoms))


# A name, what TileLang selects (None: it refuses to), and how the GEMM differs from _SCENARIO_BASE.
_SCENARIO_BASE: dict[str, Any] = {"m": 128, "n": 128, "k": 64, "threads": 256}
_HOPPER, _TMEM = {"target": "sm_90a", "trans_b": True}, {"target": "sm_100a", "c_scope": "tmem"}
_SCENARIOS: tuple[tuple[str, str | None, dict[str, Any]], ...] = (
    ("Hopper, a usual tile", "wgmma", _HOPPER),
    ("Hopper, 32 rows", "mma", _HOPPER | {"m": 32}),
    ("Hopper, five warps", "mma", _HOPPER | {"threads": 160}),
    ("Hopper, fp8, A transposed", "mma", _HOPPER | {"dtype": "fp8", "trans_a": True}),
    ("Hopper, fp8, K-major", "wgmma", _HOPPER | {"dtype": "fp8"}),
    ("Blackwell, C in tmem", "tcgen05", _TMEM),
    ("Blackwell, C in a fragment", "mma", {"target": "sm_100a"}),
    ("Blackwell, 64 rows in tmem", "tcgen05", _TMEM | {"m": 64}),
    ("Turing", "mma", {"target": "sm_75"}),
    ("Volta, float16 C", "mma", {"target": "sm_70", "accum_dtype": "float16"}),
    ("Volta, A transposed", "fma", {"target": "sm_70", "trans_a": True}),
    ("Ampere", "mma", {"target": "sm_80"}),
    ("T.wgmma_gemm on Hopper", "wgmma", _HOPPER | {"explicit": "wgmma"}),
    ("T.wgmma_gemm on Ampere", None, {"target": "sm_80", "explicit": "wgmma"}),
    ("use_2cta on Blackwell", "tcgen05", _TMEM | {"use_2cta": True}),
    ("use_2cta on Hopper", None, {"target": "sm_90a", "use_2cta": True}),
)


def _run(name: str, expected: str | None, changes: dict[str, Any]) -> Scenario[GemmLowering]:
    got = lower_gemm(**_SCENARIO_BASE | changes)
    return Scenario(name, f"{got.arguments['target']}, {format_shape(map(got.arguments.get, 'mnk'))}", expected, got)


def run_gemm_scenarios() -> SelfTest[GemmLowering]:
    """Sixteen GEMMs that between them take each branch of selection."""
    return SelfTest(tuple(_run(*each) for each in _SCENARIOS), "GEMM")
