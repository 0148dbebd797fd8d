"""What explorers are built from: the declaration, knobs, HTML blocks, SVG parts and the palette."""

from tilemodel.explorers.kit import palette, svg
from tilemodel.explorers.kit.blocks import (
    Tone,
    columns,
    decision_path,
    facts,
    finding_list,
    heading,
    legend,
    note,
    paragraph,
    prose,
    report_html,
    table_html,
    verdict,
)
from tilemodel.explorers.kit.calls import command_line, python_call
from tilemodel.explorers.kit.explorer import Explorer
from tilemodel.explorers.kit.knobs import Choice, Number, Slider, Text, Toggle
from tilemodel.explorers.kit.page import standalone_page, still_explorer, stylesheet

__all__ = [
    "Choice",
    "Explorer",
    "Number",
    "Slider",
    "Text",
    "Toggle",
    "Tone",
    "columns",
    "command_line",
    "decision_path",
    "facts",
    "finding_list",
    "heading",
    "legend",
    "note",
    "palette",
    "paragraph",
    "prose",
    "python_call",
    "report_html",
    "standalone_page",
    "still_explorer",
    "stylesheet",
    "svg",
    "table_html",
    "verdict",
]
