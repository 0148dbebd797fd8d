"""A kernel as people paste it: perhaps indented, and perhaps without its imports."""

import ast
from collections.abc import Mapping
from textwrap import dedent

from tilemodel.api.explanation import KernelFile
from tilemodel.api.source_edits import edited, literals_in
from tilemodel.frontend import SourceFile
from tilemodel.frontend.source import Source

_USUAL_IMPORTS = {
    "math": "import math",
    "itertools": "import itertools",
    "torch": "import torch",
    "tilelang": "import tilelang",
    "T": "import tilelang.language as T",
}


class _SourceWithImports(SourceFile):
    """The missing imports go into the tree and not the text, so that no line changes its number."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        bound = Source(None, text, self.tree).bound_names
        used = {node.id for node in ast.walk(self.tree) if isinstance(node, ast.Name)}
        missing = set() if bound is None or "*" in bound else used - bound
        self.assumed_imports = [line for name, line in _USUAL_IMPORTS.items() if name in missing]
        # A new tree, since every reader of the same text shares the one that was parsed.
        self.tree = ast.Module([*ast.parse("; ".join(self.assumed_imports)).body, *self.tree.body], [])
        self._source = Source(None, text, self.tree)

    def with_text(self, text: str) -> SourceFile:
        return _SourceWithImports(text)


class PastedFile(KernelFile):
    def __init__(self, text: str) -> None:
        self._source = source = _SourceWithImports(dedent(text))
        self.text, self.assumed_imports = source.text, source.assumed_imports

    def with_edits(self, function: str, edits: Mapping[str, int]) -> str:
        """The text, with the numbers that a suggestion changes."""
        literals = literals_in(self._source.tree, function)
        return edited(self.text, {place: value for name, value in edits.items() for place in literals[name]})
