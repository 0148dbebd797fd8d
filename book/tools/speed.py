"""Write the last results of `make bench SAVE=1` into the reference: `python -m book.tools.speed`."""

import json
import re

from book.tools import BOOK
from tilemodel.notebook import markdown_table

MEASURED = BOOK / "speed.json"
PAGE = BOOK / "reference" / "speed.md"
_TABLE = re.compile(r"^\|.*^Measured on [^\n]*", re.DOTALL | re.MULTILINE)


def _ratio(value: float | None) -> str:
    if value is None:
        return "none"
    if value == 1:
        return "as fast"
    return f"{value:,.{0 if value >= 10 else 1}f}× faster" if value > 1 else f"{1 / value:.2g}× slower"


def _timed(what: str, time_ms: float) -> str:
    what = re.sub(r"--\w+", r"`\g<0>`", what)  # or the page shows a dash
    return f"{what} ({time_ms:,.{0 if time_ms >= 100 else 2}f} ms)"


def table() -> str:
    measured = json.loads(MEASURED.read_text(encoding="utf-8"))
    rows = [
        (
            _timed(row["work"], row["ours_ms"]),
            _timed(row["beside"], row["real_ms"]),
            _ratio(row["ratio"]),
            _ratio(row["target"]),
        )
        for row in measured["rows"]
    ]
    caption = f"Measured on {measured['machine']}, with TileLang {measured['tilelang']}."
    return f"{markdown_table(('work', 'beside', 'ratio', 'floor'), rows)}\n\n{caption}"


if __name__ == "__main__":
    PAGE.write_text(_TABLE.sub(lambda _: table(), PAGE.read_text(encoding="utf-8")), encoding="utf-8")
