import numpy as np

from fathomer.depth.two_eyes.resizing import enlarge


def test_slopes_are_interpolated_and_edges_stay_sharp():
    ramp = np.tile(np.linspace(10, 12, 40, dtype=np.float32), (30, 1))
    ramp[10:20] += 8
    large = enlarge(ramp, (160, 120))
    assert (np.diff(large[5, 4:-4]) > 0).all()
    assert not ((large > 12.01) & (large < 17.99)).any()
