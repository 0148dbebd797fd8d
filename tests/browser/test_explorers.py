"""Every explorer, live in Chromium."""

from urllib.parse import urlsplit

import pytest

from book.tools.chromium import live_explorer
from tests.book.chapters import knob_pages
from tests.browser.reading import PHONE, assert_shows, control, illegible_parts, move_by_keyboard
from tests.explorers.settings import presets, random_settings
from tilemodel.explorers import load_explorer
from tilemodel.explorers.kit.link import read_link, write_link


@pytest.mark.parametrize(("name", "chapter"), knob_pages().items())
def test_what_appears_is_what_cpython_computes(visit, name, chapter):
    explorer, page = load_explorer(name), visit.open(chapter)
    root = live_explorer(page, name)
    texts = explorer.texts()
    assert_shows(root, explorer, texts)

    for knob in explorer.knobs:
        assert control(root, knob.name).and_(root.get_by_label(knob.label)).count() == 1
        texts[knob.name] = move_by_keyboard(root, knob, texts[knob.name])
        assert_shows(root, explorer, texts)
    page.wait_for_function("link => location.hash === link", arg=root.locator(".tm-status a").get_attribute("href"))
    assert read_link(explorer, urlsplit(page.evaluate("location.href")).fragment) == texts

    page.set_viewport_size(PHONE)
    for caption, texts in zip(explorer.presets, presets(explorer), strict=True):
        root.get_by_role("button", name=caption, exact=True).press("Enter")
        assert_shows(root, explorer, texts)
        assert illegible_parts(root, [PHONE]) == {}, caption

    for texts in random_settings(explorer, 5):
        link = f"#{write_link(explorer, texts)}"
        page.evaluate("link => { location.hash = link }", link)
        root.locator(f'.tm-status a[href="{link}"]').wait_for()
        assert_shows(root, explorer, texts)
