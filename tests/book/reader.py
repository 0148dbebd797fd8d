"""Run a chapter's visible cells as a reader would, in this process. It needs only the standard library."""

import ast
import json
import re
import sys
from dataclasses import dataclass
from pathlib import Path

LOAD_MAGIC = "%reload_ext tilemodel.notebook.hidden"
HIDDEN_MAGIC = "%%hidden\n"
SOLUTION = re.compile(r'<details class="tm-answer">.*?^```python\n(.*?)^```', re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Cell:
    """A code cell. `edited` is its source after its natural edit, which for an exercise is to solve it."""

    source: str
    hidden: bool
    exercise: bool
    edited: str | None


def is_hidden(tags):
    return not {"remove-input", "remove-cell"}.isdisjoint(tags)


def _edited(cell, following):
    source = "".join(cell["source"])
    if "exercise" in cell["metadata"].get("tags", []):
        solution = SOLUTION.search("".join(following["source"]))
        *stub, check = map(ast.unparse, ast.parse(source).body)
        return solution and "\n".join([*stub, solution[1], check])
    old, new = cell["metadata"].get("edit", ("", ""))
    return source.replace(old, new, 1) if old != new and old in source else None


def code_cells(path):
    cells = json.loads(Path(path).read_text(encoding="utf-8"))["cells"]
    found = []
    for cell, following in zip(cells, [*cells[1:], {"source": ""}], strict=True):
        if cell["cell_type"] == "code":
            tags = cell["metadata"].get("tags", [])
            edited = _edited(cell, following)
            found.append(Cell("".join(cell["source"]), is_hidden(tags), "exercise" in tags, edited))
    return found


def visible_cells(path):
    return [cell for cell in code_cells(path) if not cell.hidden]


def run(sources, names=None):
    """Run cells in one namespace, and give the value that each one displays."""
    names = {"__name__": "__main__"} if names is None else names
    values = []
    for source in sources:
        tree = ast.parse(source)
        last = (
            tree.body.pop().value if isinstance(tree.body[-1], ast.Expr) else ast.Constant(None, lineno=1, col_offset=0)
        )
        exec(compile(tree, "<cell>", "exec"), names)
        values.append(eval(compile(ast.Expression(last), "<cell>", "eval"), names))
        repr(values[-1])
    return values


if __name__ == "__main__":
    run(cell.source for cell in visible_cells(sys.argv[1]))
