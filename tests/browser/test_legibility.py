"""Every page, on a dark phone and a light desktop: what is cut off, what is too small, and what axe-core finds."""

import pytest

from book.tools.vendor import NODE_MODULES
from tests.browser.conftest import DESKTOP
from tests.browser.reading import PHONE
from tests.browser.test_pages import PAGES

LEAST_TEXT_PX = 8.5

CUT_TABLES = """() => [...document.querySelectorAll("article :is(table.table, .tm-scroll)")]
  .filter((box) => box.scrollWidth > box.clientWidth + 1).map((box) => box.innerText.slice(0, 60))"""

SMALL_LABELS = """(least) => [...document.querySelectorAll("article svg text")].filter((text) => {
  const { a, b } = text.getScreenCTM() ?? {};
  return text.getBoundingClientRect().width && parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b) < least;
}).map((text) => text.textContent)"""

# Level AA includes contrast. An editor scrolls with its caret, which axe-core does not count as a way by keyboard.
VIOLATIONS = """async () => {
  const { violations } = await axe.run("body", { runOnly: ["wcag2a", "wcag2aa"], resultTypes: ["violations"] });
  return violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html.slice(0, 100)}`))
    .filter((found) => !/^scrollable-region-focusable: .*cm-scroller/.test(found));
}"""


def opened(visit, name, viewport, scheme):
    visit.page.set_viewport_size(viewport)
    visit.page.emulate_media(color_scheme=scheme)
    page = visit.without_explorers().open(name)
    page.wait_for_function("!document.querySelector('.cell:not(.tm-cell) > .cell_input')")
    page.add_script_tag(path=NODE_MODULES / "axe-core" / "axe.min.js")
    return page


@pytest.mark.parametrize("name", PAGES)
@pytest.mark.parametrize(("viewport", "scheme"), [(PHONE, "dark"), (DESKTOP, "light")], ids=["phone", "desktop"])
def test_a_page_can_be_read(visit, name, viewport, scheme):
    page = opened(visit, name, viewport, scheme)
    faults = page.evaluate(SMALL_LABELS, LEAST_TEXT_PX) + page.evaluate(VIOLATIONS)
    if viewport is DESKTOP:  # on a phone, a wide table scrolls by itself
        faults += page.evaluate(CUT_TABLES)
    assert faults == []


def test_each_kind_of_fault_is_noticed(visit):
    page = opened(visit, "index", DESKTOP, "light")
    page.locator("article.bd-article").evaluate(
        "(article, html) => { article.innerHTML = html }",
        '<p style="color: #ddd">faint</p><svg><text y="9" font-size="6">tiny</text></svg>'
        '<table class="table"><tr><td><div style="width: 2000px">wide</div></td></tr></table>',
    )
    assert page.evaluate(SMALL_LABELS, LEAST_TEXT_PX) == ["tiny"]
    assert [text.strip() for text in page.evaluate(CUT_TABLES)] == ["wide"]
    assert any(found.startswith("color-contrast") for found in page.evaluate(VIOLATIONS))
