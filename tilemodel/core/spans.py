"""Places in source files."""

from __future__ import annotations

from dataclasses import dataclass, replace


@dataclass(frozen=True, slots=True)
class Span:
    """Where a statement is written. Lines and columns (in characters) count from 1, and `end_column` is past the end.

    `file` is None for source that was given as text. In a macro or a helper, `caller` is the statement that called it.
    """

    file: str | None
    line: int
    column: int
    end_line: int
    end_column: int
    caller: Span | None = None

    @property
    def written(self) -> Span:
        """The place alone, however it was reached."""
        return replace(self, caller=None) if self.caller else self

    def __str__(self) -> str:
        return f"{self.file or '<source>'}:{self.line}:{self.column}"


class Line(int):
    """The number of a line in the user's own file, with the span of what it stands for, which may be in another file.

    Passes and records hand lines on as plain numbers. So the span goes wherever its line goes, and none can drop it.
    """

    written: Span
    caller: int | None  # in a macro or a helper, the line that called it

    @property
    def span(self) -> Span:
        """Put together only when asked for, which is seldom."""
        caller = span_of(self.caller)
        return replace(self.written, caller=caller) if caller else self.written


def line_at(number: int, written: Span, caller: int | None = None) -> Line:
    line = Line(number)
    line.written, line.caller = written, caller
    return line


def span_of(line: int | None) -> Span | None:
    """A kernel that was built by hand has lines, and no spans."""
    return line.span if isinstance(line, Line) else None
