"""Work an explorer as a reader would, and compare what appears with what CPython computes."""

import re
from dataclasses import dataclass, field

import pytest

from tilemodel.explorers.kit import Choice, Number, Slider, Toggle

PHONE = {"width": 390, "height": 800}
in_both_browsers = pytest.mark.parametrize("browser", ["chromium", "firefox"], indirect=True)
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

    def __post_init__(self):
        context = self.page.context
        context.route(re.compile(rf"^(?!{re.escape(self.address)}|data:|blob:)"), self._refuse)
        context.on("response", lambda got: got.status < 400 or self.faults.append(f"{got.status} {got.url}"))
        self.page.on("console", lambda message: message.type == "error" and self.faults.append(message.text))
        self.page.on("pageerror", lambda error: self.faults.append(str(error)))

    def _refuse(self, route):
        self.faults.append(f"outside request: {route.request.url}")
        route.abort()

    def without_explorers(self):
        """Spares the machine the explorers' interpreter. Their knobs stay off."""
        self.page.add_init_script(_SILENT_WORKER)
        return self

    def open(self, page_name, fragment=""):
        self.page.goto(f"{self.address}book/{page_name}.html{fragment}")
        return self.page


def assert_shows(root, explorer, texts):
    output = root.locator('.tm-output:not([aria-busy="true"])')
    sides = output.inner_html(), output.evaluate(_AS_PARSED, str(explorer.render(texts)))
    shown, computed = (_SET_BY_SCRIPTS.sub("", html) for html in sides)
    assert shown == computed, texts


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
