"""Pipelined loads that select cp.async, whose size in the generated source shows the vector width.

The cases are those of the copy recorder, drawn so that each limit on the width is often the one that binds.
"""

from tests.oracle.recorders.compiler import pick
from tests.oracle.recorders.copy import TRIPS, observe

__all__ = ["observe", "sample"]


def sample(rng):
    rows = pick(rng, {2: 1, 4: 1, 8: 2, 16: 2, 24: 1, 32: 2, 48: 1, 64: 3, 128: 1})
    columns = pick(rng, {12: 1, 16: 3, 24: 1, 30: 0.5, 32: 3, 64: 3, 96: 1, 128: 2})
    width = pick(rng, {1024: 10, 1032: 1, 1028: 2, 1026: 1, 1025: 0.5})
    dtype = pick(rng, {"float16": 4, "float32": 2, "int8": 2})
    return {
        "arch": "sm_90a", "src_scope": "global", "dst_scope": "shared", "tile": [rows, columns], "src_dtype": dtype,
        "dst_dtype": dtype, "tensor": [rows * TRIPS, width], "row_stride": width,
        "col_offset": pick(rng, {0: 14, 1: 1, 2: 1, 4: 1, 64: 1}), "stages": 2, "gemm": False,
        "threads": pick(rng, {128: 3, 256: 1}), "op": "copy", "disable_tma": True, "prefer_instruction": None,
        "pass_configs": {},
    }  # fmt: skip
