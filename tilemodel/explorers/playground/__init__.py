"""Paste a kernel, pick a device, and get the whole report. The text is read, never run."""

import json

from tilemodel.api import examples
from tilemodel.explorers.kit import Choice, Explorer, Text
from tilemodel.explorers.playground.page import still_playground, view
from tilemodel.explorers.playground.question import FILENAME, question_of
from tilemodel.explorers.playground.report import notebook_report
from tilemodel.hardware import list_devices
from tilemodel.hardware.versions import DEFAULT_VERSION, VERSIONS

_DEVICES = {device.name: device.name for device in list_devices().devices}

EXPLORER = Explorer(
    name="playground",
    title="Explain your own kernel",
    knobs=[
        Text("source", "Your kernel's file", examples.GEMM, lines=16, filename=FILENAME),
        Text("arguments", "Set (NAME=VALUE)"),
        Text("function", "Kernel, if not the file's first"),
        Choice("device", "Device", _DEVICES, "RTX 4090"),
        Choice("compare", "Compare with", {"": "nothing"} | _DEVICES, ""),
        Choice("tilelang_version", "TileLang", [version.name for version in VERSIONS], DEFAULT_VERSION.name),
        Text("error", "An error from TileLang, nvcc or CUDA, or a whole log", lines=3),
    ],
    draw=notebook_report,
    python=lambda **knobs: question_of(**knobs).python(),
    command=lambda **knobs: question_of(**knobs).command(),
    presets={
        "Too big": {"arguments": "block_K=64 num_stages=4"},
        "An odd K": {"arguments": "K=4095"},
        "Two cards": {"compare": "H100 SXM"},
        "Attention": {"source": examples.ATTENTION, "arguments": "num_stages=1"},
        "Softmax": {"source": examples.SOFTMAX, "arguments": "M=4096 N=1024"},
    },
    page=still_playground,
)


def answer(request: str) -> str:
    """What the rendered book's Web Worker calls, with the arguments of `view` as JSON."""
    return json.dumps(view(EXPLORER, **json.loads(request)))
