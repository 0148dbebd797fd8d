"""What TileLang's tracer takes: expressions of every dtype, names around blocks, and pass configs."""

import tempfile
from pathlib import Path
from textwrap import indent

from tests.oracle.adapters.tracing import TENSORS, source
from tests.oracle.recorders import kernel_files
from tilemodel.frontend.language.configs import NO_EFFECT

LEAVES = [*(f"{name}[t]" for name in TENSORS), "t", "n", "(t > 5)"]
CONSTANTS = ["2", "3", "0.5", 'T.cast(2, "float16")']
OPERATORS = ["+", "-", "*", "/", "//", "%", "&", "|", ">>"]
FUNCTIONS = "abs exp exp2 log log1p sqrt rsqrt sigmoid erf sin tanh asin floor round isnan popcount __exp"
PAIRS = ["T.max({}, {})", "T.pow({}, {})", "T.atan2({}, {})", "T.Select(n > 0, {}, {})", "({} if n > 0 else {})"]
BLOCKS = ["if t < 20:", "if t < 200:", "if True:", "for i in T.serial(4):", "for i in [0, 1]:", "with T.ws(0):"]
BINDINGS = ["v = X[t]", "v = t + 1", "v = 1", "v = T.alloc_var('int32')", "v = v + 1", "Y[t] = v", "Y[t] = v"]
GEMM = """T.annotate_pass_configs({configs})
a = T.alloc_shared((128, 32), "float16")
acc = T.alloc_fragment((128, 128), "float32")
sums = T.alloc_fragment((128,), "float32")
T.clear(acc)
for k in T.Pipelined(8, num_stages=2):
    T.copy(A[0, k * 32], a)
    T.gemm(a, a, acc, transpose_B=True)
T.reduce_sum(acc, sums)
T.copy(sums, Y)"""
# The other pass configs that are said to change nothing are switches. Those that write files are left alone.
VALUES = {"tl.ptxas_register_usage_level": 10, "tl.device_compile_flags": ["-O2"], "tl.pass_profile_threshold_ms": 9.0}
VALUES |= dict.fromkeys(("tl.disable_data_race_check", "tl.disable_out_of_bound_warning"), False)
VALUES |= {"tl.enable_fp32x2_reduction": False}
WRITE_FILES = ("dump", "visualization", "output_dir")
FIXED = [
    {"body": GEMM.format(configs={key: VALUES.get(key, True)}), "target": target}
    for key in sorted(NO_EFFECT)
    for target in ("sm_80", "sm_90a")
    if not any(word in key for word in WRITE_FILES)
]


def expression(rng, depth):
    if not depth:
        return rng.choice(LEAVES)
    left, right = expression(rng, depth - 1), rng.choice([expression(rng, 0), rng.choice(CONSTANTS)])
    return rng.choice(
        [
            f"({left} {rng.choice(OPERATORS)} {right})",
            f"T.{rng.choice(FUNCTIONS.split())}({left})",
            rng.choice(PAIRS).format(left, right),
            f'T.cast({left}, "{rng.choice(list(TENSORS.values()))}")',
        ]
    )


def statements(rng, depth):
    def one():
        is_block = depth and rng.random() < 0.45
        return (
            f"{rng.choice(BLOCKS)}\n{indent(statements(rng, depth - 1), '    ')}" if is_block else rng.choice(BINDINGS)
        )

    return "\n".join(one() for _ in range(rng.randint(1, 2)))


def sample(rng):
    if rng.random() < 0.7:
        return {"body": f"Y[t] = {expression(rng, rng.randint(1, 2))}", "target": "sm_90a"}
    return {"body": f"{rng.choice(BINDINGS[:4])}\n{statements(rng, 2)}\nY[t] = v", "target": "sm_90a"}


def observe(case):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "snippet.py"
        path.write_text(source(case))
        try:
            observed = kernel_files.observe({"file": path, "function": "make", "args": {}, "target": case["target"]})
        except Exception as error:  # here a refusal to import or trace is the answer
            observed = kernel_files.refusal(error)
    return {key: value for key, value in observed.items() if key not in ("gemm", "transfers")}
