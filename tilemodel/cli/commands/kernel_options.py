"""The options that `explain` and `prune` share."""

import argparse

from tilemodel.hardware.versions import DEFAULT_VERSION, VERSION_CHOICES


def add_kernel_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", help="a TileLang source file; it is read, never run (or example:attention)")
    parser.add_argument("--function", metavar="NAME", help="the kernel, or outer.inner (default: the only one)")
    parser.add_argument(
        "--set",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        help="an argument or a T.const size; the value is a Python literal, or else text",
    )
    parser.add_argument("--target", help="such as sm_89, instead of --device (default: sm_90a)")
    parser.add_argument("--tilelang-version", default=DEFAULT_VERSION.name, help=VERSION_CHOICES)
