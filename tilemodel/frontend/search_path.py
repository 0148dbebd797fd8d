"""Where Python would look for a module, if the file were run as a script with its project installed."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

_FOLDERS_ABOVE = 8
_MARKS_OF_A_ROOT = ("pyproject.toml", "setup.py", "setup.cfg", ".git")


def _is_package(folder: str | Path) -> bool:
    return os.path.isfile(os.path.join(folder, "__init__.py"))


def source_at(stem: str) -> str | None:
    """Return the file of the package or module at `stem`; or `stem` itself, if it is only a folder."""
    files = (os.path.join(stem, "__init__.py"), f"{stem}.py")
    return next(filter(os.path.isfile, files), stem if os.path.isdir(stem) else None)


def dotted_name(path: str) -> tuple[str, str]:
    """Return a file's `__name__` and `__package__`."""
    parts, folder = list[str](), Path(path).parent
    while folder.name and _is_package(folder):
        parts, folder = [folder.name, *parts], folder.parent
    stem = Path(path).stem
    return ".".join(parts if stem == "__init__" else [*parts, stem]), ".".join(parts)


def project_folders(script_folder: str) -> list[tuple[str, bool]]:
    """Return the folders that may hold the project's packages, each with whether it is the project's root."""
    folders, inner = [], None
    for folder in (Path(script_folder), *Path(script_folder).parents[:_FOLDERS_ABOVE]):
        is_marked = any(os.path.exists(folder / mark) for mark in _MARKS_OF_A_ROOT)
        if not _is_package(folder):
            folders.append((str(folder), is_marked or (inner is not None and _is_package(inner))))
        if is_marked:
            folders.append((str(folder / "src"), True))
        inner = folder
    return folders


def candidates(
    dotted: str, search_path: Iterable[str], script_folder: str, project: list[tuple[str, bool]]
) -> Iterator[str]:
    """Yield the paths, without an ending, at which a module may be. Above the script, only a root has lone modules."""
    first, *rest = dotted.split(".")
    if not all(part.isidentifier() for part in (first, *rest)):
        return
    for entry in search_path:
        for start in ("",) if os.path.isabs(entry) else ("", script_folder):  # it is run from here, or from its folder
            yield os.path.abspath(os.path.join(start, entry, first, *rest))
    for folder, is_root in project:
        if rest or is_root or os.path.isdir(os.path.join(folder, first)):
            yield os.path.join(folder, first, *rest)
