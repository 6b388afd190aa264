"""A mosaic's page, in a real browser."""

import numpy as np
import pytest

from fathomer.sonar import mosaic
from fathomer.sonar.recordings.fan import Fan

pytestmark = pytest.mark.slow
PLOT = "document.querySelector('.js-plotly-plot')"


@pytest.fixture
def page(visit, tmp_path):
    """Frames of noise, 10 x 10 m. Three look north from 0, 4 and 20 m east, and the fourth has no fix."""
    images = np.random.default_rng(0).integers(1, 255, (4, 101, 101), np.uint8)
    fans = [Fan(image, (50, 100), 0.1, "m", scale_known=True) for image in images]
    (tmp_path / "track.csv").write_text("frame,east_m,north_m,heading_deg\n0,0,0,0\n1,4,0,0\n2,20,0,0\n")
    mosaic(fans, tmp_path / "out", navigation=tmp_path / "track.csv")
    return visit(tmp_path / "out" / "report.html")


def click_at(page, x, y):
    area = page.locator(".nsewdrag")
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    (left, right), (bottom, top) = (page.evaluate(f"{PLOT}.layout.{axis}axis.range") for axis in "xy")
    page.mouse.click(
        box["x"] + box["width"] * (x - left) / (right - left),
        box["y"] + box["height"] * (top - y) / (top - bottom),
    )


def trace(page, name):
    return page.evaluate(f"{PLOT}.data.find((trace) => trace.name === '{name}')")


def test_the_page_gives_its_verdict_and_lists_the_frames_that_saw_a_point(page):
    assert page.locator("h1 + *").inner_text().count("2 separate segments") == 1
    assert trace(page, "track")["x"] == [0, 4, 20] and trace(page, "start")["x"] == [0]

    click_at(page, 2, 5)
    assert page.locator(".frames button").all_inner_texts() == ["0: 0", "1: 1"]
    page.locator(".frames button").last.click()
    assert (min(trace(page, "fan")["x"]), max(trace(page, "fan")["x"])) == (-1, 9)
    click_at(page, 12, 5)
    assert page.inner_text(".seen").startswith("0 of 3 frames")

    span = f"(([a, b]) => b - a)({PLOT}.layout.xaxis.range)"
    before = page.evaluate(span)
    page.mouse.wheel(0, -400)
    page.wait_for_function(f"{span} < {0.97 * before}")


def test_every_segment_can_be_shown_on_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.reload()
    page.locator(".segments button").last.click()
    assert "mosaic-segment-1.png" in page.inner_text(".seen") and trace(page, "track")["x"] == [0]
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
