"""Ask the real compiler what it emits for one T.gemm. The kernel holds nothing else, so a refusal is the GEMM's own.

A case may leave out the keys of `OPTIONAL`.
"""

import contextlib
import math
import re

import tilelang.language as T
from tilelang.ir import GemmWarpPolicy

from tests.oracle.recorders.compiler import kernel_body, lower, pick

F16, BF16, F32, TF32, F64, I32 = "float16", "bfloat16", "float32", "tfloat32", "float64", "int32"
E4, E5, FP6, FP4, FP4_BYTE = "float8_e4m3fn", "float8_e5m2", "float6_e2m3fn", "float4_e2m1fn", "float4_e2m1_unpacked"

OPTIONAL = {"b_scope": "shared", "use_2cta": False, "block_scaled": False, "has_mbar": True}
BASE = {
    "arch": "sm_90a", "op": "gemm", "m": 128, "n": 128, "k": 64, "a_dtype": F16, "b_dtype": F16, "accum_dtype": F32,
    "a_scope": "shared", "c_scope": "fragment", "trans_a": False, "trans_b": True, "threads": 128, "policy": "Square",
    "pass_configs": {},
}  # fmt: skip

# Each table maps a value to the weight with which it is drawn.
ARCHS = {
    "sm_70": 4, "sm_75": 6, "sm_80": 4, "sm_86": 2, "sm_89": 3, "sm_90": 4, "sm_90a": 22,
    "sm_100a": 24, "sm_100f": 4, "sm_103a": 5, "sm_110": 4, "sm_120": 8, "sm_121a": 4,
}  # fmt: skip
TMEM_ARCHS = ("sm_100a", "sm_100f", "sm_103a", "sm_110")
DTYPES = {
    (F16, F16, F32): 22, (F16, F16, F16): 5, (BF16, BF16, F32): 11, (BF16, BF16, BF16): 1, (F16, BF16, F32): 1,
    (F32, F32, F32): 5, (TF32, TF32, F32): 5, (F64, F64, F64): 4, (F16, F16, F64): 1, (F32, F32, F16): 1,
    (E4, E4, F32): 9, (E5, E5, F32): 3, (E4, E5, F32): 3, (E4, E4, F16): 3, ("float8_e4m3", E4, F32): 1,
    ("int8", "int8", I32): 10, ("uint8", "uint8", I32): 4, ("int8", "uint8", I32): 1, ("int8", "int8", F32): 1,
    ("int4", "int4", I32): 4, ("int16", "int16", I32): 1, (I32, I32, I32): 1, (F64, F64, F32): 0.5,
    (FP6, FP6, F32): 2, (FP4, FP4, F32): 3, (FP4_BYTE, FP4_BYTE, F32): 2, (E4, FP4_BYTE, F32): 1, (E4, FP4, F32): 1,
}  # fmt: skip
ROWS = {8: 1, 16: 4, 24: 1, 32: 9, 48: 2, 64: 28, 96: 4, 128: 36, 192: 6, 256: 11, 320: 1, 384: 2, 512: 1}
COLUMNS = {8: 3, 12: 1, 16: 6, 24: 3, 32: 12, 40: 1, 48: 4, 64: 24, 80: 2, 96: 6, 128: 24, 192: 5, 256: 10, 512: 3}
DEPTHS = {4: 1, 8: 4, 16: 10, 24: 1, 32: 30, 48: 3, 64: 34, 96: 3, 128: 12, 256: 2}
THREADS = {16: 0.3, 32: 5, 48: 0.5, 64: 8, 96: 3, 128: 50, 144: 0.5, 160: 1, 192: 2, 256: 25, 384: 5, 512: 4, 1024: 1}
POLICIES = {"Square": 2, "FullRow": 1, "FullCol": 1}

CALL = re.compile(r"tl::(mma_sync_sm70|mma_sync|sm120_mma_sync_blockscaled|wgmma_[sr]s|tcgen05mma_\w+)<([^>]*)>")
LOOP = re.compile(r"for \(int \w+ = 0; \w+ < (\d+);")


def draw_side(rng, weights):
    """Mostly a usual size, sometimes any multiple of 8, and now and then any size at all."""
    kind = pick(rng, {"usual": 88, "eights": 10, "any": 2})
    return pick(rng, weights) if kind == "usual" else 8 * rng.randint(1, 40) if kind == "eights" else rng.randint(1, 99)


def sample(rng):
    arch = pick(rng, ARCHS)
    tmem = rng.random() < (0.8 if arch in TMEM_ARCHS else 0.02)
    native = "tcgen05_gemm" if arch in TMEM_ARCHS else "wgmma_gemm" if arch.startswith("sm_90") else None
    op = native or rng.choice(["wgmma_gemm", "tcgen05_gemm"])
    block_scaled = rng.random() < (0.3 if arch.startswith("sm_12") else 0.12 if tmem else 0.005)
    use_2cta = op == "tcgen05_gemm" and rng.random() < (0.2 if tmem else 0.01)
    explicit = rng.random() < (0.85 if use_2cta else 0.1 if native else 0.03)
    a, b, accum = pick(rng, DTYPES)
    if tmem and rng.random() < 0.4:
        a, b, accum = pick(rng, {dtypes: 1 for dtypes in DTYPES if dtypes[0] in (BF16, E4, "int8", FP4)})
    if arch in ("sm_70", "sm_75") and rng.random() < 0.35:
        a, b, accum = F16, F16, F32
    if block_scaled and rng.random() < 0.7:
        a, b, accum = (E4, E4, F32) if tmem else (FP4, FP4, F32)
    case = {
        "arch": arch,
        "op": op if explicit and not (block_scaled and op == "wgmma_gemm") else "gemm",
        "m": draw_side(rng, ROWS),
        "n": draw_side(rng, COLUMNS),
        "k": draw_side(rng, DEPTHS),
        "a_dtype": a,
        "b_dtype": b,
        "accum_dtype": accum,
        "a_scope": pick(
            rng, {"shared": 75, "fragment": 2, "tmem": 23} if tmem else {"shared": 74, "fragment": 25, "tmem": 1}
        ),
        "c_scope": "tmem" if tmem else pick(rng, {"fragment": 98, "shared": 2}),
        "trans_a": rng.random() < 0.15,
        "trans_b": rng.random() < 0.65,
        "threads": pick(rng, THREADS),
        "policy": pick(rng, POLICIES),
        "pass_configs": {"tl.disable_wgmma": True} if arch.startswith("sm_90") and rng.random() < 0.05 else {},
    }
    optional = {
        "b_scope": "fragment" if rng.random() < (0.02 if tmem else 0.12) else "shared",
        "use_2cta": use_2cta,
        "block_scaled": block_scaled,
        "has_mbar": rng.random() > (0.03 if tmem else 0),
    }
    return case | {key: value for key, value in optional.items() if value != OPTIONAL[key]}


