"""What an explorer asks about one of the example kernels: the report, and the call and command line that give it."""

from __future__ import annotations

from functools import cache
from typing import Any

from tilemodel.api.destinations import destinations
from tilemodel.api.explanation import KernelFile, source_file
from tilemodel.api.kernel.report import KernelReport
from tilemodel.backends.cuda.lowered import LoweredKernel
from tilemodel.backends.cuda.pipeline import lower
from tilemodel.explorers import kit
from tilemodel.hardware.versions import DEFAULT_VERSION

_parsed = cache(KernelFile)


class ExampleQuestion:
    """`options` are keywords of `explain`, and flags of the command."""

    def __init__(self, source: str, settings: dict[str, Any], **options: Any) -> None:
        self.file, self._source = _parsed(source), source
        self._keywords: dict[str, Any] = options | {"settings": settings}
        self._flags = options | {"set": [f"{name}={value}" for name, value in settings.items()]}

    def report(self) -> KernelReport:
        """Without advice, since the search for it is too slow for a knob."""
        return self.file.explain(**self._keywords, advice=False).kernel

    def lowered(self) -> LoweredKernel:
        """What the report is made from, for a picture that needs only a part of it."""
        given = self._keywords.get
        (where,) = destinations(given("target"), given("device"), given("tilelang_version", DEFAULT_VERSION))
        (kernel,) = source_file(self.file).read(None, given("settings", {}), where.assumed).kernels
        return lower(kernel, where.assumed.target, where.version)

    def python(self) -> str:
        return kit.python_call("explain", self._source, **self._keywords)

    def command(self, **flags: str) -> str:
        return kit.command_line("explain", self._source, **flags, **self._flags)
