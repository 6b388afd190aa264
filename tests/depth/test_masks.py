import cv2
import numpy as np
import pytest

from fathomer.depth.masks import outside_picture
from fathomer.io.images import as_image


def tissue(size):
    coarse = np.random.default_rng(0).integers((90, 30, 30), (220, 120, 120), (12, 15, 3), np.uint8)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


@pytest.mark.parametrize("size", [(240, 192), (1280, 1024)])
@pytest.mark.parametrize(("level", "noise"), [(0, 0), (9, 2), (9, 4), (16, 1.5)])
def test_a_noisy_border_is_outside_to_the_pixel(size, level, noise):
    frame = tissue(size)
    y, x = np.indices(frame.shape[:2])
    border = np.hypot(x - size[0] / 2, y - size[1] / 2) > 0.45 * size[0]
    frame[border] = np.random.default_rng(1).normal(level, noise, (border.sum(), 3)).clip(0).round()
    outside = outside_picture(frame)
    assert outside[border].mean() > 0.999
    assert not outside[~border].any()


def test_a_lumen_and_a_black_instrument_are_inside_but_text_in_the_border_is_not():
    frame = tissue((640, 512))
    cv2.circle(frame, (380, 200), 90, (0, 0, 0), cv2.FILLED)
    frame[380:420, 400:] = 4
    frame[:, :140] = 9
    cv2.putText(frame, "REC", (10, 60), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 255), 2)
    outside = outside_picture(frame)
    assert outside[:, :140].all()
    assert not outside[:, 140:-4].any()


def test_a_border_of_two_pixels_is_found_in_a_large_frame():
    frame = tissue((1280, 1024))
    frame[:2] = 0
    assert np.flatnonzero(outside_picture(frame).any(axis=1)).tolist() == [0, 1]


def test_dark_real_organs_stay_inside_and_their_grey_border_does_not(real):
    for file in sorted((real / "stereo/opencas/left").iterdir()):
        outside = outside_picture(as_image(file))
        has_truth = np.load(real / "stereo/opencas/depth" / f"{file.stem}.npy") > 0
        assert not outside[has_truth].any()
        assert outside[150:450, :40].all()
