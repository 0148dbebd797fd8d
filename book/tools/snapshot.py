"""Bring Python to the state in which the browser finds it: the package imported, and every explorer drawn once.

vendor.mjs runs this inside Pyodide, with the repository at /checkout, and then saves the interpreter's memory.
Files are no part of that memory, so the package's data goes into an archive in /output.
"""

import gc
import importlib
import pkgutil
import shutil
import sys
import zipfile
from contextlib import suppress
from pathlib import Path

PACKAGE = Path("tilemodel")
NOT_FOR_THE_BROWSER = shutil.ignore_patterns("cli", "fit", "__pycache__", "__main__.py")


def write_data(path: str) -> None:
    with zipfile.ZipFile(path, "w") as archive:
        for file in sorted(PACKAGE.rglob("*")):
            if file.is_file() and file.suffix != ".py":
                archive.writestr(zipfile.ZipInfo(file.as_posix()), file.read_bytes(), zipfile.ZIP_DEFLATED)


def import_everything() -> None:
    for module in pkgutil.walk_packages([str(PACKAGE)], "tilemodel."):
        with suppress(ModuleNotFoundError):  # what draws in JupyterLab needs IPython or matplotlib
            importlib.import_module(module.name)


def draw_everything() -> None:
    explorers = importlib.import_module("tilemodel.explorers")
    for explorer in map(explorers.load_explorer, explorers.explorer_names()):
        explorer.render(explorer.texts())
    importlib.import_module("tilemodel").why("an error")  # reads the table of messages


if __name__ == "__main__":
    sys.dont_write_bytecode = True
    shutil.copytree("/checkout" / PACKAGE, PACKAGE, ignore=NOT_FOR_THE_BROWSER)
    write_data("/output/tilemodel.zip")
    shutil.unpack_archive("/output/tilemodel.zip")  # as the browser will, so that it has the modules for that
    import_everything()
    draw_everything()
    gc.collect()
    gc.freeze()  # or a full collection would walk every module, in the middle of a redraw
