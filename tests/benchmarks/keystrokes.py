"""Time typing in the playground with a long file: `python -m tests.benchmarks.keystrokes`."""

import statistics
import sys
import time

from book.tools import SITE, build
from book.tools.chromium import PATIENCE_MS, launched, served
from tests.browser.reading import replace_text
from tilemodel.api.examples import ATTENTION, GEMM

LINES = 400
TYPED = "  # the quick brown fox jumps over the lazy dog"
# Every fifth pause is long enough to start the model, so that the next keys arrive while it works.
PAUSES_MS = (60, 60, 60, 60, 200)
_WATCH = """() => {
  window.waits = [];
  const record = ({ timeStamp }) => requestAnimationFrame(() => waits.push(performance.now() - timeStamp));
  document.addEventListener("keydown", record, { capture: true });
}"""


def long_file():
    copies = (GEMM.replace("matmul", f"matmul_{number}") for number in range(LINES // GEMM.count("\n")))
    return ATTENTION + "".join(copies)


def main():
    if not build.is_current() and build.main():
        return 1
    with served(SITE) as address, launched() as browser:
        page = browser.new_page()
        page.set_default_timeout(PATIENCE_MS)
        page.goto(f"{address}book/playground.html")
        answered = page.locator('.tm-playground[aria-busy="false"]')
        answered.wait_for()
        replace_text(page.locator(".cm-content"), long_file())
        answered.wait_for()
        page.keyboard.press("Control+Home")
        page.keyboard.press("End")
        page.evaluate(_WATCH)
        for index, key in enumerate(TYPED):
            page.wait_for_timeout(PAUSES_MS[index % len(PAUSES_MS)])
            page.keyboard.press(key)
        last_key = time.perf_counter()
        answered.wait_for()
        report_seconds = time.perf_counter() - last_key
        waits_ms = page.evaluate("waits")
    print(f"{len(long_file().splitlines())} lines, {len(waits_ms)} keys")
    print(f"From a key to the next frame: median {statistics.median(waits_ms):.0f} ms, worst {max(waits_ms):.0f} ms")
    print(f"From the last key to the report: {report_seconds:.2f} s")
    return 0


if __name__ == "__main__":
    sys.exit(main())
