"""The dashboard among a notebook's own events: keys, Run All, a reload and a restart."""

import pytest
from playwright.sync_api import expect

from tools.browser.page import Notebook, write_notebook
from tools.lab.notebook import jupyter_lab

pytestmark = pytest.mark.browser
HEAP = "spark.executor.memory"


@pytest.fixture(scope="module")
def notebook(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("life")
    write_notebook(folder / "demo.ipynb", "%load_ext tuning_assistant\n%tune --demo idle-queue", "%tune_export")
    with jupyter_lab(folder, folder / ".jupyter") as address:
        notebook = Notebook(browser, address("demo.ipynb"))
        notebook.run(0)
        notebook.settle()
        yield notebook
        assert not notebook.errors


def tab_to(notebook, selector):
    for _ in range(60):
        notebook.page.keyboard.press("Tab")
        if notebook.page.evaluate("selector => document.activeElement.matches(selector)", selector):
            return
    raise AssertionError(f"the Tab key does not reach {selector}")


def test_run_all_adds_no_cell(notebook):
    notebook.command("notebook:run-all-cells")
    notebook.select(0)
    notebook.settle()
    assert notebook.count_cells() == 2


def test_the_whole_loop_needs_only_the_keyboard(notebook):
    press = notebook.page.keyboard.press
    notebook.cells.first.focus()
    tab_to(notebook, '[data-action="apply 0"]')
    press("Enter")
    notebook.settle()
    tab_to(notebook, '[data-control="spark.executor.cores"] [type=range]')
    for key in ("ArrowRight", "ArrowUp", "d", "d", "a", "b", "m"):  # those letters delete, add and convert cells
        press(key)
    tab_to(notebook, f'[data-control="{HEAP}"] [type=text]')
    notebook.page.keyboard.type("9216m")
    press("Enter")
    tab_to(notebook, "[role=tab]")
    press("ArrowRight")
    expect(notebook.chart("curve")).to_be_visible()
    assert notebook.count_cells() == 2
    tab_to(notebook, '[data-action="insert"]')
    press("Space")
    expect(notebook.dashboard.locator(".ta-said")).to_have_text("Inserted below.")
    assert '"spark.executor.cores", "6"' in notebook.source(1) and f'"{HEAP}", "9216m"' in notebook.source(1)
    compile(notebook.source(1), "cell", "exec")


def test_a_reload_keeps_the_plan(notebook):
    notebook.select(0)
    notebook.type(HEAP, "5g")
    lost = notebook.page.get_by_text("Error displaying widget: model not found")
    for _ in range(3):  # on a busy machine, JupyterLab now and then restores no widget from the kernel
        notebook.reload()
        notebook.select(0)
        lost.or_(notebook.page.locator(".ta-root")).first.wait_for(timeout=60_000)
        if not lost.count():
            break
    notebook.settle()
    expect(notebook.control(HEAP).locator("[type=text]")).to_have_value("5g")
    assert f'"{HEAP}", "5g"' in notebook.copied()


def test_after_a_restart_it_says_so_and_a_reopened_notebook_asks_only_for_a_run(notebook):
    notebook.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(notebook.dashboard.get_by_role("alert")).to_contain_text("Run this cell again")
    notebook.reload()
    expect(notebook.hint).to_be_visible(timeout=60_000)
    assert "Run this cell again" in notebook.hint.inner_text() and "pip" not in notebook.hint.inner_text()


def test_a_failed_cells_dashboard_stands_above_its_log(notebook):
    source = "%%tune\nimport sys\nprint('a trace\\n' * 200, file=sys.stderr, flush=True)\n1 / 0"
    cell = "jupyterapp.shell.currentWidget.content.model.cells.get(1)"
    notebook.page.evaluate(f"text => {cell}.sharedModel.setSource(text)", source)
    notebook.command("notebook:run-all-cells")
    expect(notebook.dashboard).to_contain_text("ZeroDivisionError", timeout=60_000)
    log = notebook.page.locator(".jp-OutputArea-output", has_text="a trace").first
    assert notebook.dashboard.bounding_box()["y"] < log.bounding_box()["y"]
