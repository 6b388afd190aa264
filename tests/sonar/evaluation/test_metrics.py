import numpy as np
import pytest
from sklearn.metrics import roc_auc_score, roc_curve

from fathomer.sonar.evaluation.metrics import RocCurve, auc, auc_interval, calibration_error


@pytest.fixture
def scored():
    """Labels, and scores with many ties."""
    rng = np.random.default_rng(0)
    labels = rng.random(2000) < 0.4
    return labels, np.round(rng.normal(labels, 1), 1)


def test_the_curve_and_its_area_equal_scikit_learns(scored):
    weights = np.random.default_rng(1).integers(0, 4, 2000)
    np.testing.assert_allclose(RocCurve(*scored).rates(), roc_curve(*scored, drop_intermediate=False)[:2])
    assert RocCurve(*scored).area(weights) == pytest.approx(roc_auc_score(*scored, sample_weight=weights))
    assert np.isnan(auc(np.ones(3, bool), np.arange(3)))


def test_calibration_error_by_hand():
    labels, probabilities = np.array([True, False, True, True]), np.array([0.55, 0.55, 0.95, 0.95])
    assert calibration_error(labels, probabilities) == pytest.approx(0.05)


def test_copies_of_a_pair_do_not_narrow_the_interval(scored):
    pairs = np.arange(4000).reshape(-1, 2)
    copies = auc_interval(*(values[:40].repeat(50, axis=0) for values in (*scored, pairs)))
    assert np.ptp(copies) > 3 * np.ptp(auc_interval(*scored, pairs))
