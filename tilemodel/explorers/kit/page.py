"""Where markup ends up: an explorer as the rendered book holds it, and a report as a page of its own."""

import json
from pathlib import Path

from tilemodel.core.markup import Markup, join, tag
from tilemodel.explorers.kit.explorer import Explorer
from tilemodel.explorers.kit.knobs import Choice, Knob, Number, Slider, Text, Toggle

_STILL = "This is the default picture. The knobs need JavaScript in the rendered book, or this cell run in JupyterLab."
_PAGE_STYLE = """
:root { color-scheme: light dark; font-family: system-ui, sans-serif; }
body { max-width: 52rem; margin: 1.5rem auto; padding: 0 1rem; }
"""


def stylesheet() -> Markup:
    """The rules for everything inside an element of class `tm`."""
    return Markup(Path(__file__).with_name("style.css").read_text(encoding="utf-8"))


def standalone_page(title: str, *body: object) -> str:
    """A whole HTML document that loads nothing."""
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", Markup(_PAGE_STYLE), stylesheet()),
    )
    return f"<!doctype html>\n{tag('html', head, tag('body', *body, class_='tm'), lang='en')}\n"


def _control(knob: Knob, text: str, element_id: str) -> Markup:
    # Without autocomplete="off", a reload would restore old values above the default picture.
    common = {"id": element_id, "name": knob.name, "autocomplete": "off"}
    match knob:
        case Slider(captions=captions):
            span = {"min": 0, "max": len(captions) - 1, "value": list(captions).index(text)}
            options = json.dumps(list(captions.items()))
            return tag("input", type="range", **span, data_options=options, aria_valuetext=captions[text], **common)
        case Choice(captions=captions):
            entries = (tag("option", words, value=value, selected=value == text) for value, words in captions.items())
            return tag("select", entries, **common)
        case Toggle():
            return tag("input", type="checkbox", checked=knob.parse(text), **common)
        case Text(lines=lines) if lines > 1:
            # HTML drops one line feed after the opening tag, so the text's own first one needs another before it.
            return tag("textarea", "\n", text, rows=lines, spellcheck="false", autocapitalize="off", **common)
    keyboard = "numeric" if isinstance(knob, Number) else None
    return tag("input", type="text", value=text, inputmode=keyboard, spellcheck="false", autocapitalize="off", **common)


def labelled_control(knob: Knob, text: str, element_id: str) -> Markup:
    control = _control(knob, text, element_id)
    if isinstance(knob, Toggle):
        return tag("div", tag("label", control, knob.label, for_=element_id), class_="tm-knob tm-toggle")
    caption = isinstance(knob, Slider) and tag("span", knob.captions[text], class_="tm-caption", aria_hidden="true")
    label = tag("label", tag("span", knob.label), " ", caption, for_=element_id)
    return tag("div", label, control, class_="tm-knob tm-wide" if isinstance(knob, Text) else "tm-knob")


def preset_buttons(explorer: Explorer) -> Markup:
    buttons = [
        tag("button", caption, type="button", data_preset=json.dumps(explorer.preset_texts(caption)))
        for caption in explorer.presets
    ]
    return tag("div", "Try:", buttons, class_="tm-presets") if buttons else join()


def still_explorer(explorer: Explorer) -> Markup:
    """The explorer with its default picture and its controls disabled. The book's script takes it from there."""
    if explorer.page:
        return explorer.page(explorer)
    texts = explorer.texts()
    knobs = [labelled_control(knob, texts[knob.name], f"{explorer.name}.{knob.name}") for knob in explorer.knobs]
    panel = tag(
        "div",
        tag("p", explorer.title, class_="tm-title"),
        tag("fieldset", knobs, preset_buttons(explorer), class_="tm-knobs", disabled=True, aria_label="Settings"),
        tag("p", _STILL, class_="tm-status", role="status"),
        class_="tm-panel",
    )
    return tag(
        "div",
        panel,
        tag("div", explorer.render(texts), class_="tm-output"),
        class_="tm tm-explorer mathjax_ignore",
        data_explorer=explorer.name,
        role="group",
        aria_label=explorer.title,
    )
