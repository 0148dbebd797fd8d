"""Kernel files for the tests of how arguments are found. A tile takes rows x columns x 4 bytes of shared memory."""

import textwrap

HEADER = """\
import argparse
from dataclasses import dataclass

import pytest
import tilelang
import tilelang.language as T
import torch
"""
_STAGING = """

{decorators}@tilelang.jit
def {name}({parameters}):
    {before}

    @T.prim_func
    def main(X: T.Tensor((length, columns), T.float32), Y: T.Tensor((length, columns), T.float32)):
        with T.Kernel(T.ceildiv(length, rows), threads=128) as block:
            tile = T.alloc_shared((rows, columns), T.float32)
            T.copy(X[block * rows, 0], tile, disable_tma=True)
            T.copy(tile, Y[block * rows, 0], disable_tma=True)

    return main
"""


def staging(parameters="length, columns, rows=64", before="pass", name="stage", decorators=""):
    return _STAGING.format(parameters=parameters, before=before, name=name, decorators=decorators)


def source(kernels=None, after=""):
    return HEADER + (kernels or staging()) + "\n\n" + textwrap.dedent(after)


UNGUESSABLE = source(staging("model, table, rows=8", "length, columns = table.size, model.width"))


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder
