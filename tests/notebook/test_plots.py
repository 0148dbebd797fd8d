import re
from xml.etree import ElementTree

import matplotlib

from tilemodel.notebook import INK, figure
from tilemodel.notebook.plots import figure_svg


def plot(values, alt="A line"):
    drawn, axes = figure()
    axes.plot(values, marker="o")
    axes.axhline(2, color=INK)
    axes.set(xlabel="stages < 5", ylabel="KiB")
    return figure_svg(drawn, alt)


def test_a_figure_ignores_the_readers_settings_and_rounding_errors():
    first = plot([1, 2, 3])
    matplotlib.rcParams.update({"lines.linewidth": 9, "font.size": 30})
    assert plot([1, 2 + 1e-12, 3]) == first


def test_a_figure_changes_with_its_data():
    assert plot([1, 2, 3]) != plot([1, 2.01, 3])


def test_a_figure_takes_the_pages_text_colour():
    svg = plot([1, 2, 3])
    assert "currentColor" in svg
    assert not re.search(rf"{INK}|#000000|#ffffff", svg)


def test_a_figure_is_well_formed_and_its_text_is_text():
    root = ElementTree.fromstring(plot([1, 2, 3], alt='"A" & B').replace("xlink:", ""))
    assert root.get("aria-label") == '"A" & B'
    assert "stages < 5" in root.itertext()


def test_the_figures_of_a_page_share_no_ids():
    first, second = (set(re.findall(r' id="(\w+)"', plot([1, 2, 3], alt))) for alt in ("One", "Another"))
    assert first and first.isdisjoint(second)
