"""Kernels in which one matrix product feeds another."""

import tilelang
import tilelang.language as T
from settings import PASS_CONFIGS, POLICIES


@tilelang.jit
def chained_gemm(block_m, block_n, width, stages, threads, dtype, policy, second_policy, config, link, summed):
    """(X @ W1) @ W2, with the inner product passed on in registers, in shared memory, or transposed."""
    result_shape = (block_n, width) if link == "transposed" else (block_m, width)

    @T.prim_func
    def kernel(
        X: T.Tensor((2048, width), dtype),
        W1: T.Tensor((1536, width), dtype),
        W2: T.Tensor((1536, width), dtype),
        Sums: T.Tensor((2048,), "float32"),
        Y: T.Tensor((2048, width), dtype),
    ):
        T.annotate_pass_configs(PASS_CONFIGS[config])
        with T.Kernel(2048 // block_m, threads=threads) as bx:
            x_tile = T.alloc_shared((block_m, width), dtype)
            first_tile = T.alloc_shared((block_n, width), dtype)
            second_tile = T.alloc_shared((block_n, width), dtype)
            hidden_tile = T.alloc_shared((block_m, block_n), dtype)
            hidden = T.alloc_fragment((block_m, block_n), "float32")
            narrow = T.alloc_fragment((block_m, block_n), dtype)
            sums = T.alloc_fragment((block_n if summed == "columns" else block_m,), "float32")
            acc = T.alloc_fragment(result_shape, "float32")

            T.copy(X[bx * block_m, 0], x_tile)
            T.clear(acc)
            for k in T.Pipelined(1536 // block_n, num_stages=stages):
                T.copy(W1[k * block_n, 0], first_tile)
                T.gemm(x_tile, first_tile, hidden, transpose_B=True, clear_accum=True, policy=POLICIES[policy])
                if summed != "none":
                    T.reduce_sum(hidden, sums, dim=0 if summed == "columns" else 1)
                    T.copy(sums, Sums[k * block_n])
                if link == "registers":
                    for i, j in T.Parallel(block_m, block_n):
                        narrow[i, j] = T.max(hidden[i, j], 0)
                    T.copy(W2[k * block_n, 0], second_tile)
                    T.gemm(narrow, second_tile, acc, policy=POLICIES[second_policy])
                elif link == "transposed":
                    T.copy(hidden, hidden_tile)
                    T.gemm(hidden_tile, x_tile, acc, transpose_A=True, policy=POLICIES[second_policy])
                else:
                    T.copy(hidden, hidden_tile)
                    T.copy(W2[k * block_n, 0], second_tile)
                    T.gemm(hidden_tile, second_tile, acc, policy=POLICIES[second_policy])
            T.copy(acc, Y[bx * block_m, 0])

    return kernel


@tilelang.jit
def attention(block_m, block_n, width, stages, threads, dtype, policy, config, keys, queries, weights, values, staged):
    """Attention, with a choice of which keys are visited and of where Q, P and V are kept."""
    length = T.dynamic("length") if keys == "runtime" else 3072

    @T.prim_func
    def kernel(
        Q: T.Tensor((8, length, width), dtype),
        K: T.Tensor((8, length, width), dtype),
        V: T.Tensor((8, length, width), dtype),
        Blocks: T.Tensor((8, 128), "int32"),
        Out: T.Tensor((8, length, width), dtype),
    ):
        T.annotate_pass_configs(PASS_CONFIGS[config])
        with T.Kernel(T.ceildiv(length, block_m), 8, threads=threads) as (bx, head):
            q_tile = T.alloc_shared((block_m, width), dtype)
            k_tile = T.alloc_shared((block_n, width), dtype)
            v_tile = k_tile if values == "keys" else T.alloc_shared((block_n, width), dtype)
            out_tile = q_tile if staged == "over_q" else T.alloc_shared((block_m, width), dtype)
            q_held = T.alloc_fragment((block_m, width), dtype)
            probs = (
                T.alloc_shared((block_m, block_n), dtype)
                if weights == "shared"
                else T.alloc_fragment((block_m, block_n), dtype)
            )
            scores = T.alloc_fragment((block_m, block_n), "float32")
            acc = T.alloc_fragment((block_m, width), "float32")
            peak = T.alloc_fragment((block_m,), "float32")
            decay = T.alloc_fragment((block_m,), "float32")
            partial = T.alloc_fragment((block_m,), "float32")
            total = T.alloc_fragment((block_m,), "float32")

            T.copy(Q[head, bx * block_m : (bx + 1) * block_m, :], q_tile)
            if queries == "registers":
                T.copy(q_tile, q_held)
            T.clear(acc)
            T.clear(total)
            T.fill(peak, -T.infinity("float32"))
            first = T.max(0, bx - 4) if keys == "window" else 0
            last = T.ceildiv((bx + 1) * block_m if keys == "causal" or keys == "window" else length, block_n)
            for k in T.Pipelined(first, last, num_stages=stages):
                start = Blocks[head, k] * block_n if keys == "listed" else k * block_n
                if Blocks[head, k] != 0 if keys == "masked" else True:
                    T.copy(K[head, start : start + block_n, :], k_tile)
                    if values == "early":
                        T.copy(V[head, start : start + block_n, :], v_tile)
                    T.clear(scores)
                    T.gemm(
                        q_held if queries == "registers" else q_tile,
                        k_tile,
                        scores,
                        transpose_B=True,
                        policy=POLICIES[policy],
                    )
                    T.copy(peak, decay)
                    T.reduce_max(scores, peak, dim=1, clear=False)
                    for i in T.Parallel(block_m):
                        decay[i] = T.exp2(decay[i] - peak[i])
                    for i, j in T.Parallel(block_m, block_n):
                        scores[i, j] = T.exp2(scores[i, j] - peak[i])
                    T.reduce_sum(scores, partial, dim=1)
                    for i in T.Parallel(block_m):
                        total[i] = total[i] * decay[i] + partial[i]
                    T.copy(scores, probs)
                    for i, j in T.Parallel(block_m, width):
                        acc[i, j] *= decay[i]
                    if values == "late":
                        T.copy(V[head, start : start + block_n, :], v_tile)
                    T.gemm(probs, v_tile, acc, policy=POLICIES[policy])
            for i, j in T.Parallel(block_m, width):
                acc[i, j] /= total[i]
            if staged == "no":
                T.copy(acc, Out[head, bx * block_m : (bx + 1) * block_m, :])
            else:
                T.copy(acc, out_tile)
                T.copy(out_tile, Out[head, bx * block_m : (bx + 1) * block_m, :])

    return kernel


@tilelang.jit
def linear_attention(width, stages, threads, dtype, config, gated, staged):
    """A state carried from chunk to chunk, which passes through shared memory to become an operand."""

    @T.prim_func
    def kernel(
        Q: T.Tensor((2048, 8, width), dtype),
        K: T.Tensor((2048, 8, width), dtype),
        V: T.Tensor((2048, 8, 64), dtype),
        Gates: T.Tensor((8, 2048), "float32"),
        Out: T.Tensor((2048, 8, 64), dtype),
    ):
        T.annotate_pass_configs(PASS_CONFIGS[config])
        with T.Kernel(8, threads=threads) as head:
            q_tile = T.alloc_shared((64, width), dtype)
            k_tile = T.alloc_shared((64, width), dtype)
            v_tile = T.alloc_shared((64, 64), dtype)
            gates = T.alloc_shared((64,), "float32")
            score_tile = T.alloc_shared((64, 64), dtype)
            state_tile = T.alloc_shared((width, 64), dtype)
            out_tile = T.alloc_shared((64, 64), dtype)
            scores = T.alloc_fragment((64, 64), "float32")
            state = T.alloc_fragment((width, 64), "float32")
            out = T.alloc_fragment((64, 64), "float32")

            T.clear(state)
            for chunk in T.Pipelined(32, num_stages=stages):
                T.copy(Q[chunk * 64 : (chunk + 1) * 64, head, :], q_tile)
                T.copy(K[chunk * 64 : (chunk + 1) * 64, head, :], k_tile)
                T.copy(V[chunk * 64 : (chunk + 1) * 64, head, :], v_tile)
                T.gemm(q_tile, k_tile, scores, transpose_B=True, clear_accum=True)
                if gated != "no":
                    T.copy(Gates[head, chunk * 64 : (chunk + 1) * 64], gates)
                    if gated == "summed":
                        T.cumsum(gates, dim=0)
                    for i, j in T.Parallel(64, 64):
                        scores[i, j] *= T.exp(gates[i] - gates[j])
                for i, j in T.Parallel(64, 64):
                    score_tile[i, j] = T.if_then_else(i >= j, scores[i, j], 0)
                T.copy(state, state_tile)
                T.gemm(score_tile, v_tile, out, clear_accum=True)
                T.gemm(q_tile, state_tile, out)
                T.gemm(k_tile, v_tile, state, transpose_A=True)
                if staged:
                    T.copy(out, out_tile)
                    T.copy(out_tile, Out[chunk * 64 : (chunk + 1) * 64, head, :])
                else:
                    T.copy(out, Out[chunk * 64 : (chunk + 1) * 64, head, :])

    return kernel
