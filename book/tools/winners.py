"""Rank the winners of measured sweeps: `python -m book.tools.winners CHECKOUT`.

CHECKOUT is tile-ai/tilelang at the commit that the sweeps name. Its kernels are read there, and none is kept here.
"""

import argparse
import json
import math
from pathlib import Path
from typing import Any

from tilemodel.notebook.records import RECORDED
from tilemodel.tuning.pruning import prune

WINNERS = RECORDED / "winners.json"


def ranked(sweep: dict[str, Any], checkout: Path) -> dict[str, Any]:
    """Ties count against the winner, and one that is not ranked comes last."""
    kernel, size = sweep["kernel"], math.prod(map(len, sweep["pool"].values()))
    pruning = prune(
        checkout / kernel["file"],
        grid=sweep["pool"],
        function=kernel["function"],
        settings=kernel["args"],
        device=sweep["device"],
        tilelang_version=sweep["tilelang_version"],
        top=size,
    )
    time_us = next((each.time_us for each in pruning.top if each.config == sweep["winner"]), None)
    rank = sum(each.time_us <= time_us for each in pruning.top) if time_us else size
    return sweep | {"kept": len(pruning.top), "rank": rank, "estimate_us": time_us and round(time_us, 1)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m book.tools.winners", description=__doc__)
    parser.add_argument("checkout", type=Path)
    checkout, stored = parser.parse_args().checkout, json.loads(WINNERS.read_text(encoding="utf-8"))
    stored["sweeps"] = [ranked(sweep, checkout) for sweep in stored["sweeps"]]
    WINNERS.write_text(json.dumps(stored).replace('{"case"', '\n{"case"') + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
