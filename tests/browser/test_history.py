"""Knob settings, the address and the scroll position, through Contents, Back, Forward and a reload."""

from book.tools.chromium import live_explorer
from tests.browser.reading import assert_shows, in_both_browsers
from tests.explorers.settings import presets
from tilemodel.explorers import load_explorer
from tilemodel.explorers.kit.link import write_link

NAME = "gemm"
IS_IN_VIEW = "(node) => node.getBoundingClientRect().bottom > 0 && node.getBoundingClientRect().top < innerHeight"


def assert_settles_on(page, texts):
    explorer, root = load_explorer(NAME), live_explorer(page, NAME)
    root.locator(f'.tm-status a[href="#{write_link(explorer, texts)}"]').wait_for()
    assert_shows(root, explorer, texts)


@in_both_browsers
def test_settings_survive_contents_and_a_reload_and_follow_back_and_forward(visit):
    explorer, page = load_explorer(NAME), visit.open(NAME)
    root, texts = live_explorer(page, NAME), presets(explorer)[-1]
    assert texts != explorer.texts()
    contents = page.locator(".bd-sidebar-secondary .toc-entry a")
    contents.nth(1).click()
    root.locator("button[data-preset]").last.click()
    page.wait_for_function("location.hash.includes('format=1')")
    contents.first.click()
    assert_settles_on(page, texts)

    page.reload()
    assert_settles_on(page, texts)
    assert page.evaluate("location.hash") == contents.first.get_attribute("href")

    for steps, expected in ((-2, explorer.texts()), (1, texts)):
        page.evaluate("(steps) => history.go(steps)", steps)
        assert_settles_on(page, expected)


def test_a_link_scrolls_at_once_and_never_again(visit):
    explorer, page = load_explorer(NAME), visit.page
    texts = presets(explorer)[-1]
    held = visit.open_without_package(NAME, f"#{write_link(explorer, texts)}")
    root = page.locator(".tm-explorer")
    root.locator('.tm-output[aria-busy="true"]').wait_for()  # the default picture is not the link's
    assert root.evaluate(IS_IN_VIEW)

    page.evaluate("scrollTo({top: 300, behavior: 'instant'})")
    held.continue_()
    assert_settles_on(page, texts)
    assert page.evaluate("scrollY") == 300

    visit.open("index")
    page.go_back()
    assert_settles_on(page, texts)
    assert not root.evaluate(IS_IN_VIEW)
