"""The compiler's checks that the model covers, as data: the `[[check]]` tables of the TOML files in this folder.

Each has a kernel that provokes it and an edit that fixes it. The tests put both to the model, and `make oracle` puts
both to the compiler.
"""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from textwrap import indent
from typing import Literal

GAP = "…"  # in a message, whatever varies

# A kernel is given those of these that it names and does not define itself.
_TENSORS = {
    **dict.fromkeys("ABD", '(256, 256), "float16"'),
    **dict.fromkeys("XY", '(256, 256), "float32"'),
    "Ids": '(256,), "int32"',
}
_BUFFERS = {
    "a": 'T.alloc_shared((64, 64), "float16")',
    "b": 'T.alloc_shared((64, 64), "float16")',
    "acc": 'T.alloc_fragment((64, 64), "float32")',
    "tile": 'T.alloc_shared((8, 128), "float32")',
    "x": 'T.alloc_fragment((8, 128), "float32")',
    "sums": 'T.alloc_fragment((8,), "float32")',
    "row": 'T.alloc_fragment((256,), "float32")',
}
_FRAME = """import tilelang
import tilelang.language as T


@tilelang.jit{options}
def example():{before}
    @T.prim_func
    def main({parameters}):
        with T.{launch}:
{body}

    return main
"""


@dataclass(frozen=True, slots=True)
class CompilerCheck:
    """One way in which a kernel fails. Several may share a finding `code`."""

    code: str
    cause: str
    fix: str
    kernel: str  # the statements inside T.Kernel
    edit: tuple[str, ...]  # old text and new text, in turn, of `source`
    message: str = ""  # the words of the error that do not vary; empty if nothing is printed
    where: str = ""  # path:line in the tilelang repository, in the first of its releases
    stage: Literal["lowering", "nvcc", "launch", "silent"] = "lowering"  # what fails
    target: str = "sm_80"
    launch: str = "Kernel(1, threads=128)"
    tensors: Mapping[str, str] = field(default_factory=dict)  # by name, the arguments of T.Tensor
    scalars: Mapping[str, str] = field(default_factory=dict)  # by name, the dtypes of other parameters
    pass_configs: Mapping[str, object] = field(default_factory=dict)
    out_idx: int | None = None
    before: str = ""  # one line of the function that makes the kernel
    releases: tuple[str, ...] = ()  # that fail in this way, unless all do

    @property
    def source(self) -> str:
        """A whole file that fails this check."""
        named = set(re.findall(r"\w+", " ".join((self.kernel, *self.edit))))
        defined = set(re.findall(r"\b(\w+) = ", self.kernel))
        tensors = {name: f"Tensor({kind})" for name, kind in {**_TENSORS, **self.tensors}.items() if name in named}
        buffers = [f"{name} = {allocation}" for name, allocation in _BUFFERS.items() if name in named - defined]
        given = {"out_idx": self.out_idx, "pass_configs": dict(self.pass_configs) or None}
        options = ", ".join(f"{name}={value}" for name, value in given.items() if value is not None)
        return _FRAME.format(
            options=f"({options})".replace("'", '"') if options else "",
            before=f"\n    {self.before}\n" if self.before else "",
            parameters=", ".join(f"{name}: T.{kind}" for name, kind in (tensors | dict(self.scalars)).items()),
            launch=self.launch,
            body=indent("\n".join([*buffers, self.kernel.strip()]), " " * 12),
        )

    @property
    def fixed_source(self) -> str:
        """The same file with the fix applied. The later lines of an edit's text are indented as in `kernel`."""
        source = self.source
        texts = [text.replace("\n", "\n" + " " * 12) for text in self.edit]
        for old, new in zip(texts[::2], texts[1::2], strict=True):
            source = source.replace(old, new)
        return source

    def matches(self, text: str) -> bool:
        """Whether `text`, an error or a whole log, has this check's words in order, however its lines are broken."""
        rest = " ".join(text.split())
        for words in self.message.split(GAP):
            if not words.strip():
                return False
            _, found, rest = rest.partition(words.strip())
            if not found:
                return False
        return True


@cache
def compiler_checks() -> tuple[CompilerCheck, ...]:
    """Every check, by file name and then in the order written."""
    tables = sorted((path for path in files(__name__).iterdir() if path.name.endswith(".toml")), key=str)
    return tuple(
        CompilerCheck(**entry | {key: tuple(entry[key]) for key in ("edit", "releases") if key in entry})
        for table in tables
        for entry in tomllib.loads(table.read_text(encoding="utf-8"))["check"]
    )
