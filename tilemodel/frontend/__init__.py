"""Reads a TileLang source file into kernels, without executing or importing it."""

from tilemodel.frontend.file import LimitReached, Reading, SourceFile
from tilemodel.frontend.libraries.frameworks import Machine
from tilemodel.frontend.source import MAX_SOURCE_BYTES

__all__ = ["MAX_SOURCE_BYTES", "LimitReached", "Machine", "Reading", "SourceFile"]
