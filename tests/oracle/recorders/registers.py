"""The kernels of the smem corpus, put through nvcc: whether they spill heavily, and their static shared memory."""

import re
import subprocess
import tempfile
from pathlib import Path

import tilelang

from tests.oracle.adapters import smem as model
from tests.oracle.recorders import smem
from tests.oracle.recorders.compiler import lower, pick

HEAVY_SPILL_BYTES = 300
ARCHS = {"sm_80": 1, "sm_89": 1, "sm_90a": 3}
ROOT = Path(tilelang.__file__).parent


def sample(rng):
    """Only kernels that work can be compiled, and only large tiles come near a limit."""
    while True:
        case = smem.sample(rng) | {"arch": pick(rng, ARCHS)}
        report = model.lower(case)
        is_sound = report.status == "ok" and not {"nvcc-refuses", "mma-traps"} & {f.code for f in report.findings}
        if is_sound and report.launch_threads <= 1024 and report.accumulator_registers >= report.register_limit // 2:
            return case


def ptxas_report(case):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "kernel.cu")
        path.write_text(lower(smem.build(case), case["arch"], case["pass_configs"]).kernel_source)
        includes = [f"-I{ROOT / 'src'}", f"-I{ROOT / '3rdparty/cutlass/include'}"]
        flags = ["-std=c++17", "-O3", "-w", "-cubin", f"-arch={case['arch']}", "-Xptxas=-v", *includes]
        return subprocess.run(["nvcc", *flags, path], cwd=folder, capture_output=True, text=True, check=True).stderr


def observe(case):
    text = ptxas_report(case)
    static = re.search(r"(\d+) bytes smem", text)
    return {
        "spills_heavily": int(re.search(r"(\d+) bytes spill stores", text)[1]) >= HEAVY_SPILL_BYTES,
        "static_shared_bytes": int(static[1]) if static else 0,
    }
