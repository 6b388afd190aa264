"""The training pages, in a real browser."""

import pytest

pytestmark = pytest.mark.slow


def test_a_training_page_opens_with_a_verdict_names_its_figures_and_fits_a_phone(visit, depth_model, pair_model):
    for folder in (depth_model, pair_model):
        page = visit(folder / "report.html")
        page.set_viewport_size({"width": 390, "height": 800})
        assert "verdict" in page.locator("h1 + *").get_attribute("class")
        assert "lower is better" in page.locator("table").first.inner_text()
        assert not any("_" in name for name in page.locator("td:first-child").all_inner_texts())
        assert page.evaluate("[...document.images].filter((image) => image.naturalWidth).length") >= 4
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
