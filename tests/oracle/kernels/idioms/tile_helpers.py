"""What a project keeps beside its kernels."""

import enum
import math
from dataclasses import dataclass

import tilelang
import tilelang.language as T
import torch

FAST = {tilelang.PassConfigKey.TL_ENABLE_FAST_MATH: True}
UNSPECIALISED = {**FAST, tilelang.PassConfigKey.TL_DISABLE_WARP_SPECIALIZED: True}
TORCH_TYPES = {"float16": torch.float16, "bfloat16": torch.bfloat16, "float32": torch.float32}


class Activation(enum.Enum):
    NONE = "none"
    RELU = "relu"
    SILU = "silu"


@dataclass(frozen=True)
class Tiling:
    m: int
    n: int
    k: int = 32

    @property
    def threads(self):
        return 256 if self.m * self.n >= 128 * 128 else 128


def padded(size):
    return 2 ** math.ceil(math.log2(size))


def name_of(dtype):
    return str(dtype).split(".")[-1]


def activate(value, activation):
    match activation:
        case Activation.RELU:
            return T.max(value, 0)
        case Activation.SILU:
            return value * T.sigmoid(value)
    return value


@T.macro
def multiply(A, B, acc, row, column, tiling, depth, stages):
    a_tile = T.alloc_shared((tiling.m, tiling.k), A.dtype)
    b_tile = T.alloc_shared((tiling.n, tiling.k), B.dtype)
    for k in T.Pipelined(T.ceildiv(depth, tiling.k), num_stages=stages):
        T.copy(A[row, k * tiling.k], a_tile)
        T.copy(B[column, k * tiling.k], b_tile)
        T.gemm(a_tile, b_tile, acc, transpose_B=True)


@T.macro
def larger(best: T.Ref, value):
    if value > best:
        best = value
