"""Settings that cover an explorer's knobs, as the texts that its controls would send."""

import random
from itertools import accumulate
from operator import or_

from tilemodel.explorers.kit import Choice, Number, Toggle

ORDINARY_SIZES = (1, 7, 128, 1009, 4096, 2**31)


def texts_of(knob):
    """Every value of a knob that has few, and a spread for one that has many."""
    if isinstance(knob, Choice):
        return list(knob.captions)
    if isinstance(knob, Toggle):
        return ["False", "True"]
    if isinstance(knob, Number):
        return [str(size) for size in (knob.default, *ORDINARY_SIZES) if size >= knob.minimum]
    return [knob.default]


def presets(explorer):
    """The knobs after each button, pressed in order."""
    changes = map(explorer.preset_texts, explorer.presets)
    return list(accumulate(changes, or_, initial=explorer.texts()))[1:]


def single_moves(explorer):
    """Each knob at each of its values, with the others at their defaults."""
    return [explorer.texts({knob.name: text}) for knob in explorer.knobs for text in texts_of(knob)]


def random_settings(explorer, count):
    rng = random.Random(explorer.name)
    return [{knob.name: rng.choice(texts_of(knob)) for knob in explorer.knobs} for _ in range(count)]
