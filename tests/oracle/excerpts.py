"""Hold the book's excerpts and citations to the installed TileLang. Run it with a Python that has tilelang."""

import argparse
import difflib
import json
import re
import sys
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

from tests.book import material
from tests.oracle.corpus import DEFAULT_VERSION
from tilemodel.notebook.records import RECORDED

REPOSITORY = f"https://github.com/tile-ai/tilelang/blob/v{DEFAULT_VERSION}"
MESSAGE_SPAN_LINES = 8


class StaleError(Exception):
    """The compiler no longer bears out what the book says."""


def source_lines(path):
    """A file of the compiler, by its path in the repository. The wheel keeps `src/` inside the Python package."""
    package = Path(find_spec("tilelang").origin).parent
    return (package / path.removeprefix("tilelang/")).read_text(encoding="utf-8").splitlines()


@dataclass(frozen=True)
class Citation:
    """A link that reads `label`, to a line on which `phrase` stands."""

    label: str
    path: str
    line: int
    phrase: str

    def record(self):
        found = [number for number, text in enumerate(source_lines(self.path), 1) if self.phrase in text]
        if self.line not in found:
            raise StaleError(f"{self.phrase!r} is not at {self.path}:{self.line}, but on the lines {found}")
        return {"label": self.label, "url": f"{REPOSITORY}/{self.path}#L{self.line}"}


@dataclass(frozen=True)
class Message:
    """An error that takes a GPU to raise. Apart from its <placeholders>, `text` stands in the source from `line` on."""

    text: str
    path: str
    line: int

    def record(self):
        nearby = "\n".join(source_lines(self.path)[self.line - 1 :][:MESSAGE_SPAN_LINES])
        joined = re.sub(r'"\s*(?:<<\s*)?f?"', "", nearby)  # a long message is several literals
        for part in re.split(r"<[^>]*>", self.text):
            if part not in joined:
                raise StaleError(f"{part!r} is not at {self.path}:{self.line}")
        return {"language": "text", "lines": [self.text]}


@dataclass(frozen=True)
class Excerpt:
    """Lines of the text that `produce()` gives. Each pattern of `keep` picks the lines of its next match."""

    produce: Callable[[], str]
    keep: tuple[str, ...] = (r"(?s).+",)
    language: str = "cuda"

    def record(self):
        text, blocks, position = self.produce(), [], 0
        for pattern in self.keep:
            match = re.compile(pattern, re.MULTILINE).search(text, position)
            if match is None:
                raise StaleError(f"nothing matches {pattern!r} in:\n{text[position:]}")
            start = text.rfind("\n", 0, match.start()) + 1
            block = text[start : match.end()] + text[match.end() :].partition("\n")[0]
            if blocks and text[position:start].strip():
                blocks.append(re.match(" *", block)[0] + "...")
            blocks.append(block)
            position = start + len(block)
        lines = textwrap.dedent("\n".join(blocks)).strip("\n").splitlines()
        return {"language": self.language, "lines": [line.rstrip() for line in lines]}


@cache
def _lower_to_cuda(case):
    from tests.oracle.recorders.kernel_files import traced

    with traced(json.loads(case)) as lower:
        return lower().kernel_source


def cuda_source(file, function, target, **arguments):
    """A `produce` that lowers a `@tilelang.jit` function. `file` is relative to tests/oracle, or an example."""
    case = json.dumps({"file": file, "function": function, "target": target, "args": arguments})
    return lambda: _lower_to_cuda(case)


def error_of(produce):
    """A `produce` that gives what another one raises, word for word but for the paths of files."""

    def message():
        try:
            produce()
        except Exception as error:  # the compiler refuses with many exception types
            return re.sub(r"(?:/[\w.+-]+){2,}/", "", f"{type(error).__name__}: {error}")
        raise StaleError("the compiler raised no error")

    return message


def path_of(chapter):
    return RECORDED / "excerpts" / f"{chapter}.json"


def faults(chapter, write):
    """What is stale in a chapter. With `write`, its file is brought up to date if all of it can be recorded."""
    entries, found = {}, []
    for name, declared in material.declared(chapter, "EXCERPTS").items():
        try:
            entries[name] = declared.record()
        except StaleError as error:
            found.append(f"{chapter}.{name}: {error}")
    if found:
        return found
    path, text = path_of(chapter), json.dumps(entries, indent=1) + "\n"
    if write:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    stored = path.read_text(encoding="utf-8") if path.exists() else ""
    return list(difflib.unified_diff(stored.splitlines(), text.splitlines(), path.name, "the compiler", lineterm=""))


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.oracle.excerpts", description=__doc__)
    parser.add_argument("chapters", nargs="*", metavar="CHAPTER", help="default: all")
    parser.add_argument("--write", action="store_true", help="store what the compiler gives now")
    options = parser.parse_args()
    if version("tilelang") != DEFAULT_VERSION:
        print(f"the excerpts are skipped: the book quotes {DEFAULT_VERSION}")
        return 0
    found = [fault for chapter in options.chapters or material.chapters() for fault in faults(chapter, options.write)]
    print("\n".join(found) or "the book's excerpts and citations are current")
    return 1 if found else 0


if __name__ == "__main__":
    from tests.oracle.excerpts import main  # the chapters' material must raise this module's own StaleError

    sys.exit(main())
