"""Keep links to a released page working after one of its headings is renamed or removed."""

import tomllib
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.transforms import SphinxTransform
from sphinx.util import logging

_MOVED = tomllib.loads(Path(__file__).with_name("moved_anchors.toml").read_text(encoding="utf-8"))


class KeepMovedAnchors(SphinxTransform):
    default_priority = 800

    def apply(self, **_: Any) -> None:
        places = {anchor: node for node in self.document.findall(nodes.Element) for anchor in node["ids"]}
        for present, former in _MOVED.get(self.env.docname, {}).items():
            if present in places:
                places[present]["ids"] += former
            else:
                logging.getLogger(__name__).warning(f"moved_anchors.toml: no #{present}", location=self.env.docname)
