import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from book.tools import SITE, build, chromium, vendor
from tests.browser.reading import DESKTOP, Visit

SUB_PATH = "some/project"

expect.set_options(timeout=chromium.PATIENCE_MS)


def require(present, what):
    if not present:
        if os.environ.get("TILEMODEL_REQUIRE_BROWSER") == "1":
            pytest.fail(f"{what} is missing, and TILEMODEL_REQUIRE_BROWSER=1 requires the browser tests")
        pytest.skip(f"the browser tests need {what}")


@pytest.fixture(scope="package")
def playwright():
    require(chromium.find_chromium(), "Chromium on PATH")
    with sync_playwright() as started:
        yield started


@pytest.fixture(scope="package")
def chromium_browser(playwright):
    return chromium.launch(playwright)


@pytest.fixture(scope="package")
def firefox_browser(playwright):
    """The channel speaks WebDriver BiDi, so it drives an ordinary Firefox, not only Playwright's own build."""
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    require(program, "Firefox on PATH")
    return playwright.firefox.launch(channel="moz-firefox", executable_path=program, timeout=chromium.PATIENCE_MS)


@pytest.fixture
def browser(request):
    """Chromium, and then Firefox for a test that is marked `in_both_browsers`."""
    return request.getfixturevalue(f"{getattr(request, 'param', 'chromium')}_browser")


@pytest.fixture(scope="package")
def site():
    if not build.is_current():
        assert build.main() == 0, "the book does not build"
    return SITE


@pytest.fixture(scope="package")
def address(playwright, site, tmp_path_factory):
    """Where the book is served. It is under a sub-path, as on GitHub Pages."""
    require(vendor.is_installed(), "npm, for Pyodide, CodeMirror and MathJax")
    root = tmp_path_factory.mktemp("host")
    (root / SUB_PATH).parent.mkdir()
    (root / SUB_PATH).symlink_to(site)
    with chromium.served(root) as host:
        yield f"{host}{SUB_PATH}/"


@pytest.fixture
def new_tab(browser):
    """Opens tabs that share nothing, and closes them after the test."""
    contexts = []

    def opened(**options):
        contexts.append(browser.new_context(**{"viewport": DESKTOP, **options}))
        contexts[-1].set_default_timeout(chromium.PATIENCE_MS)
        return contexts[-1].new_page()

    yield opened
    for context in contexts:
        context.close()


@pytest.fixture
def visit(new_tab, address):
    """A visit to the book that fails the test if anything goes wrong in it."""
    watched = Visit(new_tab(), address)
    yield watched
    assert watched.faults == []
