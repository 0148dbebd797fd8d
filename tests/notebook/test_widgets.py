import dataclasses

import pytest

from tests.explorers.example import EXAMPLE
from tests.explorers.settings import presets
from tests.sweeps import sample
from tilemodel.explorers import explorer_names, load_explorer
from tilemodel.explorers.kit import verdict
from tilemodel.notebook.widgets import ExplorerWidgets


def test_each_kind_of_widget_reaches_the_picture():
    widgets = ExplorerWidgets(EXAMPLE)
    for name, value in {"stages": "3", "dtype": "float32", "fast": True, "rows": "7", "remark": "hi"}.items():
        widgets.controls[name].value = value
    assert "[3, 'float32', True, 7, 'hi']" in widgets.picture.value


def test_two_copies_of_an_explorer_share_nothing():
    moved, untouched = ExplorerWidgets(EXAMPLE), ExplorerWidgets(EXAMPLE)
    moved.buttons[0].click()
    assert "[4, 'float16', True, 64, '']" in moved.picture.value
    assert "[2, 'float16', False, 64, '']" in untouched.picture.value


def test_a_failing_model_leaves_no_old_picture():
    def draw(stages, **_):
        return verdict("info", f"share {6 // (stages - 1)}")

    widgets = ExplorerWidgets(dataclasses.replace(EXAMPLE, draw=draw))
    with pytest.raises(ZeroDivisionError):
        widgets.controls["stages"].value = "1"
    assert "share 6" not in widgets.picture.value and "failed" in widgets.picture.value


@pytest.mark.parametrize("name", sample(explorer_names()))
def test_every_preset_button_draws_its_settings(name):
    explorer = load_explorer(name)
    widgets = ExplorerWidgets(explorer)
    for button, texts in zip(widgets.buttons, presets(explorer), strict=True):
        button.click()
        assert explorer.render(texts) in widgets.picture.value


def test_an_adjustment_keeps_what_was_typed():
    widgets = ExplorerWidgets(load_explorer("tuning"))
    widgets.controls["m"].value = "777"
    widgets.buttons[-1].click()
    assert (widgets.controls["m"].value, widgets.controls["device"].value) == ("777", "RTX 4090")
