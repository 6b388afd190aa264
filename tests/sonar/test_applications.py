"""Search, registration and mosaics, on the simulated seabed."""

import csv
import itertools
import shutil

import cv2
import numpy as np
import pytest

import fathomer
from fathomer import InputError
from fathomer.core.images import resize, write_image
from fathomer.sonar import find, mosaic, open_recording, register
from fathomer.sonar.patches import cut
from fathomer.sonar.rigid import moved, turn_about
from fathomer.sonar.search import Query
from fathomer.sonar.simulation import Seabed, SonarPose, loop_poses


@pytest.fixture(scope="module")
def seabed():
    return Seabed(2)


def world(pose, starboard, ahead):
    return complex(pose.x_m, pose.y_m) + complex(starboard, ahead) * np.exp(-1j * pose.heading_rad)


def test_find_puts_an_object_at_its_place_in_metres_at_any_query_scale(survey, seabed, tmp_path):
    recording, poses = open_recording(survey), loop_poses(80)
    fan = recording.frame(3)
    box = min(seabed.boxes(poses[3], fan), key=lambda b: abs(b["top-left-x"] - 260) + abs(b["top-left-y"] - 200))
    x, y = box["top-left-x"] + 25, box["top-left-y"] + 25
    place = world(poses[3], *fan.position(x, y))
    by_box = find(3, survey, tmp_path, box=(x - 25, y - 25, 50, 50), top=20)
    enlarged = find(resize(cut(fan.image, x, y), (160, 160)), recording, width_m=96 * 0.03, top=20)
    for result in (by_box, enlarged):
        assert result.found and result.frames == 8 and len(result.hits) == 20
        assert all(abs(world(poses[hit.frame], hit.starboard_m, hit.ahead_m) - place) < 0.3 for hit in result.hits[:3])
    with (tmp_path / "hits.csv").open() as file:
        assert float(next(csv.DictReader(file))["probability"]) == pytest.approx(by_box.hits[0].probability)
    assert (tmp_path / "contact-sheet.png").exists()


def test_find_can_say_not_found_and_unfamiliar(survey, seabed, tmp_path, pair_model):
    fan = open_recording(survey).frame(0)
    box = seabed.boxes(loop_poses(80)[0], fan)[1]
    query = cut(fan.image, box["top-left-x"] + 25, box["top-left-y"] + 25)
    write_image(tmp_path / "0.png", np.random.default_rng(0).integers(1, 256, (200, 200), np.uint8))
    result = find(query, tmp_path)
    assert not result.found and result.unfamiliar and result.hits[0].starboard_m is None
    assert len(find(query, tmp_path, matcher=fathomer.load_matcher(pair_model), top=3).hits) == 3
    with pytest.raises(InputError, match="blank"):
        find(query * 0, tmp_path)


def test_a_black_shadow_counts_in_the_query_as_it_does_in_the_frame(survey, tmp_path):
    image = open_recording(survey).frame(0).image.copy()
    image[170:200, 275:305] = 0
    write_image(tmp_path / "0.png", image)
    box = (242, 152, 96, 96)
    assert find(tmp_path / "0.png", tmp_path, box=box).hits == find(0, tmp_path, box=box).hits


def test_resizing_a_query_does_not_darken_the_rim(survey):
    image = np.triu(np.random.default_rng(0).integers(200, 220, (150, 150), np.uint8))
    patch = Query.of(image, None, None, open_recording(survey)).patch
    assert patch[patch > 0].min() >= 195 and 0.45 < np.mean(patch == 0) < 0.55


@pytest.mark.parametrize("turn_deg", [0, 12, 100])
def test_register_recovers_a_known_motion_under_new_speckle(seabed, turn_deg, tmp_path):
    rng = np.random.default_rng(0)
    a, b = (seabed.fan(SonarPose(1, 2, 0.5), rng).image for _ in range(2))
    motion = turn_about(np.radians(turn_deg), np.array([290, 200]))
    motion[:2, 2] += 14.3, -9.6
    result = register(a, cv2.warpAffine(b, motion[:2], b.shape[::-1]), tmp_path)
    points = np.array([(200.0, 100), (380, 300)])
    assert result.ok and np.abs(moved(result.matrix, points) - moved(motion, points)).max() < 0.5
    assert (tmp_path / "registration.png").exists()


