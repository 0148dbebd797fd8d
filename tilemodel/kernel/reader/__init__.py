"""Reads a TileLang source file into kernels, without executing or importing it."""

from tilemodel.kernel.reader.file import LimitReached, Reading, SourceFile
from tilemodel.kernel.reader.libraries.frameworks import Machine
from tilemodel.kernel.reader.source import MAX_SOURCE_BYTES

__all__ = ["MAX_SOURCE_BYTES", "LimitReached", "Machine", "Reading", "SourceFile"]
