"""What all explorers share: loading, links, fast drags, and every way in which Python can be absent."""

import pytest

from book.tools.chromium import live_explorer
from tests.book.chapters import explorer_pages
from tests.browser.reading import assert_shows, control, move_by_keyboard
from tests.explorers.settings import presets
from tilemodel.explorers import load_explorer
from tilemodel.explorers.kit import Slider
from tilemodel.explorers.kit.link import write_link

NAME = "gemm"

# Moves a slider to and fro, and notes each picture that is ever on show as current, beside the slider's position.
DRAG = """async (slider, positions) => {
  const output = slider.closest(".tm-explorer").querySelector(".tm-output");
  const seen = [];
  const note = () => output.ariaBusy !== "true" && seen.push([Number(slider.value), output.innerHTML]);
  new MutationObserver(note).observe(output, { childList: true, attributes: true });
  for (const [step, position] of positions.entries()) {
    slider.value = position;
    slider.dispatchEvent(new Event("input", { bubbles: true }));
    note();
    await new Promise((resume) => setTimeout(resume, step % 8));
  }
  while (output.ariaBusy === "true") await new Promise((resume) => setTimeout(resume, 5));
  return seen;
}"""


@pytest.fixture
def explorer():
    return load_explorer(NAME)


@pytest.fixture
def path():
    return f"book/{explorer_pages()[NAME]}.html"


def assert_still(page, explorer, why):
    root = page.locator(f'[data-explorer="{NAME}"]')
    root.locator(".tm-status", has_text=why).wait_for()
    assert control(root, explorer.knobs[0].name).is_disabled()
    assert root.locator(".tm-verdict").first.is_visible()
    assert_shows(root, explorer, explorer.texts())


def test_the_picture_is_there_while_python_loads_and_a_refusal_then_shows_its_fix(visit, explorer):
    held = visit.open_without_package(explorer_pages()[NAME])
    assert_still(visit.page, explorer, "Loading Python")
    held.continue_()
    root = live_explorer(visit.page, NAME)
    refused = ["tm-finding tm-bad" in explorer.render(texts) for texts in presets(explorer)]
    root.locator("button[data-preset]").nth(refused.index(True)).click()
    assert "Fix: " in root.locator('[aria-busy="false"] .tm-finding.tm-bad').first.inner_text()


def test_a_bad_link_gives_the_defaults_and_stays_text(visit, explorer):
    link = write_link(explorer, presets(explorer)[-1] | {explorer.knobs[0].name: "<img src=x>"})
    root = live_explorer(visit.open(explorer_pages()[NAME], f"#{link}"), NAME)
    assert "<img src=x>" in root.locator(".tm-status").inner_text()
    assert root.locator("img").count() == 0
    assert_shows(root, explorer, explorer.texts())


def test_what_is_one_move_away_is_drawn_while_the_reader_rests(visit, explorer):
    root, texts = live_explorer(visit.open(explorer_pages()[NAME]), NAME), explorer.texts()
    first, second, *_ = (knob for knob in explorer.knobs if isinstance(knob, Slider))
    texts[first.name] = move_by_keyboard(root, first, texts[first.name])
    visit.page.wait_for_selector("[data-ahead]")
    visit.page.evaluate("() => { Worker.prototype.postMessage = () => {}; }")  # Python hears nothing more

    texts[second.name] = move_by_keyboard(root, second, texts[second.name])

    assert_shows(root, explorer, texts)
    assert root.locator(".tm-status a").get_attribute("href") == f"#{write_link(explorer, texts)}"


def test_a_fast_drag_never_shows_an_old_picture_as_current(visit, explorer):
    root = live_explorer(visit.open(explorer_pages()[NAME]), NAME)
    knob = next(knob for knob in explorer.knobs if isinstance(knob, Slider))
    slider, options = control(root, knob.name), list(knob.captions)
    pictures = []
    for position, text in enumerate(options):
        pictures.append(slider.evaluate(DRAG, [position])[-1][1])
        assert_shows(root, explorer, explorer.texts({knob.name: text}))

    positions = [step % len(options) for step in range(200)]
    seen = slider.evaluate(DRAG, positions)

    assert seen[-1][0] == positions[-1]
    assert [position for position, picture in seen if picture != pictures[position]] == []


@pytest.mark.parametrize("file", ["worker.js", "pyodide.mjs", "pyodide.asm.wasm", "snapshot.bin", "tilemodel.zip"])
def test_a_failed_download_leaves_the_picture_and_says_so(new_tab, address, path, explorer, file):
    page = new_tab()
    page.context.route(f"**/{file}*", lambda route: route.fulfill(status=404))
    page.goto(address + path)
    assert_still(page, explorer, "Python could not be loaded")


def test_a_further_chapter_does_not_download_the_snapshot_again(visit):
    live_explorer(visit.open(explorer_pages()[NAME]), NAME)
    visit.page.wait_for_selector("[data-ahead]")
    visit.page.context.route("**/snapshot.bin*", lambda route: route.fulfill(status=404))
    root = live_explorer(visit.open(explorer_pages()["copy"]), "copy")
    assert root.locator("fieldset").is_enabled()


def test_without_javascript_the_picture_stays(new_tab, address, path, explorer):
    page = new_tab(java_script_enabled=False)
    page.goto(address + path)
    assert_still(page, explorer, "The knobs need JavaScript")


def test_from_a_file_the_picture_stays(new_tab, address, site, path, explorer):
    page = new_tab()
    page.goto((site / path).as_uri())
    assert_still(page, explorer, "make serve")
