"""The declaration of an explorer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from tilemodel.core.errors import InputError, unknown_name
from tilemodel.core.markup import Markup, join, tag
from tilemodel.explorers.kit.blocks import note, verdict
from tilemodel.explorers.kit.knobs import Knob, Value


@dataclass(frozen=True, kw_only=True)
class Explorer:
    """Knobs, and three functions that take the knobs' values as keyword arguments.

    `draw` gives the picture, and `python` and `command` the call and the command line that ask the same question.
    `name` is the declaring module's. A preset is a button that sets the knobs it lists, and resets the rest,
    unless its caption is among the `adjustments`.
    `page` gives the markup for the rendered book, if that is not the usual knobs above a picture.
    """

    name: str
    title: str
    knobs: Sequence[Knob]
    draw: Callable[..., Markup]
    python: Callable[..., str]
    command: Callable[..., str]
    presets: Mapping[str, Mapping[str, Value]] = field(default_factory=dict)
    adjustments: Sequence[str] = ()
    page: Callable[["Explorer"], Markup] | None = None

    def __post_init__(self) -> None:
        for settings in self.presets.values():
            self.parse(self.texts(settings))

    def texts(self, settings: Mapping[str, Value] | None = None) -> dict[str, str]:
        """The text of every knob: from `settings`, or else its default."""
        values = {knob.name: knob.default for knob in self.knobs} | dict(settings or {})
        return {name: str(value) for name, value in values.items()}

    def preset_texts(self, caption: str) -> dict[str, str]:
        """The text of each knob that a button sets."""
        texts, listed = self.texts(self.presets[caption]), self.presets[caption]
        return {name: texts[name] for name in listed} if caption in self.adjustments else texts

    def parse(self, texts: Mapping[str, str]) -> dict[str, Value]:
        """The value of every knob."""
        knobs = {knob.name: knob for knob in self.knobs}
        for name in texts:
            if name not in knobs:
                raise unknown_name("knob", name, knobs)
        return {name: knob.parse(texts[name]) for name, knob in knobs.items()}

    def render(self, texts: Mapping[str, str]) -> Markup:
        """The picture and the calls for these knobs. Input that cannot be used is explained in the picture's place."""
        try:
            values = self.parse(texts)
            return join(self.draw(**values), self.calls(values))
        except InputError as error:
            return tag("div", verdict("bad", "These settings cannot be used", str(error)), class_="tm-bad-input")

    def calls(self, values: Mapping[str, Value]) -> Markup:
        # Each word is a box, or a narrow page would break a flag after its hyphens.
        first, *words = (tag("span", word) for word in self.command(**values).split(" "))
        return tag(
            "div",
            note("In Python"),
            tag("pre", self.python(**values), class_="tm-python"),
            note("On the command line"),
            tag("pre", first, ((" ", word) for word in words), class_="tm-command"),
            class_="tm-calls",
        )
