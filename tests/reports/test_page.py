"""What every page has in common, in a real browser."""

import numpy as np
import pytest

from fathomer.reports.page import Report
from fathomer.reports.table import Table

pytestmark = pytest.mark.slow

FLAT = {"Zoom", "Pan", "Zoom in", "Zoom out", "Reset axes", "Download plot as a PNG"}
SPATIAL = {"Zoom", "Pan", "Orbital rotation", "Reset camera to last save", "Download plot as a PNG"}


@pytest.mark.parametrize(("kind", "allowed"), [("scatter", FLAT), ("scatter3d", SPATIAL)])
def test_a_chart_shows_only_our_buttons(visit, tmp_path, kind, allowed):
    script = tmp_path / "chart.js"
    script.write_text("plot(root, [{type: data.kind, x: [1], y: [1], z: [1]}], {}, {showSendToCloud: true});")
    page = visit(Report("A chart").widget("Chart", script, {"kind": kind}).write(tmp_path / "page.html"))
    page.wait_for_selector(".modebar-btn", state="attached")
    assert {button.get_attribute("data-title") for button in page.locator(".modebar-btn").all()} == allowed


def test_wide_tables_and_long_names_fit_a_phone(visit, tmp_path):
    report = Report("Evaluation: " + "a_long_folder_name/" * 9).tables(Table("Wide", ["a heading"] * 12, [[1.0] * 12]))
    page = visit(report.write(tmp_path / "page.html"))
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_a_picture_that_a_phone_shrinks_opens_to_its_full_size(visit, tmp_path):
    page = visit(Report("A page").picture("Wide", np.zeros((100, 900, 3), np.uint8)).write(tmp_path / "page.html"))
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.locator("img").bounding_box()["width"] < 390
    page.locator("img").click()
    assert page.locator("img").bounding_box()["width"] == 900
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
