"""Kernels that index their fragments in less usual ways. The compiler refuses many of them."""

import tilelang
import tilelang.language as T


@tilelang.jit
def reindexed(rows, columns, threads, element_dtype, access):
    """Make a second fragment from the first, then sum its rows."""
    half = columns // 2

    @T.prim_func
    def kernel(
        X: T.Tensor((64 * rows, columns), element_dtype),
        Bias: T.Tensor((columns,), "float32"),
        Y: T.Tensor((64 * rows,), "float32"),
    ):
        with T.Kernel(64, threads=threads) as block:
            x = T.alloc_fragment((rows, columns), "float32")
            shape = {"transposed": (columns, rows), "half": (rows, half), "pairs": (rows, half), "even": (rows, half)}
            y = T.alloc_fragment(shape.get(access, (rows, columns)), "float32")
            bias = T.alloc_fragment((columns,), "float32")
            scale = T.alloc_fragment((1,), "float32")
            total = T.alloc_fragment((rows,), "float32")

            T.copy(X[block * rows, 0], x)
            if access == "transposed":  # no elif: TileLang nests each one, and Python allows only 20 levels
                for i, j in T.Parallel(rows, columns):
                    y[j, i] = x[i, j]
            if access == "half":
                for i, j in T.Parallel(rows, half):
                    y[i, j] = x[i, j + half]
            if access == "even":
                for i, j in T.Parallel(rows, half):
                    y[i, j] = x[i, 2 * j]
            if access == "pairs":
                for i, j in T.Parallel(rows, half):
                    y[i, j] = x[i, 2 * j] * x[i, 2 * j + 1]
            if access == "reversed":
                for i, j in T.Parallel(rows, columns):
                    y[i, j] = x[i, columns - 1 - j]
            if access == "flat":
                for n in T.Parallel(rows * columns):
                    y[n // columns, n % columns] = x[n // columns, n % columns]
            if access == "serial_columns":
                for i in T.Parallel(rows):
                    for j in T.serial(columns):
                        y[i, j] = x[i, j]
            if access == "serial_rows":
                for i in T.serial(rows):
                    for j in T.Parallel(columns):
                        y[i, j] = x[i, j]
            if access == "biased":
                T.copy(Bias, bias)
                for i, j in T.Parallel(rows, columns):
                    y[i, j] = x[i, j] + bias[j]
            if access == "constant":
                T.copy(Bias, bias)
                for i, j in T.Parallel(rows, columns):
                    y[i, j] = x[i, j] + bias[3]
            if access == "scaled":
                scale[0] = Bias[block % columns]
                for i, j in T.Parallel(rows, columns):
                    y[i, j] = x[i, j] * scale[0]
            T.reduce_sum(y, total, dim=0 if access == "transposed" else 1)
            T.copy(total, Y[block * rows])

    return kernel


@tilelang.jit
def reduce_twice(rows, columns, threads, element_dtype, second):
    """Sum each row, then go on to sum the whole tile, its columns, or its squares."""

    @T.prim_func
    def kernel(
        X: T.Tensor((64 * rows, columns), element_dtype),
        Rows: T.Tensor((64 * rows,), "float32"),
        More: T.Tensor((64, max(rows, columns)), "float32"),
    ):
        with T.Kernel(64, threads=threads) as block:
            x = T.alloc_fragment((rows, columns), "float32")
            by_row = T.alloc_fragment((rows,), "float32")
            length = {"whole": 1, "columns": columns, "squares": rows}[second]
            more = T.alloc_fragment((length,), "float32")

            for i, j in T.Parallel(rows, columns):
                x[i, j] = X[block * rows + i, j]
            T.reduce_sum(x, by_row, dim=1)
            T.copy(by_row, Rows[block * rows])
            if second == "whole":
                T.reduce_sum(by_row, more, dim=0)
                More[block, 0] = more[0]
            else:
                for i, j in T.Parallel(rows, columns):
                    x[i, j] *= x[i, j]
                T.reduce_sum(x, more, dim=0 if second == "columns" else 1)
                T.copy(more, More[block, 0:length])

    return kernel
