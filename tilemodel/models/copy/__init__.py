"""Which instruction a T.copy becomes, and why."""

from tilemodel.models.copy.lowering import CopyLowering, lower_copy
from tilemodel.models.copy.scenarios import run_copy_scenarios

__all__ = ["CopyLowering", "lower_copy", "run_copy_scenarios"]
