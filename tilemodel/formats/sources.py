"""A file of rows, counted before it is parsed, so that one past the limits is refused at once and in little memory."""

import re
import zipfile
import zlib
from collections.abc import Iterable
from typing import IO, Literal, NamedTuple

from tilemodel.core.errors import InputError
from tilemodel.core.files import PathLike, chunks, plain_name, spooled
from tilemodel.core.sizes import KIB, MIB, format_bytes

Kind = Literal["json", "xlsx", "text"]

MAX_TABLE_BYTES = 256 * MIB
MAX_ROWS = 1_000_000
SEPARATORS = ",;\t| "
JSON_LINES_ENDINGS = ".jsonl", ".ndjson"
_ZIP_MAGIC, _XLS_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_STARTS_AS_JSON = re.compile(rb"[\s\x00\xef\xbb\xbf\xfe\xff]*(\{|\[[\s\x00]*[\[\]{\d\"])")
_ALL_BUT_BRACES = bytes(byte for byte in range(256) if byte not in b"{}")
_ROW_WITH_A_VALUE = re.compile(rb"</(?:v|is)></c>(?:<c [^>]*/>)*</row>")


class Source(NamedTuple):
    """`kind` is told from the content, but for a name that says JSON."""

    name: str
    kind: Kind
    data: bytes


def too_many_rows(name: object, limit: int, rows: str = "rows") -> InputError:
    return InputError(f"{name} has more than the limit of {limit:,} {rows}; split it")


def read_source(path: PathLike) -> Source:
    name = str(path)
    if name.endswith((".pkl", ".pickle")):
        raise InputError(f"{name} is a pickle, which is never opened; give the best_config.json beside it")
    with spooled(path, MAX_TABLE_BYTES) as file:
        start = file.read(4 * KIB)
        if start.startswith(_XLS_MAGIC):
            raise InputError(f"{name} is an old or password-protected Excel file; save it as xlsx or CSV")
        is_json = plain_name(path).endswith((".json", *JSON_LINES_ENDINGS)) or _STARTS_AS_JSON.match(start)
        kind: Kind = "xlsx" if start.startswith(_ZIP_MAGIC) else "json" if is_json else "text"
        file.seek(0)
        if kind == "json" and _has_too_many_objects(chunks(file)):
            raise too_many_rows(name, MAX_ROWS, "configurations")
        if kind == "xlsx" and _has_too_many_sheet_rows(file, name):
            raise too_many_rows(name, MAX_ROWS)
        if kind == "text" and _has_too_many_lines(chunks(file)):
            raise too_many_rows(name, MAX_ROWS)
        file.seek(0)
        return Source(name, kind, file.read())


def _has_too_many_lines(parts: Iterable[bytes]) -> bool:
    """Lines that hold more than separators. Dropping the zero bytes makes UTF-16 count as ASCII does."""
    rows, is_line_open = -1, False  # the header is no row
    for part in parts:
        if content := part.translate(None, f"{SEPARATORS}\0\v\f".encode()):
            rows += len(content.split()) - (is_line_open and content[0] not in b"\r\n")
            is_line_open = content[-1] not in b"\r\n"
        if rows > MAX_ROWS:
            return True
    return False


def _has_too_many_objects(parts: Iterable[bytes]) -> bool:
    """The outermost objects; or, while there is only one, those just inside it."""
    depth = outermost = inside = 0
    for part in parts:
        for brace in part.translate(None, _ALL_BUT_BRACES).decode():
            if brace == "{":
                outermost += depth == 0
                inside += depth == 1
            depth += 1 if brace == "{" else -1
        if (inside if outermost == 1 else outermost) > MAX_ROWS:
            return True
    return False


def _has_too_many_sheet_rows(file: IO[bytes], name: str) -> bool:
    """A row that straddles two chunks can be missed here, and is then counted as the sheet is read."""
    try:
        archive = zipfile.ZipFile(file)
        if sum(member.file_size for member in archive.infolist()) > MAX_TABLE_BYTES:
            raise InputError(f"{name} unpacks to more than the limit of {format_bytes(MAX_TABLE_BYTES)}")
        sheets = (archive.open(member) for member in archive.namelist() if "worksheets/" in member)
        counts = (sum(len(_ROW_WITH_A_VALUE.findall(part)) for part in chunks(sheet)) for sheet in sheets)
        return max(counts, default=0) > MAX_ROWS + 1
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(f"{name} is not a readable xlsx file: {error}") from None
