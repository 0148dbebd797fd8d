"""Small kernels that work, for `tests.oracle.slips` to spoil. Each stands alone, and its numbers are written out."""

import tilelang
import tilelang.language as T


@tilelang.jit
def matmul(A, B, C):
    A: T.Tensor((256, 128), "float16")
    B: T.Tensor((128, 256), "float16")
    C: T.Tensor((256, 256), "float16")
    with T.Kernel(4, 8, threads=128) as (bx, by):
        a = T.alloc_shared((64, 32), "float16")
        b = T.alloc_shared((32, 32), "float16")
        acc = T.alloc_fragment((64, 32), "float32")
        T.clear(acc)
        for k in T.Pipelined(4, num_stages=2):
            T.copy(A[bx * 64, k * 32], a)
            T.copy(B[k * 32, by * 32], b)
            T.gemm(a, b, acc)
        T.copy(acc, C[bx * 64, by * 32])


@tilelang.jit
def split_matmul(A, B, Bias, C):
    A: T.Tensor((256, 128), "bfloat16")
    B: T.Tensor((32, 128), "bfloat16")
    Bias: T.Tensor((32,), "float32")
    C: T.Tensor((256, 32), "float32")
    with T.Kernel(4, 4, threads=128) as (bx, part):
        a = T.alloc_shared((64, 32), "bfloat16")
        b = T.alloc_shared((32, 32), "bfloat16")
        acc = T.alloc_fragment((64, 32), "float32")
        staged = T.alloc_shared((64, 32), "float32")
        T.copy(A[bx * 64 : bx * 64 + 64, part * 32 : part * 32 + 32], a)
        T.copy(B[:, part * 32 : part * 32 + 32], b)
        for i, j in T.Parallel(64, 32):
            acc[i, j] = Bias[j]
        T.gemm(a, b, acc, transpose_B=True)
        T.copy(acc, staged)
        T.atomic_add(C[bx * 64, 0], staged)


@tilelang.jit
def attention(Q, K, Out):
    Q: T.Tensor((256, 32), "float16")
    K: T.Tensor((128, 32), "float16")
    Out: T.Tensor((256, 32), "float32")
    with T.Kernel(4, threads=128) as bx:
        q = T.alloc_shared((64, 32), "float16")
        keys = T.alloc_shared((32, 32), "float16")
        scores = T.alloc_fragment((64, 32), "float32")
        probs = T.alloc_fragment((64, 32), "float16")
        acc = T.alloc_fragment((64, 32), "float32")
        total = T.alloc_fragment((64,), "float32")
        T.copy(Q[bx * 64, 0], q)
        T.clear(acc)
        T.clear(total)
        for k in T.Pipelined(4, num_stages=1):
            T.copy(K[k * 32, 0], keys)
            T.gemm(q, keys, scores, transpose_B=True, clear_accum=True, policy=T.GemmWarpPolicy.FullRow)
            T.reduce_sum(scores, total, dim=1, clear=False)
            T.copy(scores, probs)
            T.gemm(probs, keys, acc, policy=T.GemmWarpPolicy.FullRow)
        for i, j in T.Parallel(64, 32):
            Out[bx * 64 + i, j] = acc[i, j] / total[i]


@tilelang.jit
def softmax(X, Y):
    X: T.Tensor((64, 128), "float32")
    Y: T.Tensor((64, 128), "float32")
    with T.Kernel(8, threads=128) as bx:
        x = T.alloc_fragment((8, 128), "float32")
        peak = T.alloc_fragment((8,), "float32")
        total = T.alloc_fragment((8,), "float32")
        T.copy(X[bx * 8, 0], x)
        T.reduce_max(x, peak, dim=1)
        for i, j in T.Parallel(8, 128):
            x[i, j] = T.exp(x[i, j] - peak[i])
        T.reduce_sum(x, total, dim=1)
        for i, j in T.Parallel(8, 128):
            Y[bx * 8 + i, j] = x[i, j] / total[i]


@tilelang.jit
def rms_norm(X, Weights, Y):
    rows = T.dynamic("rows")
    X: T.Tensor((rows, 256), "float16")
    Weights: T.Tensor((256,), "float16")
    Y: T.Tensor((rows, 256), "float16")
    with T.Kernel(T.ceildiv(rows, 2), threads=128) as bx:
        tile = T.alloc_shared((2, 256), "float16")
        squares = T.alloc_fragment((2, 256), "float32")
        total = T.alloc_fragment((2,), "float32")
        T.copy(X[bx * 2 : bx * 2 + 2, :], tile)
        for i, j in T.Parallel(2, 256):
            squares[i, j] = tile[i, j] * tile[i, j]
        T.reduce_sum(squares, total, dim=1)
        for i, j in T.Parallel(2, 256):
            tile[i, j] *= T.rsqrt(total[i] / 256) * Weights[j]
        T.copy(tile, Y[bx * 2 : bx * 2 + 2, :])


