"""Reading text however it was saved, and writing a file without ever losing one."""

import os
from collections.abc import Iterable
from math import inf
from pathlib import Path

from tilemodel.core.errors import InputError
from tilemodel.core.sizes import format_bytes

PathLike = str | os.PathLike[str]

# In order of preference. Latin-1 takes any bytes, so every text file opens.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
BYTE_ORDER_MARK = "\ufeff"


def read_bytes(path: PathLike, limit_bytes: int) -> bytes:
    """The file's bytes, without reading past the limit."""
    try:
        with open(path, "rb") as file:
            data = file.read(limit_bytes + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    if len(data) > limit_bytes:
        raise InputError(f"{path} is larger than the limit of {format_bytes(limit_bytes)}")
    return data


def decode_exactly(data: bytes, name: object) -> tuple[str, str]:
    """The text, with its mark and line endings, and the encoding that turns it back into `data`."""
    from charset_normalizer import from_bytes  # not in the browser, which reads no files

    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=inf, preemptive_behaviour=False)
    encoding = min((match.encoding for match in matches), key=_ENCODINGS.index)
    if encoding in ("utf_16", "utf_32"):
        encoding += "_le" if data[0] == 0xFF else "_be"  # so that the mark is kept, and the byte order with it
    text = data.decode(encoding)
    if "\0" in text:
        raise InputError(f"{name} is a binary file, not text")
    return text, encoding


def decode(data: bytes, name: object) -> str:
    """The text without its byte-order mark, and with every line ending in a line feed."""
    text, _ = decode_exactly(data, name)
    return text.removeprefix(BYTE_ORDER_MARK).replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: PathLike, limit_bytes: int) -> str:
    return decode(read_bytes(path, limit_bytes), path)


def refuse_to_overwrite(path: PathLike, inputs: Iterable[PathLike]) -> None:
    for source in inputs:
        if os.path.exists(path) and os.path.exists(source) and os.path.samefile(path, source):
            raise InputError(f"the output {path} is the input {source}; choose another name")


def write_atomically(path: PathLike, data: bytes, *, inputs: Iterable[PathLike] = ()) -> None:
    """Write the whole file or leave it as it was, and never write over one of `inputs`."""
    refuse_to_overwrite(path, inputs)
    destination = Path(os.path.realpath(path))
    if destination.exists() and not destination.is_file():
        raise InputError(f"cannot write {path}: it is not a regular file")
    partial = destination.with_name(f".{destination.name}.{os.getpid()}.partial")
    try:
        try:
            with open(partial, "xb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if destination.exists():
                partial.chmod(destination.stat().st_mode)
            partial.replace(destination)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
