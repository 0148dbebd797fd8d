"""Source text to a syntax tree, with a one-line message for whatever is not a usable Python file."""

import ast
import warnings

from tilemodel.core.errors import InputError
from tilemodel.core.files import decode
from tilemodel.core.sizes import KIB, format_bytes

MAX_SOURCE_BYTES = 256 * KIB


def parse(text: str, name: str) -> ast.Module:
    data = text[: MAX_SOURCE_BYTES + 1].encode(errors="replace")
    if len(data) > MAX_SOURCE_BYTES:
        raise InputError(f"{name} is larger than the limit of {format_bytes(MAX_SOURCE_BYTES)}")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # such as a doubtful escape in one of the user's strings
            return ast.parse(decode(data, name))
    except SyntaxError as error:
        place = f", line {error.lineno}" if error.lineno else ""
        raise InputError(f"{name}{place}: syntax error: {error.msg}") from None
    except (RecursionError, MemoryError):  # the second is how the parser reports a full stack
        raise InputError(f"{name} is nested too deeply to parse") from None
