"""Write the index of errors from the tables of checks, messages and examples: `python -m book.tools.errors`."""

import difflib
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from textwrap import dedent

from book.tools import BOOK
from book.tools.error_examples import COMMAND, KERNEL_FILE, Example, Files, examples
from tilemodel.api.why import Cause, causes, other_causes
from tilemodel.models.checks import GAP, CompilerCheck, compiler_checks

PAGE = BOOK / "reference" / "errors.md"
_CODE_TABLE = re.compile(r"^\| code \|.*(?:\n\|.*)+", re.MULTILINE)
# What every example has around its kernel, and the page gives once.
_FRAME = re.compile(
    r"import tilelang\nimport tilelang\S* as T\n+(?:@tilelang.jit\n|(@.*\n))def example\(\):\n.*prim_func\n"
    r"((?s:.*))\n\n    return main\n"
)
# What a reader would type, whose dashes and quotation marks must stay as they are.
_AS_TYPED = re.compile(r'`[^`]*`|(?:--[\w-]+|\b\w+=[\w."]*[\w"]|\b(?:T|tl)(?:\.\w+)+)(?:\([^()]*\))?')
_OPENING = """\
# Errors, by their own words

Find the words of your error in the list, where `…` stands for whatever varies, and follow them to the cause and the \
fix. [`tilemodel why`](why.md) does the same for a whole log. The list ends with the \
[findings](#the-codes) that have no message.
"""
_CODES_OPENING = """\
## The codes

An example is a diff from the form that fails to the form that works. One that starts at `def main` is the \
`@T.prim_func` that a `@tilelang.jit` function returns, to give to [`tilemodel explain`](explain.md) with its target. \
The tests put both forms to the model, and `make oracle` puts them to the compiler, as far as a CPU can.
"""


def _tables() -> dict[str, str]:
    """The page of the manual that has each code in a table."""
    pages = (page for page in sorted(PAGE.parent.glob("*.md"), reverse=True) if page != PAGE)
    tables = ((page, table) for page in pages for table in _CODE_TABLE.findall(page.read_text(encoding="utf-8")))
    cells = ((page, row.split("|")[1]) for page, table in tables for row in table.splitlines())
    return {code: page.name for page, cell in cells for code in re.findall(r"`([\w-]+)`", cell)}


def lessons() -> list[tuple[str, str, str]]:
    """Each code that a chapter teaches, with that chapter and the heading."""
    chapters = tomllib.loads((BOOK / "tools" / "lessons.toml").read_text(encoding="utf-8"))
    return [(code, name, heading) for name, part in chapters.items() for heading in part for code in part[heading]]


def _lesson_link(chapter: str, heading: str) -> str:
    anchor = re.sub(r"[^\w ]", "", heading).lower().replace(" ", "-")
    return f"[{heading}](../{chapter}.ipynb#{anchor})"


def codes() -> list[str]:
    return sorted({*_tables(), *(cause.code for cause in causes())})


def _quoted(message: str) -> str:
    return f"`` {message} ``" if "`" in message else f"`{message}`"


def _lines(files: Files, *, is_framed: bool) -> list[str]:
    texts = []
    for name, text in files.items():
        if name == KERNEL_FILE and is_framed and (parts := _FRAME.fullmatch(text)):
            text = (parts[1] or "") + dedent(parts[2])
        # One parameter to a line, since a page is narrow.
        text = re.sub(
            r"^( *)def main.*",
            lambda row: re.sub(r"(?<=\),)(?= \w+: )", "\n" + row[1] + " " * 8, row[0]),
            text,
            flags=re.M,
        )
        heading = {COMMAND: "$ ", KERNEL_FILE: ""}.get(name, f"# {name}\n")
        texts.append(heading + text.strip())
    return re.sub(r"\n{3,}", "\n\n", "\n\n".join(texts)).splitlines()


def _folded(summary: str, faulty: Files, fixed: Files, remark: str = "") -> Iterator[str]:
    is_framed = all(_FRAME.fullmatch(files.get(KERNEL_FILE, "")) for files in (faulty, fixed))
    changes = difflib.ndiff(_lines(faulty, is_framed=is_framed), _lines(fixed, is_framed=is_framed))
    diff = "\n".join(line.rstrip() for line in changes if not line.startswith("?"))
    yield f'<details class="tm-answer"><summary>{summary}</summary>'
    yield from filter(None, (f"```diff\n{diff}\n```", remark, "</details>"))


def _of_check(check: CompilerCheck) -> Iterator[str]:
    releases = f", in {' and '.join(check.releases)}" if check.releases else ""
    return _folded(
        f"Example for {check.target}{releases}", {KERNEL_FILE: check.source}, {KERNEL_FILE: check.fixed_source}
    )


def _of_example(example: Example) -> Iterator[str]:
    remark = example.untested and f"The tests cannot run this one. {example.untested}"
    return _folded("Example", example.faulty, example.fixed, remark)


def _explained(anchor: str, messages: list[str], cause: str, fix: str) -> Iterator[str]:
    if messages:
        yield f"({anchor})=\n" + "<br>\n".join(map(_quoted, messages))
    yield _AS_TYPED.sub(lambda found: f"`{found[0].strip('`')}`", f"{cause} **Fix:** {fix}")


def text() -> str:
    tables, taught, shown = _tables(), lessons(), {example.code: example for example in examples()}
    index: dict[str, dict[str, str]] = {}  # by message and code, the anchor of its first explanation
    entries: list[str] = []
    counts: Counter[str] = Counter()

    def explain(cause: Cause | CompilerCheck, messages: list[str]) -> None:
        counts[cause.code] += 1
        anchor, messages = f"message-{cause.code}-{counts[cause.code]}", list(filter(None, messages))
        for message in messages:
            index.setdefault(message, {}).setdefault(cause.code, anchor)
        entries.extend(_explained(anchor, messages, cause.cause, cause.fix))

    for code in codes():
        # Docutils drops a leading digit from a heading's own anchor.
        entries.append(f'<span id="{code}"></span>\n\n' * code[0].isdigit() + f"### {code}")
        for check in (check for check in compiler_checks() if check.code == code):
            explain(check, [check.message])
            entries.extend(_of_check(check))
        others = [cause for cause in other_causes() if cause.code == code]
        for cause in {cause.cause: cause for cause in others}.values():
            explain(cause, [other.message for other in others if other.cause == cause.cause])
        if code in shown:
            entries.extend(_of_example(shown[code]))
        links = [_lesson_link(chapter, heading) for each, chapter, heading in taught if each == code]
        see = [f"In the book: {' and '.join(links)}."] if links else []
        if code in tables:
            see.append(f"In the manual: [{tables[code].removesuffix('.md')}]({tables[code]}).")
        entries.extend([" ".join(see)] if see else [])
    rows = (
        f"- [{_quoted(message)}](#{anchor}) {code}"
        for message in sorted(index, key=lambda words: (re.sub(rf"[^\w ]|{GAP}", "", words).strip().casefold(), words))
        for code, anchor in index[message].items()
    )
    named = {code for anchors in index.values() for code in anchors}
    silent = (f"- [`{code}`](#{code}) a finding" for code in codes() if code not in named)
    listed = ['<div class="tm-messages">', "\n".join([*rows, *silent]), "</div>"]
    return "\n\n".join([_OPENING.strip(), *listed, _CODES_OPENING.strip(), *entries]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")
