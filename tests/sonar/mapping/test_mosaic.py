"""Search, registration and mosaics, on the simulated seabed."""

import shutil

import numpy as np
import pytest

import fathomer
from fathomer.sonar import mosaic, open_recording, register
from fathomer.sonar.data.simulation import loop_poses


def world(pose, starboard, ahead):
    return complex(pose.x_m, pose.y_m) + complex(starboard, ahead) * np.exp(-1j * pose.heading_rad)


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
