"""Kernels that ship with the package, as text. `explain` takes one by its key, wherever it takes a path."""

GEMM = """\
import tilelang
import tilelang.language as T


@tilelang.jit(out_idx=[-1])
def matmul(M=4096, N=4096, K=4096, block_M=128, block_N=128, block_K=32,
           num_stages=3, threads=128, dtype="float16"):
    @T.prim_func
    def main(A: T.Tensor((M, K), dtype), B: T.Tensor((K, N), dtype),
             C: T.Tensor((M, N), dtype)):
        grid = T.ceildiv(N, block_N), T.ceildiv(M, block_M)
        with T.Kernel(*grid, threads=threads) as (bx, by):
            A_s = T.alloc_shared((block_M, block_K), dtype)
            B_s = T.alloc_shared((block_K, block_N), dtype)
            acc = T.alloc_fragment((block_M, block_N), "float32")

            T.clear(acc)
            steps = T.ceildiv(K, block_K)
            for k in T.Pipelined(steps, num_stages=num_stages):
                T.copy(A[by * block_M, k * block_K], A_s)
                T.copy(B[k * block_K, bx * block_N], B_s)
                T.gemm(A_s, B_s, acc)
            T.copy(acc, C[by * block_M, bx * block_N])

    return main
"""

MATMUL_RELU = """\
import tilelang
import tilelang.language as T


@tilelang.jit(out_idx=[-1])
def matmul_relu(M=4096, N=4096, K=4096, block_M=128, block_N=128,
                block_K=64, num_stages=3, threads=128):
    @T.prim_func
    def main(A: T.Tensor((M, K), "float16"),
             B: T.Tensor((N, K), "float16"),
             C: T.Tensor((M, N), "float16")):
        grid = T.ceildiv(N, block_N), T.ceildiv(M, block_M)
        with T.Kernel(*grid, threads=threads) as (bx, by):
            A_shared = T.alloc_shared((block_M, block_K), "float16")
            B_shared = T.alloc_shared((block_N, block_K), "float16")
            C_local = T.alloc_fragment((block_M, block_N), "float32")

            T.clear(C_local)
            steps = T.ceildiv(K, block_K)
            for k in T.Pipelined(steps, num_stages=num_stages):
                T.copy(A[by * block_M, k * block_K], A_shared)
                T.copy(B[bx * block_N, k * block_K], B_shared)
                T.gemm(A_shared, B_shared, C_local, transpose_B=True)

            for i, j in T.Parallel(block_M, block_N):
                C_local[i, j] = T.max(C_local[i, j], 0)
            T.copy(C_local, C[by * block_M, bx * block_N])

    return main


if __name__ == "__main__":
    import torch

    a, b = torch.randn(2, 4096, 4096, dtype=torch.float16, device="cuda")
    kernel = matmul_relu()
    c = kernel(a, b)
    torch.testing.assert_close(c, (a @ b.T).relu(), rtol=0.01, atol=0.1)
    print(kernel.get_kernel_source())
"""

STAGED_GEMM = """\
import tilelang
import tilelang.language as T

@tilelang.jit(out_idx=[-1])
def matmul(block_M=128, block_N=128, block_K=64, num_stages=3, threads=128,
           dtype="float16", staged=True, M=4096, N=4096, K=4096):
    accum = "int32" if dtype == "int8" else "float32"

    @T.prim_func
    def main(A: T.Tensor((M, K), dtype), B: T.Tensor((N, K), dtype),
             C: T.Tensor((M, N), "float16")):
        with T.Kernel(N // block_N, M // block_M, threads=threads) as (bx, by):
            A_s = T.alloc_shared((block_M, block_K), dtype)
            B_s = T.alloc_shared((block_N, block_K), dtype)
            acc = T.alloc_fragment((block_M, block_N), accum)

            T.clear(acc)
            for k in T.Pipelined(K // block_K, num_stages=num_stages):
                T.copy(A[by * block_M, k * block_K], A_s)
                T.copy(B[bx * block_N, k * block_K], B_s)
                T.gemm(A_s, B_s, acc, transpose_B=True)
            if staged:
                C_s = T.alloc_shared((block_M, block_N), "float16")
                T.copy(acc, C_s)
                T.copy(C_s, C[by * block_M, bx * block_N])
            else:
                T.copy(acc, C[by * block_M, bx * block_N])

    return main
"""

