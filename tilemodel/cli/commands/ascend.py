import argparse
from dataclasses import dataclass
from typing import Any

from tilemodel.api.ascend.arguments import DEFAULT_DEVICE
from tilemodel.api.ascend.envelope import AscendEnvelope, AscendSurvey, estimate_ascend_envelope, survey_ascend
from tilemodel.api.ascend.families import OPERATIONS, schedule_ascend_gemm, schedule_ascend_vector
from tilemodel.api.ascend.schedule import AscendSchedule
from tilemodel.core.errors import InputError
from tilemodel.core.report import EXIT_FINE, Record, Report
from tilemodel.hardware.versions import DEFAULT_VERSION, VERSION_CHOICES, get_version

EXAMPLE = """
tilemodel ascend --dtype hf32 --sweep
tilemodel ascend --dtype bf16 --tile 256 224 128 --num-stages 2 --epilogue relu
tilemodel ascend --vector 64 48 --op exp --strided
"""
# The flags that describe one kind of kernel, by the flag that gives that kernel's tile.
_FLAGS_OF = {"tile": ("operands", "epilogue", "persistent"), "vector": ("op", "strided")}


@dataclass(frozen=True)
class AscendAnswer(Record):
    """Whichever parts the flags asked for."""

    survey: AscendSurvey | None
    envelope: AscendEnvelope | None
    schedule: AscendSchedule | None

    @property
    def exit_status(self) -> int:
        return self.schedule.exit_status if self.schedule else EXIT_FINE

    def report(self) -> Report:
        first, *rest = (part.report() for part in (self.schedule, self.envelope, self.survey) if part)
        return Report(first.title, [*first.blocks, *rest])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--dtype", help="of the operands (default: bfloat16; float32 with --vector)")
    tiles = parser.add_mutually_exclusive_group()
    tiles.add_argument("--tile", nargs="+", metavar="SIDE", help="a GEMM's tile, as M N K: its schedule and envelope")
    tiles.add_argument("--vector", nargs="+", metavar="SIDE", help="an element-wise loop's tile, as ROWS COLUMNS")
    add("--sweep", action="store_true", help="add the envelope of 32 tiles")
    add("--num-stages", help="of the pipelined loop (default: 2)")
    add("--operands", help="where T.gemm finds them: L1 (the default), or L0 if the kernel copies them there")
    add("--epilogue", help="the result goes out directly (gm, the default), through the UB (ub), or through relu")
    add("--persistent", action="store_true", default=None, help="an outer loop works through several output tiles")
    add("--op", help=f"of the element-wise loop: {', '.join(OPERATIONS)} (default: add)")
    add("--strided", action="store_true", default=None, help="its tiles are narrower than their matrix")
    add("--device", default=DEFAULT_DEVICE, help=f"a name or a .json file (default: {DEFAULT_DEVICE})")
    add("--tilelang-version", default=DEFAULT_VERSION.name, help=VERSION_CHOICES)


def _given(args: argparse.Namespace, *flags: str) -> dict[str, Any]:
    return {flag: value for flag in flags if (value := getattr(args, flag)) is not None}


def _schedule(args: argparse.Namespace) -> AscendSchedule | None:
    for kind, flags in _FLAGS_OF.items():
        if not getattr(args, kind) and (stray := _given(args, *flags)):
            raise InputError(f"--{next(iter(stray))} needs --{kind}")
    version = get_version(args.tilelang_version).name
    if not args.tile and not args.vector:
        if args.num_stages is not None:
            raise InputError("--num-stages needs --tile or --vector")
        return None
    options = _given(args, "dtype", "device", "num_stages", *_FLAGS_OF["tile"], *_FLAGS_OF["vector"])
    schedule = schedule_ascend_gemm if args.tile else schedule_ascend_vector
    return schedule(tile=" ".join(args.tile or args.vector), tilelang_version=version, **options)


def run(args: argparse.Namespace) -> AscendAnswer:
    schedule, options = _schedule(args), _given(args, "dtype", "device")
    return AscendAnswer(
        survey=survey_ascend(sweep=args.sweep, **options) if args.sweep or not schedule else None,
        envelope=estimate_ascend_envelope(tile=" ".join(args.tile), **options) if args.tile else None,
        schedule=schedule,
    )
