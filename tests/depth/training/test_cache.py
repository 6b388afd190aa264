import shutil

import numpy as np

from fathomer.depth.data.options import FootageOptions
from fathomer.depth.data.source import open_stereo
from fathomer.depth.training.cache import Preparation, cache_pairs
from fathomer.io.images import write_image
from tests.support import eyes_of


def test_the_cache_follows_changed_files(footage, tmp_path):
    data, pairs = shutil.copytree(footage, tmp_path / "data"), eyes_of(footage)
    preparation = Preparation((240, 192), matching_size=None, search=(0, 0.2), reference_baseline_mm=5)

    def cached():
        return cache_pairs(open_stereo(data, FootageOptions())[0], [0, 1], preparation, tmp_path / "cache")

    first = cached()
    assert cached().path == first.path and np.array_equal(first.read(1)["images"], pairs[1])
    write_image(data / "left" / "00001.png", pairs[7][0])
    assert np.array_equal(cached().read(1)["images"][0], pairs[7][0])
