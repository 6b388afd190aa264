"""Mosaics from end to end, on the simulated seabed and on real runs."""

import csv
import shutil
import signal
from dataclasses import replace

import cv2
import numpy as np
import pytest

import fathomer
from fathomer import InputError
from fathomer.sonar import mosaic, open_recording
from fathomer.sonar.data.simulation.recordings import loop_poses
from fathomer.sonar.data.simulation.sensor import with_grid
from tests.sonar.recordings.samples import aris_file, aris_frame

TRUTH = loop_poses(80)[:8]


@pytest.fixture(scope="module")
def fans(survey):
    return list(open_recording(survey, metres_per_px=0.06))


@pytest.fixture(scope="module")
def other_fans(tmp_path_factory):
    """The same track over another seabed."""
    folder = fathomer.sonar.simulate_survey(tmp_path_factory.mktemp("other"), 8, seed=6, share_of_loop=0.1)
    return list(open_recording(folder, metres_per_px=0.06))


def error_m(pose, from_start=True):
    true, start, place = TRUTH[pose.frame], TRUTH[0], complex(pose.x, pose.y)
    if from_start:
        place = complex(start.x_m, start.y_m) + place * np.exp(-1j * start.heading_rad)
    return abs(place - complex(true.x_m, true.y_m))


def track_in(folder):
    with (folder / "trajectory.csv").open() as file:
        return list(csv.DictReader(file))


def test_a_one_shot_generator_gives_the_true_track_with_its_times(fans, tmp_path):
    result = mosaic((replace(fan, time_s=1506456461.865 + number) for number, fan in enumerate(fans)), tmp_path)
    assert result.verdict == "All 8 frames form one mosaic, placed by registration alone."
    for pose, true in zip(result.trajectory, TRUTH, strict=True):
        assert error_m(pose) < 0.08
        assert pose.heading_deg == pytest.approx(np.degrees(true.heading_rad - TRUTH[0].heading_rad), abs=0.5)
    rows = track_in(tmp_path)
    assert list(rows[0])[:6] == ["frame", "name", "segment", "x_m", "y_m", "heading_deg"]
    assert [float(row["time_s"]) for row in rows] == pytest.approx(1506456461.865 + np.arange(8), abs=1e-5)


def test_arrays_go_through_the_same_geometry_as_files(survey):
    arrays = [cv2.imread(file, cv2.IMREAD_GRAYSCALE) for file in sorted(survey.glob("*.png"))[:2]]
    from_arrays = mosaic(arrays, geometry=survey / "sonar.json", metres_per_px=0.06)
    from_files = mosaic(survey, frames=":2", metres_per_px=0.06)
    assert np.array_equal(from_arrays.segments[0].image, from_files.segments[0].image)


def test_what_stays_separate_is_reported_and_drawn_and_not_left_stale(fans, other_fans, tmp_path):
    result = mosaic([*fans[:3], other_fans[3]], tmp_path)
    assert [pose.segment for pose in result.trajectory] == [0, 0, 0, 1]
    assert "leaves out 1 of the 4 frames" in result.warnings[0]
    assert (tmp_path / "mosaic-segment-1.png").exists()
    mosaic(fans[:2], tmp_path)
    assert not list(tmp_path.glob("*segment*"))


def test_a_loop_closure_joins_the_segments_around_an_outage(fans):
    blank = replace(fans[0], image=np.sign(fans[0].image))
    result = mosaic([*fans[:3], *[blank] * 4, *fans[3:6]])
    assert result.segments[0].frames == 6 and result.revisits > 0
    assert error_m(replace(result.trajectory[-1], frame=5)) < 0.08


def test_frames_after_a_change_of_an_unknown_range_get_their_scale(fans):
    misjudged = [replace(fan, unit_per_px=fan.unit_per_px / 1.5, scale_known=False) for fan in fans[2:4]]
    result = mosaic([*fans[:2], *misjudged])
    assert [pose.scale for pose in result.trajectory] == pytest.approx([1, 1, 1.5, 1.5], rel=0.02)
    assert error_m(result.trajectory[-1]) < 0.2


def test_navigation_places_what_does_not_register(survey, fans, other_fans):
    result = mosaic([*fans[:4], *other_fans[4:]], navigation=survey / "poses.csv")
    assert len(result.segments) == 1 and result.segments[0].navigated
    assert max(error_m(pose, from_start=False) for pose in result.trajectory) < 0.06


