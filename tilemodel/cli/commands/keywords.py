"""Flags that stand for the keywords of a function, which holds their defaults."""

import argparse
from collections.abc import Mapping
from typing import Any

from tilemodel.core.errors import choose
from tilemodel.core.options import flag


def add_keywords(
    parser: argparse.ArgumentParser,
    values: Mapping[str, str],
    switches: Mapping[str, str],
    spellings: Mapping[str, str],
) -> None:
    """Each is also taken as a fix prints it, such as `--transpose_B=True`, though the help shows only one form."""
    for keyword, meaning in {**values, **switches}.items():
        names = [keyword, *(theirs for theirs, ours in spellings.items() if ours == keyword)]
        hidden = {form for name in names for form in (f"--{name}", flag(name), flag(name.lower()))} - {flag(keyword)}
        form: dict[str, Any] = {"nargs": "?", "const": "True", "metavar": "BOOL"} if keyword in switches else {}
        parser.add_argument(flag(keyword), help=meaning, **form)
        if hidden:
            parser.add_argument(*sorted(hidden), dest=keyword, help=argparse.SUPPRESS, **form)


def given_keywords(args: argparse.Namespace, values: Mapping[str, str], switches: Mapping[str, str]) -> dict[str, Any]:
    given = {keyword: value for keyword in (*values, *switches) if (value := getattr(args, keyword)) is not None}
    for keyword in given.keys() & switches:
        given[keyword] = choose(f"value for {flag(keyword)}", given[keyword], ("True", "False")) == "True"
    return given
