"""`%reload_ext tilemodel.notebook.hidden` adds the `%%hidden` cell magic, for a chapter's plots and computed prose.

Such cells share a namespace of their own. They can neither see nor overwrite the names in the reader's cells, so no
edit there can break them or make one of their sentences false.
"""

from pathlib import Path
from typing import Any

from tilemodel.core.markup import Markup, tag
from tilemodel.explorers.kit import stylesheet
from tilemodel.notebook.output import publish


def load_ipython_extension(shell: Any) -> None:
    names: dict[str, object] = {}

    def hidden(_line: str, cell: str) -> None:
        exec(compile(cell, shell.compile.cache(cell), "exec"), names)  # cached, so that a traceback shows the line

    shell.register_magic_function(hidden, magic_kind="cell")
    # JupyterLab has none of the site's styles. Stored with the notebook, they also apply before it is run.
    for_jupyterlab = Markup(Path(__file__).with_name("jupyterlab.css").read_text(encoding="utf-8"))
    publish({"text/html": tag("style", stylesheet(), for_jupyterlab), "text/plain": ""})