def test_frames_that_say_no_motion_do_not_overrule_navigation(fans, tmp_path):
    (tmp_path / "track.csv").write_text("east_m,north_m,heading_deg\n0,0,0\n0,8,0\n8,8,270\n")
    result = mosaic([fans[0]] * 3, navigation=tmp_path / "track.csv")
    assert result.verdict.endswith("by navigation alone.") and result.dropped_links >= 2
    poses = [(pose.x, pose.y, pose.heading_deg) for pose in result.trajectory]
    assert np.allclose(poses, [(0, 0, 0), (0, 8, 0), (8, 8, 270)])


def test_the_navigation_in_an_aris_file_puts_the_map_on_earth(tmp_path):
    noise = np.random.default_rng(0).integers(1, 255, (2, 200, 48), np.uint8)
    pings = [
        aris_frame(noise[n], time_s=100 + n, heading=45, latitude=47.6 + n / 1e4, longitude=-122.3) for n in (0, 1)
    ]
    (tmp_path / "dive.aris").write_bytes(aris_file(*pings))
    result = mosaic(tmp_path / "dive.aris")
    last = result.trajectory[1]
    assert result.crs == "EPSG:32610" and last.time_s == 101
    assert (last.latitude_deg, last.longitude_deg, last.heading_deg) == pytest.approx((47.6001, -122.3, 45), abs=1e-5)


def test_a_segment_of_unknown_range_gets_no_metres(fans, other_fans, tmp_path):
    result = mosaic([*fans[:2], replace(other_fans[2], scale_known=False)], tmp_path)
    assert [segment.unit for segment in result.segments] == ["m", "px"]
    assert [row["x_m"] != "" for row in track_in(tmp_path)] == [True, True, False]


def test_a_viewers_grid_is_not_drawn_on_the_map(fans):
    clean, gridded = (mosaic(frames).segments[0].image for frames in (fans[:2], map(with_grid, fans[:2])))
    assert (gridded > 200).sum() <= (clean > 200).sum() + 0.05 * (with_grid(fans[0]).image > 200).sum()


def test_ctrl_c_leaves_the_mosaic_so_far(fans, tmp_path):
    def interrupted():
        yield from fans[:2]
        signal.raise_signal(signal.SIGINT)
        yield from fans[2:]

    with pytest.raises(KeyboardInterrupt):
        mosaic(interrupted(), tmp_path)
    assert len(track_in(tmp_path)) == 3 and (tmp_path / "mosaic.png").exists()
    assert list(tmp_path.glob("PARTIAL*")) and "Stopped early" in (tmp_path / "report.html").read_text()


def test_an_input_is_never_replaced(survey, tmp_path):
    navigation = shutil.copy(survey / "poses.csv", tmp_path / "trajectory.csv")
    with pytest.raises(InputError, match="input"):
        mosaic(survey, tmp_path, navigation=navigation, overwrite=True)
    with pytest.raises(InputError, match="input"):
        mosaic(survey, survey)
    assert navigation.read_text() == (survey / "poses.csv").read_text()


def test_unusable_calls_are_refused(survey, fans):
    with pytest.raises(InputError, match="there are none"):
        mosaic([])
    with pytest.raises(InputError, match="open already"):
        mosaic(open_recording(survey), mirror=True)
    with pytest.raises(InputError, match="fans already"):
        mosaic(fans, fov_deg=60)
    with pytest.raises(InputError, match="in metres"):
        mosaic([replace(fans[0], unit="px")], navigation=survey / "poses.csv")


@pytest.mark.slow
def test_loop_closures_close_a_loop(tmp_path):
    result = mosaic(fathomer.sonar.simulate_survey(tmp_path, 64, seed=4))
    assert result.revisits > 0 and np.hypot(result.trajectory[-1].x, result.trajectory[-1].y) < 0.03


@pytest.mark.slow
def test_a_real_harbour_keeps_to_its_navigation(real):
    navigation = real / "sonar/harbour/navigation.csv"
    result = mosaic(real / "sonar/harbour/frames", navigation=navigation, far_m=48.29)
    assert len(result.segments) == 1
    with navigation.open() as file:
        for pose, row in zip(result.trajectory, csv.DictReader(file), strict=True):
            assert np.hypot(pose.x - float(row["east_m"]), pose.y - float(row["north_m"])) < 2.5
            assert abs((pose.heading_deg - float(row["heading_deg"]) + 180) % 360 - 180) < 6
            assert pose.time_s == float(row["time_s"])


@pytest.mark.slow
def test_a_real_run_stays_whole_through_its_range_changes(real):
    assert mosaic(real / "sonar/oculus-seabed/images", fov_deg=130).segments[0].frames >= 75
