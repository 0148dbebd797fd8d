"""Source text to a syntax tree, with a one-line message for whatever is not a usable Python file."""

import ast
import re
import warnings

from tilemodel.core.errors import InputError
from tilemodel.core.files import decode
from tilemodel.core.sizes import KIB, format_bytes

MAX_SOURCE_BYTES = 256 * KIB
# Python's parser takes up to 1 KiB for each name or statement, and time that grows with the square of an f-string's
# fields. No real file comes near these.
_MAX_PARTS, _MAX_BRACES = 140_000, 10_000


def parse(text: str, name: str) -> ast.Module:
    if len(text) > MAX_SOURCE_BYTES:
        raise InputError(f"{name} is larger than the limit of {format_bytes(MAX_SOURCE_BYTES)}")
    text = decode(text.encode(errors="replace"), name)
    code = re.sub(r"(?m)^[ \t]*#.*", "", text)
    if len(re.findall(r"\w+", code)) + code.count(";") + len(re.findall(r"\S *\n", code)) > _MAX_PARTS:
        raise InputError(f"{name} has more than the limit of {_MAX_PARTS:,} words and statements")
    if code.count("{") > _MAX_BRACES:
        raise InputError(f"{name} has more than the limit of {_MAX_BRACES:,} braces")
    try:
        with warnings.catch_warnings(action="ignore"):  # such as a doubtful escape in one of the user's strings
            return ast.parse(text)
    except SyntaxError as error:
        place = f", line {error.lineno}" if error.lineno else ""
        raise InputError(f"{name}{place}: syntax error: {error.msg}") from None
    except (RecursionError, MemoryError):  # the second is how the parser reports a full stack
        raise InputError(f"{name} is nested too deeply to parse") from None
