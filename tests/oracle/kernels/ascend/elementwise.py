"""Ascend 950 element-wise loops: load tiles, compute on the vector cores, store."""

import tilelang
import tilelang.ascend.language as T

FORMULAS = {
    "add": lambda a, b: a + b,
    "axpy": lambda a, b: a * 2.5 + b,
    "product": lambda a, b: a * b - a,
    "clamp": lambda a, b: T.min(T.max(a, b), 6),
    "swiglu": lambda a, b: a / (1 + T.exp(-a)) * b,
    "norm": lambda a, b: T.sqrt(a * a + b * b),
    "leaky": lambda a, b: T.if_then_else(a > 0, a, a * b),
}


@tilelang.jit(target="ascend")
def flat(
    tile=8192, steps=8, num_stages=2, dtype="float32", out_dtype="float32", formula="add", versions=None, latency=0
):
    cores = 16
    size = tile * steps * cores

    @T.prim_func
    def main(A: T.Tensor((size,), dtype), B: T.Tensor((size,), dtype), C: T.Tensor((size,), out_dtype)):
        with T.Kernel(cores) as core:
            a = T.alloc_shared((tile,), dtype)
            b = T.alloc_shared((tile,), dtype)
            c = T.alloc_shared((tile,), out_dtype)
            if versions is not None:
                T.annotate_buffer_versions({a: versions, b: versions, c: versions})
            for step in T.Pipelined(steps, num_stages=num_stages):
                first = (step * cores + core) * tile
                T.copy(A[first : first + tile], a)
                T.copy(B[first : first + tile], b)
                with T.SimtVF(threads=1024, latency=latency):
                    for i in T.Parallel(tile):
                        c[i] = FORMULAS[formula](a[i], b[i])
                T.copy(c, C[first : first + tile])

    return main


@tilelang.jit(target="ascend")
def tiled(M, N, rows=32, columns=96, num_stages=2, dtype="float32", formula="add", in_place=False, persistent=False):
    down, across = T.ceildiv(M, rows), T.ceildiv(N, columns)
    cores = 2 if persistent else across

    @T.macro
    def one_tile(A, B, C, top, left):
        a = T.alloc_shared((rows, columns), dtype)
        b = T.alloc_shared((rows, columns), dtype)
        if not in_place:
            c = T.alloc_shared((rows, columns), dtype)
        T.copy(A[top, left], a)
        T.copy(B[top, left], b)
        with T.SimtVF(threads=256):
            for i, j in T.Parallel(rows, columns):
                if in_place:
                    a[i, j] = FORMULAS[formula](a[i, j], b[i, j])
                else:
                    c[i, j] = FORMULAS[formula](a[i, j], b[i, j])
        T.copy(a if in_place else c, C[top, left])

    @T.prim_func
    def main(A: T.Tensor((M, N), dtype), B: T.Tensor((M, N), dtype), C: T.Tensor((M, N), dtype)):
        with T.Kernel(cores) as bx:
            if persistent:
                for tile in T.Persistent([down * across], cores, bx, num_stages=num_stages):
                    one_tile(A, B, C, tile // across * rows, tile % across * columns)
            else:
                for row in T.Pipelined(down, num_stages=num_stages):
                    one_tile(A, B, C, row * rows, bx * columns)

    return main
