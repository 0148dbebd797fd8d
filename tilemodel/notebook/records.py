"""What was recorded for the book. It is installed with the package, so that a downloaded notebook runs by itself."""

import json
from functools import cache
from pathlib import Path
from typing import Any

from tilemodel.core.errors import choose

RECORDED = Path(__file__).parent / "recorded"


@cache
def recorded(name: str) -> Any:
    """The contents of `recorded/NAME.json`."""
    return json.loads((RECORDED / f"{name}.json").read_text(encoding="utf-8"))


def chapter_entry(folder: str, name: str) -> Any:
    """The entry that `name`, written CHAPTER.ENTRY, stands for in a folder with one file for each chapter."""
    chapter, _, key = str(name).partition(".")
    chapter = choose("chapter", chapter, sorted(path.stem for path in (RECORDED / folder).glob("*.json")))
    entries = recorded(f"{folder}/{chapter}")
    return entries[choose(f"name among the {chapter} chapter's {folder}", key, entries)]


def excerpt_text(name: str) -> str:
    """The bare text of a recorded excerpt."""
    return "\n".join(chapter_entry("excerpts", name)["lines"]) + "\n"
