"""`python -m tests.benchmarks.pruning [COUNT ...]`: the time and memory that `tilemodel prune` takes for long lists.

No two configurations are alike, and each count runs in a new process that reads a CSV file and writes the survivors.
"""

import os
import subprocess
import sys
import tempfile
from itertools import count, islice, product
from pathlib import Path

GEMM = Path(__file__).parents[1] / "oracle" / "kernels" / "gemm.py"
SIDES = (64, 128, 256)


def rows():
    for m in count(256, 256):
        for tile in product(SIDES, SIDES, (32, 64), range(4), (128, 256)):
            yield ",".join(map(str, (m, *tile)))


def measure(configurations, folder):
    """CPU seconds and peak MiB."""
    source = folder / "configs.csv"
    source.write_text("\n".join(["M,block_m,block_n,block_k,stages,threads", *islice(rows(), configurations)]))
    command = [sys.executable, "-m", "tilemodel", "prune", GEMM, "--configs", source, "--device", "H100", "--json"]
    process = subprocess.Popen([*command, "--output", folder / "kept.csv"], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"prune failed on {configurations:,} configurations")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024  # Linux counts it in KiB


if __name__ == "__main__":
    print("configurations  CPU seconds  ms each  peak MiB")
    for configurations in [int(argument) for argument in sys.argv[1:]] or (1_000, 10_000, 100_000):
        with tempfile.TemporaryDirectory() as scratch:
            seconds, peak_mib = measure(configurations, Path(scratch))
        print(f"{configurations:14,}  {seconds:11.1f}  {1000 * seconds / configurations:7.2f}  {peak_mib:8.0f}")
