"""Write the index of errors from the tables of checks, messages and finding codes: `python -m book.tools.errors`."""

import difflib
import re
from collections.abc import Iterator
from textwrap import dedent

from book.tools import BOOK
from tilemodel.api.why import causes, other_causes
from tilemodel.models.checks import CompilerCheck, compiler_checks

PAGE = BOOK / "reference" / "errors.md"
_CODE_ROW = re.compile(r"^\| ((?:`[\w-]+`(?:, )?)+) \| (error|warning|note)[^|]* \| (.+) \|$", re.MULTILINE)
_STAGES = {"lowering": "The compiler says", "nvcc": "nvcc says", "launch": "The launch says", "silent": "It warns"}
_OPENING = """\
# Errors, by their own words

Find the words of your error below, or give it to [`tilemodel why`](why.md). `…` stands for whatever varies. After the \
index, every finding code has an entry. Each kernel there is the inside of a `@T.prim_func`, with its fix as a diff, \
and the tests hold both forms to the model. `make oracle` holds them to the compiler, as far as a CPU can.
"""


def documented_codes() -> dict[str, tuple[str, str]]:
    """Each code in the manual's tables, with its page and its meaning."""
    pages = (page for page in sorted(PAGE.parent.glob("*.md")) if page != PAGE)
    rows = [(page, row) for page in pages for row in _CODE_ROW.findall(page.read_text(encoding="utf-8"))]
    return {code: (page.name, row[2]) for page, row in reversed(rows) for code in re.findall(r"`([\w-]+)`", row[0])}


def _quoted(message: str) -> str:
    return f"`` {message} ``" if "`" in message else f"`{message}`"


def _shown(source: str) -> list[str]:
    """The kernel, and its decorator if that has options."""
    kernel = dedent(source[source.index("    def main") : source.rindex("\n\n    return main")])
    return [*re.findall(r"@tilelang.jit\(.+", source), *kernel.splitlines()]


def _example(check: CompilerCheck) -> Iterator[str]:
    said = f"{_STAGES[check.stage]} {_quoted(check.message)}." if check.message else "Nothing is printed."
    releases = f", in {' and '.join(check.releases)}" if check.releases else ""
    yield f"{check.cause} {said} **Fix:** {check.fix}"
    lines = difflib.ndiff(_shown(check.source), _shown(check.fixed_source))
    diff = "\n".join(line.rstrip() for line in lines if not line.startswith("?"))
    yield f'<details class="tm-answer"><summary>A kernel for {check.target}{releases}</summary>'
    yield from (f"```diff\n{diff}\n```", "</details>")


def _entry(code: str, documented: dict[str, tuple[str, str]]) -> Iterator[str]:
    yield f"### {code}"
    checks = [check for check in compiler_checks() if check.code == code]
    others = {(cause.cause, cause.fix) for cause in other_causes() if cause.code == code}
    for check in checks:
        yield from _example(check)
    yield from (f"{cause} **Fix:** {fix}" for cause, fix in sorted(others))
    if code in documented:
        page, meaning = documented[code]
        said = "" if checks else re.sub(r"\]\(#", f"]({page}#", f"{meaning[0].upper()}{meaning[1:].rstrip('.')}. ")
        yield f"{said}See [its table]({page})."


def text() -> str:
    documented = documented_codes()
    messages = sorted({(c.message, c.code) for c in causes() if c.message}, key=lambda row: (row[0].casefold(), row))
    index = "\n".join(f"- {_quoted(message)}: [{code}](#{code})" for message, code in messages)
    codes = sorted({*documented, *(cause.code for cause in causes())})
    entries = (part for code in codes for part in _entry(code, documented))
    return "\n\n".join([_OPENING.strip(), "## The index", index, "## The codes", *entries]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(text(), encoding="utf-8")
