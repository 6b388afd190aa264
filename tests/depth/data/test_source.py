import numpy as np
import pytest

from fathomer import InputError
from fathomer.depth import Calibration
from fathomer.depth.data.options import FootageOptions
from fathomer.depth.data.source import clip_of_pair, with_known_rig
from tests.depth.rigs import read_clip
from tests.support import write_eyes


@pytest.mark.parametrize(
    "options",
    [
        {"baseline_mm": 5},
        {"focal_px": 216},
        {"calibration_size": "480x384"},
        {"calibration_crop": "0,0,240,192"},
        {"lens": "fisheye"},
        {"raw": True},
        {"packing": "stacked"},
        {"topic": "/left"},
        {"focal_px": 216, "baseline_mm": 5, "lens": "fisheye"},
    ],
)
def test_an_option_that_would_have_no_effect_is_an_error(tmp_path, pairs, options):
    with pytest.raises(InputError, match="--" + list(options)[-1].replace("_", "-")):
        read_clip(write_eyes(tmp_path, pairs[:1]), **options)


def test_frames_are_chosen_by_position_and_keep_their_names(footage):
    clip, found = read_clip(footage, frames="3:8:2")
    assert [(pair.position, pair.name) for pair in found] == [(3, "00003"), (5, "00005"), (7, "00007")]
    assert footage / "calibration.json" in clip.files


def test_arrays_are_opened_as_files_are(tmp_path, raw_pair):
    parts, (left, right, _) = raw_pair
    rig = Calibration.from_matrices(*parts.values(), (320, 256))
    options = {"calibration": rig, "crop": "20,10,280,230", "swap_eyes": True}
    from_files, found = read_clip(write_eyes(tmp_path, [(right, left)]), **options)
    from_arrays = clip_of_pair(right, left, FootageOptions.of(options))
    assert (from_arrays.capture, from_arrays.calibration) == (from_files.capture, from_files.calibration)
    assert np.array_equal(from_arrays.samples[0].left, left[10:240, 20:300])
    assert np.array_equal(from_arrays.rectified(from_arrays.samples[0]), from_files.rectified(found[0]))


def test_a_models_raw_rig_does_not_serve_frames_that_others_rectified(raw_pair):
    parts, (left, right, _) = raw_pair
    rig, clip = Calibration.from_matrices(*parts.values(), (320, 256)), clip_of_pair(left, right, FootageOptions())
    assert with_known_rig(clip, [rig], raw=None).calibration == rig
    with pytest.raises(InputError, match="raw cameras only"):
        with_known_rig(clip, [rig], raw=False)
