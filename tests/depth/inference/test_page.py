"""The pages, in a real browser."""

import re
import shutil

import pytest

import fathomer

pytestmark = pytest.mark.slow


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
