import numpy as np
import pytest

from fathomer.depth.training.uncertainty import Residuals, fit_error_model


def residuals(deviation):
    rng = np.random.default_rng(0)
    spreads = rng.uniform(0.01, 0.05, 20_000)
    return Residuals(rng.normal(0, deviation * spreads / 0.03), spreads, np.ones_like(spreads))


def test_the_interval_holds_95_percent_of_the_held_out_errors():
    held_out = residuals(0.1)
    model = fit_error_model(held_out, None, views=1000)
    assert np.mean(np.abs(held_out.log_errors) < 1.96 * model.deviation(held_out.spreads)) == pytest.approx(
        0.95, abs=0.005
    )


def test_bars_narrow_near_the_training_frames_only_if_the_network_fits_those_better():
    at_a_training_frame = np.zeros(1)
    fitted, unfitted = (fit_error_model(residuals(0.1), residuals(own), views=1000) for own in (0.02, 0.1))
    assert fitted.widening(at_a_training_frame) == pytest.approx(0.26, abs=0.01)
    assert unfitted.widening(at_a_training_frame) == 1


def test_a_few_lucky_scenes_do_not_vouch_for_a_frame_that_looks_different():
    few, many = (fit_error_model(residuals(0.01), None, views) for views in (2, 1000))
    assert few.least_deviation(np.array([0.02, 0.2])) == pytest.approx([0, 0.17], abs=0.01)
    assert many.least_deviation(np.array(0.2)) < 0.02
