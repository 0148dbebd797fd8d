"""An explorer as ipywidgets, for JupyterLab."""

from collections.abc import Mapping
from typing import Any

import ipywidgets

from tilemodel.core.markup import Markup, join, tag
from tilemodel.explorers import load_explorer
from tilemodel.explorers.kit import Choice, Explorer, Slider, Text, Toggle, heading, still_explorer, stylesheet, verdict
from tilemodel.explorers.kit.knobs import Knob
from tilemodel.notebook.output import publish

_WRAPPING_ROW = {"flex_flow": "row wrap"}


def _styled(markup: Markup) -> Any:
    """A widget that brings the stylesheet with it, since JupyterLab has none of the book's."""
    return ipywidgets.HTML(join(tag("style", stylesheet()), tag("div", markup, class_="tm")))


def _control(knob: Knob) -> Any:
    """A widget whose value, as a string, is the knob's text."""
    common = {"description": knob.label, "style": {"description_width": "initial"}}
    if isinstance(knob, Choice):
        options = [(caption, text) for text, caption in knob.captions.items()]
        kind = ipywidgets.SelectionSlider if isinstance(knob, Slider) else ipywidgets.Dropdown
        return kind(options=options, value=str(knob.default), layout={"width": "22em"}, **common)
    if isinstance(knob, Toggle):
        return ipywidgets.Checkbox(knob.default, indent=False, layout={"width": "22em"}, **common)
    width = {"width": "98%" if isinstance(knob, Text) else "22em"}
    if isinstance(knob, Text) and knob.lines > 1:
        return ipywidgets.Textarea(knob.default, rows=knob.lines, layout=width, **common)
    return ipywidgets.Text(str(knob.default), layout=width, **common)


class ExplorerWidgets:
    """The controls of one explorer, and the picture that follows them. Two of these share nothing."""

    def __init__(self, explorer: Explorer) -> None:
        self.explorer = explorer
        self.controls = {knob.name: _control(knob) for knob in explorer.knobs}
        self.buttons = [self._preset_button(caption) for caption in explorer.presets]
        self.picture = ipywidgets.HTML()
        rows = [ipywidgets.Box(row, layout=_WRAPPING_ROW) for row in (list(self.controls.values()), self.buttons)]
        self.box = ipywidgets.VBox([_styled(heading(explorer.title)), *rows, self.picture])
        for control in self.controls.values():
            control.observe(self._redraw, names="value")
        self._redraw()

    def _preset_button(self, caption: str) -> Any:
        button = ipywidgets.Button(description=caption, layout={"width": "auto"})
        button.on_click(lambda _: self._set(self.explorer.preset_texts(caption)))
        return button

    def _set(self, texts: Mapping[str, str]) -> None:
        with self.picture.hold_sync():  # the pictures between the first knob and the last are never sent
            for knob in (knob for knob in self.explorer.knobs if knob.name in texts):
                text = texts[knob.name]
                self.controls[knob.name].value = knob.parse(text) if isinstance(knob, Toggle) else text

    def _redraw(self, _change: object = None) -> None:
        picture = verdict("bad", "The model failed on these values", "This is a bug; the log has the traceback.")
        try:
            picture = self.explorer.render({name: str(control.value) for name, control in self.controls.items()})
        finally:  # an old picture must not stay under new values
            self.picture.value = tag("div", picture, class_="tm tm-output")


def explore(name: str) -> None:
    """Display the explorer that `tilemodel/explorers/NAME.py` declares."""
    explorer = load_explorer(name)
    forms = {"text/html": still_explorer(explorer), "text/plain": f"Explorer: {explorer.title}"}
    publish(forms, ExplorerWidgets(explorer).box)
