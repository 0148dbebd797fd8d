import re

import pytest

from tilemodel.explorers import load_explorer
from tilemodel.explorers.kit import svg


def drawn(name, **knobs):
    explorer = load_explorer(name)
    return str(explorer.draw(**{knob.name: knob.default for knob in explorer.knobs} | knobs))


def test_no_tile_that_is_still_in_the_running_beats_the_first_hint():
    page = drawn("carver", m=1000)
    assert min(map(float, re.findall(r">(\d\.\d)</text>", page))) >= 1
    assert "but no number of warps divides it" in page


def test_with_no_answer_no_tile_is_in_the_running():
    assert not re.findall(r">(\d\.\d|99\+)</text>", drawn("carver", m=1000, n=1000, k=1000))


@pytest.mark.parametrize("side", [16, 2**30])
def test_the_labels_of_the_bars_fit_and_say_something(side):
    labels = re.findall(r"</tspan>(: [^<]+)</text>", drawn("carver", m=side, n=side, k=side))
    assert labels and all(svg.text_width(f"1024x1024{text}") < svg.WIDTH and ": 0" not in text for text in labels)


def test_the_footprint_explorer_keeps_the_spill_warning():
    assert "register-spill" in drawn("footprint", block_M=256, block_N=256, block_K=32, staged=False, num_stages=2)
