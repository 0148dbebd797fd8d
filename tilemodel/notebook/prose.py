"""Sentences that hold results. They are cell outputs, so nbval fails when a model moves away from the text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from tilemodel.core.errors import choose
from tilemodel.core.report import Table, format_cell
from tilemodel.notebook.output import publish
from tilemodel.notebook.records import recorded
from tilemodel.notebook.scoring import percent

# A line break that `unindent` does not see, so that interpolated code keeps its own indentation.
VERBATIM_BREAK = "\N{LINE SEPARATOR}"


def unindent(text: str) -> str:
    """Remove the first line's indentation from every line that has it; an interpolated table has none."""
    lines = text.lstrip("\n").rstrip().split("\n")
    margin = " " * (len(lines[0]) - len(lines[0].lstrip(" ")))
    return "\n".join(line.removeprefix(margin) for line in lines)


def say(markdown: str) -> None:
    """Display Markdown as part of the chapter's text."""
    publish({"text/markdown": unindent(markdown).replace(VERBATIM_BREAK, "\n")})


def exercise(number: int, question: str, answer: str) -> None:
    """Display a question, with its answer folded away. Both are Markdown."""
    folded = f'<details class="tm-answer"><summary>Answer</summary>\n\n{unindent(answer)}\n\n</details>'
    say(f"**Exercise {number}.** {unindent(question)}\n\n{folded}")


def sides(shape: Iterable[object]) -> str:
    """A shape as the prose writes it, such as 128×64."""
    return "×".join(map(str, shape))


def markdown_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table for `say` or `exercise`, whose cells are Markdown. Quantities are aligned right."""
    return Table(list(map(format_cell, columns)), list(rows)).to_markdown(lambda cell: cell.replace("|", r"\|"))


@dataclass(frozen=True)
class Agreement:
    """How a model fares on the recorded answers of the compiler."""

    rows: int
    exact: int
    unknown: int
    wrong: int

    @property
    def percent(self) -> str:
        return percent(self.exact, self.rows)

    def __str__(self) -> str:
        if self.exact == self.rows:
            return f"all {self.rows:,} recorded cases"
        return f"{self.exact:,} of {self.rows:,} recorded cases ({self.percent})"


def agreement(kind: str) -> Agreement:
    """The agreement on one corpus, as `make refresh` last counted it."""
    summary = recorded("agreement")
    counts = summary["corpora"][choose("corpus", kind, summary["corpora"])]
    return Agreement(counts["rows"], counts["exact"], counts["unknown"], counts["wrong"])
