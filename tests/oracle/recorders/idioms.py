"""Kernels in many styles of writing, from tests/oracle/kernels/idioms. They test the reader more than the passes."""

from tests.oracle.recorders.kernel_files import observe

__all__ = ["FIXED", "observe", "sample"]

TARGETS = ["sm_90a"] * 5 + ["sm_100a", "sm_120", "sm_89"]
EITHER = [False, True]
TILE = {"block_m": [64, 128], "block_n": [32, 64, 128], "stages": [0, 1, 2, 3]}
CHOICES = {
    "with_helpers": TILE | {"dtype": ["float16", "bfloat16"], "activation": ["none", "relu", "silu"], "passes": [1, 2]},
    "eager_norm": {"N": [256, 384, 1024], "rows": [1, 4, 16], "threads": [128, 256], "staged": EITHER},
    "guarded_loads": {
        "block_m": [32, 64],
        "stages": [1, 2],
        "guard": ["and", "bitwise", "chained", "frames"],
        "rows": [512, 500, 64],
        "specialised": EITHER,
    },
    "walker": TILE | {"walk": ["persistent", "strided", "grid", "scheduler"], "swizzled": EITHER},
    "per_thread": {
        "threads": [64, 256],
        "lanes": [1, 4],
        "test": ["compared", "compared", "number"],
        "dtype": ["float32", "float16"],
    },
}
FIXED = [
    {"file": "kernels/idioms/styles.py", "function": "unfinished", "args": {"holds": holds}, "target": "sm_90a"}
    for holds in ("tile", "loops", "dead store", "store", "unused load", "barrier", "sync")
] + [
    {
        "file": "kernels/idioms/unrolled.py",
        "function": "guarded_unroll",
        "args": {"multiplies_inside": inside, "stages": stages},
        "target": "sm_80",
    }
    for inside in EITHER
    for stages in (2, 3)
]


def sample(rng):
    function = rng.choice(list(CHOICES))
    args = {name: rng.choice(values) for name, values in CHOICES[function].items()}
    return {"file": "kernels/idioms/styles.py", "function": function, "args": args, "target": rng.choice(TARGETS)}
