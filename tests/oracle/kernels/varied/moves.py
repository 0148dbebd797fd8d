"""Kernels that mostly move tiles."""

import tilelang
import tilelang.language as T
from settings import PASS_CONFIGS


@tilelang.jit
def transpose(block_m, block_n, threads, element_dtype, padding, twice):
    @T.prim_func
    def kernel(X: T.Tensor((2048, 1536), element_dtype), Y: T.Tensor((1536, 2048), element_dtype)):
        with T.Kernel(2048 // block_m, 1536 // block_n, threads=threads) as (bx, by):
            tile = T.alloc_shared((block_m, block_n + padding), element_dtype)
            turned = T.alloc_shared((block_n, block_m), element_dtype)
            T.copy(X[bx * block_m : (bx + 1) * block_m, by * block_n : (by + 1) * block_n], tile[:, :block_n])
            for j, i in T.Parallel(block_n, block_m):
                if twice:
                    turned[j, i] = tile[i, j]
                else:
                    Y[by * block_n + j, bx * block_m + i] = tile[i, j]
            if twice:
                T.copy(turned, Y[by * block_n, bx * block_m])

    return kernel


@tilelang.jit
def streamed_add(block_m, block_n, stages, threads, element_dtype, config, sizes, result):
    """An element-wise sum in a pipelined loop, with or without a running sum along each row."""
    height = T.dynamic("height") if sizes == "runtime_m" or sizes == "runtime_mk" else 2048
    length = T.dynamic("length") if sizes == "runtime_mk" else 1001 if sizes == "ragged" else 1536

    @T.prim_func
    def kernel(
        A: T.Tensor((height, length), element_dtype),
        B: T.Tensor((height, length), element_dtype),
        C: T.Tensor((height, length), element_dtype),
    ):
        T.annotate_pass_configs(PASS_CONFIGS[config])
        with T.Kernel(T.ceildiv(height, block_m), threads=threads) as block:
            a_tile = T.alloc_shared((block_m, block_n), element_dtype)
            b_tile = T.alloc_shared((block_m, block_n), element_dtype)
            c_tile = T.alloc_shared((block_m, block_n), element_dtype)
            held = T.alloc_fragment((block_m, block_n), element_dtype)
            total = a_tile if result == "in_place" else c_tile if result == "shared" else held
            for k in T.Pipelined(T.ceildiv(length, block_n), num_stages=stages):
                T.copy(A[block * block_m, k * block_n], a_tile)
                T.copy(B[block * block_m, k * block_n], b_tile)
                for i, j in T.Parallel(block_m, block_n):
                    total[i, j] = a_tile[i, j] + b_tile[i, j]
                if result == "scanned":
                    T.cumsum(total, dim=1)
                T.copy(total, C[block * block_m, k * block_n])

    return kernel
