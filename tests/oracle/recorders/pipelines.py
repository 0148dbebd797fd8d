"""Generated kernels that vary what a pipelined loop holds and where it stands. `tests.oracle.recipes` writes them."""

import re
import tempfile
from pathlib import Path

from tests.oracle import recipes
from tests.oracle.recorders import kernel_files
from tests.oracle.recorders.compiler import kernel_body, launch, pick

TARGETS = {"sm_80": 1, "sm_90a": 12, "sm_120a": 6}
PASS_CONFIGS = {
    "tl.disable_warp_specialized": 0.4,
    "tl.disable_tma_lower": 0.1,
    "tl.enable_aggressive_shared_memory_merge": 0.06,
}


def some_steps(rng, weights):
    return rng.choices(list(recipes.STEPS), k=pick(rng, weights))


def sample_loop(rng):
    return {
        "trips": "many" if rng.random() < 0.5 else rng.choice(list(recipes.TRIPS)),
        "stages": pick(rng, {0: 1, 1: 3, 2: 5, 3: 2}),
        "loads": ["copy" if rng.random() < 0.55 else rng.choice(list(recipes.LOADS)) for _ in "AB"],
        "layouts": [rng.choice(list(recipes.LAYOUTS)) if rng.random() < 0.08 else "" for _ in "AB"],
        "use": "gemm" if rng.random() < 0.5 else rng.choice(list(recipes.USES)),
        "steps": some_steps(rng, {0: 5, 1: 4, 2: 1}),
        "masked": rng.random() < 0.12,
        "reuses_tiles": rng.random() < 0.25,
    }


def sample(rng):
    return {
        "target": pick(rng, TARGETS),
        "threads": pick(rng, {128: 3, 256: 1}),
        "tile": [pick(rng, {64: 3, 128: 1}), pick(rng, {32: 1, 64: 2}), pick(rng, {32: 2, 64: 1})],
        "pass_configs": {key: True for key, share in PASS_CONFIGS.items() if rng.random() < share},
        "wrapper": pick(
            rng, {"none": 14, "serial": 2, "condition": 2, "pipelined": 0.5, "persistent": 1, "while": 0.5}
        ),
        "first": some_steps(rng, {0: 3, 1: 1}),
        "loops": [sample_loop(rng) for _ in range(pick(rng, {1: 3, 2: 1}))],
        "last": some_steps(rng, {0: 1, 1: 3, 2: 2}),
    }


def observe(case):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "recipe.py")
        path.write_text(recipes.source_of(case))
        with kernel_files.traced({"file": path, "function": "recipe", "args": {}, "target": case["target"]}) as lower:
            try:
                artifact = lower()
            except Exception as error:  # the compiler refuses with many exception types
                return kernel_files.refusal(error)
    body = kernel_body(artifact)
    return {
        "status": "ok",
        **launch(artifact),
        "offsets": {name: int(at) for name, at in re.findall(r"void\* (\w+) = .*buf_dyn_shmem \+ (\d+)", body)},
        "static_barriers": sum(int(n) for n in re.findall(r"__shared__ .*uint64_t \w+\[(\d+)\]", body)),
        "transfers": sorted(kernel_files.found(kernel_files.TRANSFERS, body)),
    }
