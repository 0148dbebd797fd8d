"""What the compiler makes of a kernel: its passes, mirrored one to a module, and the report that they lead to."""

from tilemodel.backends.cuda.pipeline import lower_kernel
from tilemodel.backends.report import CopyDecision, GemmDecision, KernelReport, LoopDecision, PlacedBuffer, Step

__all__ = ["CopyDecision", "GemmDecision", "KernelReport", "LoopDecision", "PlacedBuffer", "Step", "lower_kernel"]
