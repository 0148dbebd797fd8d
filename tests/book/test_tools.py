import json
import shutil
import subprocess
import sys
import threading
import urllib.request

import nbformat
import pytest
from nbclient.exceptions import CellExecutionError

from book.tools import ROOT, refresh, serve, snapshot
from tilemodel.explorers import explorer_names


def write_notebook(path, *sources):
    nbformat.write(nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, sources))), path)
    return path


def test_refreshing_twice_gives_the_same_file(tmp_path):
    path = write_notebook(tmp_path / "page.ipynb", "from tilemodel.notebook import explore", "explore('footprint')")
    refresh.refresh(path)
    first = path.read_text(encoding="utf-8")
    refresh.refresh(path)
    assert "data-explorer" in first
    assert path.read_text(encoding="utf-8") == first


def test_a_notebook_that_fails_is_left_as_it_was(tmp_path):
    path = write_notebook(tmp_path / "page.ipynb", "print(1)", "1 / 0")
    before = path.read_bytes()
    with pytest.raises(CellExecutionError):
        refresh.refresh(path)
    assert path.read_bytes() == before


def test_refresh_names_the_chapters_when_given_another(capsys):
    with pytest.raises(SystemExit, match="2"):
        refresh.main(["footprnt"])
    assert "no chapter 'footprnt'" in capsys.readouterr().err


@pytest.fixture
def busy_port(tmp_path, monkeypatch):
    (tmp_path / "index.html").write_text("the book")
    monkeypatch.setattr(serve, "SITE", tmp_path)
    with serve.make_server(tmp_path) as occupant:
        yield occupant.server_port


def test_a_busy_default_port_gives_way_to_a_free_one_on_loopback(busy_port, monkeypatch):
    monkeypatch.setattr(serve, "DEFAULT_PORT", busy_port)
    with serve.open_server(None) as server:
        threading.Thread(target=server.handle_request).start()
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert direct.open(f"http://127.0.0.1:{server.server_port}/").read() == b"the book"
        assert server.socket.getsockname()[0] == "127.0.0.1"
        assert server.server_port != busy_port


def test_a_busy_port_that_was_asked_for_is_an_error(busy_port, capsys):
    with pytest.raises(SystemExit, match="2"):
        serve.main(["--port", str(busy_port)])
    assert f"cannot listen on port {busy_port}" in capsys.readouterr().err


def test_serving_an_unbuilt_book_says_how_to_build_it(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(serve, "SITE", tmp_path)
    with pytest.raises(SystemExit, match="2"):
        serve.main([])
    assert "make book" in capsys.readouterr().err


def test_the_browsers_package_draws_every_explorer_with_the_standard_library_alone(tmp_path):
    shutil.copytree(ROOT / snapshot.PACKAGE, tmp_path / snapshot.PACKAGE, ignore=snapshot.NOT_FOR_THE_BROWSER)
    script = """
from tilemodel.explorers import explorer_names, load_explorer
for explorer in map(load_explorer, explorer_names()):
    if all("tm-verdict" in explorer.render(explorer.texts(preset)) for preset in [{}, *explorer.presets.values()]):
        print(explorer.name)
"""
    run = subprocess.run([sys.executable, "-S", "-E", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout.split() == explorer_names(), run.stderr


def test_the_lock_file_pins_what_is_asked_for_and_names_no_host():
    asked = json.loads((ROOT / "package.json").read_text())["dependencies"]
    locked = json.loads((ROOT / "package-lock.json").read_text())["packages"]
    assert {name: locked[f"node_modules/{name}"]["version"] for name in asked} == asked
    assert not any("resolved" in entry for entry in locked.values())
