"""A progress bar on the terminal. It goes to standard error, and only when a person is watching."""

import sys
import time

_WIDTH = 30
_SECONDS_BETWEEN_DRAWS = 0.25  # so a short run draws nothing


class ProgressBar:
    def __init__(self) -> None:
        self._started = self._drawn = time.monotonic()
        self._is_shown = False
        self._is_watched = sys.stderr.isatty()

    def __call__(self, done: int, total: int) -> None:
        now = time.monotonic()
        if self._is_watched and now - self._drawn >= _SECONDS_BETWEEN_DRAWS:
            self._drawn, self._is_shown = now, True
            bar = "#" * (_WIDTH * done // total)
            left = (now - self._started) * (total - done) / done
            print(
                f"\r[{bar:.<{_WIDTH}}] {done:,}/{total:,}, {left:.0f} s left\x1b[K", end="", file=sys.stderr, flush=True
            )

    def clear(self) -> None:
        if self._is_shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
