"""The system's Chromium under Playwright, for the browser tests, the redraw benchmark and the screenshot."""

import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, Locator, Page, Playwright, sync_playwright

from book.tools.serve import LOOPBACK, make_server

PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
PATIENCE_MS = 180_000  # Python starts in seconds, but takes many times that on a loaded machine


def find_chromium() -> str | None:
    return next(filter(None, map(shutil.which, PROGRAMS)), None)


def launch(playwright: Playwright) -> Browser:
    if (program := find_chromium()) is None:
        raise SystemExit(f"no browser: none of {', '.join(PROGRAMS)} is on PATH")
    return playwright.chromium.launch(executable_path=program, timeout=PATIENCE_MS)


@contextmanager
def launched() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield launch(playwright)


@contextmanager
def served(folder: Path) -> Iterator[str]:
    """The address at which `folder` is served on loopback, for as long as the context lasts."""
    with make_server(folder) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_port}/"
        finally:
            server.shutdown()


def live_explorer(page: Page, name: str) -> Locator:
    """The explorer of this name, once Python has started and its knobs work."""
    root = page.locator(f'[data-explorer="{name}"]')
    root.locator('fieldset:enabled, :scope[data-state="failed"], :scope[data-state="off"]').wait_for(
        timeout=PATIENCE_MS
    )
    if root.get_attribute("data-state") != "live":
        raise RuntimeError(root.locator(".tm-status").inner_text())
    return root
