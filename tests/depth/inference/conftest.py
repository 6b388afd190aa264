import pytest

import fathomer
from fathomer.io.images import as_image


@pytest.fixture(scope="session")
def model(depth_model):
    return fathomer.load_depth(depth_model)


@pytest.fixture(scope="session")
def frame(footage):
    return as_image(footage / "left" / "00008.png")
