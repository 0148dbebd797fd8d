"""Record the summary from which "Choosing a tile" runs: `python -m book.tools.regret A100=FILE H100=FILE`.

The files are the Triton timings that METHOD credits. They state no licence, so only these summary figures are kept.
"""

import argparse
import json
from typing import Any

import numpy as np

from tilemodel.api.carver.carve import score_tile
from tilemodel.core.sizes import ceil_div
from tilemodel.fit.optimise import held_out_us, predicted_us
from tilemodel.fit.timings import Floats, Timings, read_timings
from tilemodel.hardware import Gpu
from tilemodel.models.speed.calibration import machine_for
from tilemodel.models.speed.rules import Constants
from tilemodel.models.speed.work import Work
from tilemodel.notebook.records import RECORDED
from tilemodel.tuning.work import Config, Matmul

FOLDS = 2
FIXED = Config(128, 128, 64, 3, 128)
PERCENTILES = (50, 75, 90, 95, 99)
METHOD = {
    "timings": "PyTorch Inductor's Triton matmul template, from github.com/AlnisM/autoheuristic-datasets at 3ed2bc47",
    "reduction": "16-bit problems, finite times, the median of repeats, 60% of the shapes; SXM parts are assumed",
    "regret": "the picked configuration's time over the best one's, as a geometric mean over problems",
    "ties": "the rules that ignore block_K, num_stages or threads break ties towards 64, 3 and 128",
    "held_out": f"{FOLDS} folds by (M, N, K); the model's form was chosen with all the shapes in view",
    "made_by": "python -m book.tools.regret",
}


def _distance(config: Config, fields: slice) -> float:
    return float(np.abs(np.log2(np.divide(config[fields], FIXED[fields]))).sum())


def _ranks(keys: list[tuple[float, float]]) -> Floats:
    rank_of = {key: float(rank) for rank, key in enumerate(sorted(set(keys)))}
    return np.array([rank_of[key] for key in keys])


def _traffic_rules(problem: Matmul, config: Config, gpu: Gpu) -> tuple[float, float, float]:
    """The textbook's priority, carver's, and the bytes that pass through the busiest SM."""
    sizes = {"block": config[:2], **problem._asdict(), "device": gpu}
    textbook = score_tile(**sizes, rstep=config.block_K, policy="textbook")
    carver = score_tile(**sizes)
    blocks = ceil_div(problem.m, config.block_M) * ceil_div(problem.n, config.block_N)
    return textbook.priority or np.inf, carver.priority or np.inf, carver.traffic_bytes * ceil_div(blocks, gpu.sms)


def _rule_costs(timings: Timings, gpu: Gpu) -> dict[str, Floats]:
    ties = [_distance(config, slice(2, None)) for config in timings.configs]
    fixed = [_distance(config, slice(2)) for config in timings.configs]
    rows = zip(timings.problems, timings.configs, strict=True)
    textbook, carver, busiest_sm = zip(*(_traffic_rules(*row, gpu) for row in rows), strict=True)
    rules = {"fixed": fixed, "textbook": textbook, "carver": carver, "busiest_sm": busiest_sm}
    return {name: _ranks(list(zip(costs, ties, strict=True))) for name, costs in rules.items()}


def _without_each_term(work: Work, constants: Constants) -> dict[str, Floats]:
    """The estimates with one cost removed, and nothing fitted again."""
    changes: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
        "tensor cores": ({"tensor_ns": 0}, {}),
        "L2": ({}, {"l2_bytes_per_ns": np.inf}),
        "shared memory": ({"shared_bytes": 0}, {}),
        "latency": ({}, {"load_latency_ns": 0}),
        "narrow loads and spills": ({"narrow_loads": 0}, {"spill_ns": 0}),
        "prologue and epilogue": ({"stored_bytes": 0}, {"prologue_ns": 0, "epilogue_ns": 0}),
    }
    estimates = {}
    for name, (counts, values) in changes.items():
        steps = [step._replace(demand=step.demand._replace(**counts)) for step in work.steps]
        estimates[name] = predicted_us(work._replace(steps=steps), constants._replace(**values))
    return estimates


def summarise(device: str, other: str, path: str) -> dict[str, Any]:
    machine, timings = machine_for(device), read_timings(path)
    borrowed = machine_for(device, machine_for(other).calibration)
    work = timings.work(machine.peaks, triton=True)
    costs = _rule_costs(timings, machine.gpu) | {
        "held_out": held_out_us(timings, work, FOLDS),
        "shipped": predicted_us(work, machine.constants),
        "other_gpu": predicted_us(work, borrowed.constants),
    }
    errors = np.exp(np.abs(np.log(costs["held_out"] / timings.times_us))) - 1
    return {
        "problems": len(timings.starts),
        "rows": len(timings.configs),
        "regret": {name: timings.regret(each) for name, each in costs.items()},
        "first_pick_percentiles": {
            name: dict(zip(PERCENTILES, np.percentile(timings.regrets(each, 1), PERCENTILES).round(3), strict=True))
            for name, each in costs.items()
        },
        "without": {name: timings.regret(each) for name, each in _without_each_term(work, machine.constants).items()},
        "median_time_error": round(float(np.median(errors)), 3),
        "constants": machine.constants._asdict(),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m book.tools.regret", description=__doc__)
    parser.add_argument("files", nargs=2, metavar="GPU=FILE")
    (first, _, first_path), (second, _, second_path) = (each.partition("=") for each in parser.parse_args().files)
    gpus = {first: summarise(first, second, first_path), second: summarise(second, first, second_path)}
    summary = {"format": 1, "method": METHOD, "gpus": gpus}
    (RECORDED / "regret.json").write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
