"""Put a few kernels through nvcc, and print each one that it and the model judge differently.

Each takes seconds, so the sample is small: the table's kernels that nvcc must refuse, and some seeded draws.
"""

import argparse
import random
import re
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import tilelang

from tests.oracle.recorders.kernel_files import ORACLE, traced
from tilemodel import KernelFile
from tilemodel.models.checks import compiler_checks

ROOT = Path(tilelang.__file__).parent
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES = [*INTEGERS, "float8_e4m3fn", "float16", "bfloat16", "float32", "float64"]
FAMILIES = {
    ("atomics", "histogram"): {"dtype": DTYPES, "op": ["add", "max"]},
    ("atomics", "four_at_once"): {"dtype": DTYPES},
    ("reductions", "prefix_sum"): {"threads": [32, 96, 128, 192, 256], "dim": [0, 1]},
    ("gemms", "matmul"): {
        "dtype": ["float16", "bfloat16", "float32"],
        "accum": ["float16", "bfloat16", "float32"],
        "block_K": [16, 32],
    },
}


def nvcc(source, arch, *flags):
    """The finished run of nvcc on CUDA source that TileLang made."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.cu").write_text(source)
        includes = [f"-I{ROOT / 'src'}", f"-I{ROOT / '3rdparty/cutlass/include'}"]
        command = ["nvcc", "-std=c++20", "-w", "-cubin", f"-arch={arch}", *flags, *includes, "kernel.cu"]
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)


def draw(rng):
    (file, function), choices = rng.choice(list(FAMILIES.items()))
    args = {name: rng.choice(values) for name, values in choices.items()}
    target = rng.choice(["sm_80", "sm_89", "sm_90a"])
    return {"file": f"kernels/reports/{file}.py", "function": function, "args": args, "target": target}


def disagreement(case, check=None):
    """Empty if they agree, or if the model says that TileLang refuses it: the other oracles judge that."""
    asked = {"settings": case["args"], "target": case["target"], "tilelang_version": version("tilelang")}
    report = KernelFile(ORACLE / case["file"]).explain(function=case["function"], advice=False, **asked).kernel
    if report.status != "ok":
        return ""
    with traced(case) as lower:
        run = nvcc(lower().kernel_source, case["target"])
    expected = "nvcc-refuses" in [finding.code for finding in report.findings]
    if expected == bool(run.returncode) and (check is None or check.matches(run.stderr)):
        return ""
    error = re.search(r"error.*", run.stderr)
    return f"{case}: the model says {report.verdict}; nvcc says {error[0] if error else 'nothing'}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=3)
    options = parser.parse_args()
    if not shutil.which("nvcc"):
        print("nvcc is skipped: it is not on PATH")
        return 0
    found = [disagreement(draw(random.Random(f"{options.seed}:{index}"))) for index in range(options.count)]
    with tempfile.TemporaryDirectory() as folder:
        for number, check in enumerate(compiler_checks()):
            if check.stage == "nvcc" and version("tilelang") in (check.releases or [version("tilelang")]):
                (path := Path(folder, f"check_{number}.py")).write_text(check.source)
                case = {"file": path, "function": "example", "args": {}, "target": check.target}
                found.append(disagreement(case, check))
    print(*filter(None, found), f"nvcc: {len(found)} tried, {sum(map(bool, found))} disagree", sep="\n")
    return 1 if any(found) else 0


if __name__ == "__main__":
    sys.exit(main())
