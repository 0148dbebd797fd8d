import tilelang
import tilelang.language as T


@tilelang.jit(out_idx=[1])
def rms_norm(hidden, threads=128):
    tokens = T.dynamic("tokens")

    @T.prim_func
    def main(X: T.Tensor((tokens, hidden), T.float32), Y: T.Tensor((tokens, hidden), T.float32)):
        with T.Kernel(tokens, threads=threads) as token:
            x = T.alloc_fragment((1, hidden), T.float32)
            squares = T.alloc_fragment((1, hidden), T.float32)
            total = T.alloc_fragment((1,), T.float32)
            T.copy(X[token, 0], x)
            for i, j in T.Parallel(1, hidden):
                squares[i, j] = x[i, j] * x[i, j]
            T.reduce_sum(squares, total, dim=1)
            for i, j in T.Parallel(1, hidden):
                Y[token + i, j] = x[i, j] * T.rsqrt(total[i] / hidden + 1e-6)

    return main
