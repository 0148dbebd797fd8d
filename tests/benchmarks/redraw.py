"""Time every explorer in Chromium, from a move to the new picture: `python -m tests.benchmarks.redraw [NAME ...]`."""

import statistics
import sys
from itertools import chain, starmap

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


def measure(browser, address, name, has_rested):
    """The time of each move. They follow one another too fast for the page to draw ahead between them."""
    explorer, page = load_explorer(name), browser.new_page()
    page.goto(f"{address}book/{knob_pages()[name]}.html")
    root = live_explorer(page, name)
    if has_rested:
        page.wait_for_selector("[data-ahead]")
    settings = {str(texts): texts for texts in single_moves(explorer) + presets(explorer) if texts != explorer.texts()}
    times_ms = [float(root.evaluate(MOVE, texts)) for texts in settings.values()]
    page.close()
    return times_ms


def row(name, times_ms):
    return name, len(times_ms), statistics.median(times_ms), max(times_ms), sum(each > TARGET_MS for each in times_ms)


def main(names):
    if not build.is_current() and build.main():
        return 1
    columns = "explorer", "moves", "median ms", "worst ms", f"over {TARGET_MS} ms"
    with served(SITE) as address, launched() as browser:
        for has_rested, when in ((False, "as soon as the knobs work"), (True, "once the page has drawn ahead")):
            times_ms = {name: measure(browser, address, name, has_rested) for name in names or knob_pages()}
            rows = [*starmap(row, times_ms.items()), row("all", [*chain(*times_ms.values())])]
            print(Table(columns, rows, f"Redraws in Chromium {browser.version}, {when}").to_text())
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
