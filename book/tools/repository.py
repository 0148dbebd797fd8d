"""Links to the book's repository, for a build that knows its address, as one in GitHub Actions does."""

import os
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.config import Config

# What stands for the address in a notebook's instructions for installing the package.
PLACEHOLDER = "REPOSITORY"


def address() -> str | None:
    server, name = os.environ.get("GITHUB_SERVER_URL"), os.environ.get("GITHUB_REPOSITORY")
    return f"{server}/{name}" if server and name else None


def add_links(_app: Sphinx, config: Config) -> None:
    """Give each page buttons for the repository and its issues, and each notebook one for Binder."""
    if url := address():
        config.html_theme_options.update(
            repository_url=url,
            repository_provider="github",
            repository_branch="main",
            use_repository_button=True,
            use_issues_button=True,
            launch_buttons={"binderhub_url": "https://mybinder.org", "notebook_interface": "jupyterlab"},
        )


def complete_downloads(app: Sphinx, error: Exception | None) -> None:
    """Put the address into the notebooks that the site offers for download."""
    if error is None and (url := address()):
        for path in Path(app.outdir).glob("_sources/**/*.ipynb"):
            text = path.read_text(encoding="utf-8")
            path.write_text(text.replace(f"git+{PLACEHOLDER}", f"git+{url}"), encoding="utf-8")
