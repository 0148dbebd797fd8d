"""Our speed beside the real thing's, in one run. `make bench` runs this with a Python that has tilelang.

Both sides get the same inputs, in turns unless a benchmark says otherwise. Each input is new to both and is timed once,
so that no answer can come from a cache; one more input, untimed, goes first.
A ratio is of the two median times.
"""

import argparse
import json
import os
import platform
import random
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from datetime import date
from functools import cache, partial
from importlib.metadata import version
from itertools import product
from pathlib import Path

import nvMatmulHeuristics as heuristics

import tilemodel as tm
from tests.oracle.adapters.ascend import schedule
from tests.oracle.recorders import ascend, carver, kernel_files
from tilemodel.core.report import Table

ROOT = Path(__file__).parents[2]
ATTENTION = "kernels/attention.py"
LLAMA_SHAPES = [
    (m, *sides) for m in (1, 16, 1000, 4096) for sides in ((10240, 8192), (8192, 8192), (28672, 8192), (8192, 28672))
]
SIDES, STAGES, THREADS = (32, 64, 96, 128, 192, 256), (0, 1, 2, 3), (128, 256)
# The pools of the published sweeps in tilemodel/notebook/recorded/winners.json, for kernels of the same form.
GEMM_POOL = {"block_m": SIDES, "block_n": SIDES, "block_k": (16, 32, 48, 64), "rasterized": (True, False)}
ATTENTION_POOL = {"block_m": (32, 64, 128, 192, 256), "block_n": (16, 32, 48, 64, 96, 128, 192, 256)}
SAMPLED_ONE_IN = 80
COLD_LOWERING = """
import json, sys
from tests.oracle.recorders.kernel_files import traced
for case in sys.argv[1:]:
    with traced(json.loads(case)) as lower:
        lower()
"""


def seconds(call):
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def attention_case(settings):
    return {"file": ATTENTION, "function": "attention", "args": settings, "target": "sm_90a"}


def lowering_seconds(settings):
    """Tracing the kernel is left out of the compiler's time, though reading it is part of ours."""
    with kernel_files.traced(attention_case(settings)) as lower:
        return seconds(lower)


def attention_settings(heads):
    return [
        {"block_m": block_m, "block_n": block_n, "stages": stages, "head_dim": head_dim, "heads": heads}
        for block_m, block_n, stages, head_dim in product((64, 128), (32, 64), (1, 2, 3), (64, 128))
    ]


def another_configuration():
    """Each side goes down the whole list, as prune and an autotuner do."""
    explain = partial(tm.KernelFile(kernel_files.ORACLE / ATTENTION).explain, target="sm_90a")
    configurations = attention_settings(heads=8)
    ours = [seconds(partial(explain, settings=settings)) for settings in configurations]
    return zip(ours, map(lowering_seconds, configurations), strict=True)


def cold_process():
    run = partial(subprocess.run, cwd=ROOT, check=True, capture_output=True)
    for settings in attention_settings(heads=16):
        ours = [ROOT / ".venv/bin/tilemodel", "explain", kernel_files.ORACLE / ATTENTION, "--target", "sm_90a"]
        ours += [f"--set={name}={value}" for name, value in settings.items()]
        real = [sys.executable, "-c", COLD_LOWERING, json.dumps(attention_case(settings))]
        yield seconds(partial(run, ours)), seconds(partial(run, real))


def attempt_seconds(case):
    """An autotuner pays for a refusal too."""
    with kernel_files.traced(case) as lower:
        started = time.perf_counter()
        with suppress(Exception):
            lower()
        return time.perf_counter() - started


