"""`%%tilemodel`: explain a notebook's cell, which is read and not run. `%load_ext tilemodel` registers it."""

import shlex
from collections.abc import Mapping
from typing import Any

from IPython.core.error import UsageError
from IPython.core.magic_arguments import MagicArgumentParser

from tilemodel.api.explanation import Explanation, KernelFile
from tilemodel.api.live_source import cell_source
from tilemodel.core.errors import InputError
from tilemodel.core.options import as_flags
from tilemodel.frontend.settings import parse_settings
from tilemodel.hardware.versions import DEFAULT_VERSION


def _parser() -> Any:
    parser: Any = MagicArgumentParser(prog="%%tilemodel")  # type: ignore[no-untyped-call]
    parser.add_argument("--device", action="append")
    parser.add_argument("--target")
    parser.add_argument("--function")
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--tilelang-version", default=DEFAULT_VERSION.name)
    return parser


def explain_cell(line: str, cell: str, namespace: Mapping[str, Any]) -> Explanation:
    """Explain the kernel in this cell. Takes --device, --target, --function, --set KEY=VALUE and --tilelang-version."""
    try:
        options = vars(_parser().parse_args(shlex.split(line)))
    except ValueError as error:  # an open quotation mark
        raise UsageError(str(error)) from None
    try:
        with as_flags():
            settings = parse_settings(options.pop("set"))
            return KernelFile(text=cell_source(cell, namespace)).explain(settings=settings, **options)
    except InputError as error:
        raise UsageError(str(error)) from None


def register(shell: Any) -> None:
    def tilemodel(line: str, cell: str) -> Explanation:
        return explain_cell(line, cell, shell.user_ns)

    tilemodel.__doc__ = explain_cell.__doc__
    shell.register_magic_function(tilemodel, "cell")
