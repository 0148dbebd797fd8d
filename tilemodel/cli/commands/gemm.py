import argparse

from tilemodel.api.gemm.lowering import SPELLINGS, lower_gemm
from tilemodel.api.gemm.surveys import list_tcgen05_atoms, run_gemm_scenarios
from tilemodel.cli.commands.keywords import add_keywords, given_keywords
from tilemodel.core.errors import InputError
from tilemodel.core.options import flag
from tilemodel.core.report import Record
from tilemodel.hardware.versions import VERSION_CHOICES

EXAMPLE = """
tilemodel gemm --m 128 --n 128 --k 64 --dtype bf16 --device H100
tilemodel gemm --m 128 --n 128 --k 64 --target sm_100a --c-scope tmem --threads 384
tilemodel gemm --m 64 --n 32 --k 64 --atoms
"""

# Each is the keyword of the same name in lower_gemm, which holds the defaults.
_VALUES = {
    "m": "rows of C in one block's tile (block_M)",
    "n": "columns of C in the tile (block_N)",
    "k": "depth of the tile (block_K)",
    "dtype": "of A and B (default: float16)",
    "b_dtype": "of B, if it differs from A's",
    "accum_dtype": "of C (default: float32; int32 for integers, float64 for float64)",
    "target": "such as sm_80 or sm_100a (default: sm_90a)",
    "device": "a name or a .json file, instead of --target",
    "threads": "that run the GEMM (default: 128)",
    "policy": "Square (the default), FullRow or FullCol",
    "a_scope": "shared (the default), fragment or tmem",
    "b_scope": "shared (the default) or fragment",
    "c_scope": "fragment (the default), tmem or shared",
    "explicit": "wgmma for T.wgmma_gemm, or tcgen05 for T.tcgen05_gemm",
    "mbar": "the barrier that tcgen05 signals; any value undoes --no-mbar",
    "tilelang_version": VERSION_CHOICES,
}
_SWITCHES = {
    "trans_a": "A is stored (K, M)",
    "trans_b": "B is stored (N, K)",
    "use_2cta": "a pair of blocks shares each tcgen05 instruction",
    "block_scaled": "T.gemm_blockscaled",
    "disable_wgmma": "the pass config tl.disable_wgmma",
}
_ATOM_KEYWORDS = ("m", "n", "k", "dtype", "accum_dtype")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_keywords(parser, _VALUES, _SWITCHES, SPELLINGS)
    parser.add_argument("--no-mbar", action="store_true", help="the call has no mbar= for tcgen05 to signal")
    parser.add_argument("--atoms", action="store_true", help="instead, list the tcgen05 atoms that divide the tile")
    parser.add_argument("--disable-2cta", action="store_true", help="with --atoms: leave out the two-block form")
    parser.add_argument("--disable-ws", action="store_true", help="with --atoms: leave out the weight-stationary form")
    parser.add_argument("--self-test", action="store_true", help="instead, check sixteen worked examples of selection")


def run(args: argparse.Namespace) -> Record:
    if args.self_test:
        return run_gemm_scenarios()
    given = given_keywords(args, _VALUES, _SWITCHES)
    if missing := [flag(side) for side in "mnk" if side not in given]:
        raise InputError(f"the tile needs {' and '.join(missing)}, as in --m 128 --n 128 --k 64")
    if args.atoms:
        if stray := [name for name, value in given.items() if value and name not in _ATOM_KEYWORDS]:
            raise InputError(f"--atoms depends only on the tile and its dtypes, so it takes no {flag(stray[0])}")
        tile = {keyword: given[keyword] for keyword in _ATOM_KEYWORDS if keyword in given}
        return list_tcgen05_atoms(**tile, disable_2cta=args.disable_2cta, disable_ws=args.disable_ws)
    if args.disable_2cta or args.disable_ws:
        raise InputError("--disable-2cta and --disable-ws go with --atoms")
    return lower_gemm(**given, has_mbar=not args.no_mbar)
