"""The pages, in a real browser."""

import pytest

pytestmark = pytest.mark.slow


def test_static_pages_show_their_pictures(visit, depth_model, pair_model):
    for folder in (depth_model, pair_model):
        assert (
            visit(folder / "report.html").evaluate("[...document.images].filter((image) => image.naturalWidth).length")
            == 2
        )
