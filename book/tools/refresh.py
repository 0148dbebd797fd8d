"""Run notebooks and store their outputs: `python -m book.tools.refresh [CHAPTER ...]`."""

import argparse
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from book.tools import notebook_paths
from tilemodel.notebook.output import WIDGET_VIEW

CELL_LIMIT_SECONDS = 600


def _drop_what_varies(notebook: nbformat.NotebookNode) -> None:
    """Widgets get random ids and die with their kernel, and the interpreter's version is no part of the book."""
    notebook.metadata.pop("widgets", None)
    notebook.metadata["language_info"] = {"name": "python", "pygments_lexer": "ipython3"}
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            output.get("data", {}).pop(WIDGET_VIEW, None)


def refresh(path: Path) -> None:
    """Run one notebook in its own folder. The file is left as it was if a cell fails."""
    notebook = nbformat.read(path, as_version=4)  # type: ignore[no-untyped-call]
    client = NotebookClient(notebook, timeout=CELL_LIMIT_SECONDS, record_timing=False, coalesce_streams=True)
    client.execute(cwd=str(path.parent))
    _drop_what_varies(notebook)
    nbformat.write(notebook, path)  # type: ignore[no-untyped-call]


def main(argv: list[str] | None = None) -> int:
    paths = {path.stem: path for path in notebook_paths()}
    parser = argparse.ArgumentParser(prog="python -m book.tools.refresh", description=__doc__)
    parser.add_argument("chapters", nargs="*", metavar="CHAPTER", help=f"any of {', '.join(paths)} (default: all)")
    names = [Path(chapter).stem for chapter in parser.parse_args(argv).chapters] or list(paths)
    if unknown := [name for name in names if name not in paths]:
        parser.error(f"no chapter {unknown[0]!r}; choose from {', '.join(paths)}")
    for name in names:
        print(f"running {paths[name].name}", flush=True)
        try:
            refresh(paths[name])
        except CellExecutionError as error:
            print(error, file=sys.stderr)
            return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
