"""What each chapter has recorded for it. `CHAPTER.py` declares `CASES` and `EXCERPTS`, two dicts keyed by name."""

import pkgutil
from importlib import import_module


def chapters():
    return sorted(module.name for module in pkgutil.iter_modules(__path__))


def declared(chapter, table):
    return getattr(import_module(f"{__name__}.{chapter}"), table, {})
