import json

import numpy as np
import pytest

from fathomer import InputError
from fathomer.io.images import write_image
from fathomer.sonar import open_recording
from fathomer.sonar.recordings.fan_maker import FanMaker, as_fan
from tests.sonar.recordings.samples import (
    FAN_ECHO,
    aris_file,
    aris_frame,
    brightest,
    drawn_fan,
    echo,
)
from tests.support import write_video

GEOMETRY = {"fov_deg": 60, "near_m": 1, "far_m": 9, "range_direction": "up", "mirror": True}


def test_an_array_and_a_file_give_the_same_fan(tmp_path):
    write_image(tmp_path / "a.png", echo(60, 44))
    (tmp_path / "geometry.json").write_text(json.dumps(GEOMETRY))
    from_file = as_fan(tmp_path / "a.png", **GEOMETRY)
    for fan in (as_fan(echo(60, 44), **GEOMETRY), as_fan(echo(60, 44), geometry=tmp_path / "geometry.json")):
        assert np.array_equal(fan.image, from_file.image) and fan.shape == from_file.shape
    assert as_fan(from_file) is from_file and as_fan(from_file, time_s=3).time_s == 3


def test_a_series_of_arrays_has_one_intensity_scale():
    maker = FanMaker(fov_deg=60)
    assert [maker.fan(np.full((100, 60), level, np.uint16)).image.max() for level in (4000, 200)] == [249, 12]


def test_two_files_share_a_far_range_only_if_they_are_equally_high(tmp_path):
    write_image(tmp_path / "a.png", echo(60, 44))
    write_image(tmp_path / "b.png", echo(60, 44)[:75])
    maker = FanMaker(fov_deg=60, far_m=10)
    assert [maker.fan(tmp_path / name).scale_known for name in ("a.png", "b.png")] == [True, False]


def test_a_video_gives_its_times(tmp_path):
    recording = open_recording(write_video(tmp_path / "a.mp4", [drawn_fan()] * 3), frames="1:")
    assert [fan.time_s for fan in recording] == pytest.approx([0.04, 0.08])
    assert brightest(recording.frame(2)) == pytest.approx(FAN_ECHO, rel=0.02)


@pytest.mark.parametrize(
    "option",
    [{"fov_deg": 30}, {"far_m": 10}, {"range_direction": "up"}, {"topic": "/sonar"}, {"navigation_topic": "/odom"}],
)
def test_options_that_a_sonars_own_file_does_not_need_are_errors(tmp_path, option):
    (tmp_path / "a.aris").write_bytes(aris_file(aris_frame(echo(48, 5))))
    with pytest.raises(InputError, match="no effect"):
        open_recording(tmp_path / "a.aris", **option)


def test_the_geometry_of_images_does_not_reach_a_sonars_file_beside_them(tmp_path):
    (tmp_path / "a.aris").write_bytes(aris_file(aris_frame(echo(48, 5))))
    (tmp_path / "sonar.yaml").write_text("fov_deg: 60\nmirror: true")
    assert brightest(open_recording(tmp_path / "a.aris").frame(0)) == pytest.approx((3.3, 11.3), rel=0.02)


def test_of_two_geometry_files_neither_is_chosen_unasked(tmp_path):
    write_image(tmp_path / "a.png", echo(60, 30))
    (tmp_path / "sonar.yaml").write_text("fov_deg: 60\nfar_m: 10")
    (tmp_path / "sonar.json").write_text('{"fov_deg": 60, "far_m": 20}')
    with pytest.raises(InputError, match="both state the geometry"):
        open_recording(tmp_path)
    assert open_recording(tmp_path, geometry=tmp_path / "sonar.json").frame(0).unit_per_px == pytest.approx(0.2)


def test_a_leading_zero_in_a_geometry_file_is_not_octal(tmp_path):
    write_image(tmp_path / "a.png", echo(60, 30))
    (tmp_path / "sonar.yaml").write_text("fov_deg: 070")
    assert open_recording(tmp_path).geometry.fov_deg == 70
