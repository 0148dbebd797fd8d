"""Ordinary kernels, written in as many of Python's and TileLang's styles as the reader has to follow."""

import itertools

import tile_helpers as helpers
import tilelang as tl
from tile_helpers import Activation, Tiling, activate, larger, multiply
from tilelang import language as T
from tilelang.autotuner import autotune
from tilelang.layout import make_swizzled_layout

SIZE = 1024


def candidates():
    space = {"block_m": [64, 128], "stages": [2, 3]}
    return [dict(zip(space, values, strict=True)) for values in itertools.product(*space.values())]


@autotune(configs=candidates(), warmup=1, rep=1)
@tl.jit(out_idx=[-1], pass_configs=helpers.FAST)
def with_helpers(block_m=64, block_n=64, stages=2, dtype="float16", activation="none", passes=1):
    tiling, kind = Tiling(block_m, block_n), Activation(activation)
    element = helpers.name_of(helpers.TORCH_TYPES[dtype])
    Matrix = T.Tensor[(SIZE, SIZE), element]

    @T.prim_func
    def kernel(A: T.Tensor((SIZE, SIZE), element), B: T.Buffer((SIZE, SIZE), element), C: Matrix):
        with T.Kernel(SIZE // tiling.n, SIZE // tiling.m, threads=tiling.threads) as (bx, by):
            acc = T.alloc_fragment((tiling.m, tiling.n), T.float)
            T.clear(acc)
            for left, right in [(A, B), (B, A)][:passes]:
                multiply(left, right, acc, by * tiling.m, bx * tiling.n, tiling, SIZE, stages)
            for i, j in T.Parallel(tiling.m, tiling.n):
                acc[i, j] = activate(acc[i, j], kind)
            T.copy(acc, C[by * tiling.m, bx * tiling.n])

    return kernel


@tl.jit
def eager_norm(X, W, eps: T.float32, rows: int = 4, threads: int = 128, staged: bool = True, dtype="float16"):
    N = T.const("N")
    M = T.dynamic("M")
    X: T.Tensor[[M, N], dtype]
    W: T.Tensor[[N], dtype]
    Y = T.empty(M, N, dtype=dtype)
    width = helpers.padded(int(N)) if isinstance(N, int) else N

    with T.Kernel(T.ceildiv(M, rows), threads=threads) as (bx,):
        tile = (T.alloc_shared if staged else T.alloc_fragment)((rows, width), dtype)
        squares, sums = T.alloc_fragment((rows, width), "float32"), T.alloc_fragment(rows, "float32")
        T.copy(X[bx * rows, 0], tile)
        for i, j in T.Parallel(rows, width):
            value = tile[i, j].astype("float32")
            squares[i, j] = value * value if j < N else 0.0
        T.reduce_sum(squares, sums)
        for i, j in T.Parallel(rows, width):
            if bx * rows + i < M and j < N:
                Y[bx * rows + i, j] = tile[i, j] * T.rsqrt(sums[i] / N + eps) * W[j]
    return Y


@tl.jit
def guarded_loads(block_m=64, stages=2, guard="and", rows=512, specialised=False):
    @T.prim_func
    def kernel(A: T.Tensor((rows, 64), T.half), G: T.Tensor((64, 64), T.float32)):
        T.annotate_pass_configs(helpers.FAST if specialised else helpers.UNSPECIALISED)
        with T.Kernel(1, threads=128):
            tile = T.alloc_shared([block_m, 64], T.half)
            acc = T.alloc_fragment([64, 64], T.float32)
            T.fill(acc, 0.0)
            for k in T.Pipelined(T.ceildiv(rows, block_m), num_stages=stages):
                for i, j in T.Parallel(block_m, 64):
                    row = k * block_m + i
                    if guard == "and":
                        tile[i, j] = T.if_then_else(row < rows and j < 64, A[row, j], 0)
                    if guard == "bitwise":
                        tile[i, j] = T.if_then_else((row < rows) & (j < 64), A[row, j], 0)
                    if guard == "chained":
                        tile[i, j] = A[row, j] if 0 <= row < rows else 0
                    if guard == "frames":
                        with T.If(row < rows), T.Then():
                            tile[i, j] = A[row, j]
                T.gemm(tile, tile, acc, True)
            T.copy(acc, G)

    return kernel


@tl.jit
def walker(block_m=64, block_n=64, stages=2, walk="persistent", swizzled=False):
    tiling, workers = Tiling(block_m, block_n, 64), 8
    tiles = [SIZE // side for side in (block_m, block_n)]

    @T.macro
    def one_tile(A, B, C, row, column):
        acc = T.alloc_fragment((block_m, block_n), "float32")
        out = T.alloc_shared((block_m, block_n), C.dtype)
        if swizzled:
            T.annotate_layout({out: make_swizzled_layout(out)})
        T.clear(acc)
        multiply(A, B, acc, row * block_m, column * block_n, tiling, 256, stages)
        T.copy(acc, out)
        T.copy(out, C[row * block_m, column * block_n])

    @T.prim_func
    def kernel(
        A: T.Tensor((SIZE, 256), "float16"), B: T.Tensor((SIZE, 256), "float16"), C: T.Tensor((SIZE, SIZE), "float16")
    ):
        with T.Kernel(workers, threads=tiling.threads) as worker:
            if walk == "persistent":
                for row, column in T.Persistent(tiles, workers, worker):
                    one_tile(A, B, C, row, column)
            if walk == "strided":
                for place in range(worker, tiles[0] * tiles[1], workers):
                    one_tile(A, B, C, *T.index_to_coordinates(place, tiles))
            if walk == "grid":
                for row, column in T.grid(tiles[0] // workers, tiles[1]):
                    one_tile(A, B, C, row * workers + worker, column)
            if walk == "scheduler":
                scheduler = T.PersistentTileScheduler(*tiles, num_workers=workers, swizzle_size=2)
                scheduler.init(worker)
                while scheduler.valid():
                    one_tile(A, B, C, scheduler.m_idx, scheduler.n_idx)
                    scheduler.next_tile()

    return kernel


@tl.jit
def per_thread(threads=128, lanes=4, test="compared", dtype="float32"):
    length = T.symbolic("length")

    @T.prim_func
    def kernel(X: T.Tensor((length,), dtype), Skip: T.Tensor((length,), "int32"), Best: T.Tensor((1,), "float32")):
        with T.Kernel(T.ceildiv(length, threads * lanes), threads=threads) as bx:
            tx = T.get_thread_binding()
            tile = T.alloc_shared((threads * lanes,), dtype)
            by_thread = T.reshape(tile, (threads, lanes))
            partial = T.alloc_shared((threads // 32,), "float32")
            best = T.alloc_var("float32", init=-1e30)
            start = (bx * threads + tx) * lanes
            for lane in T.vectorized(lanes):
                tile[tx * lanes + lane] = X[start + lane]
            for lane in T.serial(lanes):
                if Skip[start + lane] != 0 if test == "compared" else Skip[start + lane]:
                    continue
                larger(best, T.Cast("float32", by_thread[tx, lane]))
            for distance in (16, 8, 4, 2, 1):
                best = T.max(best, T.shfl_xor(best, distance))
            if tx % 32 == 0:
                partial[tx >> 5] = best
            T.sync_threads()
            if tx < threads // 32:
                T.atomic_max(Best[0], partial[tx])

    return kernel


@tl.jit
def unfinished(holds="tile"):
    @T.prim_func
    def kernel(X: T.Tensor((256,), "int32")):
        with T.Kernel(4, threads=64):
            T.alloc_shared((64,), "int32")
            if holds == "loops":
                for _i in T.serial(4):
                    for _j in T.Parallel(64):
                        pass
            if holds in ("dead store", "store"):
                for i in T.serial(4 if holds == "store" else 0):
                    X[i] = 0
            if holds == "unused load":
                _first = X[0]
            if holds == "barrier":
                _ready = T.alloc_barrier(1)
            if holds == "sync":
                T.sync_threads()

    return kernel
