"""Lower small Ascend 950 kernels with the real compiler and record its schedule.

A case names a `kernel` (gemm_l1, gemm_l0 or vector_add), its `tile`, `dtype` and `stages`. A GEMM adds an `epilogue`
(gm, ub or relu) and may be `persistent`; a vector add says whether its tiles are `strided`, and may name another `op`.
"""

import logging
import math
import operator
import re
from unittest import mock

import tilelang
import tilelang.ascend.language as T
from tilelang import tvm
from tilelang.ascend.transform import z3_scheduler

logging.disable(logging.CRITICAL)  # a refusal would log the kernel's whole source

TRIPS = 16  # iterations of the pipelined loop
BLOCKS = 4
WAVES = 3  # output tiles per block of a persistent kernel
TARGET = tvm.target.Target({"kind": "ascend"})
SCALAR_PIPE = 0x404040  # from 0.1.16, a mask has one byte for each of the three cores
# Task names in source order, which is the order in which the scheduler is given them.
LOOP_TASKS = {
    "gemm_l1": ["A:GM->L1", "B:GM->L1", "gemm"],
    "gemm_l0": ["A:GM->L1", "B:GM->L1", "A:L1->L0A", "B:L1->L0B", "gemm"],
}
BINARY_OPS = {"add": operator.add, "mul": operator.mul, "div": operator.truediv, "max": T.max}
UNARY_OPS = {"relu": lambda x: T.max(x, 0), "exp": T.exp}
EPILOGUE_TASKS = {
    "gm": ["C:L0C->GM"],
    "ub": ["C:L0C->UB", "C:UB->GM"],
    "relu": ["C:L0C->UB", "relu", "C:UB->GM"],
}


