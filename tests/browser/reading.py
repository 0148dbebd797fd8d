"""Work an explorer as a reader would, and compare what appears with what CPython computes."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from book.tools.chromium import PATIENCE_MS
from tilemodel.explorers.kit import Choice, Number, Slider, Toggle

DESKTOP = {"width": 1280, "height": 900}
PHONE = {"width": 390, "height": 800}
in_both_browsers = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)
_POLL_MS = 50
_LEGIBILITY = Path(__file__).with_name("legibility.js")
# Python that wraps at a phone's width is harder to read than Python that scrolls.
_SCROLLS_ON_A_PHONE = ".cm-scroller, .cell_input pre, .highlight-python pre, .tm-listing, .math"
_AS_PARSED = "(node, html) => Object.assign(document.createElement('template'), {innerHTML: html}).innerHTML"
_SET_BY_SCRIPTS = re.compile(r' (?:tabindex|data-stacked|data-label|data-blank)="[^"]*"| style="flex-basis[^"]*"')
_PASTE = """(editor, text) => {
  const event = new ClipboardEvent("paste", { clipboardData: new DataTransfer(), bubbles: true, cancelable: true });
  event.clipboardData.setData("text/plain", text);
  editor.dispatchEvent(event);
}"""
_SILENT_WORKER = """window.Worker = class extends Worker {
  constructor(address, options) {
    super(options.name.includes("explorers") ? "data:text/javascript," : address, options);
  }
}"""


@dataclass
class Visit:
    """A tab, and everything that went wrong in it. A request that leaves `address` is noted and never sent."""

    page: object
    address: str
    faults: list = field(default_factory=list)
    needs_library: bool = False  # all that the book's own code imports must be in the snapshot

    def __post_init__(self):
        context = self.page.context
        context.route(re.compile(rf"^(?!{re.escape(self.address)}|data:|blob:)"), self._refuse)
        context.on("response", lambda got: got.status < 400 or self.faults.append(f"{got.status} {got.url}"))
        context.on("request", self._watch_library)
        self.page.on("console", lambda message: message.type == "error" and self.faults.append(message.text))
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))

    def _watch_library(self, request):
        if "python_stdlib.zip" in request.url and not self.needs_library:
            self.faults.append("the standard library was downloaded")

    def _refuse(self, route):
        self.faults.append(f"outside request: {route.request.url}")
        route.abort()

    def without_explorers(self):
        """Spares the machine the explorers' interpreter. Their knobs stay off."""
        self.page.add_init_script(_SILENT_WORKER)
        return self

    def open_without_package(self, page_name, fragment=""):
        """Gives the request for the package's archive, which waits for its `continue_`."""
        held = []
        self.page.context.route("**/tilemodel.zip*", lambda route: held.append(route), times=1)
        self.open(page_name, fragment)
        for _ in range(PATIENCE_MS // _POLL_MS):
            if held:
                return held[0]
            self.page.wait_for_timeout(_POLL_MS)
        pytest.fail("the page never asked for the package")

    def open(self, page_name, fragment=""):
        self.page.goto(f"{self.address}book/{page_name}.html{fragment}")
        return self.page


def assert_shows(root, explorer, texts):
    output = root.locator('.tm-output:not([aria-busy="true"])')
    sides = output.inner_html(), output.evaluate(_AS_PARSED, str(explorer.render(texts)))
    shown, computed = (_SET_BY_SCRIPTS.sub("", html) for html in sides)
    assert shown == computed, texts


def illegible_parts(root, viewports=(DESKTOP, PHONE)):
    """What overflows, or is too small or too faint, with the first width and theme that shows it."""
    page, faults = root.page, {}
    if not page.evaluate("'legibility' in window"):
        page.add_script_tag(path=_LEGIBILITY)
    for viewport in viewports:
        page.set_viewport_size(viewport)
        for theme in ("light", "dark"):
            may_scroll = _SCROLLS_ON_A_PHONE if viewport == PHONE else ":not(*)"
            found = root.evaluate("(root, given) => legibility.faults(root, ...given)", [theme, may_scroll])
            faults = dict.fromkeys(found, f"{viewport['width']} px, {theme}") | faults
    return faults


def control(root, name):
    return root.locator(f'[name="{name}"]')


def replace_text(editor, text):
    """Select all, and paste."""
    editor.press("Control+a")
    editor.evaluate(_PASTE, text)


def move_by_keyboard(root, knob, text):
    """Move a knob from `text` to a neighbouring value, and return that value's text."""
    if isinstance(knob, Choice):
        options = list(knob.captions)
        step = -1 if text == options[-1] else 1
        keys = {1: "ArrowRight", -1: "ArrowLeft"} if isinstance(knob, Slider) else {1: "ArrowDown", -1: "ArrowUp"}
        control(root, knob.name).press(keys[step])
        return options[options.index(text) + step]
    if isinstance(knob, Toggle):
        control(root, knob.name).press("Space")
        return str(text != "True")
    typed = "0" if isinstance(knob, Number) else " "
    control(root, knob.name).press("Control+End")
    control(root, knob.name).press(typed)
    return text + typed
