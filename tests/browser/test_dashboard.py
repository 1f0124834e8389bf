"""What only a browser can show, on recordings and descriptions."""

import nbformat
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

import tuning_assistant as ta
from tools.browser.page import LAPTOP, Notebook, write_notebook
from tools.lab.notebook import jupyter_lab

pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=alert(1)> ${a} and ${b}"
CELLS = [
    "import time, tuning_assistant as ta\ndashboard = ta.demo('idle-queue').dashboard()\n"
    "heard = []\ndashboard.on_msg(lambda _, request, __: heard.append(request['moves']))\ndashboard",
    "print(dashboard.plan.changes)",
    "heard.clear(); time.sleep(4)",
    "print(sum(map(bool, heard)), dashboard.plan.changes['spark.executor.cores'])",
    "dashboard.close()",
    f"ta.describe(nodes=[ta.Node(vcores=8, memory_mb=8192)], applications=[ta.Tenant(memory_mb=1024, name={MARKUP!r})])"
    ".dashboard()",
]


@pytest.fixture(scope="module")
def notebook(browser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebooks")
    write_notebook(folder / "demo.ipynb", *CELLS)
    with jupyter_lab(folder, folder / ".jupyter") as address:
        notebook = Notebook(browser, address("demo.ipynb"))
        notebook.run(0)
        notebook.settle()
        yield notebook
        assert not notebook.errors
        assert notebook.hosts - {None} == {"127.0.0.1"}


def test_the_first_screen_fits_a_laptop_and_every_chart_draws(notebook):
    assert notebook.dashboard.bounding_box()["height"] < LAPTOP["height"] - 220
    assert notebook.dashboard.locator(".ta-pages").evaluate("pages => pages.scrollHeight <= pages.clientHeight")
    for tab, charts in {"Machines": ["nodes"], "Time": ["curve", "timeline", "tasks"]}.items():
        notebook.tab(tab)
        for name in charts:
            assert notebook.chart(name).locator(".role-mark path").count() > 1
    notebook.tab("Queue")
    notebook.chart("queue").get_by_text("free: 52").hover(force=True, position={"x": -8, "y": 5})
    expect(notebook.page.locator("#ta-tooltip")).to_contain_text("48 of 100")


@pytest.mark.parametrize("width", [700, 1920, 1366])
def test_nothing_overflows_and_no_text_is_small(notebook, width):
    notebook.page.set_viewport_size({"width": width, "height": 768})
    notebook.settle()
    assert notebook.dashboard.evaluate("root => root.scrollWidth <= root.clientWidth + 1")
    sizes = "root => [...root.querySelectorAll('*')].filter(each => each.checkVisibility() && each.textContent.trim())"
    assert min(notebook.dashboard.evaluate(sizes + ".map(each => parseFloat(getComputedStyle(each).fontSize))")) >= 12


@pytest.mark.parametrize("theme", ["Dark", "Light"])
def test_axe_finds_nothing_serious_on_any_tab(notebook, theme):
    notebook.page.evaluate(
        "theme => jupyterapp.commands.execute('apputils:change-theme', {theme})", f"JupyterLab {theme}"
    )
    expect(notebook.page.locator("body")).to_have_attribute("data-jp-theme-name", f"JupyterLab {theme}", timeout=30_000)
    expect(notebook.page.locator("#jupyterlab-splash")).to_have_count(0, timeout=30_000)
    for tab in reversed(notebook.dashboard.get_by_role("tab").all_inner_texts()):
        notebook.tab(tab)
        found = Axe().run(notebook.page, context=".ta-root").response["violations"]
        serious = [each for each in found if each["impact"] in ("serious", "critical")]
        assert [(each["id"], node["html"], node["failureSummary"]) for each in serious for node in each["nodes"]] == []


def test_an_invalid_value_is_explained_and_changes_nothing(notebook):
    notebook.type("spark.executor.memory", "lots")
    expect(notebook.dashboard.get_by_role("alert")).to_contain_text("is not a size")
    assert notebook.run(1).strip() == "{}"
    notebook.type("spark.executor.memory", "1.5g")
    expect(notebook.dashboard.get_by_role("alert")).to_have_count(0)
    assert notebook.run(1).strip() == "{'spark.executor.memory': '1536m'}"


def test_a_recommendation_moves_the_sliders_and_reset_moves_them_back(notebook):
    heap = notebook.control("spark.executor.memory").locator("[type=text]")
    notebook.dashboard.get_by_role("button", name="Fastest").click()
    expect(notebook.dashboard.locator(".ta-change").first).to_contain_text("Each task gets")
    notebook.settle()
    assert heap.input_value() not in ("24g", "1536m")
    notebook.dashboard.get_by_role("button", name="Reset").click()
    expect(heap).to_have_value("24g")


def test_a_fix_moves_the_sliders_and_a_value_typed_a_moment_ago_is_in_what_is_taken(notebook, tmp_path):
    notebook.button("Try it").click()
    expect(notebook.button("On the sliders")).to_be_disabled()
    heap = notebook.control("spark.executor.memory").locator("[type=text]")
    heap.fill("7g")
    assert '"spark.executor.memory", "7g"' in notebook.copied()
    notebook.unfold("other formats")
    for size, name in enumerate(("Report", "Notebook", "Snapshot"), 4):
        heap.fill(f"{size}g")
        with notebook.page.expect_download(timeout=120_000) as download:
            notebook.button(name).click(delay=300)
        download.value.save_as(tmp_path / name)
    assert '"4g"' in (tmp_path / "Report").read_text().replace("&#34;", '"')
    assert '"5g"' in nbformat.read(tmp_path / "Notebook", 4).cells[-1].source
    assert ta.load(tmp_path / "Snapshot").dashboard().changes["spark.executor.memory"] == "6g"
    notebook.button("Reset").click()


def test_moves_made_while_the_kernel_is_busy_are_merged(notebook):
    notebook.select(2)
    notebook.page.evaluate("void jupyterapp.commands.execute('notebook:run-cell')")
    notebook.page.wait_for_timeout(500)
    notebook.control("spark.executor.cores").locator("[type=range]").evaluate(
        "slider => { for (let at = 0; at < 20; at++) { slider.value = at; slider.dispatchEvent(new Event('input')) } }"
    )
    notebook.settle()
    assert notebook.run(3).split() == ["2", "20"]


def test_the_picture_stands_in_only_once_the_widget_is_gone(notebook):
    picture = notebook.cells.first.locator("img")
    expect(picture).to_be_hidden()
    notebook.run(4)
    notebook.select(0)
    expect(picture).to_be_visible()


def test_markup_in_a_name_stays_text(notebook):
    notebook.run(5)
    notebook.dashboard.scroll_into_view_if_needed()
    notebook.unfold("Other applications")
    expect(notebook.dashboard).to_contain_text(MARKUP)
    assert notebook.dashboard.locator("img, mjx-container").count() == 0
