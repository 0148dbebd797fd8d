"""Pack what the browser imports as bytecode, since compiling it took most of Python's start.

vendor.mjs runs this inside Pyodide, with the repository at /checkout. It writes two archives into /output.
"""

import importlib
import importlib.util
import marshal
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

CHECKOUT, OUTPUT = Path("/checkout"), Path("/output")
NOT_FOR_THE_BROWSER = {"cli", "fit", "__pycache__", "__main__.py"}


def compiled(name: str, source: bytes) -> tuple[str, bytes]:
    """The name and contents of a module that needs no source beside it."""
    header = importlib.util.MAGIC_NUMBER + bytes(12)
    return f"{name}c", header + marshal.dumps(compile(source, name, "exec", dont_inherit=True))


def write_archive(path: Path, files: Iterator[tuple[str, bytes]]) -> None:
    """The same files give the same bytes, so that a browser keeps its copy across builds."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, contents in files:
            archive.writestr(zipfile.ZipInfo(name), contents, zipfile.ZIP_DEFLATED)


def package_files() -> Iterator[tuple[str, bytes]]:
    for path in sorted((CHECKOUT / "tilemodel").rglob("*")):
        name = path.relative_to(CHECKOUT)
        if path.is_file() and NOT_FOR_THE_BROWSER.isdisjoint(name.parts):
            file = name.as_posix(), path.read_bytes()
            yield compiled(*file) if path.suffix == ".py" else file


def import_what_the_pages_do(package: Path) -> None:
    importlib.import_module("shutil").unpack_archive(package, "/package")
    sys.path.insert(0, "/package")
    importlib.import_module("tilemodel.explorers").explorer_names()
    for module in ("tilemodel.explorers.kit.browser", "tilemodel.notebook.cells"):
        importlib.import_module(module)


def standard_library_files() -> Iterator[tuple[str, bytes]]:
    """Only the modules that have been imported are compiled, because bytecode is larger than its source."""
    imported = {getattr(module, "__file__", None) for module in sys.modules.values()}
    with zipfile.ZipFile(next(path for path in sys.path if path.endswith(".zip"))) as archive:
        for name in archive.namelist():
            file = name, archive.read(name)
            yield compiled(*file) if f"{archive.filename}/{name}" in imported else file


if __name__ == "__main__":
    write_archive(OUTPUT / "tilemodel.zip", package_files())
    import_what_the_pages_do(OUTPUT / "tilemodel.zip")
    write_archive(OUTPUT / "python_stdlib.zip", standard_library_files())
