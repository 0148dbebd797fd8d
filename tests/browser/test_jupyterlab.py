"""The same explorer, and the playground, as widgets in a real JupyterLab."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time

import pytest
from playwright.sync_api import expect

from book.tools import BOOK, chromium
from tests.book.chapters import explorer_pages
from tests.browser.reading import assert_shows
from tilemodel.api.examples import GEMM
from tilemodel.explorers import load_explorer
from tilemodel.explorers.kit import Slider

NAME = "footprint"
OPTIONS = [
    "--no-browser",
    "--allow-root",
    "--ip=127.0.0.1",
    "--port=0",
    "--LabApp.expose_app_in_browser=True",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]
KERNEL_IS_IDLE = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"


def wait_for_address(server, runtime, log):
    """The address that the server writes into its runtime folder once it listens."""
    deadline = time.monotonic() + chromium.PATIENCE_MS / 1000
    while server.poll() is None and time.monotonic() < deadline:
        if "is running at" in log.read_text():
            return json.loads(next(runtime.glob("jpserver-*.json")).read_text())["url"]
        time.sleep(0.2)
    pytest.fail(f"JupyterLab did not start:\n{log.read_text()}")


@pytest.fixture(scope="module")
def notebook_address(playwright, tmp_path_factory):
    """Gives that of a notebook's copy, in a JupyterLab that reads and writes none of the user's settings."""
    tmp_path = tmp_path_factory.mktemp("lab")
    shutil.copytree(BOOK, tmp_path / "book")
    # By default JupyterLab leaves out of the page the cells that are off the screen.
    settings = tmp_path / "CONFIG/lab/user-settings/@jupyterlab/notebook-extension/tracker.jupyterlab-settings"
    settings.parent.mkdir(parents=True)
    settings.write_text('{"windowingMode": "none"}')
    token, log = secrets.token_hex(), tmp_path / "log"
    folders = {f"JUPYTER_{kind}_DIR": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "RUNTIME")}
    environment = {**os.environ, **folders, "JUPYTER_TOKEN": token}
    command = [sys.executable, "-m", "jupyterlab", *OPTIONS]
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=tmp_path / "book", env=environment, stdout=output, stderr=output) as server,
    ):
        try:
            address = wait_for_address(server, tmp_path / "RUNTIME", log)
            yield lambda name: f"{address}lab/workspaces/{name}/tree/{explorer_pages()[name]}.ipynb?token={token}"
        finally:
            server.terminate()


def widgets_of(explorer, page, address):
    page.goto(address)
    page.wait_for_function(KERNEL_IS_IDLE)
    page.evaluate("async () => { await jupyterapp.commands.execute('notebook:run-all-cells') }")
    return page.locator(".widget-vbox", has_text=explorer.title)


def test_a_slider_redraws_what_cpython_computes(new_tab, notebook_address):
    explorer, page = load_explorer(NAME), new_tab()
    knob = next(knob for knob in explorer.knobs if isinstance(knob, Slider))
    root = widgets_of(explorer, page, notebook_address(NAME))
    assert_shows(root, explorer, explorer.texts())
    before = root.locator(".tm-output").element_handle()

    options = list(knob.captions)
    root.locator(".widget-slider .noUi-handle").first.press("ArrowRight")
    page.wait_for_function("picture => !picture.isConnected", arg=before)

    assert_shows(root, explorer, explorer.texts({knob.name: options[options.index(str(knob.default)) + 1]}))
    assert page.locator('[data-mime-type="application/vnd.jupyter.stderr"]').all_inner_texts() == []


def test_the_playground_reads_a_pasted_kernel(new_tab, notebook_address):
    root = widgets_of(load_explorer("playground"), new_tab(), notebook_address("playground"))
    expect(root.locator(".tm-verdict")).to_contain_text("lowers and fits")
    root.locator("textarea").first.fill(GEMM.replace("num_stages=3", "num_stages=9"))
    expect(root.locator(".tm-verdict")).to_contain_text("does not fit")
