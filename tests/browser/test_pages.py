"""Every page of the built site: its links; and the site's search, drawers and licences."""

import json
from functools import cache
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlencode, urlsplit

import pytest

from book.tools import BOOK
from tests.book.chapters import NOTEBOOKS
from tests.browser.reading import PHONE

PAGES = [*NOTEBOOKS, *(path.relative_to(BOOK).with_suffix("").as_posix() for path in sorted(BOOK.rglob("*.md")))]


class Document(HTMLParser):
    """The ids that a page defines and the addresses that it names."""

    def __init__(self, path):
        super().__init__()
        self.ids, self.references = {""}, []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        attributes = dict(attrs)
        self.ids.add(attributes.get("id"))
        self.references += [(tag, attributes[name]) for name in ("href", "src", "action") if attributes.get(name)]


document = cache(Document)


def leads_somewhere(page, tag, reference):
    url = urlsplit(reference)
    if url.scheme or url.netloc:
        return tag == "a"  # a reader may follow a link to another host, but the page may load nothing from one
    target = (page.parent / unquote(url.path)).resolve() if url.path else page
    if url.path.startswith("/") or not target.is_file():
        return False
    return target.suffix != ".html" or unquote(url.fragment) in document(target).ids


@pytest.mark.parametrize("name", PAGES)
def test_no_link_is_broken(site, name):
    page = site / "book" / f"{name}.html"
    assert [link for tag, link in document(page).references if not leads_somewhere(page, tag, link)] == []


def test_a_link_to_a_released_heading_still_lands(site):
    released = json.loads((Path(__file__).parent / "links/anchors.json").read_text(encoding="utf-8"))
    links = [f"{name}.html#{anchor}" for name, anchors in released.items() for anchor in anchors.split()]
    assert [link for link in links if not leads_somewhere(site / "book/index.html", "a", link)] == []


def test_broken_links_are_noticed(site):
    page = site / "book" / "index.html"
    links = ["nowhere.html", "index.html#nowhere", "/book/index.html", "//host.invalid/script.js"]
    assert not any(leads_somewhere(page, "script", link) for link in links)


def test_the_front_page_leads_to_the_book_and_its_search_works(visit):
    visit.page.goto(visit.address)
    visit.page.wait_for_url("**/book/index.html")
    visit.page.goto(f"{visit.address}search.html?q=wgmma")
    visit.page.locator('#search-results a[href^="book/gemm.html"]').first.wait_for()


def test_search_lands_on_a_definition(visit):
    pasted = (
        "tvm.error.InternalError: No valid warp partition for T.gemm: M=8, N=24 cannot be evenly covered by 8 warps"
    )
    asked = {
        "warp specialization": "warp specialisation",
        "Warp specialisation": "warp specialisation",
        "shared-memory-overflow": "shared-memory-overflow",
        "Layout infer conflict": "Layout infer conflict between",
        "Failed to set the allowed dynamic shared memory size to 131072": "Failed to set the allowed",
        "CUDA error: an illegal memory access was encountered": "an illegal memory access",  # no chapter quotes it
        pasted: "No valid warp partition for T.gemm: M=",
    }
    page = visit.without_explorers().page
    for query, definition in asked.items():
        page.goto(f"{visit.address}search.html?{urlencode({'q': query})}")
        page.locator("#search-results a").first.click()
        assert definition in page.locator(":target").inner_text()[:100], query


def test_a_tap_in_contents_closes_the_drawer_and_goes_there(visit):
    visit.page.set_viewport_size(PHONE)
    page = visit.without_explorers().open("gemm")
    page.locator(".secondary-toggle").click()
    page.locator("dialog[open] .toc-entry a").last.click()
    assert page.locator("dialog[open]").count() == 0
    page.wait_for_function("Math.abs(document.querySelector(':target').getBoundingClientRect().top) < 400")


def test_the_footer_leads_to_the_licences(visit):
    page = visit.open("reference/glossary")
    page.get_by_role("link", name="Licences").click()
    text = page.locator("body").inner_text()
    for notice in ("Mozilla Public License Version 2.0", "PYTHON SOFTWARE FOUNDATION", "@codemirror/view", "Haverbeke"):
        assert notice in text


def test_errors_and_requests_outside_the_sub_path_are_noticed(visit):
    page = visit.open("index")
    page.evaluate("async () => { console.error('ours'); await fetch('/elsewhere').catch(() => {}) }")
    assert "ours" in visit.faults
    assert any(fault.startswith("outside request") and fault.endswith("/elsewhere") for fault in visit.faults)
    page.close()
    visit.faults.clear()
