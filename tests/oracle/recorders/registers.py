"""Varied kernels put through nvcc: their registers, whether they spill heavily, and their static shared memory."""

import re

from tests.oracle.adapters import registers as model
from tests.oracle.nvcc import nvcc
from tests.oracle.recorders import varied_kernels
from tests.oracle.recorders.kernel_files import traced

HEAVY_SPILL_BYTES = 300
TARGETS = ["sm_90a"] * 5 + ["sm_80"] * 2 + ["sm_89"]
LARGER = {"block_m": [64, 128, 128, 256], "block_n": [64, 128, 128, 256]}  # so that some come near a limit


def sample(rng):
    """Only kernels that work can be compiled."""
    while True:
        case = varied_kernels.sample(rng) | {"target": rng.choice(TARGETS)}
        if rng.random() < 0.4:
            case["args"] |= {name: rng.choice(sides) for name, sides in LARGER.items() if name in case["args"]}
        if model.report_of(case).verdict == "works":
            return case


def cuda_source(case):
    with traced(case) as lower:
        return lower().kernel_source


def ptxas_reports(sources, target):
    """What ptxas says of each kernel. They are compiled as one file, since reading the headers takes longest."""
    named = [re.sub(r"\b\w+_kernel(?=\()", f"k{n}", source) for n, source in enumerate(sources)]
    run = nvcc("\n".join(named), target, "-O3", "-Xptxas=-v")
    run.check_returncode()
    text = run.stderr
    return [re.search(rf"entry function 'k{n}'.*?Used \d+ registers[^\n]*", text, re.S)[0] for n in range(len(sources))]


def row_of(report):
    static, spilled = re.search(r"(\d+) bytes smem", report), int(re.search(r"(\d+) bytes spill stores", report)[1])
    return {
        "observed": {
            "spills_heavily": spilled >= HEAVY_SPILL_BYTES,
            "static_shared_bytes": int(static[1]) if static else 0,
        },
        "detail": {"registers": int(re.search(r"Used (\d+) registers", report)[1]), "spill_store_bytes": spilled},
    }


def observe(case):
    return row_of(*ptxas_reports([cuda_source(case)], case["target"]))["observed"]
