"""Time every explorer in Chromium, from a move to the new picture: `python -m tests.benchmarks.redraw [NAME ...]`."""

import statistics
import sys
import time

from book.tools import SITE, build
from book.tools.chromium import launched, live_explorer, served
from tests.book.chapters import knob_pages
from tests.explorers.settings import presets, single_moves
from tilemodel.core.report import Table
from tilemodel.explorers import load_explorer

TARGET_MS = 50

# Sets the controls, and gives the milliseconds until the new picture is in the page and laid out.
MOVE = """(root, texts) => new Promise((resolve) => {
  const output = root.querySelector(".tm-output");
  const mover = root.appendChild(Object.assign(document.createElement("button"), { hidden: true }));
  mover.dataset.preset = JSON.stringify(texts);
  const start = performance.now();
  new MutationObserver((_, observer) => {
    observer.disconnect();
    output.getBoundingClientRect();
    resolve(performance.now() - start);
  }).observe(output, { childList: true });
  mover.click();
  mover.remove();
})"""


def measure(browser, address, name):
    """One row of the table. Each setting is drawn once, so that no answer comes from a cache."""
    explorer, page = load_explorer(name), browser.new_page()
    began = time.perf_counter()
    page.goto(f"{address}book/{knob_pages()[name]}.html")
    root = live_explorer(page, name)
    start_seconds = time.perf_counter() - began
    settings = {str(texts): texts for texts in single_moves(explorer) + presets(explorer) if texts != explorer.texts()}
    times_ms = [float(root.evaluate(MOVE, texts)) for texts in settings.values()]
    page.close()
    slow = sum(each > TARGET_MS for each in times_ms)
    return name, start_seconds, len(times_ms), statistics.median(times_ms), max(times_ms), slow


def main(names):
    if not build.is_current() and build.main():
        return 1
    with served(SITE) as address, launched() as browser:
        rows = [measure(browser, address, name) for name in names or knob_pages()]
        title = f"Redraws in Chromium {browser.version}"
    print(
        Table(("explorer", "start s", "moves", "median ms", "worst ms", f"over {TARGET_MS} ms"), rows, title).to_text()
    )
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
