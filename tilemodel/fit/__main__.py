"""Fit the speed model's constants to a file of timings, and score them on shapes left out of the fit."""

import argparse
import json
import sys
from collections.abc import Sequence

from tilemodel.core.errors import InputError
from tilemodel.core.files import check_output, write_atomically
from tilemodel.core.report import EXIT_FINE, Table
from tilemodel.core.sizes import parse_size
from tilemodel.core.streams import exit_status, write_out
from tilemodel.models.speed.calibration import Calibration, machine_for

_COMPILERS = {"tilelang": "TileLang", "triton": "Triton"}


def _parser() -> argparse.ArgumentParser:
    example = 'example: python -m tilemodel.fit times.csv --device "RTX 4090" --output rtx4090.json'
    parser = argparse.ArgumentParser(prog="python -m tilemodel.fit", description=__doc__, epilog=example)
    parser.add_argument("timings", help="rows of M, N, K, block_M, block_N, block_K, num_stages, threads and time_us")
    parser.add_argument("--device", required=True, help="the GPU that was timed: a name or a .json file")
    parser.add_argument("--compiler", choices=_COMPILERS, default="tilelang", help="of the timed kernels")
    parser.add_argument("--output", metavar="FILE", help="write the constants here, for `advise --calibration`")
    parser.add_argument("--source", default="", help="where the timings come from, to be shown with all advice")
    parser.add_argument("--folds", default=5, help="parts into which the shapes are split (default: 5)")
    parser.add_argument("--score-only", action="store_true", help="fit nothing: score the present constants")
    parser.add_argument("--calibration", metavar="FILE", help="the present constants (default: those shipped)")
    return parser


def _run(args: argparse.Namespace) -> int:
    try:
        from tilemodel.fit.optimise import fit_constants, held_out_us, predicted_us
        from tilemodel.fit.timings import read_timings
    except ModuleNotFoundError as error:
        raise InputError(f"fitting needs scipy, and {error.name} is missing; run `pip install scipy`") from None
    if args.output and args.score_only:
        raise InputError("--score-only fits nothing, so it has no --output")
    if args.output:
        check_output(args.output, [args.timings, args.device, args.calibration])
    machine, folds = machine_for(args.device, args.calibration), parse_size(args.folds, "--folds", minimum=2)
    timings = read_timings(args.timings)
    work = timings.work(machine.peaks, triton=args.compiler == "triton")
    estimates = {"present constants": predicted_us(work, machine.constants)}
    if not args.score_only:
        if (shapes := len({problem[:3] for problem in timings.problems})) < folds:
            raise InputError(f"{folds} folds need as many shapes, and {args.timings} has {shapes}")
        constants = fit_constants(timings, work)
        estimates["fitted, on the same shapes"] = predicted_us(work, constants)
        estimates["fitted, on shapes left out"] = held_out_us(timings, work, folds)
        write_out([Table(("constant", "value"), list(constants._asdict().items())).to_text(), "\n\n"])
        if args.output:
            side = max(max(config[:3]) for config in timings.configs)
            source = f"{_COMPILERS[args.compiler]} timings with no tile side above {side}"
            source += f" ({args.source})" * bool(args.source)
            bandwidth = round(machine.peaks.dram_bytes_per_ns / machine.peaks.sms, 3)
            stored = Calibration(machine.gpu.name, constants, bandwidth, side, source).to_dict()
            write_atomically(args.output, f"{json.dumps(stored, indent=2)}\n".encode())
    rows = [(name, *(f"{each:.3f}" for each in timings.regret(costs).values())) for name, costs in estimates.items()]
    title = f"Regret over {len(timings.starts):,} problems on the {machine.gpu.name}"
    write_out([Table(("ranked by", "first pick", "best of five"), rows, title).to_text(), "\n"])
    return EXIT_FINE


def main(argv: Sequence[str] | None = None) -> int:
    return exit_status("tilemodel.fit", lambda: _run(_parser().parse_args(argv)))


if __name__ == "__main__":
    sys.exit(main())
