"""The pages, in a real browser."""

import pytest

import fathomer

pytestmark = pytest.mark.slow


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
