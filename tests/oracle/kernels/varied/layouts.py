"""Kernels that do little but give their buffers a layout."""

import tilelang
import tilelang.language as T
from settings import POLICIES
from tilelang.cuda.intrinsics import make_mma_swizzle_layout
from tilelang.layout import (
    make_quarter_bank_swizzled_layout,
    make_swizzled_layout,
    make_volta_swizzled_layout,
    make_wgmma_swizzled_layout,
)


@tilelang.jit
def product(m, n, k, threads, policy, dtype, trans_a, trans_b, held):
    """One GEMM. `held` names the operand that is in registers, or puts the result in tensor memory."""
    a_shape, b_shape = (k, m) if trans_a else (m, k), (n, k) if trans_b else (k, n)
    accum = {"int8": "int32", "float64": "float64"}.get(dtype, "float32")
    options = {"transpose_A": trans_a, "transpose_B": trans_b, "policy": POLICIES[policy], "clear_accum": True}

    @T.prim_func
    def kernel(A: T.Tensor(a_shape, dtype), B: T.Tensor(b_shape, dtype), C: T.Tensor((m, n), accum)):
        with T.Kernel(1, threads=threads):
            a = T.alloc_fragment(a_shape, dtype) if held == "a" else T.alloc_shared(a_shape, dtype)
            b = T.alloc_fragment(b_shape, dtype) if held == "b" else T.alloc_shared(b_shape, dtype)
            c = T.alloc_fragment((m, n), accum)
            T.copy(A, a)
            T.copy(B, b)
            if held == "tmem":
                total = T.alloc_tmem((m, n), accum)
                done = T.alloc_barrier(1)
                T.gemm(a, b, total, mbar=done, **options)
                T.mbarrier_wait_parity(done, 0)
                T.copy(total, c)
            else:
                T.gemm(a, b, c, **options)
            T.copy(c, C)

    return kernel


@tilelang.jit
def annotated(rows, columns, layers, dtype, layout):
    """Values pass through a fragment and a shared tile, one of which has the layout that `layout` names."""
    shape = (layers, rows, columns)
    makers = {
        "mma": make_swizzled_layout,
        "mma_by_columns": lambda tile: make_swizzled_layout(tile, k_major=False),
        "wgmma": make_wgmma_swizzled_layout,
        "volta_a": make_volta_swizzled_layout,
        "volta_b": lambda tile: make_volta_swizzled_layout(tile, is_a=False, k_inner=False),
        "ldmatrix": make_mma_swizzle_layout,
        "quarter": make_quarter_bank_swizzled_layout,
        "padded": lambda _: T.Layout(shape, lambda n, i, j: [n, i * (columns + 4) + j]),
        "transposed": lambda _: T.Layout(shape, lambda n, i, j: [n, j, i]),
        "xor": lambda _: T.Layout(shape, lambda n, i, j: [n, i, ((j // 4) ^ (i % 4)) * 4 + j % 4]),
        "one_layer": lambda _: T.Layout((rows, columns), lambda i, j: [j, i]),
        "skewed": lambda _: T.Layout(shape, lambda n, i, j: [n, i, (i + j) % columns]),
    }

    @T.prim_func
    def kernel(X: T.Tensor(shape, dtype), Y: T.Tensor(shape, dtype)):
        with T.Kernel(1, threads=64):
            held = T.alloc_fragment(shape, dtype)
            tile = T.alloc_shared(shape, dtype)
            if layout == "fragment":
                T.annotate_layout({held: T.Fragment(shape, forward_thread_fn=lambda n, i, j: j % 8 * 8 + i % 8)})
            else:
                T.annotate_layout({tile: makers[layout](tile)})
            T.copy(X, held)
            T.copy(held, tile)
            for n, i, j in T.Parallel(*shape):
                Y[n, i, j] = tile[n, i, j] * 2

    return kernel
