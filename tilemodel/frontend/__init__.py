"""Reads a TileLang source file into kernels, without executing or importing it."""

from tilemodel.frontend.arguments.supply import CallSite, Supply
from tilemodel.frontend.file import LimitReached, SourceFile
from tilemodel.frontend.libraries.frameworks import AssumedDevice
from tilemodel.frontend.reading import Reading
from tilemodel.frontend.source import MAX_SOURCE_BYTES

__all__ = ["MAX_SOURCE_BYTES", "AssumedDevice", "CallSite", "LimitReached", "Reading", "SourceFile", "Supply"]
