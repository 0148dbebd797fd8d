"""A few statements, and perhaps some lines above them, put into a kernel that has a tensor of each dtype."""

from textwrap import indent

from tilemodel import explain

TENSORS = {"X": "float32", "Y": "float32", "H": "float16", "B": "bfloat16", "F": "float8_e4m3fn", "D": "float64"}
TENSORS |= {"I": "int32", "U": "uint32", "L": "int64", "S": "int8"}
FRAME = """import tilelang
import tilelang.language as T
{top}

@tilelang.jit
def make():
    @T.prim_func
    def main({tensors}, A: T.Tensor((128, 256), "float16"), n: T.int32):
        with T.Kernel(4, threads=128) as bx:
            t = T.get_thread_binding()
{body}

    return main
"""


def source(case):
    tensors = ", ".join(f'{name}: T.Tensor((128,), "{dtype}")' for name, dtype in TENSORS.items())
    return FRAME.format(top=case.get("top", ""), tensors=tensors, body=indent(case["body"], " " * 12))


def predict(case):
    release = case.get("tilelang", "0.1.15")
    kernel = explain(source(case), target=case["target"], tilelang_version=release, advice=False).kernel
    figures = {"dynamic_shared_bytes": kernel.dynamic_shared_bytes, "launch_threads": kernel.launch_threads}
    return {"status": kernel.status} | (figures if kernel.status == "ok" else {})
