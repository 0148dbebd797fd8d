"""Small kernel files for tests, built around a few lines of interest."""

from pathlib import Path
from textwrap import dedent, indent

from tilemodel.frontend import AssumedDevice, SourceFile
from tilemodel.hardware import get_target

KERNELS = Path(__file__).parent / "oracle" / "kernels"
HEADER = "import tilelang\nimport tilelang.language as T\n"


def kernel_source(body="pass", *, top="", factory="", arguments="", decorator="@tilelang.jit"):
    """A lazy kernel over A (256x64, float16) and Index (256, int32), with four blocks of 128 threads."""
    return "\n".join(
        [
            HEADER + dedent(top),
            decorator,
            f"def make({arguments}):",
            indent(dedent(factory), "    "),
            "    @T.prim_func",
            '    def kernel(A: T.Tensor((256, 64), "float16"), Index: T.Tensor((256,), "int32")):',
            "        with T.Kernel(4, threads=128) as bx:",
            indent(dedent(body), " " * 12),
            "    return kernel\n",
        ]
    )


def line_of(source, text):
    return next(number for number, line in enumerate(source.splitlines(), start=1) if text in line)


def read(source, function=None, target="sm_90a", **settings):
    return SourceFile(source).read(function, settings, AssumedDevice(get_target(target)))
