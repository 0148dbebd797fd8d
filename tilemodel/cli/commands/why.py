import argparse
import sys

from tilemodel.api.why import MAX_LOG_BYTES, why
from tilemodel.core.errors import InputError
from tilemodel.core.report import Record
from tilemodel.core.sizes import format_bytes

EXAMPLE = """
tilemodel why "Layout infer conflict between scores and probs in T.Parallel loop"
tilemodel why shared-memory-overflow
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "text", nargs="*", help="an error, or a finding's code (default, or -: a log on standard input)"
    )


def run(args: argparse.Namespace) -> Record:
    if args.text and args.text != ["-"]:
        return why(" ".join(args.text))
    if not args.text and sys.stdin.isatty():
        raise InputError("give the error in quotation marks, or pipe a log in: python train.py 2>&1 | tilemodel why")
    log = sys.stdin.buffer.read(MAX_LOG_BYTES + 1)
    if len(log) > MAX_LOG_BYTES:
        raise InputError(f"the log is larger than the limit of {format_bytes(MAX_LOG_BYTES)}; give its end")
    # Every message is ASCII. A crash or a log's rotation leaves NULs, and UTF-16 is ASCII with NULs between.
    return why(log.replace(b"\0", b"").decode(errors="replace"))
