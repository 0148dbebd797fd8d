"""The Sphinx extension that makes the site self-contained, and its explorers live."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

from book.tools import repository, vendor
from tilemodel.explorers.kit import stylesheet

# Read once, so that every page of a build names the archive that the build writes.
_archive = cache(vendor.package_archive)


def _is_wanted(asset: Any) -> bool:
    """Jupyter Book always adds Thebe, which names a CDN; Sphinx adds MathJax whether or not it is there."""
    described = f"{asset.filename} {asset.attributes.get('body', '')}".lower()
    return "thebe" not in described and ("vendor/mathjax" not in described or vendor.is_installed("mathjax"))


def _choose_assets(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: nodes.document | None) -> None:
    if "data-explorer=" in context.get("body", ""):
        digest = hashlib.sha256(_archive()).hexdigest()[:12] if vendor.is_installed("pyodide") else ""
        attributes: dict[str, Any] = {"data-package": digest}
        app.add_js_file("live.js", **attributes)
    for kind in ("script_files", "css_files"):
        context[kind] = [asset for asset in context[kind] if _is_wanted(asset)]


def _write_assets(app: Sphinx, error: Exception | None) -> None:
    if error is not None or app.builder.format != "html":
        return
    static = Path(app.outdir) / "_static"
    (static / "vendor").mkdir(exist_ok=True)
    (static / "explorers.css").write_text(stylesheet(), encoding="utf-8")
    (static / "vendor" / "tilemodel.zip").write_bytes(_archive())
    vendor.copy_installed(static / "vendor")


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_css_file("explorers.css")
    app.connect("html-page-context", _choose_assets, priority=900)  # after the extensions that add assets
    app.connect("build-finished", _write_assets)
    app.connect("config-inited", repository.add_links)
    app.connect("build-finished", repository.complete_downloads)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
