import argparse

from tilemodel.core.errors import InputError
from tilemodel.core.report import Record
from tilemodel.hardware.versions import DEFAULT_VERSION, VERSION_CHOICES
from tilemodel.tuning.advice import advise
from tilemodel.tuning.shapes import advise_shapes

EXAMPLE = """
tilemodel advise --m 4096 --n 28672 --k 8192 --dtype bf16 --device H100
tilemodel advise --shapes layers.csv --trans-b --device "RTX 4090" --top 3
"""
_KEYWORDS = ("dtype", "trans_a", "trans_b", "device", "top", "calibration", "tilelang_version")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--m", help="rows of C")
    parser.add_argument("--n", help="columns of C")
    parser.add_argument("--k", help="the length of each sum")
    parser.add_argument("--shapes", metavar="FILE", help="instead, a CSV, TSV, xlsx or JSON file with m, n and k")
    parser.add_argument("--dtype", default="float16", help="of A and B (default: float16)")
    parser.add_argument("--trans-a", action="store_true", help="A is stored (K, M)")
    parser.add_argument("--trans-b", action="store_true", help="B is stored (N, K), as a linear layer's weights are")
    parser.add_argument("--device", default="H100", help="a name or a .json file (default: H100)")
    parser.add_argument("--top", default=5, help="how many configurations to list (default: 5)")
    parser.add_argument("--calibration", metavar="FILE", help="constants from `python -m tilemodel.fit`")
    parser.add_argument("--tilelang-version", default=DEFAULT_VERSION.name, help=VERSION_CHOICES)


def run(args: argparse.Namespace) -> Record:
    keywords = {name: getattr(args, name) for name in _KEYWORDS}
    sizes = {side: size for side in "mnk" if (size := getattr(args, side)) is not None}
    if len(sizes) != (3 if args.shapes is None else 0):
        raise InputError("give either --m, --n and --k, or --shapes FILE")
    return advise(**sizes, **keywords) if sizes else advise_shapes(args.shapes, **keywords)
