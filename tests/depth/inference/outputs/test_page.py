"""The page of a prediction, in a real browser."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import fathomer

pytestmark = pytest.mark.slow

CAMERA = "document.querySelector('.js-plotly-plot')._fullLayout.scene._scene.getCamera()"


def click(page, *pixels, zoom=1):
    for x, y in pixels:
        page.locator("canvas").first.click(position={"x": (x + 0.5) * zoom, "y": (y + 0.5) * zoom})


def reading(page):
    return [float(number) for number in re.findall(r"\d+\.\d", page.inner_text(".distance"))]


def test_the_page_measures_what_python_measures(visit, model, footage, tmp_path):
    frame = shutil.copy(footage / "left" / "00008.png", tmp_path / "<img src=x onerror=alert(1)>.png")
    mask = np.ones((192, 240), bool)
    mask[:20] = False
    fathomer.depth.predict(model, frame, "out", mask=mask)
    result, page = model.predict(frame, mask=mask), visit(Path("out/report.html"))
    assert "<img src=x" in page.inner_text("h1")
    figure = [(40, 50), (180, 130), (110, 110), (60, 170)]

    click(page, *figure[:2])
    assert reading(page) == pytest.approx(result.distance(*figure[:2]), abs=0.06)
    page.check("input[value='Along the surface']")
    click(page, *figure[2:])
    assert reading(page) == pytest.approx(result.surface_length(figure), rel=0.002, abs=0.06)
    page.check("input[value=Area]")
    assert reading(page) == pytest.approx(result.area(figure), rel=0.005)

    page.check("input[value=Distance]")
    page.get_by_text("Zoom in").click()
    click(page, *figure[1:3], zoom=2)
    assert reading(page) == pytest.approx(result.distance(*figure[1:3]), abs=0.06)
    click(page, (100, 10), zoom=2)
    assert "no depth" in page.inner_text(".distance") and page.get_attribute(".line", "d") == ""

    assert page.evaluate("document.querySelector('.js-plotly-plot').data[0].z.length") > 10_000
    at_first = page.evaluate(CAMERA)
    page.locator(".js-plotly-plot").drag_to(page.locator(".js-plotly-plot"), target_position={"x": 100, "y": 300})
    assert page.evaluate(CAMERA)["eye"] != pytest.approx(at_first["eye"], abs=0.1)
    page.locator(".modebar-btn[data-attr=resetLastSave]").click()
    for part in ("eye", "up"):
        assert page.evaluate(CAMERA)[part] == pytest.approx(at_first[part], abs=0.01)


def test_the_pages_fit_a_phone(visit, footage):
    fathomer.depth.stereo(footage, "depth", ["page"], frames="8:9")
    fathomer.depth.evaluate("bundled-stereo", footage, "scores", frames="8:9")
    for folder in ("depth", "scores"):
        page = visit(Path(folder, "report.html"))
        page.set_viewport_size({"width": 390, "height": 800})
        page.wait_for_function("document.documentElement.scrollWidth <= 390", timeout=10_000)
        assert page.evaluate("document.querySelector('h1').nextElementSibling.className").startswith("verdict")
