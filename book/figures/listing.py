"""A kernel that ships with the package, with the line numbers to which reports and memory maps refer."""

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from tilemodel.api.examples import EXAMPLES
from tilemodel.core.markup import Markup, tag


def source(example: str) -> str:
    return EXAMPLES[example]


def listing(example: str) -> Markup:
    """The whole file. The numbers cannot be selected, so that a copy of it runs."""
    lines = highlight(source(example), PythonLexer(), HtmlFormatter(nowrap=True)).splitlines()
    rows = (
        (tag("span", f"{number:>2}  ", class_="linenos", style="opacity:.7;user-select:none"), Markup(line), "\n")
        for number, line in enumerate(lines, 1)
    )
    return tag("div", tag("pre", rows, class_="tm-listing", tabindex=0), class_="highlight")
