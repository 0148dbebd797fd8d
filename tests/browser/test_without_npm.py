"""A machine without npm still gets a readable book, and is told what it lacks."""

import os
import shutil
import subprocess
import sys

import pytest

from book.tools import ROOT, chromium
from tests.browser.reading import Visit, assert_shows
from tilemodel.explorers import load_explorer
from tilemodel.explorers.kit import still_explorer


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    """A one-page book, built by the project's own tools with nothing on PATH."""
    root = tmp_path_factory.mktemp("project")
    for folder in ("book/tools", "book/_static", "tilemodel"):
        shutil.copytree(ROOT / folder, root / folder)
    for file in ("_config.yml", "package.json", "package-lock.json"):
        shutil.copy(ROOT / file, root)
    explorer = still_explorer(load_explorer("footprint"))
    (root / "book/index.md").write_text(f"# Page\n\n$x^2$\n\n````{{raw}} html\n{explorer}\n````\n", encoding="utf-8")
    (root / "book/tools/moved_anchors.toml").write_text("")  # this page has none of the book's headings
    (root / "_toc.yml").write_text("format: jb-book\nroot: book/index\n")
    command = [sys.executable, "-m", "book.tools.build"]
    return root, subprocess.run(command, cwd=root, env={**os.environ, "PATH": ""}, capture_output=True, text=True)


def test_the_build_succeeds_and_says_what_is_missing(build):
    _, run = build
    assert run.returncode == 0, run.stderr
    assert "pyodide is missing, because npm is not installed" in run.stderr
    assert "mathjax is missing" in run.stderr


def test_the_page_shows_the_picture_and_says_why_the_knobs_are_off(new_tab, build):
    explorer = load_explorer("footprint")
    with chromium.served(build[0] / "_build/html") as address:
        visit = Visit(new_tab(), address)
        root = visit.open("index").locator(".tm-explorer")
        assert "built without npm" in root.locator(".tm-status").inner_text()
        assert_shows(root, explorer, explorer.texts())
    assert visit.faults == []
