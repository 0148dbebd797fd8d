"""Kernels with no matrix product, whose fragments get whatever layout the compiler finds cheapest."""

import tilelang
import tilelang.language as T
from settings import PASS_CONFIGS


@tilelang.jit
def normalise(rows, columns, threads, element_dtype, kind, staged):
    @T.prim_func
    def kernel(
        X: T.Tensor((4096, columns), element_dtype),
        Weights: T.Tensor((columns,), element_dtype),
        Y: T.Tensor((4096, columns), element_dtype),
    ):
        with T.Kernel(T.ceildiv(4096, rows), threads=threads) as block:
            tile = T.alloc_shared((rows, columns), element_dtype)
            x = T.alloc_fragment((rows, columns), "float32")
            terms = T.alloc_fragment((rows, columns), "float32")
            centre = T.alloc_fragment((rows,), "float32")
            total = T.alloc_fragment((rows,), "float32")

            if staged:
                T.copy(X[block * rows, 0], tile)
                T.copy(tile, x)
            else:
                T.copy(X[block * rows, 0], x)
            if kind == "softmax":
                T.reduce_max(x, centre, dim=1)
                for i, j in T.Parallel(rows, columns):
                    terms[i, j] = T.exp(x[i, j] - centre[i])
            elif kind == "layer":
                T.reduce_sum(x, centre, dim=1)
                for i, j in T.Parallel(rows, columns):
                    terms[i, j] = (x[i, j] - centre[i] / columns) * (x[i, j] - centre[i] / columns)
            else:
                for i, j in T.Parallel(rows, columns):
                    terms[i, j] = x[i, j] * x[i, j]
            T.reduce_sum(terms, total, dim=1)
            for i in T.Parallel(rows):
                total[i] = T.rsqrt(total[i] / columns + 1e-6)
            for i, j in T.Parallel(rows, columns):
                x[i, j] *= total[i] * Weights[j]
            if staged:
                T.copy(x, tile)
                T.copy(tile, Y[block * rows, 0])
            else:
                T.copy(x, Y[block * rows, 0])

    return kernel


@tilelang.jit
def reduce_tile(rows, columns, threads, element_dtype, dim, source, destination):
    """One reduction along either axis, from and to a fragment or shared memory."""
    kept = columns if dim == 0 else rows

    @T.prim_func
    def kernel(X: T.Tensor((64 * rows, columns), element_dtype), Y: T.Tensor((64, kept), element_dtype)):
        with T.Kernel(64, threads=threads) as block:
            x = (
                T.alloc_shared((rows, columns), element_dtype)
                if source == "shared"
                else T.alloc_fragment((rows, columns), element_dtype)
            )
            y = (
                T.alloc_shared((kept,), element_dtype)
                if destination == "shared"
                else T.alloc_fragment((kept,), element_dtype)
            )
            if source == "transposed":
                for j, i in T.Parallel(columns, rows):
                    x[i, j] = X[block * rows + i, j]
            elif source == "masked":
                for i, j in T.Parallel(rows, columns):
                    x[i, j] = T.if_then_else(j <= block, X[block * rows + i, j], 0)
            else:
                T.copy(X[block * rows, 0], x)
            T.reduce_max(x, y, dim=dim)
            if destination == "scalars":
                for i in T.serial(kept):
                    Y[block, i] = y[i]
            else:
                T.copy(y, Y[block, :])

    return kernel


@tilelang.jit
def streamed_sum(rows, columns, stages, threads, element_dtype, config, method, staged):
    """A matrix times a vector, summed tile by tile, once at the end, or through a reducer."""

    @T.prim_func
    def kernel(
        A: T.Tensor((1024, 8 * columns), element_dtype),
        X: T.Tensor((8 * columns,), element_dtype),
        Y: T.Tensor((1024,), "float32"),
    ):
        T.annotate_pass_configs(PASS_CONFIGS[config])
        with T.Kernel(T.ceildiv(1024, rows), threads=threads) as block:
            a = (
                T.alloc_shared((rows, columns), element_dtype)
                if staged
                else T.alloc_fragment((rows, columns), element_dtype)
            )
            x = T.alloc_shared((columns,), element_dtype) if staged else T.alloc_fragment((columns,), element_dtype)
            terms = T.alloc_fragment((rows, columns), "float32")
            total = (
                T.alloc_reducer((rows,), "float32", replication="all")
                if method == "reducer"
                else T.alloc_fragment((rows,), "float32")
            )

            T.clear(total)
            if method == "at_end":
                T.clear(terms)
            for k in T.Pipelined(8, num_stages=stages):
                T.copy(A[block * rows, k * columns], a)
                T.copy(X[k * columns], x)
                for i, j in T.Parallel(rows, columns):
                    if method == "reducer":
                        total[i] += a[i, j] * x[j]
                    elif method == "at_end":
                        terms[i, j] += a[i, j] * x[j]
                    else:
                        terms[i, j] = a[i, j] * x[j]
                if method == "each_tile":
                    T.reduce_sum(terms, total, dim=1, clear=False)
            if method == "reducer":
                T.finalize_reducer(total)
            if method == "at_end":
                T.reduce_sum(terms, total, dim=1)
            T.copy(total, Y[block * rows])

    return kernel


@tilelang.jit
def quantise_groups(X, rows, groups, group_size, threads, element_dtype, reshaped):
    """Scale each group of a row by its own largest value."""
    X: T.Tensor((2048, 8 * groups * group_size), element_dtype)
    Y = T.empty((2048, 8 * groups * group_size), T.float8_e4m3fn)
    Scales = T.empty((2048, 8 * groups), T.float32)
    span = groups * group_size

    with T.Kernel(T.ceildiv(2048, rows), 8, threads=threads) as (bx, by):
        scales = T.alloc_fragment((rows, groups), T.float32)
        if reshaped:
            flat = T.alloc_fragment((rows, span), T.float32)
            T.copy(X[bx * rows, by * span], flat)
            T.reduce_absmax(T.reshape(flat, (rows, groups, group_size)), scales, dim=2)
            for i, j in T.Parallel(rows, span):
                Y[bx * rows + i, by * span + j] = flat[i, j] / scales[i, j // group_size]
        else:
            x = T.alloc_fragment((rows, groups, group_size), T.float32)
            for i, g, j in T.Parallel(rows, groups, group_size):
                x[i, g, j] = X[bx * rows + i, by * span + g * group_size + j]
            T.reduce_absmax(x, scales, dim=2)
            for i, g, j in T.Parallel(rows, groups, group_size):
                Y[bx * rows + i, by * span + g * group_size + j] = x[i, g, j] / scales[i, g]
        T.copy(scales, Scales[bx * rows, by * groups])
    return Y, Scales


@tilelang.jit
def top_scores(Scores, rows, columns, threads, picks):
    """Take a row's maximum several times over."""
    Scores: T.Tensor((1024, columns), T.float32)
    Best = T.empty((1024, picks), T.float32)

    with T.Kernel(T.ceildiv(1024, rows), threads=threads) as block:
        scores = T.alloc_fragment((rows, columns), T.float32)
        best = T.alloc_fragment((rows,), T.float32)
        T.copy(Scores[block * rows, 0], scores)
        for pick in T.serial(picks):
            T.reduce_max(scores, best, dim=1)
            for i, j in T.Parallel(rows, columns):
                scores[i, j] = T.if_then_else(scores[i, j] == best[i], -1.0, scores[i, j])
            for i in T.Parallel(rows):
                Best[block * rows + i, pick] = best[i]
    return Best
