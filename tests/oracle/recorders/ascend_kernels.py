"""Lower the kernel files in tests/oracle/kernels/ascend with the real compiler, and record their schedules."""

from tests.oracle.recorders.ascend import TARGET, task_costs, watch
from tests.oracle.recorders.kernel_files import ORACLE, load

STAGES = [0, 1, 2, 2, 2, 3, 4]
FORMULAS = ["add", "add", "axpy", "product", "clamp", "swiglu", "norm", "leaky"]


def case(file, function, **args):
    return {"file": f"kernels/ascend/{file}.py", "function": function, "args": args}


# The sizes of the example in TileLang's Ascend guide.
FIXED = [case("matmul", "linear_relu", M=256, N=7168, K=2048), case("elementwise", "flat", versions=2)]


def observe(case):
    def trace():
        return load(ORACLE / case["file"], case["function"]).get_tir(**case["args"])

    with TARGET:
        seen = watch(trace)
    if "refusal" in seen:
        return {"status": "refused", "error": seen["refusal"][:120]}
    return {
        "status": "ok",
        "tasks": task_costs(seen),
        "loop_ii": seen["levels"][0]["ii"],
        "buffer_bytes": {name: buffer["bytes"] for name, buffer in seen["buffers"].items()},
        "sub_k": seen["sub_k"],
    }


def _extent(rng, side, counts, ragged_share=0.2):
    return side * rng.choice(counts) - (
        rng.choice([1, 8, side // 2]) if rng.random() < ragged_share and side > 8 else 0
    )


def _gemm_sizes(rng, ragged_share):
    sides = [32, 64, 64, 96, 128, 128, 224, 256, 256, 320]
    m, n, k = rng.choice(sides), rng.choice(sides), rng.choice([32, 64, 64, 128, 256])
    counts = {"M": (m, [1, 2, 4]), "N": (n, [1, 2, 4, 9]), "K": (k, [1, 2, 8, 8, 16, 16])}
    extents = {axis: _extent(rng, *tiles, ragged_share) for axis, tiles in counts.items()}
    return {**extents, "block_M": m, "block_N": n, "block_K": k, "num_stages": rng.choice(STAGES)}


def _linear_relu(rng):
    return case("matmul", "linear_relu", **_gemm_sizes(rng, 0), cores=rng.choice([2, 4, 32]))


def _matmul(rng):
    options = {
        "dtype": rng.choice(["bfloat16", "bfloat16", "float16", "float32", "float8_e4m3fn"]),
        "out_dtype": rng.choice(["float32", "float32", "float32", "bfloat16"]),
        "hf32": rng.choice([None, "nearest_even"]),
        "walk": rng.choice(["grid", "grid", "persistent", "snake"]),
        "epilogue": rng.choice(["gm", "gm", "one_core", "scale", "rows", "columns"]),
        "through_l0": rng.random() < 0.3,
        "transpose_B": rng.random() < 0.88,
        "versions": rng.choice([None, None, None, 1, 2, 3]),
    }
    return case("matmul", "matmul", **_gemm_sizes(rng, 0.2), **options)


def _vector_options(rng):
    dtype = rng.choice(["float32", "float32", "float16", "bfloat16"])
    return {"num_stages": rng.choice(STAGES), "dtype": dtype, "formula": rng.choice(FORMULAS)}


def _flat(rng):
    options = _vector_options(rng) | {"out_dtype": rng.choice(["float32", "float16"])}
    options |= {"versions": rng.choice([None, None, 1, 2, 3]), "latency": rng.choice([0, 0, 0, 900])}
    sizes = {"tile": rng.choice([256, 1000, 4096, 8192, 12288, 32768]), "steps": rng.choice([1, 2, 8, 8, 64])}
    return case("elementwise", "flat", **sizes, **options)


def _tiled(rng):
    rows, columns = rng.choice([1, 8, 24, 32, 64, 128]), rng.choice([16, 48, 64, 96, 128, 256])
    sizes = {"M": _extent(rng, rows, [1, 4, 8, 16]), "N": _extent(rng, columns, [1, 2, 3])}
    options = _vector_options(rng) | {"in_place": rng.random() < 0.3, "persistent": rng.random() < 0.3}
    return case("elementwise", "tiled", **sizes, rows=rows, columns=columns, **options)


def sample(rng):
    return rng.choice([_linear_relu, _matmul, _matmul, _matmul, _flat, _tiled, _tiled])(rng)
