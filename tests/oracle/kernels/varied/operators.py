"""The small operators of a language model, written as their authors tend to write them."""

import tilelang
import tilelang.language as T

TOKENS = 512


@tilelang.jit
def rotary(heads, dim, threads, dtype, style):
    half = dim // 2

    @T.prim_func
    def kernel(
        Q: T.Tensor((TOKENS, heads, dim), dtype),
        Cos: T.Tensor((TOKENS, half), "float32"),
        Sin: T.Tensor((TOKENS, half), "float32"),
        Out: T.Tensor((TOKENS, heads, dim), dtype),
    ):
        with T.Kernel(TOKENS, threads=threads) as t:
            q = T.alloc_shared((heads, dim), dtype)
            if style == "selected":
                T.copy(Q[t, :, :], q)
                for h, d in T.Parallel(heads, dim):
                    partner = T.if_then_else(d < half, -q[h, d + half], q[h, d - half])
                    Out[t, h, d] = q[h, d] * Cos[t, d % half] + partner * Sin[t, d % half]
            else:
                for h, d in T.Parallel(heads, half):
                    first, second = (d, d + half) if style == "halves" else (2 * d, 2 * d + 1)
                    a, b = Q[t, h, first], Q[t, h, second]
                    Out[t, h, first] = a * Cos[t, d] - b * Sin[t, d]
                    Out[t, h, second] = b * Cos[t, d] + a * Sin[t, d]

    return kernel


