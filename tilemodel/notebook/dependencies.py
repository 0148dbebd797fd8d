"""Which earlier cells a cell needs, judged from the names that each one defines and uses."""

import ast
import re
import symtable
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

# What a cell with a syntax error seems to define.
_DEFINITION = re.compile(r"(?:\b(?:def|class|import|as) +|^(?=\w+ *[=,]))(\w+)", re.MULTILINE)


@dataclass(frozen=True)
class _Names:
    """A cell's global names. Those that it `touches` are in a statement that may change a value in place."""

    defines: frozenset[str]
    uses: frozenset[str] = frozenset()
    touches: frozenset[str] = frozenset()
    imports: frozenset[str] = frozenset()


def _globals(table: symtable.SymbolTable) -> Iterator[symtable.Symbol]:
    yield from (symbol for symbol in table.get_symbols() if symbol.is_global())
    for child in table.get_children():
        yield from _globals(child)


def _changes(node: ast.AST) -> Iterator[ast.AST]:
    """The calls made for their effect, and the items and attributes assigned, outside any function."""
    match node:
        case ast.FunctionDef() | ast.Lambda() | ast.Expr(ast.Call(ast.Name("print" | "score"))):
            return
        case ast.Expr(ast.Call()) | ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store()):
            yield node
    for child in ast.iter_child_nodes(node):
        yield from _changes(child)


def _names_in(source: str) -> _Names:
    try:
        tree, symbols = ast.parse(source), list(_globals(symtable.symtable(source, "<cell>", "exec")))
    except (SyntaxError, ValueError):
        return _Names(frozenset(_DEFINITION.findall(source)))
    updated = {node.target for node in ast.walk(tree) if isinstance(node, ast.AugAssign)}  # symtable sees no use
    return _Names(
        defines=frozenset(each.get_name() for each in symbols if each.is_assigned() or each.is_imported()),
        uses=frozenset(each.get_name() for each in symbols if each.is_referenced())
        | {node.id for node in updated if isinstance(node, ast.Name)},
        touches=frozenset(node.id for each in _changes(tree) for node in ast.walk(each) if isinstance(node, ast.Name)),
        imports=frozenset(each.get_name() for each in symbols if each.is_imported()),
    )


def _needed_by_last(cells: Sequence[_Names]) -> list[int]:
    chosen = {len(cells) - 1}
    while True:
        used = {name for index in chosen for name in cells[index].uses}
        values = {name for index in chosen for name in cells[index].defines - cells[index].imports}
        more = {index for index, cell in enumerate(cells) if cell.defines & used or cell.touches & values}
        if more <= chosen:
            return sorted(chosen)[:-1]
        chosen |= more


def needed_cells(sources: Sequence[str]) -> list[list[int]]:
    """For each cell, the earlier ones that must run before it, in order. In doubt, a cell is needed."""
    cells = list(map(_names_in, sources))
    return [_needed_by_last(cells[: index + 1]) for index in range(len(cells))]
