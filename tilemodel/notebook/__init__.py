"""What the chapters display with: computed prose, figures and explorers. It needs the `notebook` extra."""

from tilemodel.notebook.plots import INK, figure, show
from tilemodel.notebook.prose import Agreement, agreement, exercise, markdown_table, say, sides
from tilemodel.notebook.widgets import explore

__all__ = ["INK", "Agreement", "agreement", "exercise", "explore", "figure", "markdown_table", "say", "show", "sides"]
