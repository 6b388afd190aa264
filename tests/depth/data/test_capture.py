import cv2
import numpy as np
import pytest

from fathomer import InputError
from fathomer.io.images import resize
from tests.depth.rigs import read_clip
from tests.support import write_eyes, write_video


def in_alternate_rows(pair):
    return np.stack(pair, axis=1).reshape(-1, *pair[0].shape[1:])


@pytest.mark.parametrize(
    ("packing", "pack"), [("side-by-side", np.hstack), ("stacked", np.vstack), ("rows", in_alternate_rows)]
)
def test_packing_is_recognised(tmp_path, pairs, packing, pack):
    clip, found = read_clip(write_video(tmp_path / "a.mp4", map(pack, pairs[:2])))
    assert clip.capture.packing == packing and not clip.capture.interlaced
    assert np.abs(np.subtract((found[1].left, found[1].right), pairs[1], dtype=float))[..., 1].mean() < 5


def test_one_eyes_video_is_not_stereo(tmp_path, pairs):
    with pytest.raises(InputError, match="two views"):
        read_clip(write_video(tmp_path / "a.mp4", [left for left, _ in pairs[:2]]))


def test_a_theatre_capture_squeezed_pillarboxed_and_labelled(tmp_path, footage, pairs):
    def eye(image):
        marked = cv2.putText(image.copy(), "REC 12", (20, 40), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 255), 3)
        return np.pad(resize(marked, (120, 192)), ((0, 0), (24, 24), (0, 0)))

    video = write_video(tmp_path / "a.mp4", (np.hstack([eye(left), eye(right)]) for left, right in pairs))
    clip, found = read_clip(video, crop="auto", calibration=footage / "calibration.json")
    assert clip.capture.crop == (24, 0, 120, 192)
    assert (clip.calibration.rig.focal_px, clip.calibration.rig.focal_y_px) == (108, 216)
    letters = eye(pairs[0][0] * 0)[:, 24:-24] > 200
    assert clip.overlays[0].mean() < 0.15 and not clip.rectified(found[0])[0][letters].any()


def test_interlaced_frames_keep_one_field(tmp_path, pairs):
    def combed(now, later):
        return np.where((np.arange(192) % 2 == 0)[:, None, None], now, later)

    clip, found = read_clip(write_eyes(tmp_path, [map(combed, pairs[n], pairs[n + 1]) for n in range(4)]))
    assert clip.capture.interlaced and np.abs(found[0].left - pairs[0][0].astype(float))[:-1].mean() < 3
