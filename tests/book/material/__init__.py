"""What each chapter has recorded for it. `CHAPTER.py` declares `CASES` and `EXCERPTS`, two dicts keyed by name."""

import pkgutil
import re
from importlib import import_module

# Casts of a thread's or a block's index, and of a buffer's address, which make most lines too long for the page.
_CASTS = {r"\(\(int\)(\w+\.[xyz])\)": r"\1", r"\(&\((?:\(\(\w+\*\))?(\w+)\)?(\[[^\]]*\])\)\)": r"&\1\2"}


def chapters():
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def declared(chapter, table):
    return getattr(import_module(f"{__name__}.{chapter}"), table, {})


def shortened(produce, replacements=None):
    """A `produce` that gives another's CUDA without those casts, and with each further pattern replaced."""

    def short():
        source = produce()
        for pattern, replacement in (_CASTS | (replacements or {})).items():
            source = re.sub(pattern, replacement, source)
        return source

    return short
