"""Put each finding code and each known error into the search index, with an anchor on the place that defines it.

Glossary terms are there already. book/_static/site.js lists matching entries first.
"""

import re
from collections.abc import Iterator
from typing import Any

from docutils import nodes
from sphinx import addnodes
from sphinx.transforms import SphinxTransform


def _finding_codes(document: nodes.document) -> Iterator[tuple[nodes.Element, str]]:
    """The entries of the index of errors."""
    if codes := document.ids.get("the-codes"):
        yield from ((entry, entry[0].astext()) for entry in codes.findall(nodes.section, include_self=False))


def _indexed_messages(document: nodes.document) -> Iterator[tuple[nodes.Element, str]]:
    """The compiler's words that head an explanation in the index of errors."""
    for paragraph in document.findall(nodes.paragraph):
        if any(anchor.startswith("message-") for anchor in paragraph["ids"]):
            yield from ((paragraph, words.astext()) for words in paragraph.findall(nodes.literal))


def _quoted_messages(document: nodes.document) -> Iterator[tuple[nodes.Element, str]]:
    """The first line of each block of plain text in a computed output, which is how a chapter quotes an error."""
    for output in document.findall(nodes.container):
        if "cell_output" in output["classes"]:
            blocks = (block for block in output.findall(nodes.literal_block) if block.get("language") == "text")
            yield from ((block, block.astext().partition("\n")[0]) for block in blocks)


class IndexDefinitions(SphinxTransform):
    default_priority = 800  # before the index reads the page

    def apply(self, **_: Any) -> None:
        finders = (_finding_codes, _indexed_messages, _quoted_messages)
        for node, text in [found for find in finders for found in find(self.document)]:
            entry = " ".join(re.findall(r"[\w.-]+", text))  # the index gives ";" a meaning, and search shows it as HTML
            anchor = node["ids"][0] if node["ids"] else nodes.make_id(" ".join(entry.split()[:12]))
            if anchor not in self.document.ids:
                node["ids"].append(anchor)
                self.document.ids[anchor] = node
            self.document += addnodes.index(entries=[("single", entry, anchor, "main", None)])
