"""Which instruction a T.gemm becomes."""

from tilemodel.models.gemm.atoms import Tcgen05Atom
from tilemodel.models.gemm.lowering import GemmFix, GemmLowering, lower_gemm
from tilemodel.models.gemm.surveys import Tcgen05Atoms, list_tcgen05_atoms, run_gemm_scenarios

__all__ = [
    "GemmFix",
    "GemmLowering",
    "Tcgen05Atom",
    "Tcgen05Atoms",
    "list_tcgen05_atoms",
    "lower_gemm",
    "run_gemm_scenarios",
]
