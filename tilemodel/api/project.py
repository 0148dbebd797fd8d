"""A project's own word on its kernels: `[tool.tilemodel]` in pyproject.toml."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from tilemodel.core.errors import InputError, quoted, unknown_name
from tilemodel.core.files import PathLike, read_text
from tilemodel.core.sizes import MIB

SETTINGS_FILE = "pyproject.toml"
_KINDS = {
    "devices": list,
    "targets": list,
    "tilelang-version": str,
    "ignore": list,
    "exclude": list,
    "allow-unknown": bool,
    "arguments": dict,
    "kernels": dict,
}
_SPELLINGS = {"device": "devices", "target": "targets", "set": "arguments"}  # as the flags have them
_KIND_NAMES = {list: "a list of strings", str: "a string", bool: "true or false", dict: "a table"}


@dataclass(frozen=True)
class Project:
    """`root` is the folder of the pyproject.toml, to which the patterns and the device files are relative."""

    root: Path | None = None
    devices: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    tilelang_version: str | None = None
    ignore: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    allow_unknown: bool = False
    arguments: Mapping[str, Any] = field(default_factory=dict)
    kernels: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def _matches(self, path: PathLike, pattern: str) -> bool:
        """A pattern names a file or any folder above it, by its path from the root or by its name alone."""
        whole = Path(path).resolve()
        inside = whole.relative_to(self.root) if self.root and whole.is_relative_to(self.root) else whole
        names = (name for part in (inside, *inside.parents[:-1]) for name in (part.as_posix(), part.name))
        return any(fnmatchcase(name, pattern.removeprefix("./").rstrip("/")) for name in names)

    def excludes(self, path: PathLike) -> bool:
        return any(self._matches(path, pattern) for pattern in self.exclude)

    def arguments_for(self, path: PathLike | None, function: str) -> dict[str, Any]:
        """The project's values, then those of each `kernels` table that is for "NAME" or "FILE::NAME"."""
        values = dict(self.arguments)
        for key, more in self.kernels.items():
            file, _, pattern = key.rpartition("::")
            is_named = any(fnmatchcase(name, pattern) for name in (function, *function.split(".")))
            if is_named and (not file or (path and self._matches(path, file))):
                values |= more
        return values


def folders_above(path: PathLike) -> list[Path]:
    """The folder of `path` and those above it, up to the top of its repository."""
    whole = Path(path).resolve()
    folders = [*([whole] if whole.is_dir() else []), *whole.parents]
    top = next((place for place, folder in enumerate(folders) if (folder / ".git").exists()), len(folders))
    return folders[: top + 1]


def project_of(path: PathLike) -> Project:
    """The nearest pyproject.toml that has a `[tool.tilemodel]`, or else no settings."""
    for folder in folders_above(path):
        file = folder / SETTINGS_FILE
        if file.is_file() and "tilemodel" in (text := read_text(file, MIB)):
            import tomllib  # which a cold `explain` seldom needs

            try:
                tools = tomllib.loads(text).get("tool")
            except (tomllib.TOMLDecodeError, RecursionError) as error:
                raise InputError(f"{file} is not valid TOML: {error}") from None
            if isinstance(tools, dict) and "tilemodel" in tools:
                try:
                    return _project(folder, tools["tilemodel"])
                except InputError as error:
                    raise InputError(f"{file}, [tool.tilemodel]: {error}") from None
    return Project()


def _project(root: Path, table: Any) -> Project:
    fields: dict[str, Any] = {}
    for written, value in _of_kind("it", table, dict).items():
        key = _SPELLINGS.get(written, written.replace("_", "-"))
        if key not in _KINDS:
            raise unknown_name("setting", written, _KINDS)
        fields[key.replace("-", "_")] = _of_kind(written, value, _KINDS[key])
    for name, values in fields.get("kernels", {}).items():
        _of_kind(f"kernels.{name}", values, dict)
    devices = fields.get("devices", ())
    fields["devices"] = tuple(str(root / name) if name.casefold().endswith(".json") else name for name in devices)
    return Project(root, **fields)


def _of_kind(name: str, value: Any, kind: type) -> Any:
    value = [value] if kind is list and isinstance(value, str) else value
    if not isinstance(value, kind) or (isinstance(value, list) and not all(isinstance(part, str) for part in value)):
        raise InputError(f"{name} must be {_KIND_NAMES[kind]}, not {quoted(value)}")
    return tuple(value) if isinstance(value, list) else value
