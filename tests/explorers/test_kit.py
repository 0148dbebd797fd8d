import ast
import dataclasses
import json
import re
import shlex

import pytest

from tests.explorers.example import EXAMPLE
from tilemodel.core.errors import InputError
from tilemodel.core.reasons import Check, Finding
from tilemodel.core.report import Report, Table
from tilemodel.explorers import kit, load_explorer
from tilemodel.explorers.kit import browser, palette, svg
from tilemodel.explorers.kit.link import read_link, write_link

MARKUP = '"><img src=x>`<img src=y>`'


def test_texts_become_typed_values():
    values = EXAMPLE.parse(EXAMPLE.texts({"fast": True, "rows": "128"}))
    assert values == {"stages": 2, "dtype": "float16", "fast": True, "rows": 128, "remark": ""}


def test_a_bad_default_or_preset_fails_where_it_is_declared():
    with pytest.raises(InputError, match="'9'"):
        kit.Slider("stages", "Stages", (1, 2), 9)
    with pytest.raises(InputError, match="'stage'"):
        dataclasses.replace(EXAMPLE, presets={"Misspelt": {"stage": 1}})


def test_a_link_of_format_1_keeps_its_meaning():
    link = "#format=1&example.stages=3&example.fast=True&example.remark=a+%26+b"
    expected = {"stages": "3", "dtype": "float16", "fast": "True", "rows": "64", "remark": "a & b"}
    assert read_link(EXAMPLE, link) == expected


@pytest.mark.parametrize("fragment", ["", "#", "#exercises", "#format=1&other.stages=3"])
def test_a_link_to_something_else_says_nothing(fragment):
    assert read_link(EXAMPLE, fragment) is None


def test_a_link_keeps_the_settings_of_the_pages_other_explorers():
    link = write_link(EXAMPLE, {"stages": "3"}, "#format=1&other.side=64&example.stages=1")
    assert link == "format=1&other.side=64&example.stages=3"


@pytest.mark.parametrize(
    ("fragment", "cause"),
    [
        ("format=2&example.stages=3", "format 1"),
        ("example.stages=3", "format 1"),
        ("format=1&example.stages=9", "'9'"),
        ("format=1&example.stage=3", "'stage'"),
        ("format=1&example.rows=0", "Rows"),
        ("format=1&example.fast=%ff", "Fast"),
        ("format=1&example.remark=a%0Ab", "one line"),
    ],
)
def test_a_bad_link_gives_the_defaults_and_the_cause(fragment, cause, monkeypatch):
    monkeypatch.setattr(browser, "load_explorer", {"example": EXAMPLE}.get)
    answer = json.loads(browser.answer(json.dumps({"action": "follow", "name": "example", "fragment": fragment})))
    assert answer["texts"] == EXAMPLE.texts()
    assert cause in answer["notice"]


@pytest.mark.parametrize("name", ["kit", "nothing", "..cli.main"])
def test_only_explorers_can_be_loaded(name):
    with pytest.raises(InputError, match="unknown explorer"):
        load_explorer(name)


@pytest.mark.parametrize("text", ["plain", "it's", 'a "b"', "both ' and \"", "back\\slash", "$(ls) " * 30])
def test_calls_quote_what_they_are_given(text):
    call = ast.parse(kit.python_call("f", text, sizes=(1, 2), name=text)).body[1].value
    assert [ast.literal_eval(node) for node in (*call.args, *(k.value for k in call.keywords))] == [text, (1, 2), text]
    assert shlex.split(kit.command_line("f", name=text)) == ["tilemodel", "f", "--name", text]


def test_flags_follow_the_type_of_their_value():
    line = kit.command_line("f", smem_cap=0, on=True, off=False, absent=None, tile=(1, 2), device=["a", "b"])
    assert line == "tilemodel f --smem-cap 0 --on --tile 1 2 --device a --device b"


def test_every_part_escapes_its_text():
    parts = [
        kit.verdict("bad", MARKUP, MARKUP),
        kit.facts({MARKUP: MARKUP}),
        kit.legend({MARKUP: MARKUP}),
        kit.decision_path([Check(MARKUP, True, MARKUP)], MARKUP),
        kit.finding_list([Finding("error", MARKUP, MARKUP, MARKUP, 3)]),
        kit.report_html(Report(MARKUP, [MARKUP, Table([MARKUP], [[MARKUP]], MARKUP)])),
        kit.standalone_page(MARKUP, MARKUP),
        svg.bars({MARKUP: [svg.Segment(MARKUP, 1, palette.BLUE)]}, limits={MARKUP: 2}, alt=MARKUP),
    ]
    for part in parts:
        assert "<img" not in part and "&lt;img" in part


def test_bars_share_one_scale():
    rows = {"a": [svg.Segment("", 100, palette.BLUE)], "b": [svg.Segment("", 50, palette.BLUE)] * 4}
    picture = svg.bars(rows, alt="two bars")
    lefts = [float(x) for x in re.findall(r'<rect x="([\d.]+)"', picture)]
    widths = [float(width) for width in re.findall(r'<rect [^>]*? width="([\d.]+)"', picture)]
    assert lefts == pytest.approx([0, 0, 100, 200, 300], abs=2)
    assert widths == pytest.approx([200, 100, 100, 100, 100], abs=2)


def test_an_axis_has_round_ticks():
    assert re.findall(r">([\d,]+)</text>", svg.axis(0, 400, 0, 227, "KiB")) == ["0", "50", "100", "150", "200"]


def luminance(colour):
    """Relative luminance, as WCAG 2 defines it."""
    channels = [value / 255 for value in bytes.fromhex(colour[1:])]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize("fill", [*palette.SERIES, palette.RED, palette.GREY])
def test_text_on_every_colour_meets_wcag_aa(fill):
    darker, lighter = sorted(map(luminance, (fill, palette.text_colour_on(fill))))
    assert (lighter + 0.05) / (darker + 0.05) >= 4.5
