"""Which instruction a T.copy becomes, and why."""

from tilemodel.models.copy.lowering import CopyLowering, lower_copy
from tilemodel.models.copy.scenarios import CopyScenarios, run_copy_scenarios

__all__ = ["CopyLowering", "CopyScenarios", "lower_copy", "run_copy_scenarios"]
