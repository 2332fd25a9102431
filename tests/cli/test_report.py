import base64
import re
import shutil
from pathlib import Path

import networkx as nx
import pytest

SCRIPT = "</script><script>window.hit=1</script>"
LINK = '<a href="x">$x$</a>'


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("the report is tested in Chromium, which is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


def figures(path):
    found = re.findall(r'<img src="data:image/svg\+xml;base64,([^"]+)"', Path(path).read_text("utf-8"))
    return [base64.b64decode(figure).decode() for figure in found]


def test_the_page_works_offline_and_cells_stay_text(command, fruit, browser):
    marked = fruit.assign(name=SCRIPT + fruit["name"]).replace({"apple": LINK})
    marked.rename(columns={"grams": "<b>grams"}).to_csv("in.csv", index=False)
    assert command("classify in.csv -t kind --report page.html").status == 0
    page, requests, problems = browser.new_page(offline=True), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda message: message.type == "error" and problems.append(message.text))
    page.goto(Path("page.html").resolve().as_uri())

    points = page.locator(".scatterlayer .point")
    assert points.count() == 60
    assert page.locator(".legendtext").all_text_contents() == [LINK, "banana", "cherry"]
    points.first.hover(force=True)
    shown = page.locator(".hovertext").text_content()
    assert SCRIPT + "fruit" in shown and "<b>grams" in shown and f"kind: {LINK}" in shown

    width = (
        "() => { const [low, high] = document.querySelector('.map').layout.xaxis.range; return high - low }"
    )
    before = page.evaluate(width)
    page.locator("[data-title='Zoom in']").click()
    assert page.evaluate(width) == pytest.approx(before / 2)

    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
    assert "<b>grams" in page.inner_text("body") and page.locator("a[href]").count() == 0
    assert page.evaluate("window.hit") is None and problems == []
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert all("&gt;$x$&lt;" in figure for figure in figures("page.html"))


@pytest.mark.parametrize(
    ("line", "n_figures"),
    [
        ("cluster fruit.csv", 4),
        ("cluster fruit.csv -k 3 --method ward", 2),
        ("cluster g.edges -k 2", 3),
        ("embed fruit.csv --color kind", 1),
    ],
)
def test_the_other_reports(command, fruit, line, n_figures):
    nx.write_edgelist(nx.karate_club_graph(), "g.edges", data=False)
    assert command(line, "--report", "page.html").status == 0
    assert len(figures("page.html")) == n_figures
