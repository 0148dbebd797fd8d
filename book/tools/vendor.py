"""What the site takes from npm, at the versions in package-lock.json, and our own package as the browser loads it."""

import hashlib
import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from book.tools import ROOT

TOOLS = Path(__file__).parent
NODE_MODULES = ROOT / "node_modules"
PREPARED = ROOT / "_build" / "vendor"


@dataclass(frozen=True)
class Part:
    """A folder of `_static/vendor`: files `copied` from its npm package, and what a `step` of vendor.mjs writes."""

    loss: str
    copied: tuple[str, ...] = ()
    step: str = ""
    sources: tuple[str, ...] = ()  # patterns for the files that it must match


PARTS = {
    "pyodide": Part(
        "its knobs and cells are off",
        copied=("pyodide.mjs", "pyodide.asm.mjs", "pyodide.asm.wasm", "pyodide-lock.json", "python_stdlib.zip"),
        step="python",
        sources=("book/tools/snapshot.py", "book/_static/worker.js", "tilemodel/**/*"),
    ),
    "codemirror": Part("its cells cannot be edited", step="editor", sources=("book/tools/editor.js",)),
    "mathjax": Part("formulas show as TeX", copied=("es5/tex-svg-full.js", "LICENSE")),
}

_NOTICE = """\
This site serves the following software. Each licence is given in full below.

Pyodide {pyodide}, under the Mozilla Public License 2.0. Its source is at https://github.com/pyodide/pyodide.
  It contains Python, under the Python Software Foundation's licence, and is built with Emscripten and its C library,
  under the MIT licence (https://github.com/emscripten-core/emscripten/blob/main/LICENSE).
  It is unchanged. The file snapshot.bin is a copy of its memory, with the book's package loaded.
CodeMirror 6 and the packages that it uses, under the MIT licence. Its source is at https://codemirror.net.
MathJax {mathjax}, under the Apache License 2.0. Its source is at https://github.com/mathjax/MathJax-src.
"""


def _pinned() -> dict[str, str]:
    return dict(json.loads((ROOT / "package.json").read_text(encoding="utf-8"))["dependencies"])


def is_installed() -> bool:
    """Whether npm has installed the pinned version of every package."""
    manifests = ((NODE_MODULES / name / "package.json", version) for name, version in _pinned().items())
    return all(path.is_file() and json.loads(path.read_bytes())["version"] == version for path, version in manifests)


def install() -> None:
    """Install what is missing. Failing to is not an error, because the book is readable without it."""
    npm = shutil.which("npm")
    if npm and not is_installed():
        subprocess.run([npm, "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=ROOT, check=False)


def _inputs(part: Part) -> Iterator[Path]:
    for pattern in ("package-lock.json", "book/tools/vendor.*", *part.sources):
        yield from (path for path in sorted(ROOT.glob(pattern)) if path.is_file() and "__pycache__" not in path.parts)


def _digest(part: Part) -> str:
    digest = hashlib.sha256()
    for path in _inputs(part):
        digest.update(path.relative_to(ROOT).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()[:12]


def prepare(name: str) -> None:
    """Make `PREPARED/name`, unless nothing that goes into it has changed. Without npm it is left out."""
    part, folder = PARTS[name], PREPARED / name
    if version(name) == (digest := _digest(part)):
        return
    shutil.rmtree(folder, ignore_errors=True)
    if not is_installed():
        return
    folder.mkdir(parents=True)
    for file in part.copied:
        shutil.copyfile(NODE_MODULES / name / file, folder / Path(file).name)
    if part.step:
        subprocess.run(["node", TOOLS / "vendor.mjs", part.step, folder], check=True)
    (folder / "version").write_text(digest, encoding="utf-8")


def version(name: str) -> str:
    """A digest of what went into a prepared part, or "" if it is missing."""
    path = PREPARED / name / "version"
    return path.read_text(encoding="utf-8") if path.is_file() else ""


def licences() -> str:
    """The notices that must travel with the prepared parts."""
    texts = {path.stem: path for path in sorted((TOOLS / "licences").iterdir())}
    texts |= {"CodeMirror": PREPARED / "codemirror/LICENSE", "MathJax": PREPARED / "mathjax/LICENSE"}
    sections = (f"{name}\n{'=' * 80}\n\n{path.read_text(encoding='utf-8')}" for name, path in texts.items())
    return "\n\n".join([_NOTICE.format_map(_pinned()), *sections])


def report_missing() -> None:
    cause = "`npm ci` failed" if shutil.which("npm") else "npm is not installed"
    for name, part in PARTS.items():
        if not version(name):
            print(f"{name} is missing, because {cause}. The book is readable, but {part.loss}.", file=sys.stderr)
