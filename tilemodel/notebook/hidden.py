"""`%load_ext tilemodel.notebook.hidden` adds the `%%hidden` cell magic, for a chapter's plots and computed prose.

Such cells share a namespace of their own. They can neither see nor overwrite the names in the reader's cells, so no
edit there can break them or make one of their sentences false.
"""

from typing import Any


def load_ipython_extension(shell: Any) -> None:
    names: dict[str, object] = {}

    def hidden(_line: str, cell: str) -> None:
        exec(compile(cell, shell.compile.cache(cell), "exec"), names)  # cached, so that a traceback shows the line

    shell.register_magic_function(hidden, magic_kind="cell")
