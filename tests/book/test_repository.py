from types import SimpleNamespace

import pytest

from book.tools import BOOK, repository


@pytest.fixture
def build(tmp_path):
    """Run both hooks, and give the theme's options and the notebook that would be downloaded."""
    download = tmp_path / "_sources" / "book" / "playground.ipynb"
    download.parent.mkdir(parents=True)
    download.write_bytes((BOOK / download.name).read_bytes())

    def built():
        app, config = SimpleNamespace(outdir=tmp_path), SimpleNamespace(html_theme_options={})
        repository.add_links(app, config)
        repository.complete_downloads(app, None)
        return config.html_theme_options, download.read_text(encoding="utf-8")

    return built


def test_a_build_that_knows_its_address_links_to_it(build, monkeypatch):
    monkeypatch.setenv("GITHUB_SERVER_URL", "https://git.example")
    monkeypatch.setenv("GITHUB_REPOSITORY", "some/book")
    options, notebook = build()
    assert options["repository_url"] == "https://git.example/some/book"
    assert "@ git+https://git.example/some/book" in notebook


def test_any_other_build_invents_no_address(build, monkeypatch):
    monkeypatch.delenv("GITHUB_REPOSITORY", raising=False)
    options, notebook = build()
    assert options == {}
    assert f"@ git+{repository.PLACEHOLDER}" in notebook
