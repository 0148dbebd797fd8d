"""nbval sees only an explorer's default picture. These tests see the rest."""

import re
import shlex
from functools import cache

import pytest

from tests.explorers.settings import presets, random_settings, single_moves
from tests.sweeps import sample
from tilemodel.cli.main import main
from tilemodel.core.errors import InputError
from tilemodel.explorers import explorer_names, load_explorer
from tilemodel.explorers.kit import Number, Text
from tilemodel.explorers.kit.link import read_link, write_link

MARKUP = '<img src=x onerror="alert(1)">'


@pytest.fixture(params=explorer_names())
def explorer(request):
    return load_explorer(request.param)


def test_it_is_named_after_its_module():
    assert [load_explorer(name).name for name in explorer_names()] == explorer_names()


def test_the_defaults_and_presets_are_usable_and_differ(explorer):
    pictures = [explorer.draw(**explorer.parse(texts)) for texts in presets(explorer)]
    assert "tm-verdict" in explorer.draw(**explorer.parse(explorer.texts()))
    assert len(set(pictures)) == len(pictures)


def test_every_setting_gives_a_verdict_and_a_sound_picture(explorer):
    count = 10 if explorer.name == "playground" else 150  # its menus only multiply one device by another
    for texts in sample(single_moves(explorer) + random_settings(explorer, count)):
        html = explorer.render(texts)
        assert "tm-verdict" in html, texts
        assert not re.search(r'="-?(?:nan|inf)"|(?:width|height)="-|&lt;(?:svg|div|p)\b', html), texts


def test_every_knob_changes_what_is_shown(explorer):
    starts = [explorer.texts(), *presets(explorer), *random_settings(explorer, 20)]
    shown = cache(lambda **texts: explorer.render(texts))
    for name in (knob.name for knob in explorer.knobs if not isinstance(knob, Text)):
        values = {texts[name] for texts in single_moves(explorer)}
        moves = ((start, start | {name: value}) for start in starts for value in sorted(values))
        assert any(shown(**start) != shown(**moved) for start, moved in moves), name


def test_the_call_and_the_command_line_that_it_shows_run(explorer, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for texts in sample([explorer.texts(), *presets(explorer), *random_settings(explorer, 12)]):
        values = explorer.parse(texts)
        try:
            explorer.draw(**values)
        except InputError:
            continue  # no calls are shown for these
        for knob in explorer.knobs:
            if isinstance(knob, Text) and knob.filename:
                (tmp_path / knob.filename).write_text(texts[knob.name], encoding="utf-8")
        exec(explorer.python(**values), {})
        program, *arguments = shlex.split(explorer.command(**values))
        assert program == "tilemodel"
        assert main([*arguments, "--json"]) != 2, (texts, capsys.readouterr().err)


def test_a_link_leads_back_to_its_settings(explorer):
    for texts in presets(explorer) + random_settings(explorer, 20):
        assert read_link(explorer, "#" + write_link(explorer, texts)) == texts


def test_typed_text_stays_text(explorer):
    for knob in explorer.knobs:
        assert "<img" not in explorer.render(explorer.texts({knob.name: MARKUP}))


@pytest.mark.parametrize("text", ["", "-1", "1.5", "1e999", "9" * 5000])
def test_a_bad_number_is_explained_in_place(explorer, text):
    for knob in explorer.knobs:
        if isinstance(knob, Number):
            assert "tm-bad-input" in explorer.render(explorer.texts({knob.name: text}))
