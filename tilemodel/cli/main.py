"""The `tilemodel` command: pick a subcommand, run it, print its result and return its exit status."""

import argparse
import gc
import json
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from itertools import chain
from typing import Any, NoReturn

from tilemodel import __version__
from tilemodel.core.errors import InputError, nearest, quoted, unknown_name
from tilemodel.core.options import as_flags
from tilemodel.core.report import Record
from tilemodel.core.streams import exit_status, write_out
from tilemodel.core.values import listed
from tilemodel.hardware import get_device

JSON_FORMAT = 1
COMMANDS = {
    "check": "check every kernel in files, folders and notebooks, for one or more cards",
    "explain": "say what the compiler will do with a kernel file, and what to change",
    "why": "name the cause and the fix of an error message, or of those in a log",
    "prune": "drop the autotuner configurations that cannot work",
    "advise": "list the tiles that should be fastest for a GEMM",
    "footprint": "add up on-chip tiles, and check them against a device",
    "copy": "say which instruction a T.copy becomes",
    "gemm": "say which instruction a T.gemm becomes",
    "carver": "rank tiles as TileLang's carver does",
    "ascend": "say what bounds a loop on an Ascend NPU",
    "devices": "list the devices, or show one with its sources",
}
_OBJECTS_BETWEEN_COLLECTIONS = 200_000  # more than the imports make, none of which is garbage
_EXIT_STATUSES = "exit status: 0 fine; 1 refused, too big or miscompiled; 2 bad input; 3 unknown"


class _StoreOnce(argparse.Action):
    """A second device or file would be expected to add to the first, so it must not silently replace it."""

    def __call__(self, parser: argparse.ArgumentParser, args: argparse.Namespace, value: Any, flag: Any = None) -> None:
        first = vars(args).setdefault("_first_values", {}).setdefault(self.dest, value)
        if first != value and self.dest in ("device", "target", "configs", "shapes"):
            raise InputError(f"{flag} is given twice, as {quoted(first)} and {quoted(value)}; it takes one value")
        setattr(args, self.dest, value)


class _Parser(argparse.ArgumentParser):
    """Reports bad input as every other layer does: one line, with no usage text."""

    def error(self, message: str) -> NoReturn:
        if flag := re.match(r"unrecognized arguments:.*? (--[\w-]+)", message):
            message += f"; the nearest flags are {', '.join(nearest(flag[1], self._option_string_actions))}"
        raise InputError(message)


def _parser(prog: str, description: str, epilog: str) -> _Parser:
    # Abbreviations are off so that adding a flag can never break a script that shortened another.
    return _Parser(
        prog=prog,
        description=description,
        epilog=f"{epilog}\n\n{_EXIT_STATUSES}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )


def _overview() -> _Parser:
    commands = "\n".join(f"  {name:<11}{summary}" for name, summary in COMMANDS.items())
    example = "tilemodel gemm --help"
    parser = _parser(
        "tilemodel",
        f"What the TileLang compiler will do, and why, with no GPU and no compiler.\n\ncommands:\n{commands}",
        f"example:\n  {example}",
    )
    parser.usage = "tilemodel COMMAND [options]"
    parser.add_argument("--version", action="version", version=f"tilemodel {__version__}")
    return parser


def _run(name: str, arguments: Sequence[str]) -> int:
    if name not in COMMANDS:
        raise unknown_name("command", name, COMMANDS)
    command = import_module(f"tilemodel.cli.commands.{name}")
    examples = "\n".join(f"  {line}" for line in command.EXAMPLE.strip().splitlines())
    parser = _parser(f"tilemodel {name}", f"{COMMANDS[name][0].upper()}{COMMANDS[name][1:]}.", f"example:\n{examples}")
    parser.register("action", None, _StoreOnce)
    command.add_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")
    args = parser.parse_args(arguments)
    with as_flags():
        result: Record = command.run(args)
    if args.json:
        write_out(chain(json.JSONEncoder(indent=2).iterencode({"format": JSON_FORMAT, **result.to_dict()}), "\n"))
    elif hasattr(command, "lines"):
        write_out(command.lines(result, args, _device_notes(args)))
    else:
        from tilemodel.cli.printing import report_lines  # rich, which JSON does without

        write_out(report_lines(result.report(), _device_notes(args)))
    return result.exit_status


def _device_notes(args: argparse.Namespace) -> list[str]:
    """How each ambiguous device name on the command line was read."""
    names = [name for name in listed(getattr(args, "device", None)) if name and not name.casefold().endswith(".json")]
    return [note for name in names if (note := get_device(name).note)]


def _dispatch(arguments: list[str]) -> int:
    if arguments and not arguments[0].startswith("-"):
        return _run(arguments[0], arguments[1:])
    _overview().parse_args(arguments)
    raise InputError(f"name a command: {', '.join(COMMANDS)}")


def main(argv: Sequence[str] | None = None) -> int:
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        return exit_status("tilemodel", lambda: _dispatch(list(sys.argv[1:] if argv is None else argv)))
    finally:
        gc.set_threshold(*thresholds)
