"""What the browser needs: Pyodide and MathJax from npm, at the versions in package-lock.json, and our own package."""

import io
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

from book.tools import ROOT

NODE_MODULES = ROOT / "node_modules"
FILES = {
    "pyodide": ("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "python_stdlib.zip", "pyodide-lock.json"),
    "mathjax": ("es5/tex-svg-full.js", "LICENSE"),
}
WITHOUT = {"pyodide": "the knobs are off", "mathjax": "formulas show as TeX"}
NOT_FOR_THE_BROWSER = {"cli", "fit", "__pycache__"}


def is_installed(package: str) -> bool:
    """Whether npm has installed the pinned version of `package`."""
    folder = NODE_MODULES / package
    if not all((folder / file).is_file() for file in ("package.json", *FILES[package])):
        return False
    pinned = json.loads((ROOT / "package.json").read_text(encoding="utf-8"))["dependencies"][package]
    return bool(json.loads((folder / "package.json").read_text(encoding="utf-8"))["version"] == pinned)


def copy_installed(destination: Path) -> None:
    """Copy the files that the site loads into `destination/PACKAGE`."""
    for package in filter(is_installed, FILES):
        (destination / package).mkdir(parents=True, exist_ok=True)
        for file in FILES[package]:
            shutil.copyfile(NODE_MODULES / package / file, destination / package / Path(file).name)


def package_archive() -> bytes:
    """A zip of the parts of `tilemodel` that run in the browser. The same sources give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in sorted((ROOT / "tilemodel").rglob("*")):
            name = path.relative_to(ROOT)
            if path.is_file() and NOT_FOR_THE_BROWSER.isdisjoint(name.parts):
                archive.writestr(zipfile.ZipInfo(name.as_posix()), path.read_bytes(), zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def install() -> None:
    """Install what is missing. Failing to is not an error, because the book is readable without it."""
    npm = shutil.which("npm")
    if npm and not all(map(is_installed, FILES)):
        subprocess.run([npm, "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=ROOT, check=False)


def report_missing() -> None:
    cause = "`npm ci` failed" if shutil.which("npm") else "npm is not installed"
    for package, loss in WITHOUT.items():
        if not is_installed(package):
            print(f"{package} is missing, because {cause}. The book is readable, but {loss}.", file=sys.stderr)
