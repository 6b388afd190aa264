import shutil

import numpy as np

from fathomer.depth.data.options import FootageOptions
from fathomer.depth.data.source import open_stereo
from fathomer.depth.matching import sample_rows
from fathomer.depth.training.cache import Preparation, cache_pairs
from fathomer.io.images import resize, write_image
from tests.support import eyes_of


def test_the_cache_follows_changed_files(footage, tmp_path):
    data, pairs = shutil.copytree(footage, tmp_path / "data"), eyes_of(footage)
    preparation = Preparation((240, 192), with_hints=False, reference_baseline_mm=5)

    def cached():
        return cache_pairs(open_stereo(data, FootageOptions())[0], [0, 1], preparation, tmp_path / "cache")

    first = cached()
    assert cached().path == first.path and np.array_equal(first.read(1)["images"], pairs[1])
    write_image(data / "left" / "00001.png", pairs[7][0])
    assert np.array_equal(cached().read(1)["images"][0], pairs[7][0])


def test_each_eye_gets_its_own_hints_from_both(footage, tmp_path):
    preparation = Preparation((240, 192), with_hints=True, reference_baseline_mm=5)
    record = cache_pairs(open_stereo(footage, FootageOptions())[0], [2], preparation, tmp_path).read(0)
    left, right = record["hints"].astype(np.float32)
    truth = 0.9 * 5 / resize(np.load(footage / "depth" / "00002.npy"), (120, 96))
    assert record["position"] == 2 and np.median(np.abs(left / truth - 1)) < 0.02
    assert np.median(np.abs(sample_rows(right, 120 * truth) / truth - 1)) < 0.02
