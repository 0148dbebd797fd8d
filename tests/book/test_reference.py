"""The reference and the README: their examples run, and nothing public is left out of them."""

import doctest
import re
import shlex

import pytest

import tilemodel
from book.tools import BOOK, ROOT
from tests.test_public_api import flags
from tilemodel.cli.main import COMMANDS

PATHS = (*BOOK.glob("reference/*.md"), BOOK / "project.md", ROOT / "README.md")
PAGES = {path.name: path.read_text(encoding="utf-8") for path in PATHS}
EVERYTHING = "\n".join(PAGES.values())


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.DOTALL | re.MULTILINE)


@pytest.fixture
def elsewhere(tmp_path, monkeypatch):
    """Examples name files from the project's root, and some write new ones."""
    (tmp_path / "tests").symlink_to(ROOT / "tests")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "pycon")])
def test_python_examples_give_what_they_show(page, elsewhere):
    examples = doctest.DocTestParser().get_doctest("\n".join(blocks(page, "pycon")), {}, page, page, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert tried and not failed


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "console")])
def test_commands_print_what_they_show(page, elsewhere, command):
    for example in re.split(r"^\$ ", "".join(blocks(page, "console")).replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        line, *shown = example.splitlines()
        program, *arguments = shlex.split(line, comments=True)
        run = command(*arguments)
        assert (program, run.status) == ("tilemodel", int(line.partition("# exit ")[2] or 0)), line
        printed = " ".join((run.out + run.err).split())
        for part in " ".join(" ".join(shown).split()).split("..."):
            assert part.strip() in printed, line


def test_every_public_name_is_described():
    assert [name for name in tilemodel.__all__ if not re.search(rf"`(tm\.)?{name}[`(]", EVERYTHING)] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_is_on_its_commands_page(name):
    words = set(re.findall(r"\w+", PAGES[f"{name}.md"].replace("--", " ").replace("-", "_")))
    assert [flag for flag in flags(name) if flag[2:].replace("-", "_") not in words] == []


def test_every_finding_code_is_listed():
    sources = "\n".join(path.read_text(encoding="utf-8") for path in (ROOT / "tilemodel").rglob("*.py"))
    codes = set(re.findall(r'(?:Finding\(\s*"\w+",|(?:refuse|refusal|warning)\(|code=)\s*"(\w+-[\w-]+)"', sources))
    assert len(codes) > 30
    assert sorted(code for code in codes if f"`{code}`" not in EVERYTHING) == []
