import argparse
import gc
import json
from collections.abc import Iterator

from tilemodel.api.check.checking import check
from tilemodel.api.check.outputs import github_lines, sarif_log
from tilemodel.api.check.results import ProjectCheck
from tilemodel.cli.printing import report_lines
from tilemodel.cli.progress import progress_bar
from tilemodel.core.errors import InputError
from tilemodel.core.report import Report, printable
from tilemodel.frontend.settings import parse_settings
from tilemodel.hardware.versions import VERSION_CHOICES

# At Python's 700, a third of the time goes on walking syntax trees. This many objects take some 350 MB.
_OBJECTS_BETWEEN_COLLECTIONS = 3_000_000
EXAMPLE = """
tilemodel check
tilemodel check my_kernel.py attention.py --device H100 --device "RTX 4090"
tilemodel check . --target sm_89 --set heads=16 --ignore guessed
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="*", metavar="PATH", help="files, folders and notebooks (default: this folder)")
    parser.add_argument("--device", action="append", help="a name or a .json file; may be repeated")
    parser.add_argument("--target", action="append", help="such as sm_89; may be repeated (default: sm_90a)")
    parser.add_argument(
        "--set", metavar="KEY=VALUE", action="append", default=[], help="for every kernel that has such an argument"
    )
    parser.add_argument("--ignore", metavar="CODES", action="append", default=[], help="finding codes, with commas")
    parser.add_argument("--allow-unknown", action="store_true", help="exit with 0, not 3, if some kernel is unknown")
    parser.add_argument("--tilelang-version", help=VERSION_CHOICES)
    parser.add_argument(
        "--format", "--output-format", choices=("text", "json", "github", "sarif"), help="(default: text)"
    )


def run(args: argparse.Namespace) -> ProjectCheck:
    if args.json and args.format not in (None, "json"):
        raise InputError(f"give --json or --format {args.format}, not both")
    args.json = args.json or args.format == "json"
    asked = {name: getattr(args, name) for name in ("target", "device", "tilelang_version", "ignore", "allow_unknown")}
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)  # until `main` puts it back
    with progress_bar("Checking") as progress:
        return check(args.paths or ".", settings=parse_settings(args.set), progress=progress, **asked)


def lines(result: ProjectCheck, args: argparse.Namespace, notes: list[str]) -> Iterator[str]:
    """A finding stays on one line, as editors and grep expect."""
    if args.format == "sarif":
        yield json.dumps(sarif_log(result), indent=2) + "\n"
        return
    messages = list(github_lines(result) if args.format == "github" else map(printable, result.messages()))
    yield from (f"{message}\n" for message in messages)
    yield "\n" * bool(messages)
    yield from report_lines(Report(result.headline, result.closing()), notes)
