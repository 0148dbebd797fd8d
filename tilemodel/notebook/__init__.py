"""What the chapters are written with. `score` needs only the standard library; the rest needs the `notebook` extra."""

from importlib import import_module
from typing import TYPE_CHECKING

from tilemodel.core.sizes import format_bytes as size
from tilemodel.notebook.records import excerpt_text, recorded
from tilemodel.notebook.scoring import cases, score

if TYPE_CHECKING:
    from tilemodel.notebook.compiler import cite, excerpt, in_the_compiler
    from tilemodel.notebook.plots import INK, figure, show
    from tilemodel.notebook.prose import Agreement, agreement, exercise, markdown_table, say, sides
    from tilemodel.notebook.widgets import explore

__all__ = [
    "INK",
    "Agreement",
    "agreement",
    "cases",
    "cite",
    "excerpt",
    "excerpt_text",
    "exercise",
    "explore",
    "figure",
    "in_the_compiler",
    "markdown_table",
    "recorded",
    "say",
    "score",
    "show",
    "sides",
    "size",
]

# These import IPython, matplotlib or ipywidgets, none of which a cell has in the browser.
_FOR_HIDDEN_CELLS = ("prose", "compiler", "widgets", "plots")

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        modules = (import_module(f"{__name__}.{module}") for module in _FOR_HIDDEN_CELLS)
        return next(getattr(module, name) for module in modules if hasattr(module, name))
