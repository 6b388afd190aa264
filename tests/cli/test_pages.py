"""The pages, in a real browser."""

import re
import shutil

import pytest

import fathomer

pytestmark = pytest.mark.slow


@pytest.fixture
def visit():
    playwright = pytest.importorskip("playwright.sync_api")
    executable = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("there is no Chromium")
    faults = []
    with playwright.sync_playwright() as driver:
        flags = [
            "--disable-background-networking",
            "--disable-quic",
            "--use-angle=swiftshader",
            "--enable-unsafe-swiftshader",
        ]
        page = driver.chromium.launch(executable_path=executable, args=flags).new_page(
            viewport={"width": 1200, "height": 900}
        )
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on(
            "request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or faults.append(request.url)
        )

        def go(path):
            page.goto(path.resolve().as_uri())
            return page

        yield go
    assert not faults


def test_two_clicks_measure_what_python_measures(visit, depth_model, footage, tmp_path):
    frame = shutil.copy(footage / "left" / "00008.png", tmp_path / "<img src=x onerror=alert(1)>.png")
    fathomer.depth.predict(depth_model, frame, tmp_path / "out")
    page, ends = visit(tmp_path / "out" / "report.html"), [(40, 50), (180, 130)]
    for x, y in ends:
        page.locator("canvas").first.click(position={"x": x + 0.4, "y": y + 0.4})
    shown = [float(number) for number in re.findall(r"[\d.]+", page.inner_text(".distance"))]
    assert shown == pytest.approx(fathomer.load_depth(depth_model).predict(frame).distance(*ends), abs=0.3)
    assert page.evaluate("document.querySelector('.js-plotly-plot').data[0].z.length") > 10_000
    assert "<img src=x" in page.inner_text("h1")


def test_a_mosaic_zooms_and_shows_its_track(visit, survey, tmp_path):
    fathomer.sonar.mosaic(survey, tmp_path)
    page, span = (
        visit(tmp_path / "report.html"),
        "(([a, b]) => b - a)(document.querySelector('.js-plotly-plot').layout.xaxis.range)",
    )
    before = page.evaluate(span)
    page.locator(".js-plotly-plot").hover()
    page.mouse.wheel(0, -400)
    page.wait_for_function(f"{span} < {0.97 * before}")
    assert page.locator(".scatterlayer .trace").first.locator(".point").count() == 8


def test_static_pages_show_their_pictures(visit, depth_model, pair_model):
    for folder in (depth_model, pair_model):
        assert (
            visit(folder / "report.html").evaluate("[...document.images].filter((image) => image.naturalWidth).length")
            == 2
        )
