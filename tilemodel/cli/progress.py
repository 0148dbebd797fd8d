"""A progress bar on the terminal. It goes to standard error, and only when a person is watching."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tilemodel.core.streams import is_terminal


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[int, int], None] | None]:
    """Gives a function to call with how many are done, and how many there are; or None, for a pipe."""
    if not is_terminal(sys.stderr):
        yield None
        return
    from rich.console import Console  # a hook or a CI job would wait for these, and see nothing
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
