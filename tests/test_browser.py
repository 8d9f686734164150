"""The lesson in real JupyterLab, and the report, under headless Chromium."""

import math
import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest
from conftest import ROOT, run_study, succeeded, wait_for
from docvxqa.store.rows import read_rows
from playwright.sync_api import expect, sync_playwright

CHROMIUM = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
SCREEN = {"width": 1280, "height": 720}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH, or in CHROMIUM")


@contextmanager
def running_notebook(folder, name):
    """A browser page on a copy of the notebook, with all its cells set running, and with the settings of `make lab`."""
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
    flags.append(f"--config={ROOT}/notebooks/teaching/lab_config.py")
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


def saved(page, path):
    page.evaluate("window.jupyterapp.shell.currentWidget.context.save()")
    return path.read_text(encoding="utf-8")


@needs_chromium
def test_a_slider_changes_picture_and_numbers_and_a_saved_lesson_keeps_its_pictures(tmp_path):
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
        expect(panels).to_have_count(10, timeout=60_000)
        page.wait_for_function("window.jupyterapp.shell.currentWidget.sessionContext.kernelDisplayStatus == 'idle'")
        for _ in range(2):
            assert "jupyter.widget" not in saved(page, tmp_path / "lesson.ipynb")
            page.evaluate("window.jupyterapp.shell.currentWidget.sessionContext.shutdown()")
            page.reload()
            expect(page.locator(".jp-RenderedImage img")).to_have_count(11, timeout=60_000)  # ten, and the overview
            assert not page.get_by_text("model not found").count() and not panels.count()


@needs_chromium
def test_the_form_says_that_it_waits_for_an_upload_and_saves_nothing_of_it(tmp_path):
    with running_notebook(tmp_path, "explain_your_page.ipynb") as page:
        panel = page.locator(".widget-vbox").first
        panel.locator("select").first.select_option("mini-invoice.png")
        expect(panel.locator("input[type=text]").nth(1)).to_have_value("For washers, what net?", timeout=60_000)
        with page.expect_file_chooser() as chooser:
            panel.locator(".widget-upload").click()
        expect(panel.get_by_text("Waiting for your file")).to_be_visible()
        chooser.value.set_files(ROOT / "samples/mini-invoice.png")
        expect(panel.get_by_text("has arrived")).to_be_visible(timeout=60_000)
        expect(panel.get_by_text("Waiting for your file")).to_be_hidden()
        panel.locator("input[type=text]").nth(1).press("Enter")
        expect(panel.locator("pre")).to_contain_text("Answer: $673", timeout=60_000)
        stored = saved(page, tmp_path / "explain_your_page.ipynb")
        assert "Run this cell" in stored and not re.search(
            r"673|washers|image/png|jupyter\.widget|mini-invoice", stored
        )
        panel.locator("select").first.select_option("invoice.png")
        with page.expect_file_chooser() as chooser:
            panel.locator(".widget-upload").click()
        chooser.value.set_files(ROOT / "samples/mini-invoice.png")  # the same file again
        expect(panel.get_by_text("has arrived")).to_be_visible(timeout=60_000)


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """A report of the shipped run, on questions of which one is HTML."""
    folder = tmp_path_factory.mktemp("report")
    (folder / "data/shop").mkdir(parents=True)
    shutil.copy(ROOT / "samples/mini-invoice.png", folder / "data/shop/a.png")
    (folder / "data/shop/questions.csv").write_text("page,question,answer\na.png,</script><b>Net?</b>,<i>1</i>\n")
    settings = "SET=run=shipped data.sets.shop.test=1 evaluate.rivals=[]"
    succeeded(run_study("repro", "PROFILE=smoke", settings, f"DATA={folder}/data", f"OUT={folder}"))
    return folder / "smoke"


@contextmanager
def opened(path, **options):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET).new_page(offline=True, **options)
        page.goto(path.as_uri())
        yield page


@needs_chromium
def test_the_explorer_shows_the_stored_rows_and_works_by_keyboard(report):
    rows = read_rows(report / "table1/rows.parquet").assign(key=lambda own: own.dataset + "/" + own.question_id)
    with opened(report / "report/report.html") as page:
        for control in ("#question", "#area"):
            page.focus(control)
            page.keyboard.press("ArrowDown" if control == "#question" else "ArrowRight")
        shown = rows[(rows.key == page.input_value("#question")) & (rows.area == 0.25)]
        assert len(shown) == 6 and page.input_value("#question") != rows.key.iloc[0]
        for row in shown.itertuples():
            panel = page.locator(f'#equal [data-method="{row.method}"]')
            assert panel.locator(".answer").inner_text() == f"“{row.prediction}”"
            patches = math.prod(map(int, row.kept.split()[:2]))
            assert panel.locator("path").get_attribute("d").count("M") == round((1 - row.pixel_ratio) * patches)

        page.select_option("#filter", "changed")
        page.select_option("#first", "random")
        changed = rows[(rows.method == "random") & (rows.area == 0.25) & (rows.survives == 0)]
        assert (
            set(page.locator("#question option").evaluate_all("all => all.map(o => o.value)"))
            == set(changed.key)
            != set()
        )

        page.select_option("#filter", "disagree")
        page.select_option("#second", "random")  # which never disagrees with itself
        assert "No question matches" in page.inner_text("#matches") and page.locator("#equal figure").count() == 7

        page.select_option("#filter", "wrong")
        page.select_option("#question", rows[rows.dataset == "shop"].key.iloc[0])
        page.goto("about:blank")
        page.go_back()
        assert (page.input_value("#filter"), page.inner_text("#area-shown")) == ("wrong", "25%")
        assert "“<i>1</i>”" in page.inner_text("#gold") and page.inner_text("#asked") == "</script><b>Net?</b>"


@needs_chromium
def test_the_references_report_shows_a_wrong_answer_as_its_row_has_it():
    path = ROOT / "outputs/reference/main/report/report.html"
    rows = read_rows(path.parents[1] / "table1/rows.parquet")
    with opened(path, viewport=SCREEN) as page:
        page.select_option("#filter", "wrong")
        own = rows[rows.dataset + "/" + rows.question_id == page.input_value("#question")]
        (row,) = own[own.method == "unmasked-base"].itertuples()
        whole = page.locator('#equal [data-method="unmasked-base"]')
        assert row.accuracy == 0 and "Wrong" in whole.inner_text()
        assert whole.locator(".answer").inner_text() == (f"“{row.prediction}”" if row.prediction else "no answer")

        assert row.prediction or not page.locator("#equal figure", has_text=re.compile("no answer.*changes")).count()
        small = page.locator('#equal [data-method="docvxqa"] svg')
        small.click()
        assert page.locator("#large svg").bounding_box()["width"] > 2 * small.bounding_box()["width"]
        assert page.locator("#large path").is_visible()
        page.uncheck("#masked")
        assert page.locator("#large path").is_hidden() and page.locator("#large image").is_visible()
        page.go_back()
        expect(page.locator("#large")).to_be_hidden()
        page.get_by_role("link", name="Terms").click()
        page.wait_for_function("location.hash && history.state")  # `hashchange` comes a moment after the click
        page.reload()
        assert page.input_value("#filter") == "wrong"


@needs_chromium
def test_the_report_fits_a_phone_and_reads_without_javascript(report):
    path, phone = report / "report/report.html", {"width": 390, "height": 800}
    with opened(path, viewport=phone, color_scheme="dark") as page:
        page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == 390
    with opened(path, java_script_enabled=False) as page:
        assert page.locator(".matrix tbody tr").count() >= 12 and page.locator("#explorer-body").is_hidden()
