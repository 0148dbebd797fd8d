"""Whole numbers that are written into a kernel's source, such as `threads=256`, and the diff that changes them."""

import ast
import difflib
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from tilemodel.frontend.discovery import last_name, statements

_CONFIGURED_CALLS = ("Kernel", "ClusterKernel", "Pipelined")


class Literal(NamedTuple):
    """A number, with its line and its columns in bytes, as Python's parser counts them."""

    value: int
    line: int
    start: int
    end: int


def literals_in(tree: ast.Module, function: str) -> dict[str, list[Literal]]:
    """By name, those that the function passes to a launch or a pipeline, or assigns, or reads from the module.

    All that share a name and a value change together, as `num_stages=2` on each of two loops does.
    """
    outer = function.partition(".")[0]
    nodes = [node for top in statements(tree) if getattr(top, "name", None) == outer for node in ast.walk(top)]
    read = {node.id for node in nodes if isinstance(node, ast.Name)}
    lines = [node.lineno for node in tree.body]
    constants = [node for node in tree.body if lines.count(node.lineno) == 1]
    found: dict[str, list[Literal]] = {}
    for node in (*nodes, *constants):
        for name, value in _named_values(node):
            if (
                isinstance(value, ast.Constant)
                and type(value.value) is int
                and (isinstance(node, ast.Call) or name in read)
            ):
                literal = Literal(value.value, value.lineno, value.col_offset, value.end_col_offset or 0)
                if found.setdefault(name, []) == [] or found[name][0].value == literal.value:
                    found[name].append(literal)
    return found


def _named_values(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    if isinstance(node, ast.Call) and last_name(node) in _CONFIGURED_CALLS:
        yield from ((keyword.arg, keyword.value) for keyword in node.keywords if keyword.arg)
    elif isinstance(node, ast.Assign) and len(node.targets) == 1:
        targets, values = (getattr(side, "elts", [side]) for side in (node.targets[0], node.value))
        yield from (
            (target.id, value) for target, value in zip(targets, values, strict=False) if type(target) is ast.Name
        )


def edited(text: str, changes: Mapping[Literal, int]) -> str:
    lines = text.encode().split(b"\n")
    for (_, line, start, end), value in sorted(changes.items(), key=lambda change: -change[0].start):
        lines[line - 1] = b"%s%d%s" % (lines[line - 1][:start], value, lines[line - 1][end:])
    return b"\n".join(lines).decode()


def diff(old: str, new: str, name: str) -> str:
    """A unified diff with no context, which `patch` and `git apply --unidiff-zero` take."""
    return "\n".join(difflib.unified_diff(old.split("\n"), new.split("\n"), name, name, n=0, lineterm="")) + "\n"
