import argparse
from typing import Any

from tilemodel.api.explanation import KernelFile
from tilemodel.cli.commands.kernel_options import add_kernel_options
from tilemodel.cli.progress import progress_bar
from tilemodel.core.errors import InputError
from tilemodel.core.options import split_assignment
from tilemodel.core.report import Record
from tilemodel.frontend.settings import parse_settings, parse_value
from tilemodel.tuning.pruning import prune

EXAMPLE = """
tilemodel prune kernel.py --configs configs.csv --device "RTX 4090" --output kept.csv
tilemodel prune gemm.py --grid block_M=64,128,256 block_N=64,128,256 num_stages=2,3 --device H100 --top 3
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_kernel_options(parser)
    parser.add_argument("--configs", metavar="FILE", help="JSON, JSON Lines, CSV, TSV, xlsx, or a vLLM or SGLang file")
    parser.add_argument(
        "--grid", metavar="KEY=A,B", action="extend", nargs="+", help="instead of --configs: every combination"
    )
    parser.add_argument("--device", help="a name or a .json file (default: the one in a vLLM file's name)")
    parser.add_argument("--keep-spills", action="store_true", help="keep what spills registers heavily")
    parser.add_argument("--top", metavar="N", help="also rank the fastest N by the speed model")
    parser.add_argument("--output", metavar="FILE", help="write the survivors, in the input's format")


def _grid(assignments: list[str]) -> dict[str, list[Any]]:
    grid: dict[str, list[Any]] = {}
    for text in assignments:
        name, values = split_assignment(text, "--grid", "block_M=64,128")
        if name in grid:
            raise InputError(f"--grid names {name} twice; give all its values at once, as in {name}=64,128")
        grid[name] = [parse_value(value.strip()) for value in values.strip().strip("[]").removesuffix(",").split(",")]
    return grid


def run(args: argparse.Namespace) -> Record:
    with progress_bar("configurations") as progress:
        return prune(
            KernelFile(args.file),
            args.configs,
            grid=args.grid and _grid(args.grid),
            function=args.function,
            settings=parse_settings(args.set),
            target=args.target,
            device=args.device,
            keep_spills=args.keep_spills,
            top=args.top,
            output=args.output,
            tilelang_version=args.tilelang_version,
            progress=progress,
        )
