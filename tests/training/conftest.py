import pytest

import fathomer
from fathomer.core.settings import merged
from tests.support import TINY_DEPTH


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture
def train(footage, cache):
    """Trains the tiny depth network. `training` holds further settings of that name."""

    def run(out, training=None, **options):
        config = merged(TINY_DEPTH, {"training": training or {}})
        return fathomer.depth.train(footage, out, **{"config": config, "cache": cache} | options)

    return run
