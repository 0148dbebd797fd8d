"""Kernels that meet memory in many ways: strided, shifted, gathered, ragged, or by hand from the thread's index."""

import tilelang
import tilelang.language as T
from tilelang.layout import make_swizzled_layout

HEIGHT = 1024


@tilelang.jit
def window(rows, columns, threads, source, result, length, shift, step, route):
    """Move a window of X, which may start off a boundary, skip rows and overhang the edge."""
    width = T.dynamic("width") if length == "runtime" else length

    @T.prim_func
    def kernel(X: T.Tensor((HEIGHT * step, width), source), Y: T.Tensor((HEIGHT, width), result)):
        with T.Kernel(T.ceildiv(width, columns), HEIGHT // rows, threads=threads) as (bx, by):
            tile = T.alloc_shared((rows, columns), source)
            held = T.alloc_fragment((rows, columns), result)
            if route == "loop":
                for i, j in T.Parallel(rows, columns):
                    Y[by * rows + i, bx * columns + j] = X[(by * rows + i) * step, bx * columns + j + shift]
            elif route == "guarded":
                for i, j in T.Parallel(rows, columns):
                    if bx * columns + j + shift < width:
                        Y[by * rows + i, bx * columns + j] = X[(by * rows + i) * step, bx * columns + j + shift]
            elif route == "masked":
                for i, j in T.Parallel(rows, columns):
                    held[i, j] = T.if_then_else(bx * columns + j < width, X[by * rows + i, bx * columns + j], 0)
                T.copy(held, Y[by * rows, bx * columns])
            elif route == "fragment":
                T.copy(X[by * rows, bx * columns + shift], held)
                T.copy(held, Y[by * rows, bx * columns])
            else:
                T.copy(X[by * rows, bx * columns + shift], tile, disable_tma=True)
                if route == "both":
                    T.copy(tile, held)
                T.copy(held if route == "both" else tile, Y[by * rows, bx * columns], disable_tma=True)

    return kernel


@tilelang.jit
def turned(rows, columns, threads, dtype, arrangement, route):
    padding = arrangement if isinstance(arrangement, int) else 0

    @T.prim_func
    def kernel(X: T.Tensor((HEIGHT, 1536), dtype), Y: T.Tensor((1536, HEIGHT), dtype)):
        with T.Kernel(1536 // columns, HEIGHT // rows, threads=threads) as (bx, by):
            tile = T.alloc_shared((rows, columns + padding), dtype)
            other = T.alloc_shared((columns, rows), dtype)
            held = T.alloc_fragment((columns, rows), dtype)
            if arrangement == "swizzled":
                T.annotate_layout({tile: make_swizzled_layout(tile)})
            elif arrangement == "xor":
                T.annotate_layout({tile: T.Layout((rows, columns), lambda i, j: [i, j ^ (i % 8)])})
            elif arrangement == "columns":
                T.annotate_layout({tile: T.Layout((rows, columns), lambda i, j: [j, i])})
            if route == "direct":
                for i, j in T.Parallel(rows, columns):
                    Y[bx * columns + j, by * rows + i] = X[by * rows + i, bx * columns + j]
            else:
                T.copy(X[by * rows : (by + 1) * rows, bx * columns : (bx + 1) * columns], tile[:, :columns])
                if route == "call":
                    T.transpose(tile[:, :columns], other)
                    T.copy(other, Y[bx * columns, by * rows])
                elif route == "fragment":
                    for j, i in T.Parallel(columns, rows):
                        held[j, i] = tile[i, j]
                    T.copy(held, Y[bx * columns, by * rows])
                elif route == "scatter":
                    for i, j in T.Parallel(rows, columns):
                        other[j, i] = tile[i, j]
                    T.copy(other, Y[bx * columns, by * rows])
                else:
                    for j, i in T.Parallel(columns, rows):
                        Y[bx * columns + j, by * rows + i] = tile[i, j]

    return kernel


@tilelang.jit
def combined(rows, columns, threads, dtype, other_dtype, other, body):
    """Y = X and a second operand, which is broadcast, grouped, interleaved or looked up."""

    @T.prim_func
    def kernel(
        X: T.Tensor((HEIGHT, columns), dtype),
        W: T.Tensor((HEIGHT, 2 * columns), other_dtype),
        Index: T.Tensor((HEIGHT,), "int32"),
        Y: T.Tensor((HEIGHT, columns), dtype),
        Z: T.Tensor((HEIGHT, columns), other_dtype),
    ):
        with T.Kernel(HEIGHT // rows, threads=threads) as bx:
            for i, j in T.Parallel(rows, columns):
                row = bx * rows + i
                if other == "row":
                    w = W[0, j]
                elif other == "column":
                    w = W[row, 0]
                elif other == "groups":
                    w = W[row, j // 32]
                elif other == "pairs":
                    w = W[row, j // 2]
                elif other == "interleaved":
                    w = W[row, 2 * j] + W[row, 2 * j + 1]
                elif other == "halves":
                    w = W[row, j] + W[row, j + columns]
                elif other == "rotated":
                    w = W[row, (j + columns // 2) % columns]
                elif other == "reversed":
                    w = W[row, columns - 1 - j]
                else:
                    w = W[Index[row], j]
                if body == "call":
                    Y[row, j] = T.rsqrt(T.cast(X[row, j], "float32")) * T.cast(w, "float32")
                elif body == "update":
                    Y[row, j] += T.cast(w, dtype)
                elif body == "triangle":
                    Y[row, j] = T.if_then_else(j <= i, X[row, j], T.cast(w, dtype))
                else:
                    Y[row, j] = X[row, j] * T.cast(w, dtype)
                if body == "two":
                    Z[row, j] = w

    return kernel


@tilelang.jit
def by_hand(each, threads, dtype, result, order, loop, staged):
    """Each thread takes `each` elements, side by side or a block apart."""
    span = each * threads
    inner = {"serial": T.serial, "unroll": T.unroll, "vectorized": T.vectorized, "copy": T.serial}[loop]

    @T.prim_func
    def kernel(X: T.Tensor((64 * span,), dtype), Y: T.Tensor((64 * span,), result), First: T.Tensor((64,), dtype)):
        with T.Kernel(64, threads=threads) as bx:
            tx = T.get_thread_binding()
            tile = T.alloc_shared((span,), dtype)
            mine = T.alloc_local((each,), dtype)
            if loop == "copy":
                T.copy(X[bx * span + tx * each : bx * span + (tx + 1) * each], mine)
            else:
                for k in inner(each):
                    mine[k] = X[bx * span + (tx * each + k if order == "blocked" else k * threads + tx)]
            if staged:
                for k in inner(each):
                    tile[tx * each + k] = mine[k]
                T.sync_threads()
                for k in inner(each):
                    mine[k] = tile[k * threads + tx]
            for k in inner(each):
                Y[bx * span + (tx * each + k if order == "blocked" else k * threads + tx)] = mine[k]
            if tx % 32 == 3:
                First[bx] = mine[0]

    return kernel


@tilelang.jit
def row_walk(rows, columns, threads, dtype, source, axis, padding):
    """A thread to each row or column, which it walks in a serial loop."""
    kept, walked = (rows, columns) if axis else (columns, rows)

    @T.prim_func
    def kernel(X: T.Tensor((HEIGHT, columns), dtype), Y: T.Tensor((HEIGHT // rows, kept), "float32")):
        with T.Kernel(HEIGHT // rows, threads=threads) as bx:
            tile = T.alloc_shared((rows, columns + padding), dtype)
            total = T.alloc_fragment((kept,), "float32")
            T.clear(total)
            if source == "copied":
                for i in T.Parallel(rows):
                    for j in T.serial(columns):
                        tile[i, j] = X[bx * rows + i, j]
            elif source == "shared":
                T.fill(tile, 1)
                for i, j in T.Parallel(rows, columns):
                    tile[i, j] += X[bx * rows + i, j]
            for p in T.Parallel(kept):
                for s in T.serial(walked):
                    i, j = (p, s) if axis else (s, p)
                    total[p] += X[bx * rows + i, j] if source == "global" else tile[i, j]
            T.copy(total, Y[bx, :])

    return kernel