def call_gemm(case, A, B, C):
    """Emit the case's GEMM, with the barrier and the scale factors that its form needs."""
    options = {"transpose_A": case["trans_a"], "transpose_B": case["trans_b"]}
    if case["op"] == "tcgen05_gemm" or (case["op"] == "gemm" and case["c_scope"] == "tmem"):
        options["mbar"] = T.alloc_barrier(1) if case["has_mbar"] else None
    if not (case["block_scaled"] and case["op"] == "tcgen05_gemm"):
        options["policy"] = getattr(T.GemmWarpPolicy, case["policy"])
    if not case["block_scaled"]:
        return getattr(T, case["op"])(A, B, C, annotations={"use_2cta": 1} if case["use_2cta"] else None, **options)
    if case["c_scope"] == "tmem":
        group, scales = 128, [T.alloc_tmem((128, 4), T.uint32) for _ in "AB"]
    else:
        group, scales = 16, [T.alloc_shared((case[side], -(-case["k"] // 64)), T.uint32) for side in "mn"]
    options |= {"k_start": 0, "sf_a_granularity_k": group, "sf_b_granularity_k": group, "use_2cta": case["use_2cta"]}
    return getattr(T, case["op"] + "_blockscaled")(A, B, C, *scales, **options)


def build(case):
    m, n, k = case["m"], case["n"], case["k"]
    b_columns = n // 2 if case["use_2cta"] else n  # each block of the pair holds half of B
    a_dtype, b_dtype, accum_dtype = (getattr(T, case[f"{operand}_dtype"]) for operand in ("a", "b", "accum"))
    alloc = {"shared": T.alloc_shared, "fragment": T.alloc_fragment, "tmem": T.alloc_tmem}

    def launch():
        if case["use_2cta"]:
            return T.ClusterKernel(2, threads=case["threads"], cluster_dims=2)
        return T.Kernel(1, threads=case["threads"])

    @T.prim_func
    def main(unused: T.Tensor((1,), "float32")):
        with launch():
            A = alloc[case["a_scope"]]((k, m) if case["trans_a"] else (m, k), a_dtype)
            B = alloc[case["b_scope"]]((b_columns, k) if case["trans_b"] else (k, b_columns), b_dtype)
            C = alloc[case["c_scope"]]((m, n), accum_dtype)
            call_gemm(case, A, B, C)

    return main


@contextlib.contextmanager
def watch_partition():
    """Note, without changing, what the compiler's warp partitioner returns."""
    seen = {}
    partition = GemmWarpPolicy.compute_warp_partition

    def spy(self, *args):
        warps = partition(self, *args)
        seen["warp_partition"] = [int(count) for count in warps]
        return warps

    GemmWarpPolicy.compute_warp_partition = spy
    try:
        yield seen
    finally:
        GemmWarpPolicy.compute_warp_partition = partition


def count_issues(body):
    """How many tensor-core instructions a warp executes: each call, times the trips of the loops around it."""
    total, loops = 0, []
    for line in body.splitlines():
        depth = len(line) - len(line.lstrip())
        loops = [(at, trips) for at, trips in loops if at < depth or not line.strip()]
        if loop := LOOP.search(line):
            loops.append((depth, int(loop[1])))
        total += len(CALL.findall(line)) * math.prod(trips for _, trips in loops)
    return total


def read_call(body):
    """The instruction family and its shape, from the generated CUDA."""
    function, arguments = CALL.search(body).groups()
    if function.startswith("tcgen05"):  # M and N are fields of the 32-bit instruction descriptor (PTX ISA); K is not
        bits = int(re.search(r"tcgen05mma_.*?static_cast<uint32_t>\(\(*(\d+)", body)[1])
        return "tcgen05", [(bits >> 24 & 0x1F) << 4, (bits >> 17 & 0x3F) << 3, None]
    if function.startswith("sm120"):  # this template has one shape, so it takes none
        return "mma", [16, 8, 64]
    return function.split("_")[0], [int(size) for size in arguments.split(",")[3:6]]


def observe(case):
    with watch_partition() as seen:
        try:
            body = kernel_body(lower(build(OPTIONAL | case), case["arch"], case["pass_configs"]))
        except Exception as error:
            return {"instruction": "refused", "error": f"{type(error).__name__}: {error}".partition("\n")[0][:120]}
    if not CALL.search(body):
        return {"instruction": "fma" if re.search(r"accum\[0\] = .*accum\[0\].* \+", body) else "nothing_emitted"}
    instruction, shape = read_call(body)
    return {"instruction": instruction, **seen, "shape": shape, "issues": count_issues(body)}
