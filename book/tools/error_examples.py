"""An example and its fix for each code that has none among the compiler's checks. They are in error_examples.toml."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tilemodel.models.checks import CompilerCheck

KERNEL_FILE = "kernel.py"
_KERNEL_INDENT = " " * 12
Files = dict[str, str]  # text by name
COMMAND = ""  # the name under which `Files` holds the command line


@dataclass(frozen=True)
class Example:
    """The same command and files twice: `faulty` gives the code, and `fixed` does not."""

    code: str
    faulty: Files
    fixed: Files
    target: str = ""  # for which the compiler lowers the fixed kernel, unless it has arguments to find
    emits: Sequence[str] = ()  # what the compiler writes for the fixed kernel only, or with "not ", for the faulty
    untested: str = ""  # why nothing here can show that it gives the code
    needs_gpu: bool = False  # for the fixed script to run to its end


def _replaced(files: Files, edits: list[str]) -> Files:
    edits = [text.replace("\t", _KERNEL_INDENT) for text in edits]
    for old, new in zip(edits[::2], edits[1::2], strict=True):
        assert any(old in text for text in files.values()), old
        files = {name: text.replace(old, new) for name, text in files.items()}
    return files


def _example(code: str, entry: dict[str, Any], kernels: dict[str, dict[str, Any]]) -> Example:
    entry = kernels.get(entry.get("base", ""), {}) | entry
    target, files = entry.get("target", "sm_80"), {}
    if "kernel" in entry:
        frame = {key: entry[key] for key in ("launch", "tensors") if key in entry}
        source = CompilerCheck(code, "", "", entry["kernel"], (), **frame).source
        source = source.replace("tilelang.language", "tilelang.ascend.language") if target == "ascend" else source
        files[KERNEL_FILE] = "\n".join([source, entry["script"]]) if "script" in entry else source
    files |= entry.get("files", {}) | {
        COMMAND: entry.get("command", f"tilemodel explain {KERNEL_FILE} --target {target}")
    }
    fixed = _replaced(files, entry.get("given", []))
    is_lowered = "kernel" in entry and "def example():" in fixed[KERNEL_FILE]
    more = {key: entry[key] for key in ("emits", "untested", "needs_gpu") if key in entry}
    return Example(code, _replaced(fixed, entry["fault"]), fixed, target * is_lowered, **more)


def examples() -> list[Example]:
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    kernels = table.pop("kernels")
    return [_example(code, entry, kernels) for code, entry in table.items()]
