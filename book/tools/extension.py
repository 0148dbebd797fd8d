"""The Sphinx extension that makes the site self-contained, and its explorers and cells live."""

import hashlib
import shutil
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx

from book.tools import BOOK, icons, repository, vendor
from book.tools.anchors import KeepMovedAnchors
from book.tools.definitions import IndexDefinitions
from tilemodel.core.markup import tag
from tilemodel.explorers.kit import stylesheet

_SIGNS_OF_LIFE = {"explorers": '"tm tm-explorer', "playground": '"tm tm-playground', "cells": 'class="cell_input'}


def _prepare_vendor(_app: Sphinx) -> None:
    for name in vendor.PARTS:
        vendor.prepare(name)


def _has_vendor() -> bool:
    return all(map(vendor.version, vendor.PARTS))


def _versions() -> dict[str, str]:
    """What live.js adds to the addresses that it loads."""
    scripts = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(BOOK.glob("_static/*.js"))))
    return {f"data-{name}": vendor.version(name) for name in vendor.PARTS} | {"data-scripts": scripts.hexdigest()[:12]}


def _is_wanted(asset: Any, page: str) -> bool:
    """Jupyter Book always adds Thebe, which names a CDN; Sphinx adds MathJax whether or not it is there."""
    described = f"{asset.filename} {asset.attributes.get('body', '')}".lower()
    if "sphinx_highlight" in described:  # elsewhere it would wipe the knobs' settings from the history
        return page == "search"
    return "thebe" not in described and ("vendor/mathjax" not in described or _has_vendor())


def _choose_assets(app: Sphinx, page: str, template: str, context: dict[str, Any], tree: nodes.document | None) -> None:
    body = context.get("body", "")
    if live := {f"data-{kind}": "yes" for kind, sign in _SIGNS_OF_LIFE.items() if sign in body}:
        attributes: dict[str, Any] = live | _versions()
        app.add_js_file("live.js", priority=100, **attributes)  # first, so that Python starts while the rest loads
    if "data-playground" in live:
        app.add_css_file("playground.css", priority=900)  # after book.css
    if 'class="tm-messages"' in body:
        app.add_css_file("errors.css", priority=900)
        app.add_js_file("errors.js", loading_method="defer")
    if _has_vendor():
        link = tag("a", "Licences", href=context["pathto"]("_static/vendor/licences.txt", True))
        context["theme_extra_footer"] = f"{app.config.html_theme_options['extra_footer']} {link}"
    for kind in ("script_files", "css_files"):
        context[kind] = [asset for asset in context[kind] if _is_wanted(asset, page)]


def _write_assets(app: Sphinx, error: Exception | None) -> None:
    if error is not None or app.builder.format != "html":
        return
    static = Path(app.outdir) / "_static"
    (static / "explorers.css").write_text(stylesheet(), encoding="utf-8")
    icons.drop_unused(Path(app.outdir))
    if _has_vendor():
        shutil.copytree(vendor.PREPARED, static / "vendor", dirs_exist_ok=True)
        (static / "vendor" / "licences.txt").write_text(vendor.licences(), encoding="utf-8")


def setup(app: Sphinx) -> dict[str, bool]:
    app.add_css_file("explorers.css")
    for script in ("tables.js", "site.js"):
        app.add_js_file(script, loading_method="defer")
    app.add_transform(IndexDefinitions)
    app.add_transform(KeepMovedAnchors)
    app.connect("builder-inited", _prepare_vendor)
    app.connect("html-page-context", _choose_assets, priority=900)  # after the extensions that add assets
    app.connect("build-finished", _write_assets)
    app.connect("config-inited", repository.add_links)
    app.connect("build-finished", repository.complete_downloads)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
