"""Time the wait for live knobs in Chromium: `python -m tests.benchmarks.start [SITE ...]`.

Several built sites take turns, so that they can be compared on a machine whose load changes.
"""

import statistics
import sys
from contextlib import ExitStack
from pathlib import Path

from book.tools import SITE
from book.tools.chromium import PATIENCE_MS, launched, served
from tilemodel.core.report import Table

ROUNDS = 5
CHAPTERS = ("footprint", "gemm", "copy")
WHEN_LIVE = "document.querySelector('.tm-knobs:enabled') && performance.now() / 1000"


def read_through(browser, address):
    """The seconds that each chapter takes, in a browser that has never seen the book."""
    page, seconds = browser.new_page(), []
    for name in CHAPTERS:
        page.goto(f"{address}book/{name}.html", wait_until="commit")
        seconds.append(page.wait_for_function(WHEN_LIVE, polling=20, timeout=PATIENCE_MS).json_value())
    page.close()
    return seconds


def main(sites):
    with ExitStack() as stack:
        addresses = [stack.enter_context(served(site)) for site in sites]
        browser = stack.enter_context(launched())
        rounds = [[read_through(browser, address) for address in addresses] for _ in range(ROUNDS)]
        title = f"Seconds until the knobs work, in Chromium {browser.version}"
    rows = []
    for site, visits in zip(sites, zip(*rounds, strict=True), strict=True):
        further = [seconds for visit in visits for seconds in visit[1:]]
        rows.append((site, statistics.median(visit[0] for visit in visits), statistics.median(further)))
    print(Table(("site", "first visit", "each further chapter"), rows, title).to_text())


if __name__ == "__main__":
    main([Path(each) for each in sys.argv[1:]] or [SITE])
