"""Ask TileLang's real carver for its hints, on a CPU, for a GPU described by its figures."""

import contextlib
from unittest import mock

from tilelang import tvm
from tilelang.carver import matmul_analysis, template
from tilelang.carver.arch import CUDA
from tilelang.carver.roller.policy import DefaultPolicy

KIB, MIB = 1024, 1024 * 1024


def device(name, sm, sms, l2_mib, smem_cap_kib=48):
    return {"name": name, "arch": f"sm_{sm}", "sms": sms, "smem_cap": smem_cap_kib * KIB, "l2_bytes": l2_mib * MIB}


H100 = device("H100", 90, 132, 50)
# Carver reads the static limit per block, 48 KiB. A name that ends in a size is a what-if with another cap.
DEVICES = [
    *[H100, device("A100", 80, 108, 40), device("RTX4090", 89, 128, 72), device("H100-227K", 90, 132, 50, 227)] * 3,
    device("V100", 70, 80, 6),
    device("T4", 75, 40, 4),
    device("RTX3090", 86, 82, 6),
    device("RTX3090-99K", 86, 82, 6, 99),
    device("A100-8K", 80, 108, 40, 8),
    device("B200", 100, 148, 126),
    device("RTX5090", 120, 170, 96),
]
TEMPLATES = {
    "matmul": template.MatmulTemplate,
    "gemv": template.GEMVTemplate,
    "elementwise": template.ElementwiseTemplate,
    "reduction": template.GeneralReductionTemplate,
}
# (input, accumulator, output); repeats are weights.
DTYPES = [
    *[("float16", "float32", "float16")] * 6,
    ("float16", "float16", "float16"),
    ("float16", "float32", "float32"),
    ("bfloat16", "float32", "bfloat16"),
    ("bfloat16", "bfloat16", "bfloat16"),
    ("int8", "int32", "int32"),
    ("int8", "int32", "int8"),
    ("uint8", "int32", "int32"),
    ("int4", "int32", "int32"),
    ("float8_e4m3", "float32", "float16"),
    ("float8_e5m2", "float32", "float32"),
    ("float8_e4m3fn", "float32", "float16"),
    ("float32", "float32", "float32"),
    ("float64", "float64", "float64"),
]
RARE_DTYPES = ["uint8", "int16", "int64", "float8_e4m3fn"]
SIZES = {
    "powers": [64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384],
    "model": [768, 1024, 3072, 4096, 8192, 11008, 14336, 28672, 32000, 50257],
    "composite": [24, 40, 48, 80, 96, 144, 200, 360, 384, 1000, 1200, 1536, 5120],
    "prime": [17, 31, 61, 67, 127, 257, 1021, 4093],
    "tiny": [1, 1, 1, 2, 3, 8, 15, 16, 16, 32],
}


class DescribedCUDA(CUDA):
    """Carver's CUDA device, with given figures in place of driver queries."""

    def __init__(self, name, arch, sms, smem_cap, l2_bytes):
        self.name, self.platform = name, "CUDA"
        self.target = tvm.target.Target({"kind": "cuda", "arch": arch})
        self.compute_capability = arch.removeprefix("sm_")
        self.sm_version = int(self.compute_capability)
        self.compute_max_core, self.l2_cache_size_bytes = sms, l2_bytes
        self.smem_cap, self.max_smem_usage = smem_cap, 2 * smem_cap
        self.warp_size, self.reg_cap, self.sm_partition = 32, 65536, 4
        self.transaction_size, self.bandwidth = [32, 128], [750, 12080]
        self.available_tensor_instructions = None


@contextlib.contextmanager
def described_template(case):
    # The subclass alone is not enough: tensor-core detection builds a second
    # device from the target, and its failure silently selects DefaultPolicy.
    arch = DescribedCUDA(**case["device"])
    with mock.patch.object(matmul_analysis, "get_arch", lambda _target: arch):
        yield TEMPLATES[case["op"]](**case["params"]).with_arch(arch)


def matmul_case(m, n, k, **params):
    dtypes = {"in_dtype": "float16", "accum_dtype": "float32", "out_dtype": "float16"}
    params = {"M": m, "N": n, "K": k, "trans_A": False, "trans_B": True, **dtypes, **params}
    return {"device": H100, "op": "matmul", "params": params, "policy": "auto", "topk": 10}