def pruning(top=None):
    """The mean time of a configuration of both pools, on new sizes each round. The compiler lowers a sample."""
    rng = random.Random(top)
    for scale in range(1, 5):
        size, ours, cases = 1024 * scale + 512 * bool(top), 0, []
        for file, function, pool, sizes in (
            ("kernels/rasterized_gemm.py", "gemm", GEMM_POOL, {"M": size}),
            (ATTENTION, "attention", ATTENTION_POOL, {"seq_len": size, "causal": True}),
        ):
            grid = pool | {"stages": STAGES, "threads": THREADS}
            ours += seconds(
                partial(tm.prune, kernel_files.ORACLE / file, grid=grid, settings=sizes, device="H200", top=top)
            )
            every = (sizes | dict(zip(grid, values, strict=True)) for values in product(*grid.values()))
            cases += [{"file": file, "function": function, "args": args, "target": "sm_90a"} for args in every]
        yield ours / len(cases), statistics.mean(map(attempt_seconds, rng.sample(cases, len(cases) // SAMPLED_ONE_IN)))


def processor_seconds(command, statuses=(0,)):
    before = os.times()
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if done.returncode not in statuses or "Traceback" in done.stderr:
        sys.exit(done.stderr)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def all_examples(checkout):
    """In processor time, since each side takes seconds and anything else on the machine would count."""
    cases = [json.dumps(attention_case(settings)) for settings in attention_settings(heads=32)]
    for first in range(0, 20, 5):
        ours = processor_seconds([ROOT / ".venv/bin/tilemodel", "check", checkout / "examples", "--json"], (0, 1, 3))
        yield ours, processor_seconds([sys.executable, "-c", COLD_LOWERING, *cases[first : first + 5]])


def carvers_top_ten():
    for m, n, k in [(512, 512, 512), (1024, 1024, 1024), (4096, 4096, 4096), *LLAMA_SHAPES[4:]]:
        yield seconds(partial(tm.carve, m=m, n=n, k=k, topk=10)), seconds(partial(carver.run_real_matmul, m, n, k))


def ascend_schedule():
    for kernel, m, n, stages in product(("gemm_l1", "gemm_l0"), (128, 256), (128, 256), (2, 3)):
        case = {"kernel": kernel, "stages": stages, "dtype": "bfloat16", "tile": [m, n, 128], "epilogue": "gm"}
        yield seconds(partial(schedule, case)), seconds(partial(ascend.lower, case))


@cache
def nvidias_heuristics():
    library = heuristics.NvMatmulHeuristicsInterface()
    gpu, layout = library.createHardwareDescriptor(), heuristics.NvMatmulHeuristicsMatmulLayout.NN_ROW_MAJOR
    library.setHardwarePredefinedGpu(gpu, heuristics.NvMatmulHeuristicsNvidiaGpu.H100_SXM)
    library.loadInternalDiscoverySet(layout, gpu)
    return library, gpu, layout


def advice(with_carver=False):
    def ours(m, n, k):
        answer = tm.advise(m=m, n=n, k=k, device="H100")
        return [each.bound for each in answer.configs], with_carver and answer.carver

    library, gpu, layout = nvidias_heuristics()
    for m, n, k in [(64, 64, 64), *LLAMA_SHAPES]:
        k *= 1 + with_carver
        yield seconds(partial(ours, m, n, k)), seconds(partial(library.get_with_mnk, m, n, k, layout, 8, gpu))


# The work, what it is set beside, the least ratio that is aimed at, and the pairs of times.
BENCHMARKS = [
    ("explain one more configuration of attention", "tilelang.lower for sm_90a", 200, another_configuration),
    ("tilemodel explain, as a new process", "a new process that imports tilelang and lowers", 20, cold_process),
    ("prune, for each configuration of two pools", "tilelang.lower for sm_90a", 500, pruning),
    ("prune --top, for each of the same", "the same", 250, partial(pruning, top=10)),
    ("carver's top ten for a matmul", "the real carver", 20, carvers_top_ten),
    ("an Ascend schedule", "lowering for Ascend", 200, ascend_schedule),
    ("advise for one shape", "the top eight of nvidia-matmul-heuristics", 0.2, advice),
    ("advise, with carver's pick as well", "the same", None, partial(advice, with_carver=True)),
]
CHECKING = ("tilemodel check on all of TileLang's examples", "importing tilelang and lowering five kernels", 1)


def measure(work, beside, target, pairs):
    _, *timed = pairs()
    ours_ms, real_ms = (1000 * statistics.median(side) for side in zip(*timed, strict=True))
    figures = {"ours_ms": round(ours_ms, 3), "real_ms": round(real_ms, 3), "ratio": round(real_ms / ours_ms, 2)}
    return {"work": work, "beside": beside, "inputs": len(timed), **figures, "target": target}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--save", action="store_true", help="write book/speed.json, which the book quotes")
    parser.add_argument("--checkout", type=Path, help="of tile-ai/tilelang; without it, `check` is not timed")
    options = parser.parse_args()
    rows = [measure(*benchmark) for benchmark in BENCHMARKS]
    if options.checkout:
        rows.append(measure(*CHECKING, partial(all_examples, options.checkout.resolve())))
    print(Table(list(rows[0]), [list(row.values()) for row in rows], "ratio: how many times faster we are").to_text())
    if options.save:
        machine = f"{os.cpu_count()} {platform.machine()} cores, Python {platform.python_version()}"
        summary = {"format": 1, "date": str(date.today()), "machine": machine, "tilelang": version("tilelang")}
        (ROOT / "book" / "speed.json").write_text(json.dumps({**summary, "rows": rows}, indent=2) + "\n")
    return any(row["target"] and row["ratio"] < row["target"] for row in rows)


if __name__ == "__main__":
    missed = main()
    sys.stdout.flush()
    os._exit(missed)  # NVIDIA's library crashes when it is unloaded
