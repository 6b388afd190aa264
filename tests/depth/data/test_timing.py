import numpy as np

from fathomer.depth import check
from fathomer.depth.data.simulation.footage import Eye, Scene, Scope
from tests.support import raw_rig, write_eyes


def test_a_lag_is_measured_and_can_be_put_right(tmp_path):
    rays, scene, rng = raw_rig((200, 160))[1][0].rays, Scene(4), np.random.default_rng(0)
    frames = [Scope().film(scene, (Eye(rays), Eye(rays, (4, 0, 0))), 0.04 * n, rng) for n in range(18)]
    write_eyes(tmp_path, [(frames[n + 2][0], frames[n][1]) for n in range(16)])
    assert "--time-offset 2" in check(tmp_path).problems[0]
    assert check(tmp_path, time_offset=2).ok


def test_a_drifted_calibration_under_steady_motion_is_not_refused_as_a_lag(tmp_path, pairs):
    left, right = pairs[0]
    result = check(write_eyes(tmp_path, [(left[n : n + 140], right[n + 2 : n + 142]) for n in range(0, 48, 3)]))
    assert result.ok and result.time_offset == 0 and "may be out of step" in result.warnings[0]
