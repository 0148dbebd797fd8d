"""The files that `check` reads: those in folders, and the code in notebooks."""

from __future__ import annotations

import ast
import json
import os
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from tilemodel.core.errors import InputError
from tilemodel.core.files import PathLike, read_text
from tilemodel.core.sizes import MIB
from tilemodel.frontend.discovery import kernel_names
from tilemodel.frontend.source import parse

_ENDINGS = (".py", ".ipynb")
_NEVER_SOURCE = ("__pycache__", "node_modules", "site-packages", "_build")
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
_MAX_FILE_BYTES = 64 * MIB  # a notebook holds its pictures
_IS_CODE = {"code": True, "markdown": False, "raw": False}
_PYTHON_CELL_MAGICS = ("time", "timeit", "capture", "writefile", "file", "tilemodel")
_MAGIC_LINE = re.compile(r"^([ \t]*)(?:[%!?].*|\w+ *= *[%!].*|[\w.]+\?\??)$", re.MULTILINE)


def files_in(paths: Sequence[PathLike], is_excluded: Callable[[str], bool]) -> list[str]:
    """Each file once, in order. Hidden folders and Python environments are left out unless they are named."""
    found: dict[str, str] = {}
    for path in (os.fspath(path) for path in paths):
        for file in _walk(path, is_excluded) if os.path.isdir(path) else [path]:
            if not is_excluded(file):
                found.setdefault(os.path.realpath(file), os.path.normpath(file))
    return list(found.values())


def _walk(top: str, is_excluded: Callable[[str], bool]) -> Iterator[str]:
    closed: list[OSError] = []
    for folder, inner, names in os.walk(top, onerror=closed.append):
        inner[:] = sorted(name for name in inner if _may_hold_source(os.path.join(folder, name), is_excluded))
        files = (os.path.join(folder, name) for name in sorted(names) if name.endswith(_ENDINGS))
        yield from filter(os.path.isfile, files)
    yield from (error.filename for error in closed)  # so that they are reported as unreadable


def _may_hold_source(folder: str, is_excluded: Callable[[str], bool]) -> bool:
    name = os.path.basename(folder)
    is_environment = any(os.path.exists(os.path.join(folder, mark)) for mark in _ENVIRONMENT_MARKS)
    return not (name.startswith(".") or name in _NEVER_SOURCE or is_environment or is_excluded(folder))


@dataclass(frozen=True)
class Script:
    """Python text. From a notebook, `cells` has each cell's number and its first line in the text."""

    text: str
    cells: tuple[tuple[int, int], ...] = ()
    only: tuple[str, ...] | None = None  # the kernels to check, if not all
    faults: tuple[tuple[int, str], ...] = ()  # the cells that were left out, and why

    def place(self, line: int) -> tuple[int | None, int]:
        """The cell that a line of the text is in, and its line there."""
        if not self.cells:
            return None, int(line)
        number, first = self.cells[max(bisect_right(self.cells, line, key=lambda cell: cell[1]) - 1, 0)]
        return number, line - first + 1


def read_scripts(path: str) -> list[Script]:
    text = read_text(path, _MAX_FILE_BYTES)
    return _notebook_scripts(text, path) if path.casefold().endswith(".ipynb") else [Script(text)]


def _code_cells(text: str, path: str) -> list[tuple[int, str]]:
    try:
        cells = enumerate(json.loads(text)["cells"], start=1)
        return [(number, "".join(cell["source"])) for number, cell in cells if _IS_CODE[cell["cell_type"]]]
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a notebook: {error}") from None
    except (KeyError, TypeError):
        raise InputError(f"{path} is not a notebook in format 4, whose cells have a known type and a source") from None


def _as_python(cell: str, name: str) -> tuple[str, ast.Module]:
    """IPython's own lines become `pass`, so that the others keep their numbers."""
    cell = "\n".join(re.split(r"\r\n?|\n", cell))
    if (magic := re.match(r"\s*%%(\w+)", cell)) and magic[1] not in _PYTHON_CELL_MAGICS:
        cell = ""
    try:
        return cell, parse(cell, name)
    except InputError:
        cell = _MAGIC_LINE.sub(r"\1pass", cell)
        return cell, parse(cell, name)


def _notebook_scripts(text: str, path: str) -> list[Script]:
    """The cells as one script. A kernel that a later cell redefines is checked in a script that ends before that."""
    scripts: list[Script] = []
    cells: list[tuple[int, int]] = []
    code, faults = "", []
    defined: list[str] = []
    for number, cell in _code_cells(text, path):
        try:
            cell, tree = _as_python(cell, f"cell {number}")
        except InputError as error:
            faults.append((number, str(error)))
            continue
        names = {getattr(statement, "name", "") for statement in tree.body}
        if replaced := tuple(kernel for kernel in defined if kernel.partition(".")[0] in names):
            scripts.append(Script(code, tuple(cells), replaced))
        defined = [*(kernel for kernel in defined if kernel not in replaced), *kernel_names(tree)]
        cells.append((number, code.count("\n") + 1))
        code += cell + "\n"
    return [*scripts, Script(code, tuple(cells), tuple(defined), tuple(faults))]
