"""The lesson in real JupyterLab, under headless Chromium."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest
from conftest import ROOT, wait_for
from playwright.sync_api import expect, sync_playwright

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
SCREEN = {"width": 1280, "height": 720}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def running_notebook(folder, name):
    """A browser page on a copy of the notebook, with all its cells set running."""
    shutil.copy(ROOT / "notebooks" / name, folder)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    (folder / "labconfig").mkdir()
    (folder / "labconfig/default_setting_overrides.json").write_text(
        '{"@jupyterlab/notebook-extension:tracker": {"windowingMode": "none"},'
        ' "@jupyterlab/apputils-extension:notification": {"fetchNews": "false", "checkForUpdates": false}}'
    )
    flags = [f"--port={port}", "--ip=127.0.0.1", "--no-browser", "--allow-root", "--IdentityProvider.token=test"]
    flags += ["--expose-app-in-browser", "--LabApp.extension_manager=readonly"]
    environment = os.environ | {"JUPYTER_CONFIG_DIR": str(folder), "JUPYTER_DATA_DIR": str(folder)}
    server = subprocess.Popen([sys.executable, "-m", "jupyterlab", *flags], cwd=folder, env=environment)

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    try:
        wait_for(listening)
        with sync_playwright() as playwright:
            page = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET).new_page(viewport=SCREEN)
            page.set_default_timeout(120_000)
            page.goto(f"http://127.0.0.1:{port}/doc/tree/{name}?token=test")
            page.wait_for_function(
                "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus == 'idle'"
            )
            page.evaluate("void window.jupyterapp.commands.execute('notebook:run-all-cells')")
            yield page
    finally:
        server.terminate()
        server.wait()


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH, or in CHROMIUM")
def test_a_slider_changes_picture_and_numbers_and_every_panel_fits_the_screen(tmp_path):
    with running_notebook(tmp_path, "lesson.ipynb") as page:
        panel = page.locator(".widget-vbox", has=page.get_by_text("threshold", exact=True))
        handle, numbers, picture = panel.locator(".noUi-handle").first, panel.locator("pre"), panel.locator("img")
        text, pixels = numbers.inner_text(), picture.screenshot()
        handle.hover()
        page.mouse.down()
        page.mouse.move(handle.bounding_box()["x"] + 300, handle.bounding_box()["y"], steps=4)
        page.mouse.up()
        expect(numbers).not_to_have_text(text, timeout=60_000)
        assert "Pixel Ratio" in numbers.inner_text() and picture.screenshot() != pixels

        panels = page.locator(".widget-vbox")
        expect(panels).to_have_count(8, timeout=60_000)
        room = page.locator(".jp-WindowedPanel-outer").bounding_box()["height"]
        assert all(panel.bounding_box()["height"] <= room for panel in panels.all())
        cut = "labels => labels.filter(label => label.scrollWidth > label.clientWidth).map(label => label.innerText)"
        assert panels.locator("label, button").evaluate_all(cut) == []
