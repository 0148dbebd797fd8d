"""Which TileLang a project pins and the environment has, where that is not the one that answers are given for."""

from __future__ import annotations

import operator
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from tilemodel.api.project import folders_above
from tilemodel.core.errors import InputError
from tilemodel.core.files import PathLike, read_text
from tilemodel.core.reasons import Finding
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
    ours = _numbers(release)
    for sign, named, rest in re.findall(_CLAUSE, specifier):
        theirs = _numbers(named)
        if sign in _ORDERS:
            holds = _ORDERS[sign](ours, theirs)
        elif sign in ("~=", "^"):
            holds = ours >= theirs and ours[: len(theirs) - 1] == theirs[:-1]
        else:
            holds = ours[: len(theirs)] == theirs if rest == ".*" or sign == "=" else ours == theirs
        if not holds:
            return False
    return True


def _finding(subject: str, specifier: str, version: Version, line: int | None = None) -> Finding:
    modelled = [other.name for other in VERSIONS if _allows(specifier, other.name)]
    if modelled:
        message = f"{subject}, and these answers are for {version.name}."
        return Finding("note", "other-tilelang", message, f"Add --tilelang-version {modelled[-1]}.", line)
    message = f"{subject}, which is not modelled. These answers are for {version.name}"
    message += "; older releases can take more shared memory, and any other may differ."
    return Finding("warning", "tilelang-not-modelled", message, "Leave some room in shared memory.", line)


@dataclass(frozen=True)
class Requirement:
    file: Path
    line: int
    specifier: str

    def finding(self, version: Version) -> Finding | None:
        is_met = _allows(self.specifier, version.name)
        return (
            None
            if is_met
            else _finding(f"The project pins tilelang{self.specifier}", self.specifier, version, self.line)
        )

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


def installed(version: Version) -> Finding | None:
    """It is looked up, never imported."""
    try:
        release = metadata.version("tilelang")
    except metadata.PackageNotFoundError:
        return None
    is_same = _allows(f"=={release}", version.name)
    return None if is_same else _finding(f"This environment has TileLang {release}", f"=={release}", version)