@tilelang.jit
def transpose(X, Y):
    X: T.Tensor((128, 128), "float32")
    Y: T.Tensor((128, 128), "float32")
    with T.Kernel(4, 8, threads=128) as (bx, by):
        tile = T.alloc_shared((32, 16), "float32")
        turned = T.alloc_fragment((16, 32), "float32")
        T.copy(X[bx * 32, by * 16], tile)
        for i, j in T.Parallel(16, 32):
            turned[i, j] = tile[j, i]
        T.copy(turned, Y[by * 16, bx * 32])


@tilelang.jit
def matvec(A, X, Y):
    A: T.Tensor((64, 256), "float16")
    X: T.Tensor((256,), "float16")
    Y: T.Tensor((64,), "float32")
    with T.Kernel(4, threads=128) as bx:
        a = T.alloc_shared((16, 64), "float16")
        terms = T.alloc_fragment((16, 64), "float32")
        total = T.alloc_fragment((16,), "float32")
        T.clear(terms)
        for k in T.Pipelined(4, num_stages=2):
            T.copy(A[bx * 16, k * 64], a)
            for i, j in T.Parallel(16, 64):
                terms[i, j] += a[i, j] * X[k * 64 + j]
        T.reduce_sum(terms, total, dim=1)
        T.copy(total, Y[bx * 16])


@tilelang.jit
def column_sums(X, Y):
    X: T.Tensor((64, 32), "float32")
    Y: T.Tensor((32,), "float32")
    with T.Kernel(1, threads=64):
        x = T.alloc_fragment((16, 32), "float32")
        total = T.alloc_reducer((32,), "float32", replication="all")
        T.clear(total)
        for k in T.serial(4):
            T.copy(X[k * 16, 0], x)
            for i, j in T.Parallel(16, 32):
                total[j] += x[i, j]
        T.finalize_reducer(total)
        T.copy(total, Y)


@tilelang.jit
def running_sum(X, Y):
    X: T.Tensor((16, 256), "float32")
    Y: T.Tensor((16, 256), "float32")
    with T.Kernel(4, threads=64) as bx:
        tile = T.alloc_shared((4, 64), "float32")
        carry = T.alloc_shared((4,), "float32")
        T.fill(carry, 0)
        for k in T.serial(4):
            T.copy(X[bx * 4, k * 64], tile)
            T.cumsum(tile, dim=1)
            for i, j in T.Parallel(4, 64):
                Y[bx * 4 + i, k * 64 + j] = tile[i, j] + carry[i]
            for i in T.Parallel(4):
                carry[i] += tile[i, 63]


@tilelang.jit
def histogram(Ids, Counts):
    Ids: T.Tensor((1024,), "int32")
    Counts: T.Tensor((64,), "int32")
    with T.Kernel(4, threads=128) as bx:
        bins = T.alloc_shared((64,), "int32")
        T.clear(bins)
        T.sync_threads()
        for i in T.Parallel(256):
            T.atomic_add(bins[Ids[bx * 256 + i] & 63], 1)
        T.sync_threads()
        for i in T.Parallel(64):
            T.atomic_add(Counts[i], bins[i])


@tilelang.jit
def dot_by_hand(X, Y):
    X: T.Tensor((2048,), "float16")
    Y: T.Tensor((4,), "float32")
    with T.Kernel(4, threads=64) as bx:
        thread = T.get_thread_binding()
        mine = T.alloc_local((8,), "float16")
        partial = T.alloc_shared((64,), "float32")
        total = T.alloc_var("float32", init=0)
        for v in T.vectorized(8):
            mine[v] = X[bx * 512 + thread * 8 + v]
        for v in T.unroll(8):
            total += mine[v] * mine[v]
        partial[thread] = total
        T.sync_threads()
        if thread == 0:
            for other in T.serial(63):
                total += partial[other + 1]
            Y[bx] = total


@tilelang.jit
def gather_rows(Table, Ids, Y):
    Table: T.Tensor((512, 64), "bfloat16")
    Ids: T.Tensor((32,), "int32")
    Y: T.Tensor((4, 64), "float32")
    with T.Kernel(4, threads=64) as bx:
        row = T.alloc_shared((64,), "bfloat16")
        total = T.alloc_fragment((64,), "float32")
        T.clear(total)
        for k in T.Pipelined(8, num_stages=2):
            at = Ids[bx * 8 + k]
            if at >= 0:
                T.copy(Table[at, :], row)
                for j in T.Parallel(64):
                    total[j] += row[j]
        T.copy(total, Y[bx, :])


