"""What an explorer asks about one of the example kernels: the report, and the call and command line that give it."""

from __future__ import annotations

from functools import cache
from typing import Any

from tilemodel.api.explanation import KernelFile
from tilemodel.api.kernel.report import KernelReport
from tilemodel.explorers import kit

_parsed = cache(KernelFile)


class ExampleQuestion:
    """`options` are keywords of `explain`, and flags of the command."""

    def __init__(self, source: str, settings: dict[str, Any], **options: Any) -> None:
        self.file, self._source = _parsed(source), source
        self._keywords: dict[str, Any] = options | {"settings": settings}
        self._flags = options | {"set": [f"{name}={value}" for name, value in settings.items()]}

    def report(self, *, advice: bool = False) -> KernelReport:
        return self.file.explain(**self._keywords, advice=advice).kernel

    def python(self) -> str:
        return kit.python_call("explain", self._source, **self._keywords)

    def command(self, **flags: str) -> str:
        return kit.command_line("explain", self._source, **flags, **self._flags)
