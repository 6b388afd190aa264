import numpy as np
import pytest

from fathomer.depth.data.one_eye import both_eyes_beside, left_frames
from tests.support import write_eyes


@pytest.mark.parametrize("named", [".", "left", "left/0.png"])
def test_the_right_eye_is_found_beside_the_left(tmp_path, pairs, named):
    frames = left_frames(write_eyes(tmp_path / "footage", pairs[:1]) / named)
    assert np.array_equal(next(frames.read([0])), pairs[0][0])
    assert np.array_equal(both_eyes_beside(frames), pairs[0])


def test_other_frames_have_no_right_eye(tmp_path, pairs):
    folder = write_eyes(write_eyes(tmp_path / "footage", pairs[:1]), pairs[1:2], ("other/0.png", "other/1.png"))
    assert both_eyes_beside(left_frames(folder / "other")) is None
    assert both_eyes_beside(left_frames(folder / "right")) is None