@tilelang.jit
def quantise(X, Y, Scales):
    X: T.Tensor((32, 128), "bfloat16")
    Y: T.Tensor((32, 128), "float8_e4m3fn")
    Scales: T.Tensor((32, 4), "float32")
    with T.Kernel(4, threads=128) as bx:
        x = T.alloc_fragment((8, 128), "float32")
        scales = T.alloc_fragment((8, 4), "float32")
        groups = T.reshape(x, (8, 4, 32))
        T.copy(X[bx * 8, 0], x)
        T.reduce_absmax(groups, scales, dim=2)
        for i, j in T.Parallel(8, 128):
            Y[bx * 8 + i, j] = x[i, j] / scales[i, j // 32]
        T.copy(scales, Scales[bx * 8, 0])


@tilelang.jit
def unpack(Packed, Y):
    Packed: T.Tensor((64, 32), "uint8")
    Y: T.Tensor((64, 64), "float16")
    with T.Kernel(4, threads=128) as bx:
        packed = T.alloc_shared((16, 32), "uint8")
        values = T.alloc_fragment((16, 64), "float16")
        staged = T.alloc_shared((16, 64), "float16")
        T.copy(Packed[bx * 16, 0], packed)
        for i, j in T.Parallel(16, 64):
            values[i, j] = (packed[i, j // 2] >> (j % 2 * 4)) & 15
        T.copy(values, staged)
        T.copy(staged, Y[bx * 16, 0])


@tilelang.jit(pass_configs={"tl.disable_warp_specialized": True})
def int8_matmul(A, B, C):
    A: T.Tensor((128, 256), "int8")
    B: T.Tensor((32, 256), "int8")
    C: T.Tensor((128, 32), "int32")
    with T.Kernel(4, threads=64) as bx:
        a = T.alloc_shared((32, 64), "int8")
        b = T.alloc_shared((32, 64), "int8")
        acc = T.alloc_fragment((32, 32), "int32")
        staged = T.alloc_shared((32, 32), "int32")
        T.clear(acc)
        for k in T.Pipelined(4, num_stages=3):
            T.copy(A[bx * 32, k * 64], a)
            T.copy(B[0, k * 64], b)
            T.gemm(a, b, acc, transpose_B=True)
        T.copy(acc, staged)
        T.copy(staged, C[bx * 32, 0])


@tilelang.jit
def streamed_add(A, B, C):
    length = T.dynamic("length")
    A: T.Tensor((length,), "float32")
    B: T.Tensor((length,), "float32")
    C: T.Tensor((length,), "float32")
    with T.Kernel(T.ceildiv(length, 1024), threads=128) as bx:
        a = T.alloc_shared((256,), "float32")
        b = T.alloc_fragment((256,), "float32")
        for k in T.Pipelined(4, num_stages=2):
            start = bx * 1024 + k * 256
            T.copy(A[start : start + 256], a)
            T.copy(B[start : start + 256], b)
            for i in T.Parallel(256):
                b[i] += a[i]
            T.copy(b, C[start : start + 256])


@tilelang.jit
def argmax(Scores, Best):
    Scores: T.Tensor((64, 64), "float32")
    Best: T.Tensor((64, 2), "int32")
    with T.Kernel(4, threads=128) as bx:
        scores = T.alloc_fragment((16, 64), "float32")
        places = T.alloc_fragment((16, 64), "int32")
        peak = T.alloc_fragment((16,), "float32")
        place = T.alloc_fragment((16,), "int32")
        T.copy(Scores[bx * 16, 0], scores)
        T.reduce_max(scores, peak, dim=1)
        for i, j in T.Parallel(16, 64):
            places[i, j] = T.if_then_else(scores[i, j] == peak[i], j, 64)
        T.reduce_min(places, place, dim=1)
        for i in T.Parallel(16):
            Best[bx * 16 + i, 0] = place[i]


@tilelang.jit
def rotate_halves(X, Angles, Y):
    X: T.Tensor((32, 2, 64), "float16")
    Angles: T.Tensor((32, 32), "float32")
    Y: T.Tensor((32, 2, 64), "float16")
    with T.Kernel(4, 2, threads=64) as (bx, head):
        x = T.alloc_shared((8, 64), "float16")
        angles = T.alloc_fragment((8, 32), "float32")
        T.copy(X[bx * 8 : bx * 8 + 8, head, :], x)
        T.copy(Angles[bx * 8, 0], angles)
        for i, j in T.Parallel(8, 32):
            low = x[i, j] * angles[i, j]
            Y[bx * 8 + i, head, j] = low - x[i, j + 32]
            Y[bx * 8 + i, head, j + 32] = low + x[i, j + 32]


@tilelang.jit
def walk_segments(Ends, X, Y):
    Ends: T.Tensor((4,), "int32")
    X: T.Tensor((256, 64), "float32")
    Y: T.Tensor((4, 64), "float32")
    with T.Kernel(4, threads=64) as bx:
        row = T.alloc_fragment((64,), "float32")
        total = T.alloc_fragment((64,), "float32")
        at = T.alloc_var("int32", init=0)
        T.fill(total, 0)
        while at < Ends[bx]:
            T.copy(X[at, :], row)
            for j in T.Parallel(64):
                total[j] = T.max(total[j], row[j])
            at += 1
        T.copy(total, Y[bx, :])
