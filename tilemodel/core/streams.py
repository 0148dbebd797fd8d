"""How a command ends, whatever becomes of its standard output."""

import os
import sys
from collections.abc import Callable, Iterable
from typing import TextIO

from tilemodel.core.errors import InputError
from tilemodel.core.report import EXIT_BAD_INPUT, printable

_EXIT_INTERRUPTED = 130


def is_terminal(stream: TextIO) -> bool:
    """As rich would say, without the wait for its import."""
    return stream.isatty() or bool(os.environ.get("FORCE_COLOR"))


def write_out(pieces: Iterable[str]) -> None:
    """Print text. A reader that has seen enough, such as `head`, is no error; a full disk is."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every terminal's encoding has a user's characters
    try:
        sys.stdout.writelines(pieces)
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python would fail again as it exits
        if not isinstance(error, BrokenPipeError):
            raise InputError(f"cannot write to standard output: {error.strerror}") from None


def exit_status(program: str, run: Callable[[], int]) -> int:
    """What `run` returns, or else the status for bad input, after one line that names it."""
    try:
        try:
            return run()
        except SystemExit:  # argparse has printed the help, which is not yet flushed
            write_out(())
            raise
    except InputError as error:
        print(f"{program}: {printable(error)}", file=sys.stderr)
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        return _EXIT_INTERRUPTED
