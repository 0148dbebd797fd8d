"""The comments that are addressed to a checker: `# <typecheck> M=1024, kernel=matmul` and `# tilemodel: ignore`."""

from __future__ import annotations

import ast
import io
import re
import tokenize
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

from tilemodel.core.errors import quoted
from tilemodel.core.reasons import Finding
from tilemodel.frontend.source import parse_quietly

_TYPECHECK = re.compile(r"#+\s*<typecheck>(.*)")
_IGNORE = re.compile(r"#\s*tilemodel:\s*ignore(-file)?(?:\s*\[([^\]]*)\]|(?![\w-]))")
EVERY_CODE = "all"


class _Directive(NamedTuple):
    line: int
    kernel: str | None
    values: dict[str, Any]


def _literal(node: ast.expr) -> Any:
    """A name stands for its own text, so `dtype=T.float16` and `kernel=matmul` need no quotes."""
    return ast.unparse(node) if isinstance(node, ast.Name | ast.Attribute) else ast.literal_eval(node)


class Comments:
    def __init__(self, text: str) -> None:
        self._text = text
        self.faults: list[Finding] = []
        self._directives = [self._directive(line, match[1]) for line, match in self._matching(_TYPECHECK)]
        self.has_arguments = bool(self._directives)

    def _matching(self, pattern: re.Pattern[str]) -> Iterator[tuple[int, re.Match[str]]]:
        if pattern.search(self._text):  # seldom, and splitting a file into tokens is slow
            with suppress(tokenize.TokenError, SyntaxError):
                for token in tokenize.generate_tokens(io.StringIO(self._text).readline):
                    if token.type == tokenize.COMMENT and (match := pattern.search(token.string)):
                        yield token.start[0], match

    def _directive(self, line: int, text: str) -> _Directive:
        try:
            call = parse_quietly(f"typecheck({text}\n)", "eval").body
            if not isinstance(call, ast.Call) or call.args or not all(keyword.arg for keyword in call.keywords):
                raise ValueError
            values = {str(keyword.arg): _literal(keyword.value) for keyword in call.keywords}
        except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
            message = f"This comment is not used: {quoted(text.strip())} is not a list of names with literal values."
            fix = "Write it as in `# <typecheck> M=1024, dtype=T.float16, kernel=matmul`."
            self.faults.append(Finding("warning", "bad-comment", message, fix, line))
            return _Directive(line, "", {})
        kernel = values.pop("kernel", None)
        return _Directive(line, None if kernel is None else str(kernel), values)

    def arguments(self, function: str, line: int) -> dict[str, Any]:
        """Of the comments that name no other kernel, take the last above `line`, or else the first below it."""
        names = (None, function, *function.split("."))
        applicable = [directive for directive in self._directives if directive.kernel in names]
        above = [directive for directive in applicable if directive.line < line]
        return next((directive.values for directive in above[-1:] or applicable), {})

    @cached_property
    def _ignored(self) -> dict[int, set[str]]:
        """The codes that are ignored on each line. Those for the whole file are at 0."""
        ignored: dict[int, set[str]] = {}
        for line, match in self._matching(_IGNORE):
            codes = re.findall(r"[\w-]+", match[2] or "") or [EVERY_CODE]
            ignored.setdefault(0 if match[1] else line, set()).update(codes)
        return ignored

    def ignored(self, *lines: int) -> set[str]:
        return {code for line in (0, *lines) for code in self._ignored.get(line, ())}