COLUMN_SUMS = """\
import tilelang
import tilelang.language as T

@tilelang.jit(out_idx=[-1])
def column_sums(vocabulary=50257, tokens=4096, num_stages=3, dtype="float16"):
    @T.prim_func
    def main(logits: T.Tensor((tokens, vocabulary), dtype),
             sums: T.Tensor((vocabulary,), "float32")):
        with T.Kernel(T.ceildiv(vocabulary, 128), threads=128) as bx:
            tile = T.alloc_shared((64, 128), dtype)
            total = T.alloc_fragment((128,), "float32")

            T.clear(total)
            for k in T.Pipelined(tokens // 64, num_stages=num_stages):
                T.copy(logits[k * 64, bx * 128], tile)
                for j in T.Parallel(128):
                    for i in T.serial(64):
                        total[j] += T.cast(tile[i, j], "float32")
            T.copy(total, sums[bx * 128])

    return main
"""

ATTENTION = """\
import tilelang
import tilelang.language as T

@tilelang.jit(out_idx=[-1])
def attention(block_M=128, block_N=128, num_stages=2, threads=256,
              causal=True, seq=4096, heads=16, dim=128):
    shape, rows = (seq, heads, dim), T.GemmWarpPolicy.FullRow
    scale = 1.44269504 / dim**0.5  # log2(e) / sqrt(dim)
    @T.prim_func
    def main(Q: T.Tensor(shape, "float16"), K: T.Tensor(shape, "float16"),
             V: T.Tensor(shape, "float16"), O: T.Tensor(shape, "float16")):
        with T.Kernel(T.ceildiv(seq, block_M), heads, threads=threads) as (bx, h):
            Q_s = T.alloc_shared((block_M, dim), "float16")
            K_s = T.alloc_shared((block_N, dim), "float16")
            V_s = T.alloc_shared((block_N, dim), "float16")
            O_s = T.alloc_shared((block_M, dim), "float16")
            scores = T.alloc_fragment((block_M, block_N), "float32")
            probs = T.alloc_fragment((block_M, block_N), "float16")
            acc = T.alloc_fragment((block_M, dim), "float32")
            peak = T.alloc_fragment((block_M,), "float32")
            decay = T.alloc_fragment((block_M,), "float32")
            part = T.alloc_fragment((block_M,), "float32")
            total = T.alloc_fragment((block_M,), "float32")

            first = bx * block_M
            T.copy(Q[first : first + block_M, h, :], Q_s)
            T.clear(acc)
            T.clear(total)
            T.fill(peak, -T.infinity("float32"))
            steps = T.ceildiv(first + block_M if causal else seq, block_N)
            for k in T.Pipelined(steps, num_stages=num_stages):
                T.copy(K[k * block_N : (k + 1) * block_N, h, :], K_s)
                for i, j in T.Parallel(block_M, block_N):
                    hidden = causal and k * block_N + j > first + i
                    scores[i, j] = T.if_then_else(hidden, -1e30, 0)
                T.gemm(Q_s, K_s, scores, transpose_B=True, policy=rows)

                T.copy(peak, decay)  # softmax, a tile of keys at a time
                T.reduce_max(scores, peak, dim=1, clear=False)
                for i in T.Parallel(block_M):
                    decay[i] = T.exp2((decay[i] - peak[i]) * scale)
                for i, j in T.Parallel(block_M, block_N):
                    scores[i, j] = T.exp2((scores[i, j] - peak[i]) * scale)
                T.reduce_sum(scores, part, dim=1)
                for i in T.Parallel(block_M):
                    total[i] = total[i] * decay[i] + part[i]
                for i, j in T.Parallel(block_M, dim):
                    acc[i, j] *= decay[i]

                T.copy(scores, probs)
                T.copy(V[k * block_N : (k + 1) * block_N, h, :], V_s)
                T.gemm(probs, V_s, acc, policy=rows)
            for i, j in T.Parallel(block_M, dim):
                acc[i, j] /= total[i]
            T.copy(acc, O_s)
            T.copy(O_s, O[first : first + block_M, h, :])

    return main
"""