def gemm(case):
    """C = A @ B.T; "gemm_l0" stages the operands through L0A and L0B itself."""
    m, n, k = case["tile"]
    hf32 = case["dtype"] == "hf32"
    dtype = "float32" if hf32 else case["dtype"]
    accum = "int32" if "int" in dtype else "float32"
    through_l0, epilogue, stages = case["kernel"] == "gemm_l0", case["epilogue"], case["stages"]
    persistent = case.get("persistent", False)
    tiles = BLOCKS * (WAVES if persistent else 1)

    @T.macro
    def one_tile(A, B, C, tile):
        A_l1 = T.alloc_l1((m, k), dtype)
        B_l1 = T.alloc_l1((n, k), dtype)
        C_l0c = T.alloc_l0c((m, n), accum)
        if through_l0:
            A_l0 = T.alloc_l0a((m, k), dtype)
            B_l0 = T.alloc_l0b((n, k), dtype)
        for i in T.Pipelined(TRIPS, num_stages=stages):
            T.copy(A[0, i * k], A_l1)
            T.copy(B[tile * n, i * k], B_l1)
            if through_l0:
                T.copy(A_l1, A_l0)
                T.copy(B_l1, B_l0)
                T.gemm(A_l0, B_l0, C_l0c, transpose_B=True, clear_accum=(i == 0))
            else:
                T.gemm(A_l1, B_l1, C_l0c, transpose_B=True, clear_accum=(i == 0))
        if epilogue == "gm":
            T.copy(C_l0c, C[0:m, tile * n : tile * n + n])
        else:
            C_ub = T.alloc_shared((m // 2, n), accum)
            T.dual_copy(C_l0c, C_ub)
            if epilogue == "relu":
                with T.SimtVF(threads=128):
                    for r, c in T.Parallel(m // 2, n):
                        C_ub[r, c] = T.max(C_ub[r, c], 0)
            T.dual_copy(C_ub, C[0:m, tile * n : tile * n + n])

    @T.prim_func
    def main(
        A: T.Tensor((m, k * TRIPS), dtype),
        B: T.Tensor((n * tiles, k * TRIPS), dtype),
        C: T.Tensor((m, n * tiles), accum),
    ):
        with T.Kernel(BLOCKS) as bx:
            if hf32:
                T.set_hf32_mode("nearest_even")
            if persistent:
                for tile in T.Persistent([tiles], BLOCKS, bx):
                    one_tile(A, B, C, tile)
            else:
                one_tile(A, B, C, bx)

    return main


def vector_add(case):
    """C = A + B, or another `op`; "strided" tiles are column slices of a wider matrix."""
    (rows, cols), dtype, stages, strided = case["tile"], case["dtype"], case["stages"], case["strided"]
    shape = (rows * TRIPS, cols * BLOCKS if strided else cols)
    step, op = cols if strided else 0, case.get("op", "add")

    @T.prim_func
    def main(A: T.Tensor(shape, dtype), B: T.Tensor(shape, dtype), C: T.Tensor(shape, dtype)):
        with T.Kernel(BLOCKS if strided else 1) as bx:
            A_ub = T.alloc_shared((rows, cols), dtype)
            if op in BINARY_OPS:
                B_ub = T.alloc_shared((rows, cols), dtype)
            C_ub = T.alloc_shared((rows, cols), dtype)
            for i in T.Pipelined(TRIPS, num_stages=stages):
                T.copy(A[i * rows, bx * step], A_ub)
                if op in BINARY_OPS:
                    T.copy(B[i * rows, bx * step], B_ub)
                with T.SimtVF(threads=128):
                    for r, c in T.Parallel(rows, cols):
                        if op in BINARY_OPS:
                            C_ub[r, c] = BINARY_OPS[op](A_ub[r, c], B_ub[r, c])
                        else:
                            C_ub[r, c] = UNARY_OPS[op](A_ub[r, c])
                T.copy(C_ub, C[i * rows, bx * step])

    return main


def build(case):
    return (vector_add if case["kernel"] == "vector_add" else gemm)(case)


def lower(case):
    """Lower one case with nothing watching: what a benchmark should time."""
    with tvm.transform.PassContext(opt_level=3), TARGET:
        return tilelang.lower(build(case), target=TARGET)


def watch(make_function):
    """Lower a kernel and return what the scheduler was asked and answered, or the refusal.

    `levels` has one entry per call of the solver, innermost loop first: its [latency, II] per task, without scalar
    tasks, and the II that it found.
    """
    seen = {"levels": [], "buffers": {}}
    solve_loop, solve_top = z3_scheduler.z3_schedule_loop_python, z3_scheduler.z3_schedule_python

    def note(latencies, iis, masks, loop_ii):
        costs = [[*cost] for *cost, mask in zip(latencies, iis, masks, strict=True) if mask & ~SCALAR_PIPE]
        seen["levels"].append({"tasks": costs, "ii": loop_ii})

    def spy_loop(stages, latencies, iis, masks, *args, **kwargs):
        answer = solve_loop(stages, latencies, iis, masks, *args, **kwargs)
        note(latencies, iis, masks, answer[2])
        return answer

    def spy_top(latencies, iis, masks, *args, **kwargs):
        note(latencies, iis, masks, None)
        return solve_top(latencies, iis, masks, *args, **kwargs)

    def note_buffers(node):
        if isinstance(node, tvm.tirx.SBlock):
            versions = {var.name: int(n) for var, n in node.annotations.get("tl.buffer_versions_map", {}).items()}
            for buffer in (buffer for buffer in node.alloc_buffers if buffer.scope().startswith("shared")):
                bits = math.prod(int(side) for side in buffer.shape) * tvm.DataType(buffer.dtype).bits
                seen["buffers"][buffer.name] = {"bytes": -(-bits // 8), "versions": versions.get(buffer.name, 1)}

    @tvm.instrument.pass_instrument
    class Watch:
        def run_after_pass(self, mod, info):
            if info.name == "tl.AutoSchedule":
                for function in mod.functions.values():
                    tvm.tirx.stmt_functor.post_order_visit(function.body, note_buffers)

    try:
        with (
            mock.patch.object(z3_scheduler, "z3_schedule_loop_python", spy_loop),
            mock.patch.object(z3_scheduler, "z3_schedule_python", spy_top),
            tvm.transform.PassContext(opt_level=3, instruments=[Watch()]),
            TARGET,
        ):
            source = tilelang.lower(make_function(), target=TARGET).kernel_source
    except Exception as error:  # a refusal is an observation too
        return {"refusal": " ".join(str(error).split())[:200]}
    match = re.search(r"ascend_gemm_l1<\d+, \d+, \d+, (\d+)", source)
    return {**seen, "sub_k": match and int(match[1])}


def task_costs(seen):
    """The pipelined loop's tasks, then those that follow it. One level up, the loop itself is the first task."""
    inner, *outer = seen["levels"]
    return inner["tasks"] + (outer[0]["tasks"][1:] if outer else [])


def task_names(case):
    if case["kernel"] in LOOP_TASKS:
        return LOOP_TASKS[case["kernel"]] + EPILOGUE_TASKS[case["epilogue"]]
    op = case.get("op", "add")
    return [*(f"{name}:GM->UB" for name in ("AB" if op in BINARY_OPS else "A")), op, "C:UB->GM"]


def observe(case):
    seen = watch(lambda: build(case))
    if "refusal" in seen:
        return {"status": "refused", "error": seen["refusal"]}
    return {
        "status": "ok",
        "tasks": dict(zip(task_names(case), task_costs(seen), strict=True)),
        "loop_ii": seen["levels"][0]["ii"],
        "buffer_bytes": {name: buffer["bytes"] for name, buffer in seen["buffers"].items()},
        "sub_k": seen["sub_k"],
    }


def _side(rng, usual):
    """Mostly a size that people use; sometimes any size at all."""
    return rng.choice(usual) if rng.random() < 0.85 else rng.choice([1, 2, 4, rng.randint(1, max(usual) // 2)])


def sample(rng):
    kernel = rng.choice(["gemm_l1", "gemm_l1", "gemm_l0", "gemm_l0", "vector_add"])
    case = {"kernel": kernel, "stages": rng.choice([0, 1, 2, 2, 2, 3, 3, 4, 6, 8])}
    if kernel == "vector_add":
        tile = [_side(rng, [1, 3, 8, 24, 32, 64, 128]), _side(rng, [16, 32, 40, 48, 64, 80, 96, 128, 160, 256])]
        dtype = rng.choice(["float32", "float32", "float16", "float16", "bfloat16", "int32"])
        case |= {"dtype": dtype, "strided": rng.random() < 0.5, "tile": tile}
        other_op = dtype != "int32" and rng.random() < 0.4
        return case | ({"op": rng.choice(["mul", "div", "max", "relu", "exp"])} if other_op else {})
    sides = [16, 32, 40, 64, 64, 96, 128, 128, 192, 224, 256, 256, 320, 512]
    depths = [16, 32, 48, 64, 64, 128, 128] + ([256, 512] if kernel == "gemm_l1" else [])
    dtypes = ["bfloat16", "float16", "float32", "hf32", "float8_e4m3fn"] * 3 + ["float8_e5m2", "int8", "float4_e2m1fn"]
    case |= {"dtype": rng.choice(dtypes), "tile": [_side(rng, sides), _side(rng, sides), _side(rng, depths)]}
    case["epilogue"] = rng.choice(["gm", "gm", "ub", "relu"])
    return case | ({"persistent": True} if rng.random() < 0.12 else {})
