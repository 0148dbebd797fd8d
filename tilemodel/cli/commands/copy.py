import argparse

from tilemodel.api.copy.kernel import PASS_CONFIGS
from tilemodel.api.copy.lowering import lower_copy
from tilemodel.api.copy.scenarios import run_copy_scenarios
from tilemodel.cli.commands.keywords import add_keywords, given_keywords
from tilemodel.core.errors import InputError
from tilemodel.core.report import Record
from tilemodel.hardware.versions import VERSION_CHOICES

EXAMPLE = """
tilemodel copy --tile 128x64 --tensor 4096x4096 --num-stages 3 --gemm --device H100
tilemodel copy --tile 128x64 --tensor 4096x4095 --num-stages 3 --target sm_80
tilemodel copy --tile 128x128 --src fragment --dst shared --dtype float32 --dst-dtype bf16 --gemm
"""

# Each is the keyword of the same name in lower_copy, which holds the defaults.
_VALUES = {
    "tile": "the shape that is copied, such as 128x64",
    "src": "global (the default), shared, fragment, local or tmem",
    "dst": "shared (the default), global, fragment, local or tmem",
    "dtype": "of the source (default: float16)",
    "dst_dtype": "of the destination, if the copy converts",
    "tensor": "the shape of the global tensor (default: a large one, with aligned rows)",
    "strides": "of the tensor, in elements, such as 1040,1 (default: packed)",
    "col_offset": "the tensor's first column that is copied (default: 0)",
    "num_stages": "of the T.Pipelined loop around the copy (default: there is no loop)",
    "threads": "as given to T.Kernel (default: 128)",
    "target": "such as sm_80 or sm_100a (default: sm_90a)",
    "device": "a name or a .json file, instead of --target",
    "op": "copy (the default), tma_copy or async_copy",
    "prefer_instruction": "tma, cp_async or sync",
    "cluster_mask": "the blocks that a multicast load reaches, such as 0b11",
    "coalesced_width": "the most elements that a thread moves at once",
    "tilelang_version": VERSION_CHOICES,
}
_SWITCHES = {
    "gemm": "the tile is operand A of a T.gemm; out of a fragment or tmem, its accumulator",
    "filled": "T.fill writes the source tile first, with a value other than zero",
    "cleared": "T.clear writes the source tile first",
    "dynamic_width": "the tensor's last size is known only at run time",
    "disable_tma": "the call has disable_tma=True",
    "force_cp_async": "the call has the annotation force_cp_async",
    "disable_tma_lower": "the pass config tl.disable_tma_lower",
    "disable_warp_specialized": "the pass config tl.disable_warp_specialized",
    "pipeline_managed": "the software pipeliner has already marked the copy as its own",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_keywords(parser, _VALUES, _SWITCHES, PASS_CONFIGS)
    parser.add_argument("--no-async-copy", action="store_true", help="the pass config tl.enable_async_copy=False")
    parser.add_argument("--no-layout-map", action="store_true", help="select as passes before layout inference do")
    parser.add_argument("--self-test", action="store_true", help="instead, check fourteen worked examples of selection")


def run(args: argparse.Namespace) -> Record:
    if args.self_test:
        return run_copy_scenarios()
    if args.tile is None:
        raise InputError("the copy needs --tile, as in --tile 128x64")
    given = given_keywords(args, _VALUES, _SWITCHES)
    return lower_copy(**given, enable_async_copy=not args.no_async_copy, has_layout_map=not args.no_layout_map)