SOFTMAX = """\
import tilelang
import tilelang.language as T


@tilelang.jit
def softmax(X, block_M=4, threads=128):
    M, N = T.const("M, N")
    X: T.Tensor((M, N), "float32")
    Y = T.empty((M, N), "float32")

    with T.Kernel(T.ceildiv(M, block_M), threads=threads) as bx:
        x = T.alloc_fragment((block_M, N), "float32")
        peak = T.alloc_fragment((block_M,), "float32")
        total = T.alloc_fragment((block_M,), "float32")

        T.copy(X[bx * block_M, 0], x)
        T.reduce_max(x, peak, dim=1)
        for i, j in T.Parallel(block_M, N):
            x[i, j] = T.exp(x[i, j] - peak[i])
        T.reduce_sum(x, total, dim=1)
        for i, j in T.Parallel(block_M, N):
            x[i, j] /= total[i]
        T.copy(x, Y[bx * block_M, 0])
    return Y
"""

NORMALISE = """\
import tilelang
import tilelang.language as T


@tilelang.jit(out_idx=[-1])
def normalise(rows=8, columns=128, threads=128, dtype="float32"):
    @T.prim_func
    def main(X: T.Tensor((rows, columns), dtype),
             Y: T.Tensor((rows, columns), dtype)):
        with T.Kernel(1, threads=threads):
            x = T.alloc_fragment((rows, columns), dtype)
            sums = T.alloc_fragment((rows,), dtype)
            for i, j in T.Parallel(rows, columns):
                x[i, j] = X[i, j]
            T.reduce_sum(x, sums, dim=1)
            for i, j in T.Parallel(rows, columns):
                Y[i, j] = x[i, j] / sums[i]

    return main
"""

TRANSPOSE = """\
import tilelang
import tilelang.language as T


@tilelang.jit(out_idx=[-1])
def transpose(N=4096, side=32, threads=128, dtype="float32",
              staged=True, pad=0, swizzle=False):
    @T.prim_func
    def main(X: T.Tensor((N, N), dtype), Y: T.Tensor((N, N), dtype)):
        with T.Kernel(N // side, N // side, threads=threads) as (bx, by):
            top, left = by * side, bx * side
            if staged:
                tile = T.alloc_shared((side, side + pad), dtype)
                if swizzle:
                    xor = T.Layout((side, side), lambda i, j: (i, j ^ i))
                    T.annotate_layout({tile: xor})
                for i, j in T.Parallel(side, side):
                    tile[i, j] = X[top + i, left + j]
                for i, j in T.Parallel(side, side):
                    Y[left + i, top + j] = tile[j, i]
            else:
                for i, j in T.Parallel(side, side):
                    Y[left + i, top + j] = X[top + j, left + i]

    return main
"""

RMS_NORM = """\
import tilelang
import tilelang.language as T


@tilelang.jit(out_idx=[-1])
def rms_norm(M=8192, N=2048, rows=4, threads=128, by_rows=False):
    width = tilelang.next_power_of_2(N)

    @T.prim_func
    def main(X: T.Tensor((M, N), "float16"),
             Y: T.Tensor((M, N), "float16")):
        with T.Kernel(M // rows, threads=threads) as bx:
            top = bx * rows
            total = T.alloc_fragment((rows,), "float32")
            if by_rows:
                T.clear(total)
                for i in T.Parallel(rows):
                    for j in T.serial(N):
                        value = T.cast(X[top + i, j], "float32")
                        total[i] += value * value
                for i in T.Parallel(rows):
                    for j in T.serial(N):
                        Y[top + i, j] = X[top + i, j] * T.rsqrt(total[i] / N)
            else:
                x = T.alloc_fragment((rows, width), "float16")
                squares = T.alloc_fragment((rows, width), "float32")
                T.copy(X[top, 0], x)
                for i, j in T.Parallel(rows, width):
                    value = T.cast(x[i, j], "float32")
                    squares[i, j] = value * value
                T.reduce_sum(squares, total, dim=1)
                for i, j in T.Parallel(rows, width):
                    x[i, j] *= T.rsqrt(total[i] / N)
                T.copy(x, Y[top, 0])

    return main
"""

EXAMPLES = {
    "example:gemm": GEMM,
    "example:matmul_relu": MATMUL_RELU,
    "example:staged_gemm": STAGED_GEMM,
    "example:column_sums": COLUMN_SUMS,
    "example:attention": ATTENTION,
    "example:normalise": NORMALISE,
    "example:transpose": TRANSPOSE,
    "example:rms_norm": RMS_NORM,
    "example:softmax": SOFTMAX,
}
