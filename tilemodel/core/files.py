"""Reading text however it was saved, and writing a file without ever losing one."""

import gzip
import os
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from math import inf
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO

from tilemodel.core.errors import InputError
from tilemodel.core.sizes import MIB, format_bytes

PathLike = str | os.PathLike[str]

# In order of preference. Latin-1 takes any bytes, so every text file opens.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_GZIP_MAGIC = b"\x1f\x8b"
_HELD_IN_MEMORY_BYTES = 16 * MIB
BYTE_ORDER_MARK = "\ufeff"


def chunks(file: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    return iter(partial(file.read, MIB), b"")


@contextmanager
def spooled(path: PathLike, limit_bytes: int) -> Iterator[IO[bytes]]:
    """A copy of the file, unpacked if it is gzipped. A pipe can be read only once, and the copy as often as needed."""
    with SpooledTemporaryFile(_HELD_IN_MEMORY_BYTES) as copy:
        try:
            with open(path, "rb") as file:
                is_packed = file.peek(len(_GZIP_MAGIC)).startswith(_GZIP_MAGIC)
                for chunk in chunks(gzip.GzipFile(fileobj=file) if is_packed else file):
                    copy.write(chunk)
                    if copy.tell() > limit_bytes:
                        break
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{path} is a broken gzip file: {error}") from None
        except (OSError, ValueError) as error:
            raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
        if copy.tell() > limit_bytes:
            exceeds = "unpacks to more than" if is_packed else "is larger than"
            raise InputError(f"{path} {exceeds} the limit of {format_bytes(limit_bytes)}")
        copy.seek(0)
        yield copy


def decode_exactly(data: bytes, name: object) -> tuple[str, str]:
    """The text, with its mark and line endings, and the encoding that turns it back into `data`."""
    from charset_normalizer import from_bytes  # not in the browser, which reads no files

    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=inf, preemptive_behaviour=False)
    encoding = min((match.encoding for match in matches), key=_ENCODINGS.index)
    if encoding in ("utf_16", "utf_32"):
        encoding += "_le" if data[0] == 0xFF else "_be"  # so that the mark is kept, and the byte order with it
    text = data.decode(encoding)
    return _unless_binary(text, name), encoding


def _unless_binary(text: str, name: object) -> str:
    if "\0" in text:
        raise InputError(f"{name} is a binary file, not text")
    return text


def clean_text(text: str, name: object) -> str:
    """The text without its byte-order mark, and with every line ending in a line feed."""
    return _unless_binary(text, name).removeprefix(BYTE_ORDER_MARK).replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: PathLike, limit_bytes: int) -> str:
    with spooled(path, limit_bytes) as file:
        return clean_text(decode_exactly(file.read(), path)[0], path)


def plain_name(path: PathLike) -> str:
    """The name in lower case and without ".gz", so that its ending tells the format."""
    return Path(path).name.casefold().removesuffix(".gz")


def _descriptor_of(path: PathLike) -> int | None:
    """The open stream that `path` leads to, as /dev/stdout does. Replacing its file would erase what that holds."""
    is_numbered = Path(path).parent.resolve() == Path("/dev/fd").resolve() and Path(path).name.isdecimal()
    for descriptor in [int(Path(path).name)] if is_numbered else [1, 2]:
        with suppress(OSError):
            if os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return descriptor
    return None


def check_output(path: PathLike, inputs: Iterable[object]) -> None:
    """Refuse an output that cannot be written, or that is one of the `inputs`. Those that are no paths are skipped."""
    destination = Path(os.path.realpath(path))
    for source in inputs:
        is_file = isinstance(source, str | os.PathLike) and os.path.isfile(source)
        if is_file and os.path.exists(destination) and destination.samefile(source):  # type: ignore[arg-type]
            raise InputError(f"the output {path} is the input {source}; choose another name")
    if _descriptor_of(path) is not None:
        return
    if not os.path.isdir(destination.parent):
        raise InputError(f"cannot write {path}: its folder does not exist")
    if os.path.exists(destination):
        if not destination.is_file():
            raise InputError(f"cannot write {path}: it is not a regular file")
        if not (os.access(destination, os.W_OK) and destination.stat().st_mode & stat.S_IWUSR):  # root passes access
            raise InputError(f"cannot write {path}: it is read-only")


def write_atomically(path: PathLike, data: bytes, *, inputs: Iterable[object] = ()) -> None:
    """Write the whole file or leave it as it was, and never write over one of `inputs`. A .gz file is compressed."""
    check_output(path, inputs)
    if Path(path).suffix.casefold() == ".gz":
        data = gzip.compress(data, mtime=0)
    try:
        if (descriptor := _descriptor_of(path)) is None:
            _replace(Path(os.path.realpath(path)), data)
        else:
            with suppress(BrokenPipeError), open(descriptor, "wb", closefd=False) as stream:
                stream.write(data)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _replace(destination: Path, data: bytes) -> None:
    unfinished = destination.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        with open(unfinished, "xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if destination.exists():
            unfinished.chmod(destination.stat().st_mode)
        unfinished.replace(destination)
    finally:
        unfinished.unlink(missing_ok=True)
