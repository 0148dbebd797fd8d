"""What a definition does with each of its names, told from its syntax alone."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from tilemodel.frontend.discovery import last_name

EXPECTS_FAILURE = ("raises", "assertRaises", "assertRaisesRegex", "suppress")
_OTHER_BACK_ENDS = ("hip", "rocm", "metal", "llvm", "c", "webgpu")
_EQUALITIES = (ast.Eq, ast.NotEq, ast.In, ast.NotIn)


def names_in(*nodes: ast.AST) -> set[str]:
    return {inner.id for node in nodes for inner in ast.walk(node) if isinstance(inner, ast.Name)}


class Uses:
    """Inner functions are part of the definition, and a name means the same throughout."""

    def __init__(self, definition: ast.AST) -> None:
        self._parents: dict[ast.AST, ast.AST] = {}
        self._loads: defaultdict[str, list[ast.Name]] = defaultdict(list)
        self._sources: defaultdict[str, list[ast.AST]] = defaultdict(list)  # what each name is computed from
        self._calls: list[ast.Call] = []
        pending = [definition]
        for node in pending:
            if type(node) is ast.Name:
                if type(node.ctx) is ast.Load:
                    self._loads[node.id].append(node)
                continue
            for child in ast.iter_child_nodes(node):
                self._parents[child] = node
                pending.append(child)
            if isinstance(node, ast.Call):
                self._calls.append(node)
            elif isinstance(node, ast.arg) and node.annotation:
                self._sources[node.arg].append(node.annotation)
            elif isinstance(node, (ast.Assign, ast.AnnAssign, ast.For)):
                source: Any = (
                    node.iter if isinstance(node, ast.For) else node.value or getattr(node, "annotation", None)
                )
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    for part in getattr(target, "elts", [target]):
                        self._sources[getattr(part, "id", "")].append(source)

    def of(self, name: str) -> Iterator[tuple[ast.Name, ast.AST]]:
        """Yield each reading of `name`, with the node that holds it."""
        return ((load, self._parents[load]) for load in self._loads[name])

    def comparisons(self, name: str) -> Iterator[tuple[ast.expr, bool]]:
        """Yield what `name` is compared with, and whether the comparison is one that stops the program."""
        for load, parent in self.of(name):
            if isinstance(parent, ast.Compare) and isinstance(parent.ops[0], _EQUALITIES):
                statement = self._statement(parent)
                raises = isinstance(statement, ast.If) and isinstance(statement.body[0], ast.Raise)
                excludes = isinstance(parent.ops[0], ast.NotEq | ast.NotIn)
                is_check = raises or isinstance(statement, ast.Assert)
                if is_check and raises != excludes:  # it names what the value must not be
                    continue
                yield from ((side, is_check) for side in (parent.left, *parent.comparators) if side is not load)

    def _statement(self, node: ast.AST) -> ast.stmt:
        while not isinstance(node, ast.stmt):
            node = self._parents[node]
        return node

    @property
    def expects_failure(self) -> bool:
        return any(last_name(call) in EXPECTS_FAILURE for call in self._calls)

    @property
    def other_back_end(self) -> str | None:
        """One that is not modelled, and that a call names as its `target`."""
        targets = (keyword.value for call in self._calls for keyword in call.keywords if keyword.arg == "target")
        kinds = (str(target.value).partition(" ")[0] for target in targets if isinstance(target, ast.Constant))
        return next((kind for kind in kinds if kind in _OTHER_BACK_ENDS), None)

    def behind_calls(self, *functions: str) -> list[str]:
        """The names on which the calls to any of `functions` depend."""
        return self._behind(call for call in self._calls if last_name(call) in functions)

    def behind_line(self, line: int) -> list[str]:
        """The names on which a line depends, nearest first: through its own text, then the conditions around it."""
        own: list[ast.AST] = []
        around: list[ast.AST] = []
        for load in (load for loads in self._loads.values() for load in loads):
            statement = self._statement(load)
            if statement.lineno == line:
                own.append(load)
            elif isinstance(statement, ast.If) and statement.lineno < line <= (statement.end_lineno or 0):
                around.append(load)
        return self._behind([*own, *around])

    def _behind(self, nodes: Iterable[ast.AST]) -> list[str]:
        found = list(dict.fromkeys(name for node in nodes for name in sorted(names_in(node))))
        for name in found:
            found += sorted(names_in(*self._sources[name]) - set(found))
        return found


uses_in = lru_cache(maxsize=8)(Uses)
