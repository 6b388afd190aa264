import numpy as np

from fathomer.depth.matching import checked_sgbm
from tests.support import eyes_of


def test_the_simulators_depth_is_what_its_images_show(footage):
    disparity = checked_sgbm(*eyes_of(footage)[0], 0, 48)[0]
    assert np.nanmedian(np.abs(216 * 5 / disparity / np.load(footage / "depth" / "00000.npy") - 1)) < 0.02
