import argparse

from tilemodel.api.carver.arguments import SIZE_ARGUMENTS
from tilemodel.api.carver.carve import carve, score_tile
from tilemodel.api.carver.ranking import CarverRanking, TileScore
from tilemodel.core.errors import InputError, choose
from tilemodel.hardware.versions import DEFAULT_VERSION, VERSION_CHOICES, get_version

EXAMPLE = """
tilemodel carver --m 4096 --n 11008 --k 4096 --device "RTX 4090"
tilemodel carver --policy textbook --self-test
tilemodel carver --op reduction --shape 4096x1024 --structure SR --dtype fp32
tilemodel carver --block 128x128 --smem-cap 227KiB
"""
_DEFAULT_SIZE = 4096
_SHARED_FLAGS = (
    *("op", "m", "n", "k", "shape", "structure", "dtype", "accum_dtype", "out_dtype", "trans_a", "trans_b"),
    *("device", "smem_cap", "cores", "policy"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--op", default="matmul", help="matmul (the default), gemv, elementwise or reduction")
    add("--m", help=f"rows of a matmul's output (default: {_DEFAULT_SIZE})")
    add("--n", help=f"columns of a matmul's or gemv's output (default: {_DEFAULT_SIZE})")
    add("--k", help=f"length of a matmul's or gemv's sum (default: {_DEFAULT_SIZE})")
    add("--shape", help="the input of an elementwise operator or a reduction, such as 4096x1024")
    add("--structure", help="a reduction's axes, S for kept and R for summed (default: only the last is R)")
    add("--dtype", default="float16", help="of the inputs (default: float16)")
    add("--accum-dtype", help="default: float32, or int32 for integers")
    add("--out-dtype", help="default: the inputs' dtype; float16 for narrower floats, the accumulator's for integers")
    add("--trans-a", action="store_true", help="A is stored K by M")
    add("--trans-b", action=argparse.BooleanOptionalAction, default=True, help="B is stored N by K, as by default")
    add("--device", default="H100", help="a name or a .json file (default: H100)")
    add("--smem-cap", help="shared memory per block (default: 48KiB, and 227KiB under the policy textbook)")
    add("--cores", help="the number of SMs, in place of the device's")
    add("--policy", default="auto", help="auto (as carver picks), default (no tensor cores) or textbook")
    add("--topk", help="how many hints (default: 10, and 12 under the policy textbook)")
    add("--self-test", action="store_true", help="check the traffic against the closed form; exit 1 if they differ")
    add("--block", help="score this one output tile, such as 128x128, instead of searching")
    add("--rstep", help="with --block: the step along the summed axes (default: carver's own)")
    add("--tilelang-version", default=DEFAULT_VERSION.name, help=f"whose T.gemm judges the hints: {VERSION_CHOICES}")


def run(args: argparse.Namespace) -> CarverRanking | TileScore:
    shared = {name: getattr(args, name) for name in _SHARED_FLAGS}
    for axis in SIZE_ARGUMENTS[choose("op", args.op, SIZE_ARGUMENTS)]:
        if axis in ("m", "n", "k") and shared[axis] is None:
            shared[axis] = _DEFAULT_SIZE
    if args.block is not None:
        if args.self_test or args.topk is not None:
            raise InputError("--block scores one tile, so it takes no --topk or --self-test; drop one or the other")
        get_version(args.tilelang_version)  # every release scores a tile alike, but a wrong name is still wrong
        return score_tile(block=args.block, rstep=args.rstep, **shared)
    if args.rstep is not None:
        raise InputError("--rstep needs --block, such as --block 128x128")
    return carve(topk=args.topk, self_test=args.self_test, tilelang_version=args.tilelang_version, **shared)
