"""Source text to a syntax tree, with a one-line message for whatever is not a usable Python file."""

import ast
import os
import re
import threading
import warnings
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any

from tilemodel.core.errors import InputError
from tilemodel.core.files import clean_text, read_text
from tilemodel.core.sizes import KIB, format_bytes

MAX_SOURCE_BYTES = 256 * KIB
# Python's parser takes up to 1 KiB for each name or statement, and time that grows with the square of an f-string's
# fields. No real file comes near these.
_MAX_PARTS, _MAX_BRACES = 140_000, 10_000
_KEPT_FILES = 8  # neighbours import each other; more trees would only slow Python's collector
_COMMENT_LINE = re.compile(r"(?m)^[ \t]*#.*")
_PARSED = "<a kernel file>"
_FILTERS = threading.Lock()  # `catch_warnings` swaps the whole process's list


@dataclass(eq=False, repr=False)
class Source:
    """A parsed file, which nothing changes. One that is imported and cannot be parsed is empty, with a `fault`."""

    path: str | None
    text: str
    tree: ast.Module
    fault: str = ""

    @cached_property
    def bound_names(self) -> set[str] | None:
        """Every name that anything in the file binds; None if it can bind names that it does not spell."""
        if re.search(r"\b(globals|locals|vars|exec)\(|__dict__|builtins|sys\.modules", self.text):
            return None
        names = set()
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Name):
                names.add("" if isinstance(node.ctx, ast.Load) else node.id)
            elif isinstance(node, ast.alias):
                names.add(node.asname or node.name.partition(".")[0])
            elif not isinstance(node, ast.keyword):
                names.update(getattr(node, field, None) or "" for field in ("name", "arg", "rest"))
        return names - {""}


def read_source(path: str, has_room: Callable[[str], bool]) -> Source | None:
    """Return None, without parsing, if there is no room for the text."""
    try:
        text = read_text(path, MAX_SOURCE_BYTES)
        if not has_room(text):
            return None
        return Source(path, text, parse(text, os.path.basename(path)))
    except InputError as error:
        return Source(path, "", ast.Module([], []), str(error))


def parse_quietly(text: str, mode: str = "exec") -> Any:
    """Parse, without Python's warnings about the user's text, such as a doubtful escape in a string."""
    with _FILTERS, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=_PARSED)
        return ast.parse(text, _PARSED, mode)


@lru_cache(maxsize=128)  # a file and all that it may import
def _count_parts(text: str) -> int:
    code = _COMMENT_LINE.sub("", text)
    return len(re.findall(r"\w+", code)) + code.count(";") + len(re.findall(r"\S *\n", code))


def have_too_many_parts(*texts: str) -> bool:
    """Counting takes half as long as parsing, so short texts are spared it: each part has a character of its own."""
    return sum(map(len, texts)) > _MAX_PARTS and sum(map(_count_parts, texts)) > _MAX_PARTS


def parse(text: str, name: str) -> ast.Module:
    if len(text) > MAX_SOURCE_BYTES:
        raise InputError(f"{name} is larger than the limit of {format_bytes(MAX_SOURCE_BYTES)}")
    text = clean_text(text.encode(errors="replace").decode(), name)
    if have_too_many_parts(text):
        raise InputError(f"{name} has more than the limit of {_MAX_PARTS:,} words and statements")
    if text.count("{") > _MAX_BRACES and _COMMENT_LINE.sub("", text).count("{") > _MAX_BRACES:
        raise InputError(f"{name} has more than the limit of {_MAX_BRACES:,} braces")
    try:
        return _tree_of(text)
    except SyntaxError as error:
        place = f", line {error.lineno}" if error.lineno else ""
        raise InputError(f"{name}{place}: syntax error: {error.msg}") from None
    except (RecursionError, MemoryError):  # the second is how the parser reports a full stack
        raise InputError(f"{name} is nested too deeply to parse") from None


@lru_cache(maxsize=_KEPT_FILES)
def _tree_of(text: str) -> ast.Module:
    tree: ast.Module = parse_quietly(text)
    if not text.isascii():
        _count_columns_in_characters(tree, text.encode().splitlines())
    return tree


def _count_columns_in_characters(tree: ast.Module, lines: list[bytes]) -> None:
    """The parser counts them in bytes of UTF-8, where those that continue a character begin with the bits 10."""
    wide = [number for number, line in enumerate(lines, start=1) if not line.isascii()]
    columns = [
        range(len(line) + 1) if line.isascii() else list(accumulate((byte >> 6 != 0b10 for byte in line), initial=0))
        for line in lines
    ]
    pending: list[ast.AST] = [tree]
    for node in pending:
        first = min(getattr(part, "lineno", 0) for part in (node, *getattr(node, "decorator_list", ())))
        if bisect_left(wide, first) == bisect_right(wide, getattr(node, "end_lineno", len(lines))):
            continue
        pending += ast.iter_child_nodes(node)
        if isinstance(node, ast.stmt | ast.Lambda) and node.end_lineno:
            node.col_offset = columns[node.lineno - 1][node.col_offset]
            node.end_col_offset = columns[node.end_lineno - 1][node.end_col_offset or 0]