@tilelang.jit
def quantise(rows, group, threads, dtype, result, scales):
    @T.prim_func
    def kernel(
        X: T.Tensor((TOKENS, 1024), dtype),
        Y: T.Tensor((TOKENS, 1024), result),
        S: T.Tensor((TOKENS, 1024 // group) if scales == "rows" else (1024 // group, TOKENS), "float32"),
    ):
        with T.Kernel(TOKENS // rows, 1024 // group, threads=threads) as (bx, by):
            x = T.alloc_fragment((rows, group), "float32")
            peak = T.alloc_fragment((rows,), "float32")
            y = T.alloc_fragment((rows, group), result)
            T.copy(X[bx * rows, by * group], x)
            T.reduce_absmax(x, peak, dim=1)
            for i, j in T.Parallel(rows, group):
                y[i, j] = T.clamp(x[i, j] * 100 / peak[i], -100, 100)
            for i in T.Parallel(rows):
                if scales == "rows":
                    S[bx * rows + i, by] = peak[i]
                else:
                    S[by, bx * rows + i] = peak[i]
            T.copy(y, Y[bx * rows, by * group])

    return kernel


@tilelang.jit
def activation(count, threads, dtype, length, function):
    n = T.dynamic("n") if length == "runtime" else length

    @T.prim_func
    def kernel(G: T.Tensor((n,), dtype), U: T.Tensor((n,), dtype), Y: T.Tensor((n,), dtype)):
        with T.Kernel(T.ceildiv(n, count), threads=threads) as bx:
            for i in T.Parallel(count):
                at = bx * count + i
                if function == "silu":
                    Y[at] = G[at] * T.sigmoid(G[at]) * U[at]
                elif function == "gelu":
                    g = T.cast(G[at], "float32")
                    Y[at] = g * (1 + T.erf(g))
                elif function == "relu":
                    Y[at] = T.max(G[at], 0)
                elif function == "leaky":
                    Y[at] = T.if_then_else(G[at] > 0, G[at], U[at])
                elif at < n:
                    Y[at] = G[at] + U[at]

    return kernel


@tilelang.jit
def stencil(rows, columns, threads, dtype, taps, staged):
    @T.prim_func
    def kernel(X: T.Tensor((TOKENS, 1024), dtype), W: T.Tensor((taps,), dtype), Y: T.Tensor((TOKENS, 1024), dtype)):
        with T.Kernel(1024 // columns, TOKENS // rows, threads=threads) as (bx, by):
            halo = T.alloc_shared((rows, columns + taps - 1), dtype)
            total = T.alloc_fragment((rows, columns), "float32")
            T.clear(total)
            if staged:
                for i, j in T.Parallel(rows, columns + taps - 1):
                    halo[i, j] = X[by * rows + i, bx * columns + j - taps // 2]
            for k in T.serial(taps):
                for i, j in T.Parallel(rows, columns):
                    total[i, j] += W[k] * (halo[i, j + k] if staged else X[by * rows + i, bx * columns + j + k - 1])
            T.copy(total, Y[by * rows, bx * columns])

    return kernel


@tilelang.jit
def permute(heads, dim, rows, threads, dtype, order):
    @T.prim_func
    def kernel(X: T.Tensor((TOKENS, heads, dim), dtype), Y: T.Tensor((heads, TOKENS, dim), dtype)):
        with T.Kernel(TOKENS // rows, threads=threads) as bx:
            tile = T.alloc_shared((rows, heads, dim), dtype)
            if order == "source":
                for t, h, d in T.Parallel(rows, heads, dim):
                    Y[h, bx * rows + t, d] = X[bx * rows + t, h, d]
            elif order == "flat":
                for n in T.Parallel(rows * heads * dim):
                    t, h, d = n // (heads * dim), n // dim % heads, n % dim
                    Y[h, bx * rows + t, d] = X[bx * rows + t, h, d]
            else:
                T.copy(X[bx * rows, 0, 0], tile)
                for h in T.serial(heads):
                    T.copy(tile[:, h, :], Y[h, bx * rows : (bx + 1) * rows, :])

    return kernel


@tilelang.jit
def unpack(rows, columns, threads, dtype, per_byte, route):
    @T.prim_func
    def kernel(
        W: T.Tensor((TOKENS, columns // per_byte), "uint8"),
        Scale: T.Tensor((TOKENS, columns // 32), dtype),
        Y: T.Tensor((TOKENS, columns), dtype),
    ):
        with T.Kernel(TOKENS // rows, threads=threads) as bx:
            packed = T.alloc_shared((rows, columns // per_byte), "uint8")
            held = T.alloc_fragment((rows, columns), dtype)
            if route != "direct":
                T.copy(W[bx * rows, 0], packed)
            for i, j in T.Parallel(rows, columns):
                byte = W[bx * rows + i, j // per_byte] if route == "direct" else packed[i, j // per_byte]
                value = T.cast((byte >> (j % per_byte * (8 // per_byte))) & 3, dtype) * Scale[bx * rows + i, j // 32]
                if route == "fragment":
                    held[i, j] = value
                else:
                    Y[bx * rows + i, j] = value
            if route == "fragment":
                T.copy(held, Y[bx * rows, 0])

    return kernel


@tilelang.jit
def gemv(lanes, outputs, each, dtype, loop):
    inner = T.vectorized if loop == "vectorized" else T.serial

    @T.prim_func
    def kernel(V: T.Tensor((2048,), dtype), W: T.Tensor((TOKENS, 2048), dtype), Y: T.Tensor((TOKENS,), "float32")):
        with T.Kernel(TOKENS // outputs, threads=(lanes, outputs)) as bx:
            tk, tn = T.get_thread_binding(0), T.get_thread_binding(1)
            v, w = T.alloc_local((each,), dtype), T.alloc_local((each,), dtype)
            total = T.alloc_local((1,), "float32")
            parts = T.alloc_shared((lanes, outputs), "float32")
            total[0] = 0
            for step in T.serial(2048 // (lanes * each)):
                for k in inner(each):
                    v[k] = V[(step * lanes + tk) * each + k]
                    w[k] = W[bx * outputs + tn, (step * lanes + tk) * each + k]
                for k in T.serial(each):
                    total[0] += v[k] * w[k]
            parts[tk, tn] = total[0]
            T.sync_threads()
            if tk == 0:
                for k in T.serial(1, lanes):
                    total[0] += parts[k, tn]
                Y[bx * outputs + tn] = total[0]

    return kernel


@tilelang.jit
def column_sums(rows, columns, threads, dtype, stages, length, finish):
    @T.prim_func
    def kernel(X: T.Tensor((TOKENS, length), dtype), Y: T.Tensor((length,), "float32")):
        with T.Kernel(T.ceildiv(length, columns), threads=threads) as bx:
            tile = T.alloc_shared((rows, columns), dtype)
            total = T.alloc_fragment((rows, columns), "float32")
            sums = T.alloc_fragment((columns,), "float32")
            out = T.alloc_shared((columns,), "float32")
            T.clear(total)
            for k in T.Pipelined(TOKENS // rows, num_stages=stages):
                T.copy(X[k * rows, bx * columns], tile)
                for i, j in T.Parallel(rows, columns):
                    total[i, j] += tile[i, j]
            T.reduce_sum(total, sums, dim=0)
            if finish == "copy":
                T.copy(sums, Y[bx * columns])
            else:
                T.copy(sums, out)
                if finish == "atomic":
                    T.atomic_add(Y[bx * columns], out)
                else:
                    T.cumsum(out, dim=0)
                    T.copy(out, Y[bx * columns])

    return kernel