def other_case(op, **params):
    return {"device": H100, "op": op, "params": {**params, "dtype": "float16"}, "policy": "auto", "topk": 10}


FIXED = [
    *(matmul_case(*sizes) for sizes in [(4096, 4096, 4096), (1000, 1000, 1000), (4096, 50257, 768), (16, 11008, 4096)]),
    *(matmul_case(*sizes) for sizes in [(1, 1, 4096), (64, 64, 1), (1, 64, 1), (64, 1, 64), (1, 1, 1)]),
    *(matmul_case(*sizes) for sizes in [(2**31, 64, 64), (64, 2**31, 64), (64, 64, 2**31), (64, 64, 2**31 - 1)]),
    matmul_case(1, 1, 4096, out_dtype="float32"),
    matmul_case(55440, 55440, 720720),
    other_case("elementwise", shape=[720720, 720720]),  # the search stops at its limit
    other_case("elementwise", shape=[1]),
    other_case("reduction", structure="R", shape=[4096]),
    other_case("reduction", structure="SR", shape=[1, 4096]),
    other_case("reduction", structure="SR", shape=[64, 1]),
]


def run_real_matmul(m, n, k, topk=10):
    """The real carver's hints for an fp16 matmul on an H100, as a user would ask for them."""
    with described_template(matmul_case(m, n, k)) as problem:
        return problem.recommend_hints(topk)


def draw_size(rng):
    (family,) = rng.choices([*SIZES, "any"], weights=[6, 3, 4, 1, 2, 1])
    return rng.randint(2, 3000) if family == "any" else rng.choice(SIZES[family])


def draw_params(rng, op):
    if op in ("matmul", "gemv"):
        params = {axis: draw_size(rng) for axis in ("MNK" if op == "matmul" else "NK")}
        params |= {"trans_A": rng.random() < 0.2} if op == "matmul" else {}
        dtypes = zip(("in_dtype", "accum_dtype", "out_dtype"), rng.choice(DTYPES), strict=True)
        return {**params, "trans_B": rng.random() < 0.7, **dict(dtypes)}
    dtype = rng.choice(["float16", "float16", "bfloat16", "float32", "float32", "int8", "float64", *RARE_DTYPES])
    if op == "elementwise":
        return {"shape": [draw_size(rng) for _ in range(rng.choice([1, 2, 2, 2, 3]))], "dtype": dtype}
    structure = rng.choice(["SR", "SR", "SR", "RS", "RS", "SSR", "SRS", "RSS", "SRR", "RSR"])
    return {"structure": structure, "shape": [draw_size(rng) for _ in structure], "dtype": dtype}


def draw_problem(rng, op):
    policy = rng.choice(["auto", "auto", "auto", "default"])
    return {"device": rng.choice(DEVICES), "op": op, "params": draw_params(rng, op), "policy": policy}


def sample(rng):
    (op,) = rng.choices(list(TEMPLATES), weights=[7, 1, 1, 2])
    return {**draw_problem(rng, op), "topk": rng.choice([1, 5, 10, 10, 10, 20])}


def describe_hint(hint):
    lists = ("block", "warp", "thread", "rstep", "reduce_thread", "step")
    return {
        **{key: [int(side) for side in getattr(hint, key)] for key in lists},
        "use_tc": bool(hint.use_tc),
        "pipeline_stage": int(hint.pipeline_stage),
        "use_async": bool(hint.use_async),
        "raster_panel": hint.rasterization_plan.panel_width_,
        "vectorize": {str(name): int(width) for name, width in hint.vectorize.items()},
    }


def crash_as_observation(observe):
    """Carver raises on some problems whose axes have extent 1, and that is an answer too."""

    def guarded(case):
        try:
            return observe(case)
        except (IndexError, tvm.error.InternalError):
            return {"crashes": True}

    return guarded


@crash_as_observation
def observe(case):
    with described_template(case) as problem:
        if case["policy"] == "auto":
            hints = problem.recommend_hints(case["topk"])
        else:
            hints = DefaultPolicy.from_prim_func(problem.equivalent_function(), problem.arch).emit_config(case["topk"])
    return {"hints": [describe_hint(hint) for hint in hints]}
