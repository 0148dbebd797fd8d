"""argparse and pytest, as they answer when a script is run with no options, or a test file is collected."""

from __future__ import annotations

from typing import Any, NoReturn

from tilemodel.frontend.failures import Raised, guarded, invoke
from tilemodel.frontend.python.classes import FIELDS, Class
from tilemodel.frontend.python.values import MISSING, Namespace, Opaque, known

_FLAG_DEFAULTS = {"store_true": False, "store_false": True}


def _argument_parser(*args: Any, **options: Any) -> Namespace:
    defaults: dict[str, Any] = {}

    def add_argument(*flags: str, default: Any = MISSING, action: Any = None, dest: str = "", **more: Any) -> None:
        flag = next((flag for flag in flags if known(flag).startswith("--")), flags[0])
        if more.get("required") or (default is MISSING and not flag.startswith("-")):
            default = Opaque(f"{flag} comes from the command line")
        elif default is MISSING:
            default = _FLAG_DEFAULTS.get(action)
        elif isinstance(default, str) and more.get("type") is not None:
            default = invoke(more["type"], [default])
        defaults.setdefault(dest or flag.lstrip("-").replace("-", "_"), default)

    def parse_args(args: Any = None) -> Any:
        if args:
            return Opaque("options that are passed to parse_args are not modelled")
        return Class("Namespace", (), {FIELDS: list(defaults)}).from_fields(defaults)

    parser = Namespace("an argument parser", {})
    parser.members |= {
        "add_argument": guarded(add_argument),
        "set_defaults": lambda **values: defaults.update(values),
        "parse_args": parse_args,
        "parse_known_args": lambda args=None: (parse_args(args), []),
        **dict.fromkeys(("add_argument_group", "add_mutually_exclusive_group"), lambda *args, **options: parser),
    }
    return parser


def _skip(*args: Any, **options: Any) -> NoReturn:
    raise Raised(("Skipped",), "the test is skipped")


def _case(*values: Any, marks: Any = (), **options: Any) -> Any:
    return values[0] if len(values) == 1 else values


SCRIPTS = {
    "argparse": Namespace("argparse", {"ArgumentParser": _argument_parser}),
    "pytest": Namespace("pytest", {"param": _case, "skip": _skip, "xfail": _skip}),
}
