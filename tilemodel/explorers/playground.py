"""Paste a kernel, pick a device, and get the whole report. The text is read, never run."""

import re
import shlex
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from tilemodel.api import examples
from tilemodel.api.explanation import KernelFile
from tilemodel.api.kernel.report import KernelReport
from tilemodel.core.errors import InputError, quoted
from tilemodel.core.markup import Markup, join, tag
from tilemodel.explorers import kit
from tilemodel.explorers.kit import Choice, Explorer, Text
from tilemodel.explorers.memory_map import kernel_html
from tilemodel.frontend.settings import parse_value
from tilemodel.hardware import list_devices
from tilemodel.hardware.versions import DEFAULT_VERSION, VERSIONS

FILENAME = "my_kernel.py"
_LINE_CHARACTERS = 160


@lru_cache(maxsize=2)
def _parsed(source: str) -> KernelFile:
    return KernelFile(text=source)


def _assignments(arguments: str) -> list[str]:
    try:
        words = [word.rstrip(",") for word in shlex.split(arguments)]
    except ValueError:
        raise InputError(f"the arguments {quoted(arguments)} leave a quotation open") from None
    for word in words:
        if word.find("=") < 1:
            raise InputError(f"{quoted(word)} is not NAME=VALUE; write arguments as block_M=128 num_stages=3")
    return words


def _keywords(function: str, arguments: str, **others: Any) -> dict[str, Any]:
    pairs = (word.partition("=") for word in _assignments(arguments))
    chosen = {"function": function.strip()} if function.strip() else {}
    return chosen | others | {"settings": {name: parse_value(value) for name, _, value in pairs}}


def _cited_lines(source: str, reports: Sequence[KernelReport]) -> Markup:
    """The box that holds the text has no line numbers, so the lines that the report names are quoted."""
    cited = {part.line for r in reports for parts in (r.findings, r.loops, r.copies, r.gemms) for part in parts}
    lines = enumerate(re.split(r"\r\n?|\n", source), 1)
    text = "\n".join(f"{number:>3}  {line.strip()[:_LINE_CHARACTERS]}" for number, line in lines if number in cited)
    return join(kit.heading("The lines that are named above"), tag("pre", text)) if text else join()


def _draw(source: str, **knobs: Any) -> Markup:
    explanation = _parsed(source).explain(**_keywords(**knobs))
    used = ", ".join(f"{name}={value}" for name, value in explanation.arguments.items())
    reports = explanation.kernels
    return join(map(kernel_html, reports), _cited_lines(source, reports), used and kit.note(f"Read with {used}."))


def _command(source: str, function: str, arguments: str, **others: Any) -> str:
    return kit.command_line(
        "explain", FILENAME, function=function.strip() or None, **others, set=_assignments(arguments)
    )


EXPLORER = Explorer(
    name="playground",
    title="Explain your own kernel",
    knobs=[
        Text("source", "Your kernel's file", examples.GEMM, lines=16, filename=FILENAME),
        Text("arguments", "Arguments, such as block_M=64 num_stages=2"),
        Text("function", "Function, if the file has several kernels"),
        Choice("device", "Device", [device.name for device in list_devices().devices], "RTX 4090"),
        Choice("tilelang_version", "TileLang", [version.name for version in VERSIONS], DEFAULT_VERSION.name),
    ],
    draw=_draw,
    python=lambda source, **knobs: kit.python_call("explain", FILENAME, **_keywords(**knobs)),
    command=_command,
    presets={
        "Too big": {"arguments": "block_K=64 num_stages=4"},
        "An odd K": {"arguments": "K=4095"},
        "Attention": {"source": examples.ATTENTION, "arguments": "num_stages=1"},
        "Softmax": {"source": examples.SOFTMAX, "arguments": "M=4096 N=1024"},
    },
)
