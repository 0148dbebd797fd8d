"""The real compiler on the page: links to its source, and what it printed for our own kernels."""

from tilemodel.notebook.prose import VERBATIM_BREAK, say, unindent
from tilemodel.notebook.records import chapter_entry


def cite(name: str) -> str:
    """A Markdown link to a line of the compiler at its release's tag. `name` is written CHAPTER.CITATION."""
    entry = chapter_entry("excerpts", name)
    return f"[{entry['label']}]({entry['url']})"


def excerpt(name: str) -> str:
    """A Markdown code block of what the compiler printed: generated source, or an error word for word."""
    entry = chapter_entry("excerpts", name)
    return VERBATIM_BREAK.join([f"```{entry['language']}", *entry["lines"], "```"])


def in_the_compiler(markdown: str) -> None:
    """Display the box that says where a decision is made, and how to recognise it."""
    text = unindent(markdown)
    say(f'<div class="tm-compiler">\n\n**In the compiler.** {text}\n\n</div>')
