"""What builds, refreshes and serves the book. None of it is part of the installed package."""

import os
from pathlib import Path

os.environ["TILEMODEL_RAISE_FAULTS"] = "1"  # a crash in the model must not be stored as "unknown"

ROOT = Path(__file__).resolve().parents[2]
BOOK = ROOT / "book"
SITE = ROOT / "_build" / "html"


def notebook_paths() -> list[Path]:
    """Every chapter that is a notebook."""
    return sorted(BOOK.glob("*.ipynb"))
