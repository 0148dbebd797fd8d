"""What is wrong with a kernel that lowers. The compiler itself notices only a barrier that splits a warp."""

from tilemodel.backends.cuda.decisions import Diagnostic
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.backends.cuda.soundness.barriers import check_barriers, check_branches
from tilemodel.backends.cuda.soundness.dependences import check_dependences
from tilemodel.backends.cuda.soundness.fragments import check_fragments
from tilemodel.backends.cuda.soundness.initialization import check_initialization
from tilemodel.backends.cuda.soundness.instructions import check_instructions
from tilemodel.backends.cuda.soundness.participation import check_participation

_ERRORS = (check_dependences, check_fragments, check_instructions)
_HAZARDS = (check_initialization, check_barriers)


def check_soundness(lowered: LoweredKernel, *, hazards: bool = True) -> LoweredKernel:
    """`hazards=False` skips the analyses that only warn. None runs unless the whole kernel is known to lower."""
    if lowered.status != "ok":
        return lowered
    lowered = lowered.with_diagnostics(found for found in check_branches(lowered) if hazards or found.effect)
    lowered = lowered.with_diagnostics(check_participation(lowered))
    lowered = lowered.with_diagnostics(map(Diagnostic, lowered.kernel.faults))
    analyses = _ERRORS + _HAZARDS if hazards else _ERRORS
    return lowered.with_diagnostics(Diagnostic(finding) for analyse in analyses for finding in analyse(lowered))
