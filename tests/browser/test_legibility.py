"""Every page, at both widths and in both themes: what overflows, is too small or too faint, and what axe-core finds."""

from pathlib import Path

import pytest

from book.tools.vendor import NODE_MODULES
from tests.browser.conftest import DESKTOP
from tests.browser.reading import PHONE
from tests.browser.test_pages import PAGES

# Python that wraps at a phone's width is harder to read than Python that scrolls.
SCROLLS_ON_A_PHONE = ".cm-scroller, .cell_input pre, .highlight-python pre, .tm-listing, .math"
TWO_FRAMES = "() => new Promise((resume) => requestAnimationFrame(() => requestAnimationFrame(resume)))"


def opened(visit, name):
    page = visit.without_explorers().open(name)
    page.wait_for_function("!document.querySelector('.cell:not(.tm-cell) > .cell_input, .tm-starting')")
    page.add_style_tag(content="* { transition: none !important; }")
    page.evaluate("document.querySelectorAll('article details').forEach((answer) => { answer.open = true })")
    page.evaluate("async () => { await window.MathJax?.startup?.promise }")
    for script in (NODE_MODULES / "axe-core" / "axe.min.js", Path(__file__).with_name("legibility.js")):
        page.add_script_tag(path=script)
    return page


def faults_of(page):
    """Each fault, with the first width and theme that shows it."""
    faults = {}
    for viewport, may_scroll in ((DESKTOP, ":not(*)"), (PHONE, SCROLLS_ON_A_PHONE)):
        page.set_viewport_size(viewport)
        for theme in ("light", "dark"):
            page.emulate_media(color_scheme=theme)
            page.wait_for_function("theme => document.documentElement.dataset.theme === theme", arg=theme)
            page.evaluate(TWO_FRAMES)
            found = page.evaluate(
                "may => [...legibility.overflow(may), ...legibility.smallText(), ...legibility.faintText()]", may_scroll
            )
            faults = dict.fromkeys(found, f"{viewport['width']} px, {theme}") | faults
    return dict.fromkeys(page.evaluate("legibility.violations()"), "axe-core") | faults


@pytest.mark.parametrize("name", PAGES)
def test_a_page_loads_cleanly_and_can_be_read(visit, name):
    page = opened(visit, name)
    assert page.locator(".math:not(:has(svg)), [data-mjx-error]").all_inner_texts() == []
    assert faults_of(page) == {}


def test_each_kind_of_fault_is_noticed(visit):
    page = opened(visit, "index")
    page.locator("article.bd-article").evaluate(
        "(article, html) => { article.innerHTML = html }",
        '<p style="color: #ddd">pale</p><p style="color: #333">dim</p><p style="font-size: 9px">fine print</p><input>'
        '<svg class="tm-picture" fill="currentColor"><text y="9" font-size="6">tiny</text><text x="295" y="9">beyond'
        '</text><rect y="20" width="99" height="30" fill="#f0e442"/><text y="40">on yellow</text></svg>'
        '<pre><div style="width: 500px">wide</div></pre><div style="width: 400px">.</div>',
    )
    assert {fault.split(" ")[0] + fault.partition(":")[2]: where for fault, where in faults_of(page).items()} == {
        "contrast pale": "1280 px, light",
        "contrast dim": "1280 px, dark",
        "contrast on yellow": "1280 px, dark",
        "too fine print": "1280 px, light",
        "too tiny": "1280 px, light",
        "cut beyond": "1280 px, light",
        "scrolls wide": "390 px, light",
        "the": "390 px, light",
        "label: <input>": "axe-core",
    }