@pytest.mark.parametrize("relief", [0, 1])
def test_steps_are_as_long_as_they_were_with_or_without_shadows(relief):
    bed, rng = Seabed(2), np.random.default_rng(0)
    bed.height *= relief
    fans = [bed.fan(SonarPose(0, 0.6 * step - 4, 0), rng) for step in range(13)]
    apex = np.array(fans[0].apex_px)
    steps = [moved(register(a, b).matrix, apex)[1] - apex[1] for a, b in itertools.pairwise(fans)]
    assert np.mean(steps) * fans[0].unit_per_px == pytest.approx(0.6, rel=0.005 - 0.0015 * relief)


def test_unrelated_and_featureless_frames_do_not_register(seabed):
    rng = np.random.default_rng(0)
    a, b = seabed.fan(SonarPose(0, 0, 0), rng).image, Seabed(3).fan(SonarPose(0, 0, 0), rng).image
    speckle = [(rng.rayleigh(50, a.shape).clip(1, 255) * (a > 0)).astype(np.uint8) for _ in range(2)]
    for pair in ((a, b), speckle, (np.sign(a) * 80,) * 2, (a * 0, a), (a[:9, :9], a)):
        result = register(*pair)
        assert not result.ok and result.matrix is None


def test_a_mosaic_follows_the_true_track(survey, tmp_path):
    result, poses = mosaic(survey, tmp_path), loop_poses(80)
    for pose, true in zip(result.trajectory, poses, strict=False):
        assert abs(world(poses[0], pose.x, pose.y) - complex(true.x_m, true.y_m)) < 0.06
        assert pose.heading_deg == pytest.approx(np.degrees(true.heading_rad - poses[0].heading_rad), abs=0.4)
    assert len(result.segments) == 1 and (tmp_path / "trajectory.csv").read_text().startswith(
        "frame,name,segment,x_m,y_m,heading_deg"
    )


@pytest.fixture
def broken(survey, tmp_path):
    """Frames 4 to 7 show another seabed."""
    other = fathomer.sonar.simulate_survey(tmp_path / "broken", 8, seed=6, share_of_loop=0.1)
    for number in range(4):
        shutil.copy(survey / f"{number:05d}.png", other)
    return other


def test_a_break_starts_a_new_segment(broken, tmp_path):
    assert [pose.segment for pose in mosaic(broken, tmp_path / "out").trajectory] == [0] * 4 + [1] * 4
    assert (tmp_path / "out" / "mosaic-segment-1.png").exists()


@pytest.mark.parametrize("north_first", [False, True])
def test_navigation_places_the_segments_in_the_world(broken, north_first):
    poses = loop_poses(80)[:8]
    if north_first:
        rows = [f"{p.y_m};{p.x_m};{p.heading_rad}".replace(".", ",") for p in poses]
        (broken / "poses.csv").write_text("\n".join(["Dive 4", "X;Y;Yaw (rad)", *rows]))
    result = mosaic(broken, navigation=broken / "poses.csv")
    assert len(result.segments) == 1
    assert (
        max(np.hypot(pose.x - true.x_m, pose.y - true.y_m) for pose, true in zip(result.trajectory, poses, strict=True))
        < 0.06
    )


@pytest.mark.slow
def test_revisits_close_a_loop(tmp_path):
    result = mosaic(fathomer.sonar.simulate_survey(tmp_path, 64, seed=4))
    assert result.revisits > 0 and np.hypot(result.trajectory[-1].x, result.trajectory[-1].y) < 0.03


def test_a_real_run_registers_and_another_wreck_does_not(real):
    ferry, other = (
        open_recording(real / "sonar/gemini-wrecks" / name, fov_deg=120, range_direction="right")
        for name in ("ferry.0", "jequitaia.4")
    )
    assert mosaic(ferry).segments[0].frames == 10 and not register(ferry.frame(0), other.frame(0)).ok
