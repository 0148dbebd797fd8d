"""Every page, at both widths and in both themes: what overflows, is too small or too faint, and what axe-core finds."""

import pytest

from book.tools.vendor import NODE_MODULES
from tests.browser.reading import illegible_parts
from tests.browser.test_pages import PAGES

IN_FIREFOX_TOO = ("footprint", "tuning", "playground", "reference/devices")


def opened(glance, name):
    page = glance.open(name)
    page.wait_for_function("!document.querySelector('.cell:not(.tm-cell) > .cell_input, .tm-starting')")
    page.evaluate("document.querySelectorAll('article details').forEach((answer) => { answer.open = true })")
    page.evaluate("async () => { await window.MathJax?.startup?.promise }")
    return page


def faults_of(page):
    faults = illegible_parts(page.locator("body"))
    page.add_script_tag(path=NODE_MODULES / "axe-core" / "axe.min.js")
    return dict.fromkeys(page.evaluate("legibility.violations()"), "axe-core") | faults


@pytest.mark.parametrize(
    ("browser", "name"),
    [*(("chromium", name) for name in PAGES), *(("firefox", name) for name in IN_FIREFOX_TOO)],
    indirect=["browser"],
)
def test_a_page_loads_cleanly_and_can_be_read(glance, name):
    page = opened(glance, name)
    assert page.locator(".math:not(:has(svg)), [data-mjx-error]").all_inner_texts() == []
    assert page.locator("svg.svg-inline--fa .missing").count() == 0  # Font Awesome's sign for an icon that it lacks
    assert faults_of(page) == {}


def test_each_kind_of_fault_is_noticed(glance):
    page = opened(glance, "index")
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
