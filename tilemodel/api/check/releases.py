"""Which TileLang a project pins and the environment has, where that is not the one that answers are given for."""

from __future__ import annotations

import operator
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from tilemodel.api.check.results import PlacedFinding
from tilemodel.api.project import folders_above
from tilemodel.core.errors import InputError
from tilemodel.core.files import PathLike, read_text
from tilemodel.core.sizes import MIB
from tilemodel.hardware.versions import VERSIONS, Version

_PINNING_FILES = (
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements*.txt",
    "requirements/*.txt",
    "constraints*.txt",
    "environment.y*ml",
)
_CLAUSE = r"(===?|~=|[<>!]=|[<>]|=|\^)\s*v?(\d{1,9}(?:\.\d{1,9})*)([\w.*+]*)"
# As pip, conda and Poetry write it: tilelang>=0.1.6,<0.1.9 or tilelang=0.1.8 or tilelang = "0.1.8".
_REQUIREMENT = re.compile(rf"(?<![\w.-])tilelang(?:\[[\w, -]*\])?[ (]*((?:{_CLAUSE}[ ,]*)+)", re.IGNORECASE)
_POETRY = re.compile(r"""^(\s*tilelang)\s*=\s*(?:\{\s*version\s*=\s*)?["'](?=(\d)?)""", re.IGNORECASE)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "!=": operator.ne}


def _numbers(release: str) -> tuple[int, ...]:
    return tuple(map(int, release.split(".")))


def _allows(specifier: str, release: str) -> bool:
    return all(_meets(_numbers(release), *clause) for clause in re.findall(_CLAUSE, specifier))


def _meets(ours: tuple[int, ...], sign: str, named: str, rest: str) -> bool:
    """A post-release or a local build counts as its release."""
    theirs = _numbers(named)
    ours += (0,) * (len(theirs) - len(ours))
    if sign in ("~=", "^"):
        return ours >= theirs and ours[: len(theirs) - 1] == theirs[:-1]
    if rest == ".*" or sign == "=":  # conda's is a prefix too
        ours = ours[: len(theirs)]
    return bool(_ORDERS.get(sign, operator.eq)(ours, theirs + (0,) * (len(ours) - len(theirs))))


def _finding(subject: str, specifier: str, version: Version, file: str | None = None, line: int = 1) -> PlacedFinding:
    modelled = [other.name for other in VERSIONS if _allows(specifier, other.name)]
    if modelled:
        message = f"{subject}, and these answers are for {version.name}."
        return PlacedFinding("note", "other-tilelang", message, f"Add --tilelang-version {modelled[-1]}.", file, line)
    message = f"{subject}, which is not modelled. These answers are for {version.name}"
    message += "; older releases can take more shared memory, and any other may differ."
    return PlacedFinding("warning", "tilelang-not-modelled", message, "Leave some room in shared memory.", file, line)


@dataclass(frozen=True)
class Requirement:
    file: Path
    line: int
    specifier: str

    def allows_older_than(self, version: Version) -> bool:
        *series, last = _numbers(version.name)
        return any(_allows(self.specifier, ".".join(map(str, (*series, older)))) for older in range(last))


def requirements_of(path: PathLike) -> list[Requirement]:
    """Those of the nearest folder that says which TileLang it needs."""
    return next(filter(None, (list(_requirements(folder)) for folder in folders_above(path))), [])


def _requirements(folder: Path) -> Iterator[Requirement]:
    for file in (file for pattern in _PINNING_FILES for file in sorted(folder.glob(pattern)) if file.is_file()):
        with suppress(InputError):
            for number, line in enumerate(read_text(file, MIB).split("\n"), start=1):
                plain = _POETRY.sub(lambda match: match[1] + "==" * bool(match[2]), line.partition("#")[0])
                if match := _REQUIREMENT.search(plain):
                    yield Requirement(file, number, match[1].strip(" ,"))


def other_releases(paths: Sequence[PathLike], version: Version) -> Iterator[PlacedFinding]:
    """A part of a project may have pins of its own, so `paths` has the kernels' files too."""
    folders = dict.fromkeys(path if os.path.isdir(path) else os.path.dirname(path) or "." for path in paths)
    for pin in dict.fromkeys(each for folder in folders for each in requirements_of(folder)):
        if not _allows(pin.specifier, version.name):
            file = str(pin.file) if os.path.isabs(paths[0]) else os.path.relpath(pin.file)
            yield _finding(f"The project pins tilelang{pin.specifier}", pin.specifier, version, file, pin.line)
    with suppress(metadata.PackageNotFoundError):
        release = metadata.version("tilelang")  # looked up, never imported
        if not _allows(f"=={release}", version.name):
            yield _finding(f"This environment has TileLang {release}", f"=={release}", version)
