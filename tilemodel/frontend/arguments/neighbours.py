"""The other files that are checked with a kernel's, some of which may import it and call it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path

from tilemodel.core.errors import InputError
from tilemodel.core.files import read_text
from tilemodel.frontend.arguments.callers import Callers
from tilemodel.frontend.arguments.supply import CallSite
from tilemodel.frontend.libraries.frameworks import AssumedDevice
from tilemodel.frontend.modules import Importer
from tilemodel.frontend.search_path import dotted_name
from tilemodel.frontend.source import MAX_SOURCE_BYTES, Source, read_source

_MOST_CALLING_FILES = 3
_IMPORT = re.compile(r"^[ \t]*(?:from|import) (?:[^(\n]*\([^)]*|.*)", re.MULTILINE)


class Neighbours:
    def __init__(self, paths: Sequence[str]) -> None:
        self._paths = [path for path in paths if path.endswith(".py")]

    @cached_property
    def _texts(self) -> dict[str, tuple[str, set[str]]]:
        """Each file's text, and the words of its imports."""
        texts = {}
        for path in self._paths:
            with suppress(InputError):  # it is reported in its own turn
                text = read_text(path, MAX_SOURCE_BYTES)
                texts[path] = text, set(re.findall(r"\w+", " ".join(_IMPORT.findall(text))))
        return texts

    def _calling(self, home: str, names: Collection[str]) -> list[str]:
        """The few files that seem to import `home` and call one of its `names`, likeliest first."""
        real = Path(os.path.realpath(home))
        modules, call = dotted_name(str(real))[0].split("."), rf"\b({'|'.join(names)})(\(|\.compile\(| as )"

        def is_in_reach(path: str, text: str) -> bool:
            """Outside a package, a module is found from its own folder or by that folder's name."""
            return len(modules) > 1 or real.parent.name in text or Path(path).resolve().is_relative_to(real.parent)

        found = (
            path
            for path, (text, imported) in self._texts.items()
            if path != home and not imported.isdisjoint(modules) and any(name in text for name in names)
            if is_in_reach(path, text) and re.search(call, text)
        )
        by_likeness = sorted(found, key=lambda path: -SequenceMatcher(a=Path(path).stem, b=Path(home).stem).ratio())
        return by_likeness[:_MOST_CALLING_FILES]

    def calls(self, home: Source, callers: Callers, assumed: AssumedDevice) -> Iterator[CallSite]:
        """The calls that they make to the kernels of `home`, which has those `callers`."""
        home_path = os.path.realpath(home.path or "")

        def parsed(path: str, has_room: Callable[[str], bool] = lambda _: True) -> Source | None:
            """The kernels are known by their syntax trees, so `home` is not parsed again."""
            if os.path.realpath(path) == home_path:
                return home if has_room(home.text) else None
            return read_source(path, has_room)

        for path in self._calling(home.path or "", callers.entries):
            if source := parsed(path):
                for site in Callers(source, home=callers).sites(Importer(source, assumed, parsed)):
                    site.file = path
                    yield site
