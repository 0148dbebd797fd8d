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


def fresh_tab(browser, **options):
    context = browser.new_context(**{"viewport": DESKTOP, **options})
    context.set_default_timeout(chromium.PATIENCE_MS)
    return context.new_page()


@pytest.fixture
def new_tab(browser):
    """Opens tabs that share nothing, and closes them after the test."""
    tabs = []

    def opened(**options):
        tabs.append(fresh_tab(browser, **options))
        return tabs[-1]

    yield opened
    for tab in tabs:
        tab.context.close()


@pytest.fixture
def visit(new_tab, address):
    """A visit to the book that fails the test if anything goes wrong in it."""
    watched = Visit(new_tab(), address)
    yield watched
    assert watched.faults == []


@pytest.fixture(scope="module")
def kept_visits():
    visits = {}
    yield visits
    for each in visits.values():
        each.page.context.close()


@pytest.fixture
def glance(browser, address, kept_visits):
    """A visit without explorers, for a test that stores nothing. A module's tests share its tab, which is quicker."""
    if browser not in kept_visits:
        kept_visits[browser] = Visit(fresh_tab(browser), address).without_explorers()
    watched = kept_visits[browser]
    watched.faults.clear()
    yield watched
    assert watched.faults == []
