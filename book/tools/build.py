"""Build the site into _build/html, with warnings as errors: `python -m book.tools.build`."""

import subprocess
import sys

from book.tools import BOOK, ROOT, SITE, vendor

# Written last, and only by a build that had no warnings.
_STAMP = SITE.parent / "built"
_JUPYTER_BOOK = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]


def is_current() -> bool:
    """Whether the site was built after the last change to anything that goes into it."""
    sources = [*BOOK.rglob("*"), *(ROOT / "tilemodel").rglob("*"), *ROOT.glob("_*.yml"), ROOT / "package.json"]
    changed = max(path.stat().st_mtime for path in sources if path.is_file() and "__pycache__" not in path.parts)
    return SITE.is_dir() and _STAMP.is_file() and _STAMP.stat().st_mtime >= changed


def main() -> int:
    _STAMP.unlink(missing_ok=True)
    vendor.install()
    options = ["--all", "--nitpick", "--warningiserror", "--keep-going", "--quiet"]
    status = subprocess.run([*_JUPYTER_BOOK, "build", ".", *options], cwd=ROOT, check=False).returncode
    if status == 0:
        _STAMP.touch()
    vendor.report_missing()  # last, where it will be seen
    return status


if __name__ == "__main__":
    sys.exit(main())
