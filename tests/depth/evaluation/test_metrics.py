import numpy as np
import pytest

from fathomer.depth.evaluation.metrics import RunningMedian, ause, ssim_map


def test_metrics_against_values_worked_by_hand():
    grey = [np.full((20, 20, 3), level, np.uint8) for level in (100, 150)]
    assert ssim_map(*grey).mean() == pytest.approx((30000 + 6.5) / (32500 + 6.5), abs=1e-3)
    assert ause(np.array([1.0, 3.0]), np.array([2.0, 1.0]), steps=2) == 1
    median = RunningMedian()
    median.add(np.array([0.1, 0.25, np.nan]))
    assert median.value == 0.25
