"""Draw fresh inputs, ask the installed TileLang, and print each one where a model disagrees with it.

Run it with a Python that has tilelang; `make oracle` sets one up.
"""

import argparse
import json
import random
import sys
import time
from importlib import import_module
from importlib.metadata import version

from tests.oracle import corpus

# Each kind's share of the draws: about the same time for each, and more for the larger models.
SHARES = {
    "gemm": 0.13,
    "copy": 0.1,
    "vector_width": 0.03,
    "carver": 0.05,
    "carver_tiles": 0.22,
    "ascend": 0.07,
    "ascend_kernels": 0.05,
    "smem": 0.04,
    "arena": 0.02,
    "pipelines": 0.06,
    "varied_kernels": 0.09,
    "layouts": 0.03,
    "accesses": 0.04,
    "tracing": 0.04,
    "idioms": 0.03,
    "composed": 0.04,
    "slips": 0.04,
    "corners": 0.02,
    "occupancy": 0.11,
}


def fresh_cases(kind, recorder, seed, count, with_fixed):
    """Inputs that no corpus holds. Draw i of a seed has its own generator, so a larger count only adds inputs."""
    installed = version("tilelang")
    marker = {} if installed == corpus.DEFAULT_VERSION else {"tilelang": installed}
    seen = {json.dumps(row["input"], sort_keys=True) for row in corpus.rows(kind)}
    fixed = getattr(recorder, "FIXED", ()) if with_fixed else ()
    for drawn in (*fixed, *(recorder.sample(random.Random(f"{seed}:{index}")) for index in range(count))):
        key = json.dumps(drawn | marker, sort_keys=True)
        if key not in seen:
            seen.add(key)
            yield json.loads(json.dumps(drawn | marker))


def compare(kind, count, options):
    recorder = import_module(f"tests.oracle.recorders.{kind}")
    if missing := getattr(recorder, "MISSING", None):
        print(f"{kind} is skipped: {missing}", flush=True)
        return corpus.tally([])
    verdicts, started = [], time.monotonic()
    for case in fresh_cases(kind, recorder, options.seed, count, with_fixed=options.add):
        row = {"input": case, "observed": json.loads(json.dumps(recorder.observe(case)))}
        verdict, differences = corpus.judge(kind, row)
        if options.add:
            corpus.append(kind, row | {"unanswered": True} if verdict == "unknown" else row)
        verdicts.append(verdict)
        if differences:
            print(f"{verdict}: {corpus.describe(row, differences)}", flush=True)
    counts = corpus.tally(verdicts)
    print(f"{kind} on {version('tilelang')}: {counts} in {time.monotonic() - started:.0f} s", flush=True)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"any of {', '.join(SHARES)} (default: all)")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=20, help="draws in all, shared among the kinds")
    parser.add_argument("--add", action="store_true", help="append the new rows to the corpora")
    options = parser.parse_args()
    shares = {kind: SHARES.get(kind, 0.1) for kind in options.kinds or SHARES}
    print(f"seed {options.seed}", flush=True)
    counts = {kind: round(options.count * share / sum(shares.values())) for kind, share in shares.items()}
    return 1 if sum(compare(kind, count, options)["wrong"] for kind, count in counts.items()) else 0


if __name__ == "__main__":
    sys.exit(main())
